import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../../shared/cluster/transport.ts';
import { stringAt } from '../../shared/objects/fields.ts';
import type { Key } from '../../shared/objects/key.ts';
import type { KubeObject } from '../../shared/objects/kube-object.ts';
import { annotation, withMetadata } from '../../shared/objects/metadata.ts';
import { swapLease, untilWon } from '../../shared/ownership/lease-store.ts';
import { emptyLease, expiryOf, FAILURES, holderOf } from '../../shared/ownership/leases.ts';
import { causeSchema, type Cause } from '../../shared/ownership/request.ts';
import type { Context } from '../../shared/runtime/context.ts';

/** Set by a wake that finds a run going on. It holds the cause. */
const DIRTY = 'kube-ripple.dev/dirty';
const LONGEST_RENEWAL_MS = 3000;
const POLL_MS = 500;
/** A holder that cannot renew stops this much sooner than others may take over. */
const SAFE_SHARE = 0.8;

function lasting(lease: KubeObject, ms: number, holderIdentity?: string): KubeObject {
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const leaseDurationSeconds = Math.min(Math.max(1, Math.ceil(ms / 1000)), 2 ** 31 - 1);
  return { ...lease, spec: { ...(holderIdentity && { holderIdentity }), renewTime, leaseDurationSeconds } };
}

const signOfLife = (lease?: KubeObject): string | undefined => stringAt(lease, ['spec', 'renewTime']);

/**
 * One run for an owner at a time, across instances. The Lease is deleted when nothing is left to do, so one
 * that expires stands for owed work, whether its holder was killed or left it there on purpose.
 */
export class RunLease {
  /** How many runs in a row had failed before ours. */
  failures = 0;
  private readonly identity = `${hostname()}-${randomUUID()}`;
  private readonly ending = new AbortController();
  /** Aborts as soon as another may be running. */
  readonly signal = this.ending.signal;
  private watchdog?: NodeJS.Timeout;

  constructor(
    private readonly context: Context,
    private readonly key: Key,
  ) {}

  /**
   * False if a living holder has the work. It is left to that holder only once it has been seen alive after
   * our mark; one that stays silent is taken over. A period marks nothing: the run going on serves it.
   */
  async acquire(cause: Cause | undefined): Promise<boolean> {
    const { context } = this;
    let markedAt: string | undefined;
    for (; ; await sleep(POLL_MS * Math.random(), undefined, { signal: context.signal })) {
      const lease = await context.cluster.get(this.key);
      if (markedAt !== undefined && signOfLife(lease) !== markedAt) return false;
      if (!lease || !holderOf(lease) || expiryOf(lease) <= Date.now()) {
        if (await this.take(lease)) return true;
      } else if (cause?.reason === 'period') return false;
      else if (markedAt === undefined) {
        const dirty = withMetadata(lease, { annotations: { [DIRTY]: JSON.stringify(cause ?? {}) } });
        if (await swapLease(context, lease, dirty)) markedAt = signOfLife(lease);
      }
    }
  }

  /** Call before each run: that run serves the wake that is marked, whose cause is returned. */
  async takeWake(): Promise<Cause | undefined> {
    const read = await this.change((lease) => withMetadata(lease, { annotations: { [DIRTY]: undefined } }));
    return causeSchema.safeParse(parseJson(annotation(read, DIRTY) ?? '')).data;
  }

  /** Gives the Lease up, unless a wake has come meanwhile. With `owedInMs`, it stays and expires then. */
  async releaseIfClean(owedInMs?: number): Promise<boolean> {
    const isDirty = (lease: KubeObject): boolean => annotation(lease, DIRTY) !== undefined;
    const left = (lease: KubeObject): KubeObject | undefined =>
      owedInMs === undefined ? undefined : this.owing(lease, owedInMs);
    return !isDirty(await this.change((lease) => (isDirty(lease) ? lease : left(lease))));
  }

  /** Gives the Lease up with the work undone. */
  async handBack(owedInMs: number): Promise<void> {
    await this.change((lease) => this.owing(lease, owedInMs));
  }

  stop(): void {
    clearTimeout(this.watchdog);
    this.ending.abort(new Error('its Lease was lost, so another instance may be running it'));
  }

  private owing(lease: KubeObject, ms: number): KubeObject {
    return withMetadata(lasting(lease, ms), { annotations: { [FAILURES]: String(this.failures) } });
  }

  private async take(lease: KubeObject | undefined): Promise<boolean> {
    const { context } = this;
    const since = Date.now();
    const held = lasting(lease ?? emptyLease('run', this.key), context.config.playbookLease, this.identity);
    if (!(await swapLease(context, lease, withMetadata(held, { annotations: { [DIRTY]: undefined } })))) {
      // A write whose answer was lost is sent again, and then conflicts with itself.
      if (holderOf(await context.cluster.get(this.key)) !== this.identity) return false;
    }
    this.failures = Number(annotation(held, FAILURES)) || 0;
    this.trustFrom(since);
    void this.keepAlive();
    return true;
  }

  private trustFrom(since: number): void {
    clearTimeout(this.watchdog);
    if (this.signal.aborted) return;
    this.watchdog = setTimeout(
      () => this.stop(),
      since + this.context.config.playbookLease * SAFE_SHARE - Date.now(),
    );
  }

  private async keepAlive(): Promise<void> {
    const { playbookLease } = this.context.config;
    const pause = Math.min(playbookLease / 5, LONGEST_RENEWAL_MS);
    while (await sleep(pause, true, { signal: this.signal }).catch(() => false)) {
      const since = Date.now();
      await this.change((lease) => lasting(lease, playbookLease, this.identity)).then(
        () => this.trustFrom(since),
        () => undefined,
      );
    }
  }

  /** Returns the Lease as it was before. Throws if it is not ours. */
  private change(edit: (lease: KubeObject) => KubeObject | undefined): Promise<KubeObject> {
    return untilWon(this.context, async () => {
      const lease = await this.context.cluster.get(this.key);
      if (lease && holderOf(lease) === this.identity)
        return (await swapLease(this.context, lease, edit(lease))) && lease;
      this.stop();
      throw this.signal.reason;
    });
  }
}
