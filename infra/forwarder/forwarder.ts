import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Change } from '../../shared/events/change.ts';
import { whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { parseResource } from '../../shared/kube/objects/key.ts';
import { isPaused } from '../../shared/kube/objects/metadata.ts';
import { CRDS, knownResource, type KindId } from '../../shared/kube/objects/resources.ts';
import { isOurState, namespaceFilter, type Runtime } from '../../shared/runtime/context.ts';
import { timerMs } from '../../shared/runtime/delivery/timers.ts';
import type { Controller } from '../../shared/runtime/module.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/stops/pause-switch.ts';
import { Feed, feedName } from './feed.ts';
import { openOutbox, type Outbox } from './outbox.ts';
import { Tracker } from './tracker.ts';

/** Within the 30 s that Kubernetes gives a pod to end. */
const DRAIN_MS = 20_000;
/** A list that takes longer no longer holds up the start; its kind gets a sweep of its own. */
const START_MS = 10_000;

/** Watches what the functions care about and delivers it to them as CloudEvents. */
export class Forwarder {
  readonly feeds = new Map<string, Feed>();
  readonly outboxes = new Map<string, Outbox>();
  private readonly learned = new Set<Feed>();
  private readonly stopping = new AbortController();
  private sweepTimer?: NodeJS.Timeout;
  private started = false;

  constructor(
    private readonly runtime: Runtime,
    controllers: ReadonlyMap<string, Controller>,
    deliverTo: string,
  ) {
    const allows = namespaceFilter(runtime.config);
    for (const [name, controller] of controllers) {
      const predicates = controller.predicates();
      const outbox = openOutbox(runtime, deliverTo, name, { ...controller, predicates: () => predicates });
      this.outboxes.set(name, outbox);
      const send = (change: Change): void =>
        allows(change.namespace) || isOurState(runtime.config, change) ? outbox.add(change) : undefined;
      for (const predicate of predicates) this.track(predicate, send);
      outbox.onKinds = (kinds) => kinds.forEach((kind) => this.learn(kind, controller, send));
    }
    this.track(
      whenChanged(CRDS, ({ metadata }) => metadata.resourceVersion),
      ({ name = '' }) => this.feeds.forEach((feed) => feed.rediscover(parseResource(name).group)),
    );
    this.track(
      whenChanged(CRDS, (crd) =>
        crd.metadata.name === PAUSE_SWITCH.name && isPaused(crd) ? 'paused' : undefined,
      ),
      () => this.sweep(),
    );
  }

  /** Why changes may not be reaching the functions right now; empty when all is well. */
  get faults(): string[] {
    if (this.stopping.signal.aborted) return ['the forwarder is stopping'];
    // What one playbook has made must not make the whole process unready. The log and the metrics show it.
    const watches = [...this.feeds.values()].flatMap((feed) =>
      this.learned.has(feed) ? [] : (feed.fault ?? []),
    );
    const deliveries = [...this.outboxes].flatMap(([name, { deliverer }]) =>
      deliverer.fault ? `deliveries to ${name} keep failing: ${deliverer.fault}` : [],
    );
    return [...watches, ...deliveries];
  }

  /** The first sweep follows the first lists, so nothing falls between the two. */
  async start(): Promise<void> {
    const { signal } = this.stopping;
    setMaxListeners(0, signal);
    const feeds = [...this.feeds.values()];
    for (const feed of feeds) void feed.run(signal);
    const listed = (): boolean => feeds.every(({ state }) => state !== 'starting') || signal.aborted;
    const inTime = await waitUntil(listed, START_MS);
    if (signal.aborted) return;
    this.started = true;
    this.sweep();
    if (!inTime) void waitUntil(listed, Infinity).then(() => this.sweep());
    const { sweepInterval } = this.runtime.config;
    if (sweepInterval > 0) this.sweepTimer = setInterval(() => this.sweep(), timerMs(sweepInterval));
  }

  /** Stops watching, then delivers what is waiting. What is left over, the next start's sweep covers. */
  async stop(): Promise<void> {
    this.started = false;
    this.stopping.abort();
    clearInterval(this.sweepTimer);
    const outboxes = [...this.outboxes.values()];
    for (const outbox of outboxes) outbox.drain();
    const drained = await waitUntil(() => outboxes.every(({ idle }) => idle), DRAIN_MS);
    if (!drained) this.runtime.log.warn('not every change was delivered in time; the next start sweeps');
    for (const outbox of outboxes) outbox.stop();
  }

  private sweep(): void {
    if (this.started) for (const { sweeper } of this.outboxes.values()) sweeper.request();
  }

  /** On a feed of its own, since a Tracker must start from a list. A sweep then covers what went before. */
  private learn(kind: KindId, { learned }: Controller, send: (change: Change) => void): void {
    const name = `${feedName(kind)}, learned`;
    const { signal } = this.stopping;
    if (!learned || this.feeds.has(name) || signal.aborted) return;
    const feed = new Feed(kind, this.runtime, () => this.sweep());
    feed.trackers.push(...learned.predicates(kind).map((predicate) => new Tracker(predicate, send)));
    this.feeds.set(name, feed);
    this.learned.add(feed);
    this.runtime.log.info({ learned: kind }, `also watching ${feed.name}, which a playbook makes`);
    void feed.run(signal);
    void waitUntil(() => feed.state !== 'starting' || signal.aborted, Infinity).then(() => this.sweep());
  }

  private track(predicate: Predicate, send: (change: Change) => void): void {
    const id = knownResource(predicate.resource) ?? predicate.resource;
    const feed = this.feeds.get(feedName(id)) ?? new Feed(id, this.runtime, () => this.sweep());
    this.feeds.set(feed.name, feed);
    feed.trackers.push(new Tracker(predicate, send));
  }
}

async function waitUntil(condition: () => boolean, longestMs: number): Promise<boolean> {
  const giveUpAt = Date.now() + longestMs;
  while (!condition() && Date.now() < giveUpAt) await sleep(10);
  return condition();
}
