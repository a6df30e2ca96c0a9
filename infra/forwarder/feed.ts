import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, hasStatus } from '../../shared/kube/client/http/api-error.ts';
import { watch } from '../../shared/kube/client/watch.ts';
import { formatResource, type ResourceId } from '../../shared/kube/objects/key.ts';
import { describeObject, groupOf, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import type { ApiResource, KindId } from '../../shared/kube/objects/resources.ts';
import { messageOf } from '../../shared/kube/values/input-error.ts';
import type { Runtime } from '../../shared/runtime/context.ts';
import { backoffMs } from '../../shared/runtime/delivery/timers.ts';
import type { FeedVerb, Tracker } from './tracker.ts';

/** Few objects at a time keep the heap small while every Secret is listed. */
const WHOLE_OBJECTS_A_PAGE = 50;
const LONGEST_BACKOFF_MS = 5000;
const RECHECK_MS = 60_000;
/** The shortest watch that the API server offers. */
const TRIAL_MS = 1000;
/** After this many failures the place that the watch resumes from is suspect too. */
const FAILURES_TO_RELIST = 8;

/** `absent`: the cluster does not serve this kind, which is no fault. */
export type FeedState = 'starting' | 'watching' | 'absent' | 'stalled';

export function feedName(id: ResourceId | KindId): string {
  return 'resource' in id ? formatResource(id) : `${id.kind} (${id.apiVersion})`;
}

/** Lists one kind, then watches it for ever. No way for a watch to end goes unnoticed. */
export class Feed {
  readonly name: string;
  readonly trackers: Tracker[] = [];
  readonly counts = { events: 0, breaks: 0 };
  state: FeedState = 'starting';
  private lastError = '';
  private resourceVersion?: string;
  private failures = 0;
  private rediscoverMs = RECHECK_MS;
  private nudge = new AbortController();

  constructor(
    private readonly id: ResourceId | KindId,
    private readonly runtime: Runtime,
    /** Called when the feed is whole again after a time in which changes may have been missed. */
    private readonly onRecovered: () => void,
  ) {
    this.name = feedName(id);
  }

  /** Why changes may be going unseen right now; undefined if none can. */
  get fault(): string | undefined {
    if (this.state === 'starting') return `the watch on ${this.name} is starting`;
    return this.state === 'stalled' ? `the watch on ${this.name} is stalled: ${this.lastError}` : undefined;
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.nudge.abort());
    while (!signal.aborted) await this.follow(signal).catch((error: unknown) => this.recover(error, signal));
    for (const tracker of this.trackers) tracker.stop();
  }

  /** A CRD of this group has changed. Discovery lags behind it, so it is asked more than once. */
  rediscover(group: string): void {
    if (group !== ('resource' in this.id ? this.id.group : groupOf(this.id.apiVersion))) return;
    this.rediscoverMs = 100;
    this.nudge.abort();
  }

  private async follow(signal: AbortSignal): Promise<void> {
    this.nudge = new AbortController();
    const resource = await this.runtime.member.live.until(signal).resolve(this.id);
    const metadataOnly = !this.trackers.some(({ predicate }) => predicate.needsBody);
    if (!resource || !this.resourceVersion)
      this.resourceVersion = await this.list(resource, metadataOnly, signal);
    if (resource && this.resourceVersion)
      await this.watchFrom(this.resourceVersion, resource, metadataOnly, signal);
    else await this.awaitKind();
  }

  /** After a break, an open connection proves nothing: a short watch must first bring news or run its time. */
  private async watchFrom(
    resourceVersion: string,
    resource: ApiResource,
    metadataOnly: boolean,
    signal: AbortSignal,
  ): Promise<void> {
    const onTrial = this.state === 'stalled';
    const startedAt = Date.now();
    const proven = (): void => {
      this.failures = 0;
      this.enter('watching');
    };
    await watch(this.runtime.member.live.transport, resource, {
      resourceVersion,
      metadataOnly,
      timeoutMs: onTrial ? TRIAL_MS : this.runtime.config.watchTimeout,
      signal,
      onOpen: () => (onTrial ? undefined : this.enter('watching')),
      onChange: (verb, object) => this.show(resource, verb, object),
      onProgress: (progress) => {
        this.resourceVersion = progress;
        proven();
      },
    });
    if (Date.now() - startedAt >= TRIAL_MS / 2) proven();
    else if (this.resourceVersion === resourceVersion) throw new Error('it was closed at once');
  }

  /** A kind that is not served lists as empty, so its first objects count as created. */
  private async list(
    resource: ApiResource | undefined,
    metadataOnly: boolean,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    for (const tracker of this.trackers) tracker.listStarted();
    let resourceVersion: string | undefined;
    if (resource) {
      const objects = this.runtime.member.live
        .until(signal)
        .scan(resource, { metadataOnly, pageSize: metadataOnly ? undefined : WHOLE_OBJECTS_A_PAGE });
      let next = await objects.next();
      for (; !next.done; next = await objects.next()) this.show(resource, 'listed', next.value);
      resourceVersion = next.value;
    }
    for (const tracker of this.trackers) tracker.listEnded();
    return resourceVersion;
  }

  private async awaitKind(): Promise<void> {
    this.enter('absent');
    const delayMs = this.rediscoverMs;
    this.rediscoverMs = Math.min(RECHECK_MS, delayMs * 4);
    await sleep(delayMs, undefined, { signal: this.nudge.signal }).catch(() => undefined);
  }

  /** One object that a Predicate cannot read must not stop the watch for all the others. */
  private show(resource: ApiResource, seen: FeedVerb, object: KubeObject): void {
    if (seen !== 'listed') this.counts.events++;
    for (const tracker of this.trackers) {
      try {
        tracker.see(resource, seen, object);
      } catch (error) {
        this.runtime.log.error(`${describeObject(object)} is left to the sweep: ${messageOf(error)}`);
      }
    }
  }

  private async recover(error: unknown, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    if (hasStatus(error, 404, 410, 504) || this.failures >= FAILURES_TO_RELIST)
      this.resourceVersion = undefined;
    this.counts.breaks++;
    this.lastError = messageOf(error);
    if (this.state !== 'stalled') this.runtime.log.warn(`the watch on ${this.name} broke: ${this.lastError}`);
    this.state = 'stalled';
    const askedMs = Math.min(RECHECK_MS, (error instanceof ApiError && error.retryAfterMs) || 0);
    const delayMs = Math.max(askedMs, backoffMs(this.failures++, LONGEST_BACKOFF_MS));
    await sleep(delayMs, undefined, { signal }).catch(() => undefined);
  }

  private enter(state: 'watching' | 'absent'): void {
    const recovered = state === 'watching' && (this.state === 'stalled' || this.state === 'absent');
    this.state = state;
    if (!recovered) return;
    this.runtime.log.info(`watching ${this.name}; a sweep covers what went before`);
    this.onRecovered();
  }
}
