import type { Reply } from '../../events/event.ts';
import { formatKey, type Key } from '../../kube/objects/key.ts';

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

  /** Returns the way to call this one off. */
  after(delayMs: number, action: () => void): () => void {
    if (this.stopped) return () => undefined;
    const cancel = (): void => {
      clearTimeout(timer);
      this.pending.delete(timer);
    };
    const timer = setTimeout(
      () => {
        cancel();
        action();
      },
      timerMs(Math.max(0, delayMs)),
    );
    this.pending.add(timer);
    return cancel;
  }

  /** For good: later timeouts never run either. */
  stop(): void {
    this.stopped = true;
    for (const timer of this.pending) clearTimeout(timer);
  }
}

/** Asks for another reconcile of `key`. */
export interface Requeue {
  key: Key;
  /** In epoch milliseconds. */
  at: number;
}

/** Sends the function of this name a change for each key, when its time has come. */
export interface Timer {
  (name: string, requeues: Requeue[], signal: AbortSignal): Promise<void> | void;
  /** The reconcile may go to another instance, where `settle` would start over. So short waits are still slept. */
  mayWakeAnother?: boolean;
}

/** One timer for each key. The earliest time wins, since that reconcile asks again for whatever is still to come. */
export class KeyTimers {
  private readonly pending = new Map<string, { at: number; cancel: () => void }>();

  constructor(
    private readonly timers: Timers,
    private readonly limit: number,
    private readonly fire: (key: Key) => void,
  ) {}

  set({ key, at }: Requeue): void {
    const id = formatKey(key);
    const earlier = this.pending.get(id);
    if (earlier ? earlier.at <= at : this.pending.size >= this.limit) return;
    earlier?.cancel();
    const cancel = this.timers.after(at - Date.now(), () => {
      this.pending.delete(id);
      this.fire(key);
    });
    this.pending.set(id, { at, cancel });
  }
}

/** In an answer, times are relative: the sender's clock is not ours. */
export function replyWith(requeues: Requeue[]): Reply {
  const revisits = requeues.map(({ key, at }) => ({ key, afterMs: Math.max(0, at - Date.now()) }));
  return revisits.length > 0 ? { revisits } : {};
}

export function requeuesIn(reply: Reply | undefined): Requeue[] {
  return (reply?.revisits ?? []).map(({ key, afterMs }) => ({ key, at: Date.now() + afterMs }));
}
