import { changeEvent, type Change } from '../../shared/events/change.ts';
import type { Destination } from '../../shared/events/destination.ts';
import { SWEEP, type Draft } from '../../shared/events/event.ts';
import type { Reply } from '../../shared/events/reply.ts';
import { messageOf } from '../../shared/objects/input-error.ts';
import { formatKey } from '../../shared/objects/key.ts';
import type { Log } from '../../shared/runtime/log.ts';
import { backoffMs } from './backoff.ts';

const BATCH_SIZE = 500;
const ATTEMPTS = 12;
const LONGEST_BACKOFF_MS = 15_000;

export interface OutboxOptions {
  destination: Destination;
  log: Log;
  parallelDeliveries: number;
  queueLimit: number;
}

interface Batch {
  changes: Change[];
  failures: number;
}

function coalesce(earlier: Change | undefined, later: Change): Change {
  if (!earlier) return later;
  const paths = earlier.paths && later.paths && [...new Set([...earlier.paths, ...later.paths])];
  return { ...later, previous: earlier.previous ?? later.previous, paths };
}

/** The changes on their way to one function. Whatever it has to drop, it replaces with a sweep. */
export class Outbox {
  private readonly waiting = new Map<string, Change>();
  private readonly retries: Batch[] = [];
  private readonly timers = new Set<NodeJS.Timeout>();
  private readonly revisits = new Set<string>();
  private backingOff = 0;
  private inFlight = 0;
  private pumping = false;
  private sweep: 'idle' | 'running' | 'again' = 'idle';

  constructor(private readonly options: OutboxOptions) {}

  get size(): number {
    return this.waiting.size + this.backingOff;
  }

  get idle(): boolean {
    return this.size === 0 && this.inFlight === 0 && this.sweep === 'idle';
  }

  add(change: Change): void {
    const id = `${change.verb} ${formatKey(change)}`;
    this.waiting.set(id, coalesce(this.waiting.get(id), change));
    if (this.size > this.options.queueLimit) {
      this.waiting.clear();
      this.requestSweep();
    }
    // Changes that arrived in one chunk of the watch leave in one batch.
    if (!this.pumping) setImmediate(() => this.pump());
    this.pumping = true;
  }

  requestSweep(): void {
    if (this.sweep === 'idle') void this.runSweep(undefined, 0);
    else this.sweep = 'again';
  }

  stop(): void {
    for (const timer of this.timers) clearTimeout(timer);
  }

  private pump(): void {
    this.pumping = false;
    while (this.inFlight < this.options.parallelDeliveries) {
      const batch = this.takeWaiting() ?? this.takeRetry();
      if (!batch) return;
      this.inFlight++;
      void this.deliver(batch).finally(() => {
        this.inFlight--;
        this.pump();
      });
    }
  }

  private takeWaiting(): Batch | undefined {
    const changes: Change[] = [];
    for (const [id, change] of this.waiting) {
      this.waiting.delete(id);
      if (changes.push(change) === BATCH_SIZE) break;
    }
    return changes.length > 0 ? { changes, failures: 0 } : undefined;
  }

  private takeRetry(): Batch | undefined {
    const batch = this.retries.shift();
    this.backingOff -= batch?.changes.length ?? 0;
    return batch;
  }

  /** A failed batch waits by itself, so one bad object never delays fresh changes. */
  private async deliver({ changes, failures }: Batch): Promise<void> {
    if (await this.send(changes.map(changeEvent))) return;
    if (failures + 1 >= ATTEMPTS) return this.requestSweep();
    this.backingOff += changes.length;
    this.later(backoffMs(failures, LONGEST_BACKOFF_MS), () => {
      this.retries.push({ changes, failures: failures + 1 });
      this.pump();
    });
  }

  private async runSweep(after: string | undefined, failures: number): Promise<void> {
    if (after === undefined) this.sweep = 'running';
    const reply = await this.send([{ type: SWEEP, data: { after } }]);
    if (!reply)
      this.later(backoffMs(failures, LONGEST_BACKOFF_MS), () => void this.runSweep(after, failures + 1));
    else if (reply.resumeAfter !== undefined || this.sweep === 'again')
      await this.runSweep(reply.resumeAfter, 0);
    else this.sweep = 'idle';
  }

  private async send(events: Draft[]): Promise<Reply | undefined> {
    try {
      const reply = await this.options.destination.send(events);
      for (const { key, afterMs } of reply.revisits ?? []) this.revisit({ verb: 'update', ...key }, afterMs);
      return reply;
    } catch (error) {
      this.options.log.warn(`a delivery failed and will be tried again: ${messageOf(error)}`);
      return undefined;
    }
  }

  private revisit(change: Change, afterMs: number): void {
    // One timer for each key and second, however many invocations asked.
    const id = `${formatKey(change)} ${Math.round((Date.now() + afterMs) / 1000)}`;
    if (this.revisits.has(id) || this.revisits.size >= this.options.queueLimit) return;
    this.revisits.add(id);
    this.later(Math.min(afterMs, 2 ** 31 - 1), () => {
      this.revisits.delete(id);
      this.add(change);
    });
  }

  private later(delayMs: number, action: () => void): void {
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      action();
    }, delayMs);
    this.timers.add(timer);
  }
}
