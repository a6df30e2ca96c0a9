import { setTimeout as sleep } from 'node:timers/promises';
import { hasStatus } from '../../shared/cluster/api-error.ts';
import { watch } from '../../shared/cluster/watch.ts';
import { messageOf } from '../../shared/objects/input-error.ts';
import type { ResourceId } from '../../shared/objects/key.ts';
import type { ApiResource, KindId } from '../../shared/objects/resources.ts';
import type { Runtime } from '../../shared/runtime/context.ts';
import { backoffMs } from './backoff.ts';
import type { Tracker } from './tracker.ts';

const LONGEST_BACKOFF_MS = 5000;
const LOOK_AGAIN_MS = 60_000;

/** `absent`: the cluster does not serve this kind, which is no fault. */
export type FeedState = 'starting' | 'watching' | 'absent' | 'stalled';

/** Lists one kind, then watches it for ever. No way for a watch to end goes unnoticed. */
export class Feed {
  state: FeedState = 'starting';
  readonly trackers: Tracker[] = [];
  private resourceVersion?: string;
  private failures = 0;
  private nudge = new AbortController();

  constructor(
    readonly name: string,
    private readonly id: ResourceId | KindId,
    private readonly runtime: Runtime,
    /** Called when the feed is whole again after a time in which changes may have been missed. */
    private readonly onRecovered: () => void,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await this.follow(signal);
      } catch (error) {
        await this.recover(error, signal);
      }
    }
    for (const tracker of this.trackers) tracker.stop();
  }

  /** A CRD has changed, so an absent kind may be served now. */
  lookAgain(): void {
    this.nudge.abort();
  }

  private async follow(signal: AbortSignal): Promise<void> {
    this.nudge = new AbortController();
    const resource = await this.runtime.live.until(signal).resolve(this.id);
    const metadataOnly = !this.trackers.some(({ interest }) => interest.needsBody);
    if (resource) this.resourceVersion ??= await this.list(resource, metadataOnly, signal);
    if (!resource || !this.resourceVersion) {
      this.enter('absent');
      await sleep(LOOK_AGAIN_MS, undefined, { signal: this.nudge.signal, ref: false }).catch(() => undefined);
      return;
    }
    await watch(this.runtime.live.transport, resource, {
      resourceVersion: this.resourceVersion,
      metadataOnly,
      timeoutMs: this.runtime.config.watchTimeout,
      signal,
      onOpen: () => this.enter('watching'),
      onChange: (verb, object) => this.trackers.forEach((tracker) => tracker.see(resource, verb, object)),
      onProgress: (resourceVersion) => {
        this.resourceVersion = resourceVersion;
        this.failures = 0;
      },
    });
  }

  private async list(
    resource: ApiResource,
    metadataOnly: boolean,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    for (const tracker of this.trackers) tracker.listStarted();
    const objects = this.runtime.live.until(signal).scan(resource, { metadataOnly });
    let next = await objects.next();
    for (; !next.done; next = await objects.next()) {
      for (const tracker of this.trackers) tracker.see(resource, 'listed', next.value);
    }
    for (const tracker of this.trackers) tracker.listEnded();
    return next.value;
  }

  private async recover(error: unknown, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    if (hasStatus(error, 404, 410, 504)) this.resourceVersion = undefined;
    if (this.state !== 'stalled')
      this.runtime.log.warn(`the watch on ${this.name} broke: ${messageOf(error)}`);
    this.state = 'stalled';
    await sleep(backoffMs(this.failures++, LONGEST_BACKOFF_MS), undefined, { signal }).catch(() => undefined);
  }

  private enter(state: 'watching' | 'absent'): void {
    const changed = this.state !== state;
    const wasStarting = this.state === 'starting';
    this.state = state;
    if (changed && !wasStarting && state === 'watching') this.onRecovered();
  }
}
