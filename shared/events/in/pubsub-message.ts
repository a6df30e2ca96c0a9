import * as z from 'zod';
import { isPlainObject } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import { PUBSUB_MESSAGE, type Event } from '../event.ts';
import { readBase64, readJson } from '../limits.ts';
import { isLogEntry } from './gke-audit.ts';

const pushSchema = z.object({
  message: z.object({
    data: z.string().nullish(),
    attributes: z.record(z.string(), z.string()).nullish(),
    messageId: z.string().optional(),
    publishTime: z.string().optional(),
  }),
});

/** The body of a push subscription, as the event that Eventarc would have made of it. Anything else as it is. */
export function pushAsEvent(body: unknown): unknown {
  if (!isPlainObject(body) || 'type' in body || !isPlainObject(body.message)) return body;
  const { messageId: id, publishTime: time } = body.message;
  return { type: PUBSUB_MESSAGE, source: '//pubsub.googleapis.com/', id, time, data: body };
}

/** The attributes of a CloudEvent in binary mode, from HTTP headers or a message's attributes. */
export function attributesIn(headers: Record<string, unknown>): Record<string, unknown> {
  const entries = Object.entries(headers).filter(([name]) => /^ce-/i.test(name));
  return Object.fromEntries(entries.map(([name, value]) => [name.slice(3).toLowerCase(), value]));
}

/** The CloudEvents or the LogEntry inside a Pub/Sub message; undefined if it holds something else. */
export function messageContent(event: Event): unknown {
  const { message } = parseInput(pushSchema, event.data, 'Pub/Sub message');
  const attributes = message.attributes ?? {};
  const bytes = readBase64(message.data ?? '', 'Pub/Sub message: data');
  const mediaType = Object.entries(attributes).find(([name]) => name.toLowerCase() === 'content-type')?.[1];
  const structured = mediaType?.toLowerCase().startsWith('application/cloudevents');
  const binary = attributesIn(attributes);
  if (binary.type && !structured) return { time: message.publishTime, ...binary, data: bytes };
  const content = readJson(bytes);
  if (structured && content === undefined) throw new InputError('Pub/Sub message: data: is not JSON');
  // `gcloud pubsub topics publish` of an event in structured form sets no media type.
  const isEvent = isPlainObject(content) && 'specversion' in content;
  return structured || isEvent || isLogEntry(content) ? content : undefined;
}
