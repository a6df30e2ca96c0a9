import * as z from 'zod';
import { parseJson } from '../cluster/transport.ts';
import { InputError, parseInput } from '../objects/input-error.ts';
import { changeSchema, type Change } from './change.ts';
import { eventSchema, RESOURCE_CHANGED, SWEEP, sweepSchema, type Event, type Sweep } from './event.ts';
import type { Cluster } from '../cluster/cluster.ts';

/** What one delivery asks for. */
export interface Delivery {
  changes: Change[];
  sweeps: Sweep[];
  /** Events of other types, unwrapped: perhaps commands. */
  others: Event[];
  /** Why parts of the delivery could not be read. */
  unreadable: string[];
}

function eventsIn(received: unknown): unknown[] {
  const body = Buffer.isBuffer(received) ? parseJson(received.toString()) : received;
  return z.array(z.unknown()).safeParse(body).data ?? [body];
}

export async function decode(received: unknown, cluster: Pick<Cluster, 'resolve'>): Promise<Delivery> {
  const delivery: Delivery = { changes: [], sweeps: [], others: [], unreadable: [] };
  for (const item of eventsIn(received)) {
    try {
      const event = parseInput(eventSchema, item, 'event');
      if (event.type === RESOURCE_CHANGED)
        delivery.changes.push(parseInput(changeSchema, event.data, event.type));
      else if (event.type === SWEEP)
        delivery.sweeps.push(parseInput(sweepSchema, event.data ?? {}, event.type));
      else delivery.others.push(event);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      delivery.unreadable.push(error.message);
    }
  }
  await Promise.resolve(cluster);
  return delivery;
}
