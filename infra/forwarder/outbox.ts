import { changeEvent, type Change, type ChangeDetail } from '../../shared/events/change.ts';
import { FORWARDER, type Draft, type Reply } from '../../shared/events/event.ts';
import { addressOf, openDestination, type Destination } from '../../shared/events/out/destination.ts';
import type { Key } from '../../shared/kube/objects/key.ts';
import type { KindId } from '../../shared/kube/objects/resources.ts';
import type { Runtime } from '../../shared/runtime/context.ts';
import { backoffMs, KeyTimers, requeuesIn, Timers } from '../../shared/runtime/delivery/timers.ts';
import type { Log } from '../../shared/runtime/log.ts';
import type { Controller } from '../../shared/runtime/module.ts';
import { ChangeQueue } from './change-queue.ts';
import { Deliverer } from './deliverer.ts';
import { Sweeper } from './sweeper.ts';

const ATTEMPTS = 12;
const LONGEST_BACKOFF_MS = 15_000;
/** A delivery that takes longer gives up its place, so that one slow target holds up no other change. */
const HOLDS_PLACE_MS = 500;
/** How many deliveries may be in flight in all, as a multiple of `parallelDeliveries`. */
const OVERFLOW = 8;

export interface OutboxOptions {
  destination: Destination;
  log: Log;
  parallelDeliveries: number;
  queueLimit: number;
  /** How long one delivery may take. */
  timeoutMs: number;
  /** What to send along with a timer. */
  recall?: (key: Key) => ChangeDetail | undefined;
}

/** The changes that have failed equally often. They wait together, and hold up no others. */
interface Lane {
  failures: number;
  queue: ChangeQueue;
  resting: boolean;
}

/** The changes on their way to one function. Whatever it has to drop, it replaces with a sweep. */
export class Outbox {
  readonly deliverer: Deliverer;
  readonly sweeper: Sweeper;
  readonly requeues: KeyTimers;
  /** How many changes a sweep has had to replace. */
  dropped = 0;
  /** Gets the kinds that the function asks to have watched. */
  onKinds?: (kinds: KindId[]) => void;
  private readonly fresh: Lane = { failures: 0, queue: new ChangeQueue(), resting: false };
  private readonly lanes = [this.fresh];
  private readonly timers = new Timers();

  /** Retries have places of their own, so they never keep a fresh change waiting. */
  private readonly places = { fresh: new Set<object>(), retries: new Set<object>() };

  private inFlight = 0;
  private turn = 0;
  private pumping = false;
  private state: 'open' | 'draining' | 'stopped' = 'open';

  constructor(private readonly options: OutboxOptions) {
    this.deliverer = new Deliverer(options.destination, options.log, options.timeoutMs);
    this.requeues = new KeyTimers(this.timers, options.queueLimit, (key) =>
      this.add({ ...options.recall?.(key), verb: 'update', ...key }),
    );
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
    this.deliverer.recall();
  }

  private pump(): void {
    this.pumping = false;
    const { parallelDeliveries } = this.options;
    while (this.state !== 'stopped' && this.inFlight < OVERFLOW * parallelDeliveries) {
      const ready = this.lanes.filter(
        ({ queue, resting, failures }) =>
          !resting && queue.size > 0 && this.placesFor(failures).size < parallelDeliveries,
      );
      // In turns: neither a stream of fresh changes nor a slow retry starves the other.
      const lane = ready.find(({ failures }) => failures >= this.turn) ?? ready[0];
      if (!lane) return;
      this.turn = lane.failures + 1;
      void this.deliver(lane.queue.take(), lane.failures);
    }
  }

  private placesFor(failures: number): Set<object> {
    return failures === 0 ? this.places.fresh : this.places.retries;
  }

  private async deliver(changes: Change[], failures: number): Promise<void> {
    this.inFlight++;
    const places = this.placesFor(failures).add(changes);
    const stopWaiting = this.timers.after(HOLDS_PLACE_MS, () => {
      places.delete(changes);
      this.pump();
    });
    const taken = await this.send(changes.map(changeEvent));
    stopWaiting();
    places.delete(changes);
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
    const reply = await this.deliverer.send(events);
    for (const requeue of requeuesIn(reply)) this.requeues.set(requeue);
    if (reply?.kinds) this.onKinds?.(reply.kinds);
    return reply;
  }
}

/** A function answers by its deadline. This much later, the connection is taken for dead. */
const LATE_ANSWER_MS = 5000;

export function openOutbox(
  { config, log }: Runtime,
  deliverTo: string,
  name: string,
  controller: Controller,
): Outbox {
  const predicates = controller.predicates();
  return new Outbox({
    destination: openDestination(addressOf(deliverTo, name), { source: FORWARDER }),
    log: log.child({ to: name }),
    parallelDeliveries: controller.parallelDeliveries,
    queueLimit: config.queueLimit,
    timeoutMs: config.deadline + LATE_ANSWER_MS,
    recall: (key) => predicates.map((one) => one.recall?.(key)).find(Boolean),
  });
}
