import { describeWrite, type Settle, type Write } from '../../kube/objects/write.ts';

/** In `settle` periods. Config that never stops changing must still roll out. */
const LONGEST_HOLD = 5;
/** Changes at least this far apart are never one burst. */
const BURST_GAP_MS = 30_000;

interface Seen extends Settle {
  /** When the write last changed, and when its burst of changes began. */
  since: number;
  first: number;
}

/**
 * Holds writes back until they have been planned unchanged for `settle`. It goes by this instance's memory and clock
 * alone. After a crash, or on another instance, the wait starts over and nothing is lost.
 */
export class Debouncer {
  private readonly byKey = new Map<string, Map<string, Seen>>();

  constructor(private readonly settleMs: number) {}

  /** When each of the writes that one reconcile of `key` has planned is due: 0 for at once, Infinity for never. */
  dueTimes(key: string, writes: Write[], now: number): number[] {
    const [before, after] = [this.byKey.get(key), new Map<string, Seen>()];
    const times = writes.map((write) => {
      const { settle } = write;
      if (!settle || this.settleMs === 0) return settle?.provisional ? Infinity : 0;
      const id = describeWrite(write);
      const seen = this.updated(before?.get(id), settle, now);
      after.set(id, seen);
      return this.dueTime(seen, now);
    });
    if (after.size > 0) this.byKey.set(key, after);
    else this.byKey.delete(key);
    return times;
  }

  /** For a reconcile that has widened to another key: the time that its writes have waited still counts. */
  move(from: string, to: string): void {
    const moving = this.byKey.get(from);
    if (!moving) return;
    this.byKey.delete(from);
    this.byKey.set(to, new Map([...moving, ...(this.byKey.get(to) ?? [])]));
  }

  private updated(earlier: Seen | undefined, settle: Settle, now: number): Seen {
    if (!earlier || earlier.epoch !== settle.epoch) return { ...settle, since: now, first: now };
    if (earlier.planned === settle.planned) return { ...earlier, ...settle };
    const isNewBurst = now - earlier.since > Math.max(BURST_GAP_MS, LONGEST_HOLD * this.settleMs);
    return { ...settle, since: now, first: isNewBurst ? now : earlier.first };
  }

  private dueTime({ since, first, provisional }: Seen, now: number): number {
    const latest = first + LONGEST_HOLD * this.settleMs;
    if (provisional) return since === now && latest <= now ? 0 : Infinity;
    const due = Math.min(since + this.settleMs, latest);
    return due <= now ? 0 : due;
  }
}
