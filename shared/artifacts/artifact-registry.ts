import * as z from 'zod';
import { parseJson } from '../cluster/transport.ts';
import { PUBSUB_MESSAGE, type Event } from '../events/event.ts';
import { stringAt, valueAt } from '../objects/fields.ts';
import { InputError, parseInput } from '../objects/input-error.ts';
import { ignoring, instantSchema, pushOf, requireImage, type Notification } from './published.ts';

const ORIGIN = 'Artifact Registry message';

/** `digest` and `tag` are whole references. */
const messageSchema = z.object({
  action: z.string(),
  digest: z.string().optional(),
  tag: z.string().optional(),
});

function payloadOf({ data }: Event): unknown {
  return parseJson(Buffer.from(stringAt(data, ['message', 'data']) ?? '', 'base64').toString());
}

export function isFromArtifactRegistry(event: Event): boolean {
  return event.type === PUBSUB_MESSAGE && stringAt(payloadOf(event), ['action']) !== undefined;
}

/** Reads a message of the `gcr` topic. It holds no time, but Pub/Sub's stays the same through redeliveries. */
export function readArtifactRegistry(event: Event): Notification {
  const message = parseInput(messageSchema, payloadOf(event), ORIGIN);
  if (message.action !== 'INSERT') return ignoring(`${message.action.slice(0, 40)} is not a push`);
  const time = valueAt(event.data, ['message', 'publishTime']) ?? event.time;
  const pushedAt = parseInput(instantSchema.optional(), time, `${ORIGIN}: publishTime`);
  const tagged = message.tag ? requireImage(message.tag, `${ORIGIN}: tag`) : undefined;
  const exact = message.digest ? requireImage(message.digest, `${ORIGIN}: digest`) : tagged;
  if (!exact) throw new InputError(`${ORIGIN}: has neither digest nor tag`);
  if (tagged && tagged.repository !== exact.repository)
    throw new InputError(`${ORIGIN}: tag and digest name different repositories`);
  return pushOf({ ...exact, tag: tagged?.tag }, pushedAt);
}
