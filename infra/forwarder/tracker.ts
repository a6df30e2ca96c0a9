import type { Change } from '../../shared/events/change.ts';
import { ourLabels } from '../../shared/events/detail.ts';
import type { Predicate } from '../../shared/events/predicate.ts';
import { formatKey, keyOf, type Key, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { timerMs } from '../../shared/runtime/delivery/timers.ts';

export type FeedVerb = 'create' | 'update' | 'delete' | 'listed';

interface Tracked {
  key: Key;
  memory: unknown;
  listed: number;
  ticker?: { everyMs: number; timer: NodeJS.Timeout };
}

/** Applies one Predicate to a watch. Holds only the objects that matter to it, so memory follows those alone. */
export class Tracker {
  private readonly tracked = new Map<string, Tracked>();
  private listings = 0;

  constructor(
    readonly predicate: Predicate,
    private readonly send: (change: Change) => void,
  ) {}

  /** `listed`: seen in a list. The first list is only the baseline; a later one shows what a gap hid. */
  see(resource: ResourceId, seen: FeedVerb, object: KubeObject): void {
    const key = keyOf(resource, object.metadata);
    const before = this.tracked.get(formatKey(key))?.memory;
    const after = this.predicate.remember(object);
    this.keep(key, seen === 'delete' ? undefined : after);
    if (seen === 'listed' && this.listings === 0) return;
    const verb = seen === 'listed' ? (before === undefined ? 'create' : 'update') : seen;
    const detail = this.predicate.notice(verb, before, after);
    const { uid, labels } = object.metadata;
    if (detail) this.send({ verb, ...key, uid, labels: ourLabels(labels), ...detail });
  }

  /** Whatever a whole list did not show was deleted during the gap. */
  listEnded(): void {
    for (const { key, memory, listed } of [...this.tracked.values()]) {
      if (listed === this.listings) continue;
      this.keep(key, undefined);
      const detail = this.predicate.notice('delete', memory, memory);
      if (detail) this.send({ verb: 'delete', ...key, ...detail });
    }
    this.listings++;
  }

  listStarted(): void {
    for (const entry of this.tracked.values()) entry.listed = -1;
  }

  stop(): void {
    for (const { key } of [...this.tracked.values()]) this.keep(key, undefined);
  }

  private keep(key: Key, memory: unknown): void {
    const id = formatKey(key);
    const everyMs = memory === undefined ? undefined : this.predicate.tickEvery?.(memory);
    let ticker = this.tracked.get(id)?.ticker;
    if (ticker?.everyMs !== everyMs) {
      clearInterval(ticker?.timer);
      ticker = everyMs
        ? { everyMs, timer: setInterval(() => this.send({ verb: 'tick', ...key }), timerMs(everyMs)) }
        : undefined;
    }
    if (memory === undefined) this.tracked.delete(id);
    else this.tracked.set(id, { key, memory, listed: this.listings, ticker });
  }
}
