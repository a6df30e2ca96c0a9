import { SWEEP, type Draft, type Reply } from '../../shared/events/event.ts';
import { backoffMs, type Timers } from '../../shared/runtime/delivery/timers.ts';

/** A sweep is costly, and one object that keeps failing fails every one. */
const LONGEST_BACKOFF_MS = 60_000;

/** One function's sweeps: one at a time, slice after slice, and tried until it succeeds. */
export class Sweeper {
  /** In epoch milliseconds; 0 before the first. */
  completedAt = 0;
  private sending = false;
  private again = false;
  /** Tells a retry that a newer sweep has taken its place. */
  private attempts = 0;
  private failures = 0;

  constructor(
    private readonly send: (events: Draft[]) => Promise<Reply | undefined>,
    private readonly timers: Timers,
  ) {}

  /** A sweep that is under way may have passed the object in question, so another follows it. */
  request(): void {
    if (this.sending) this.again = true;
    else void this.run(undefined);
  }

  private async run(after: string | undefined): Promise<void> {
    const attempt = ++this.attempts;
    if (after === undefined) this.again = false;
    this.sending = true;
    const reply = await this.send([{ type: SWEEP, data: { after } }]);
    this.sending = false;
    if (!reply) {
      const retry = (): void => void (attempt === this.attempts && this.run(after));
      return void this.timers.after(backoffMs(this.failures++, LONGEST_BACKOFF_MS), retry);
    }
    this.failures = 0;
    if (reply.resumeAfter === undefined) this.completedAt = Date.now();
    if (reply.resumeAfter !== undefined || this.again) void this.run(reply.resumeAfter);
  }
}
