import { describeWrite, type Write } from '../objects/write.ts';

/** Config that never stops changing must still roll out. */
const LONGEST_HOLD = 5;

/**
 * Holds writes back until they have been planned unchanged for a while. It stores nothing and compares no
 * clocks, so a crash inside the window loses nothing: the event comes again and the wait starts over.
 */
export class Settling {
  private readonly seen = new Map<string, { planned: string; since: number; first: number }>();

  constructor(private readonly settleMs: number) {}

  /** How much longer this write must wait. */
  remainingMs(write: Write, now: number): number {
    if (write.settleOn === undefined) return 0;
    const id = describeWrite(write);
    const earlier = this.seen.get(id);
    const entry =
      earlier?.planned === write.settleOn
        ? earlier
        : { planned: write.settleOn, since: now, first: earlier?.first ?? now };
    this.seen.set(id, entry);
    return Math.max(
      0,
      Math.min(entry.since + this.settleMs, entry.first + LONGEST_HOLD * this.settleMs) - now,
    );
  }
}
