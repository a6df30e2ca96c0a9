import { changeEvent, type Change } from '../../shared/events/change.ts';
import type { Destination } from '../../shared/events/destination.ts';
import type { Draft } from '../../shared/events/event.ts';
import { BATCH_SIZE } from '../../shared/events/limits.ts';
import type { Reply } from '../../shared/events/reply.ts';
import { formatKey } from '../../shared/objects/key.ts';
import type { Log } from '../../shared/runtime/log.ts';
import { ChangeQueue } from './change-queue.ts';
import { Courier } from './courier.ts';
import { Sweeper } from './sweeper.ts';
import { backoffMs, Timers } from './timing.ts';

const ATTEMPTS = 12;
const LONGEST_BACKOFF_MS = 15_000;

export interface OutboxOptions {
  destination: Destination;
  log: Log;
  parallelDeliveries: number;
  queueLimit: number;
  /** How long one delivery may take. */
  timeoutMs: number;
}

/** The changes that have failed equally often. They wait together, and hold up no others. */
interface Lane {
  failures: number;
  queue: ChangeQueue;
  resting: boolean;
}

/** The changes on their way to one function. Whatever it has to drop, it replaces with a sweep. */
export class Outbox {
  readonly courier: Courier;
  readonly sweeper: Sweeper;
  /** How many changes a sweep has had to replace. */
  dropped = 0;
  private readonly fresh: Lane = { failures: 0, queue: new ChangeQueue(), resting: false };
  private readonly lanes = [this.fresh];
  private readonly timers = new Timers();
  private readonly revisits = new Set<string>();
  private inFlight = 0;
  private turn = 0;
  private pumping = false;
  private state: 'open' | 'draining' | 'stopped' = 'open';

  constructor(private readonly options: OutboxOptions) {
    this.courier = new Courier(options.destination, options.log, options.timeoutMs);
    this.sweeper = new Sweeper((events) => this.send(events), this.timers);
  }

  get size(): number {
    return this.lanes.reduce((sum, { queue }) => sum + queue.size, 0);
  }

  get idle(): boolean {
    return this.size === 0 && this.inFlight === 0;
  }

  add(change: Change): void {
    this.fresh.queue.add(change);
    this.keepWithinLimit();
    // Changes that arrived in one chunk of the watch leave in one batch.
    if (!this.pumping) setImmediate(() => this.pump());
    this.pumping = true;
  }

  /** Gives every change that waits one last attempt, at once. */
  drain(): void {
    this.state = 'draining';
    this.timers.stop();
    for (const lane of this.lanes) lane.resting = false;
    this.pump();
  }

  stop(): void {
    this.state = 'stopped';
    this.timers.stop();
    this.courier.recall();
  }

  private pump(): void {
    this.pumping = false;
    while (this.state !== 'stopped' && this.inFlight < this.options.parallelDeliveries) {
      const ready = this.lanes.filter(({ queue, resting }) => !resting && queue.size > 0);
      // In turns: neither a stream of fresh changes nor a slow retry starves the other.
      const lane = ready.find(({ failures }) => failures >= this.turn) ?? ready[0];
      if (!lane) return;
      this.turn = lane.failures + 1;
      void this.deliver(lane.queue.take(BATCH_SIZE), lane.failures);
    }
  }

  private async deliver(changes: Change[], failures: number): Promise<void> {
    this.inFlight++;
    const taken = await this.send(changes.map(changeEvent));
    if (!taken && this.state === 'open') this.retry(changes, failures + 1);
    this.inFlight--;
    this.pump();
  }

  private retry(changes: Change[], failures: number): void {
    if (failures === ATTEMPTS) return this.replaceWithSweep(changes.length, 'could not be delivered');
    const lane = (this.lanes[failures] ??= { failures, queue: new ChangeQueue(), resting: false });
    if (lane.queue.size === 0 && !lane.resting) {
      lane.resting = true;
      this.timers.after(backoffMs(failures - 1, LONGEST_BACKOFF_MS), () => {
        lane.resting = false;
        this.pump();
      });
    }
    for (const change of changes) lane.queue.add(change);
    this.keepWithinLimit();
  }

  private keepWithinLimit(): void {
    const { size } = this;
    if (size <= this.options.queueLimit) return;
    for (const { queue } of this.lanes) queue.clear();
    this.replaceWithSweep(size, 'are more than queueLimit');
  }

  private replaceWithSweep(count: number, why: string): void {
    this.options.log.warn(`${count} changes ${why}; a sweep takes their place`);
    this.dropped += count;
    this.sweeper.request();
  }

  private async send(events: Draft[]): Promise<Reply | undefined> {
    if (this.state === 'stopped') return undefined;
    const reply = await this.courier.send(events);
    for (const { key, afterMs } of reply?.revisits ?? []) this.revisit({ verb: 'update', ...key }, afterMs);
    return reply;
  }

  private revisit(change: Change, afterMs: number): void {
    // One timer for each key and second, however many invocations asked.
    const id = `${formatKey(change)} ${Math.round((Date.now() + afterMs) / 1000)}`;
    if (this.revisits.has(id) || this.revisits.size >= this.options.queueLimit) return;
    this.revisits.add(id);
    this.timers.after(afterMs, () => {
      this.revisits.delete(id);
      this.add(change);
    });
  }
}
