import { request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { CloudEvent, HTTP } from 'cloudevents';
import { parseJson, readBody } from '../cluster/transport.ts';

import type { Draft, Sender } from './event.ts';
import { replySchema, type Reply } from './reply.ts';

/** Above the longest invocation. */
const TIMEOUT_MS = 600_000;

function encode(drafts: Draft[], source: string): { headers: OutgoingHttpHeaders; body: string } {
  const events = drafts.map(
    (draft) => new CloudEvent({ ...draft, source, datacontenttype: 'application/json' }),
  );
  const [only] = events;
  if (!only || events.length > 1) {
    return {
      headers: { 'content-type': 'application/cloudevents-batch+json' },
      body: JSON.stringify(events),
    };
  }
  // Header values must be printable ASCII; object names need not be.
  const subject = only.subject && encodeURI(only.subject);
  const { headers, body } = HTTP.binary(only.cloneWith({ subject }));
  return { headers, body: String(body) };
}

export async function postEvents(
  address: string,
  drafts: Draft[],
  { source, token }: Sender,
  signal?: AbortSignal,
): Promise<Reply> {
  const url = new URL(address);
  const { headers, body } = encode(drafts, source);
  if (token) headers.authorization = `Bearer ${token}`;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const send = url.protocol === 'http:' ? httpRequest : httpsRequest;
    const request = send(url, { method: 'POST', headers, signal, timeout: TIMEOUT_MS }, resolve);
    request.on('error', reject).on('timeout', () => request.destroy(new Error('no answer in time')));
    request.end(body);
  });
  const answer = await readBody(response);
  const status = response.statusCode ?? 500;
  if (status >= 300) throw new Error(`${url.origin}${url.pathname} answered ${status}`);
  return replySchema.safeParse(parseJson(answer)).data ?? {};
}
