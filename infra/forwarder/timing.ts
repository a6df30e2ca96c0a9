const FIRST_MS = 100;

/** Doubles with each failure up to `longestMs`, with jitter so that retries do not arrive together. */
export function backoffMs(failures: number, longestMs: number): number {
  return Math.min(longestMs, FIRST_MS * 2 ** failures) * (0.5 + Math.random() / 2);
}

/** Node.js runs a timer of more than 24 days after one millisecond. */
export function timerMs(ms: number): number {
  return Math.min(ms, 2 ** 31 - 1);
}

/** Timeouts that can all be called off. */
export class Timers {
  private readonly pending = new Set<NodeJS.Timeout>();
  private stopped = false;

  after(delayMs: number, action: () => void): void {
    if (this.stopped) return;
    const timer = setTimeout(() => {
      this.pending.delete(timer);
      action();
    }, timerMs(delayMs));
    this.pending.add(timer);
  }

  /** For good: later timeouts never run either. */
  stop(): void {
    this.stopped = true;
    for (const timer of this.pending) clearTimeout(timer);
  }
}
