import { stringAt } from './fields.ts';
import type { KubeObject } from './kube-object.ts';
import type { Notice } from './write.ts';

/** So many `rounds` within `windowMs` are a fight, which we then sit out for `backOffMs`. */
export interface Patience {
  rounds: number;
  windowMs: number;
  backOffMs: number;
}

/**
 * Until when to hold back a write that keeps being undone; undefined if it may go ahead. The Events that announced
 * it are the count: they survive a writer that replaces the whole object. A write that says something else goes through.
 */
export function backOffUntil(
  said: Notice,
  events: KubeObject[],
  patience: Patience,
  now: number,
): number | undefined {
  const times = events
    .filter(
      (event) =>
        event.message === said.message &&
        stringAt(event, ['involvedObject', 'uid']) === said.object.metadata.uid,
    )
    .map((event) => Date.parse(stringAt(event, ['firstTimestamp']) ?? ''))
    .sort((one, other) => one - other);
  const last = times.findLast(
    (time, index) => time - (times[index - patience.rounds + 1] ?? -Infinity) <= patience.windowMs,
  );
  return last !== undefined && last + patience.backOffMs > now ? last + patience.backOffMs : undefined;
}
