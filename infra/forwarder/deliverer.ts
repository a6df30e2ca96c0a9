import type { Draft, Reply } from '../../shared/events/event.ts';
import type { Destination } from '../../shared/events/out/destination.ts';
import { messageOf } from '../../shared/kube/values/input-error.ts';
import { timerMs } from '../../shared/runtime/delivery/timers.ts';
import type { Log } from '../../shared/runtime/log.ts';

/** Fewer are a hiccup that the retries hide. */
const FAILURES_TO_FAULT = 5;

/** Makes single attempts to deliver to one function, and keeps count of how they went. */
export class Deliverer {
  readonly counts = { delivered: 0, failed: 0, events: 0 };
  private readonly underWay = new Set<AbortController>();
  private failuresInARow = 0;
  private lastFailure = '';

  constructor(
    private readonly destination: Destination,
    private readonly log: Log,
    private readonly timeoutMs: number,
  ) {}

  /** Why deliveries keep failing; undefined if they do not. */
  get fault(): string | undefined {
    return this.failuresInARow >= FAILURES_TO_FAULT ? this.lastFailure : undefined;
  }

  /** Undefined if the events were not taken. */
  async send(events: Draft[]): Promise<Reply | undefined> {
    const attempt = new AbortController();
    const timer = setTimeout(
      () => attempt.abort(new Error('its deadline has passed')),
      timerMs(this.timeoutMs),
    );
    this.underWay.add(attempt);
    try {
      const reply = await this.destination.send(events, attempt.signal);
      if (this.fault) this.log.info('deliveries work again');
      this.failuresInARow = 0;
      this.counts.delivered++;
      this.counts.events += events.length;
      return reply;
    } catch (error) {
      if (this.underWay.has(attempt)) this.noteFailure(messageOf(error));
      return undefined;
    } finally {
      clearTimeout(timer);
      this.underWay.delete(attempt);
    }
  }

  /** Gives up on the attempts under way. */
  recall(): void {
    for (const attempt of this.underWay) attempt.abort();
    this.underWay.clear();
  }

  private noteFailure(reason: string): void {
    this.counts.failed++;
    this.lastFailure = reason;
    // The 1st, 2nd, 4th, 8th: an outage must not flood the log.
    const times = ++this.failuresInARow;
    if (Number.isInteger(Math.log2(times)))
      this.log.warn(`a delivery failed${times > 1 ? ` (${times} in a row)` : ''}: ${reason}`);
  }
}
