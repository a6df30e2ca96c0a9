import type { Cluster } from '../../kube/client/cluster.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import { changeSchema, type Change } from '../change.ts';
import {
  AUDIT_LOG_WRITTEN,
  eventSchema,
  FORWARDER,
  PUBSUB_MESSAGE,
  RESOURCE_CHANGED,
  SWEEP,
  sweepSchema,
  type Event,
  type Sweep,
} from '../event.ts';
import { MAX_EVENTS, readBase64, readJson } from '../limits.ts';
import { changeOfLogEntry, isLogEntry } from './gke-audit.ts';
import { changeOfKnative, isKnative } from './knative.ts';
import { messageContent, pushAsEvent } from './pubsub-message.ts';

/** What one delivery asks for. */
export interface Delivery {
  changes: Change[];
  sweeps: Sweep[];
  /** Events of other types, unwrapped: perhaps commands. */
  others: Event[];
  /** Why parts of the delivery could not be read. */
  unreadable: string[];
  /** It came straight from the forwarder, which reads our answer. Pub/Sub drops it. */
  senderKeepsTimers?: true;
  /** Set by the receiver, when Pub/Sub is what would bring it again. */
  byPubSub?: boolean;
}

/** The event with its data as JSON where that is what the bytes hold, else as text. */
function readEvent(item: unknown): Event {
  const { data_base64: encoded, ...event } = parseInput(eventSchema, item, 'event');
  const data = typeof encoded === 'string' ? readBase64(encoded, 'event: data_base64') : event.data;
  if (!Buffer.isBuffer(data)) return { ...event, data: typeof data === 'object' ? readJson(data) : data };
  return { ...event, data: data.length === 0 ? undefined : (readJson(data) ?? data.toString()) };
}

class Decoder {
  readonly delivery: Delivery = { changes: [], sweeps: [], others: [], unreadable: [] };
  private taken = 0;

  constructor(private readonly cluster: Pick<Cluster, 'resolve'>) {}

  /** One bad event of a batch spoils no other. */
  async take(content: unknown): Promise<void> {
    const items: unknown[] = Array.isArray(content) ? content : [content];
    this.taken += items.length;
    if (this.taken > MAX_EVENTS) throw new InputError(`the body holds more than ${MAX_EVENTS} events`);
    for (const item of items) {
      await this.takeOne(item).catch((error: unknown) => this.note(error));
    }
  }

  note(error: unknown): void {
    if (!(error instanceof InputError)) throw error;
    this.delivery.unreadable.push(error.message);
  }

  private async takeOne(item: unknown): Promise<void> {
    if (isLogEntry(item)) return this.add(changeOfLogEntry(item));
    const event = readEvent(pushAsEvent(item));
    const { type, data } = event;
    if (type === RESOURCE_CHANGED) return this.add(parseInput(changeSchema, data, type));
    if (type === SWEEP) return void this.delivery.sweeps.push(parseInput(sweepSchema, data ?? {}, type));
    if (type === AUDIT_LOG_WRITTEN) return this.add(changeOfLogEntry(data));
    if (isKnative(event)) return this.add(await changeOfKnative(event, this.cluster));
    const content = type === PUBSUB_MESSAGE ? messageContent(event) : undefined;
    if (content === undefined) this.delivery.others.push(event);
    else await this.take(content);
  }

  private add(change: Change | undefined): void {
    if (change) this.delivery.changes.push(change);
  }
}

/**
 * Reads whatever the framework hands over: an event, a batch, a push body or junk. Throws only on a
 * transient failure, when a kind has to be looked up and the API server does not answer.
 */
export async function decode(received: unknown, cluster: Pick<Cluster, 'resolve'>): Promise<Delivery> {
  const decoder = new Decoder(cluster);
  try {
    const content = Buffer.isBuffer(received) || typeof received === 'string' ? readJson(received) : received;
    if (content === undefined) throw new InputError('the body is not JSON');
    await decoder.take(content);
    if (stringAt([content].flat(), [0, 'source']) === FORWARDER) decoder.delivery.senderKeepsTimers = true;
  } catch (error) {
    decoder.note(error);
  }
  return decoder.delivery;
}
