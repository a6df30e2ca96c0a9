import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { addressOf, openDestination } from '../../shared/events/destination.ts';
import { whenChanged, type Interest } from '../../shared/events/interest.ts';
import type { Change } from '../../shared/events/change.ts';
import { formatResource } from '../../shared/objects/key.ts';
import { isPaused } from '../../shared/objects/metadata.ts';
import { CRDS, knownResource } from '../../shared/objects/resources.ts';
import { namespaceFilter, type Runtime } from '../../shared/runtime/context.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/pause.ts';
import { followerOf, type RippleFunction } from '../../shared/runtime/ripple-function.ts';
import { Feed } from './feed.ts';
import { Outbox } from './outbox.ts';
import { Tracker } from './tracker.ts';

const DRAIN_MS = 20_000;

/** Watches what the functions care about and delivers it to them as CloudEvents. */
export class Forwarder {
  private readonly feeds = new Map<string, Feed>();
  private readonly outboxes = new Map<string, Outbox>();
  private readonly stopping = new AbortController();
  private sweepTimer?: NodeJS.Timeout;
  private started = false;

  constructor(
    private readonly runtime: Runtime,
    functions: ReadonlyMap<string, RippleFunction>,
    deliverTo: string,
  ) {
    const allows = namespaceFilter(runtime.config);
    for (const [name, definition] of functions) {
      const follower = followerOf(definition);
      if (!follower || follower.interests.length === 0) continue;
      const outbox = new Outbox({
        destination: openDestination(addressOf(deliverTo, name), { source: '//kube-ripple/forwarder' }),
        log: runtime.log.child({ to: name }),
        parallelDeliveries: follower.parallelDeliveries,
        queueLimit: runtime.config.queueLimit,
      });
      this.outboxes.set(name, outbox);
      const send = (change: Change): void => (allows(change.namespace) ? outbox.add(change) : undefined);
      for (const interest of follower.interests) this.track(interest, send);
    }
    this.track(
      whenChanged(CRDS, ({ metadata }) => metadata.resourceVersion),
      () => this.feeds.forEach((feed) => feed.lookAgain()),
    );
    this.track(
      whenChanged(CRDS, (crd) =>
        crd.metadata.name === PAUSE_SWITCH.name && isPaused(crd) ? 'paused' : undefined,
      ),
      () => this.sweep(),
    );
  }

  /** Why the feed cannot be trusted right now; empty when all is well. */
  get faults(): string[] {
    const unwell = [...this.feeds.values()].filter(
      ({ state }) => state === 'starting' || state === 'stalled',
    );
    return unwell.map(({ name, state }) => `the watch on ${name} is ${state}`);
  }

  /** The first sweep follows the first lists, so nothing falls between the two. */
  async start(): Promise<void> {
    const { signal } = this.stopping;
    setMaxListeners(0, signal);
    for (const feed of this.feeds.values()) void feed.run(signal);
    while ([...this.feeds.values()].some(({ state }) => state === 'starting') && !signal.aborted)
      await sleep(10);
    if (signal.aborted) return;
    this.started = true;
    this.sweep();
    const { sweepInterval } = this.runtime.config;
    if (sweepInterval > 0) this.sweepTimer = setInterval(() => this.sweep(), sweepInterval);
  }

  /** Stops watching, then delivers what is waiting. What is left over, the next start's sweep covers. */
  async stop(): Promise<void> {
    this.stopping.abort();
    clearInterval(this.sweepTimer);
    const outboxes = [...this.outboxes.values()];
    const giveUpAt = Date.now() + DRAIN_MS;
    while (outboxes.some(({ idle }) => !idle) && Date.now() < giveUpAt) await sleep(20);
    for (const outbox of outboxes) outbox.stop();
  }

  private sweep(): void {
    if (this.started) for (const outbox of this.outboxes.values()) outbox.requestSweep();
  }

  private track(interest: Interest, send: (change: Change) => void): void {
    const id = knownResource(interest.resource) ?? interest.resource;
    const name = 'resource' in id ? formatResource(id) : `${id.kind} (${id.apiVersion})`;
    const feed = this.feeds.get(name) ?? new Feed(name, id, this.runtime, () => this.sweep());
    this.feeds.set(name, feed);
    feed.trackers.push(new Tracker(interest, send));
  }
}
