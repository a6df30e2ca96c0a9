import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { UnreachableError } from '../../kube/client/http/api-error.ts';
import { readBody } from '../../kube/client/http/body.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import { parseJson } from '../../kube/values/text.ts';
import { replySchema, type Draft, type Reply, type Sender } from '../event.ts';
import { asBatch, inBinaryMode, inStructuredMode } from './encode.ts';

export interface Posting {
  headers: OutgoingHttpHeaders;
  body: string;
  /** How long the connection may stay silent. */
  timeoutMs: number;
  signal?: AbortSignal;
}

/** Without the query and the user, which may hold a secret. */
export function describeUrl(url: URL): string {
  return url.origin + url.pathname;
}

/** One POST on a kept-alive connection. Follows no redirect, so a token goes nowhere else. */
export async function post(url: URL, posting: Posting): Promise<{ status: number; answer: unknown }> {
  const { headers, body, timeoutMs: timeout, signal } = posting;
  // Looked up for each call: tracers and mocks replace `request`, which a named import would not see.
  const { request: send } = url.protocol === 'http:' ? http : https;
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = send(url, { method: 'POST', headers, signal, timeout }, resolve);
      request.on('error', reject).on('timeout', () => request.destroy(new Error(`silent for ${timeout} ms`)));
      request.end(body);
    });
    return { status: response.statusCode ?? 500, answer: parseJson(await readBody(response)) };
  } catch (error) {
    const reason = messageOf(signal?.aborted ? signal.reason : error);
    throw new UnreachableError(`no answer from ${describeUrl(url)}: ${reason}`, { cause: error });
  }
}

/** For a sender with no deadline of its own. One that has may wait longer, for a playbook. */
const TIMEOUT_MS = 600_000;
const NEVER_MS = 2 ** 31 - 1;

export async function postEvents(
  address: string,
  drafts: Draft[],
  { source, token }: Sender,
  signal?: AbortSignal,
): Promise<Reply> {
  const url = new URL(address);
  const [only] = drafts;
  const { headers, body } =
    only && drafts.length === 1
      ? inBinaryMode(only, source)
      : asBatch(drafts.map((draft) => inStructuredMode(draft, source)));
  if (token) headers.authorization = `Bearer ${token}`;
  const { status, answer } = await post(url, {
    headers,
    body,
    signal,
    timeoutMs: signal ? NEVER_MS : TIMEOUT_MS,
  });
  if (status >= 300) throw new Error(`${describeUrl(url)} answered ${status}`);
  return replySchema.safeParse(answer).data ?? {};
}
