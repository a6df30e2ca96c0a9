import { CloudEvent, HTTP } from 'cloudevents';
import type { Draft } from '../event.ts';

/** Events ready to travel: the headers are those of HTTP, or the attributes of a Pub/Sub message. */
export interface Encoded {
  headers: Record<string, string>;
  body: string;
}

function complete(draft: Draft, source: string): CloudEvent<unknown> {
  return new CloudEvent({ ...draft, source, datacontenttype: 'application/json' });
}

export function inBinaryMode(draft: Draft, source: string): Encoded {
  // Header values must be printable ASCII; object names need not be.
  const subject = draft.subject ? encodeURI(Buffer.from(draft.subject).toString()) : undefined;
  const { headers } = HTTP.binary(complete({ ...draft, subject, data: undefined }, source));
  const given = Object.entries(headers).filter(([, value]) => value !== undefined);
  return {
    headers: Object.fromEntries(given.map(([name, value]) => [name, String(value)])),
    body: JSON.stringify(draft.data ?? {}),
  };
}

export function inStructuredMode(draft: Draft, source: string): string {
  return JSON.stringify(complete(draft, source));
}

export function asBatch(structured: string[]): Encoded {
  const headers = { 'content-type': 'application/cloudevents-batch+json' };
  return { headers, body: `[${structured.join(',')}]` };
}
