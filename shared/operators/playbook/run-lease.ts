import { setTimeout as sleep } from 'node:timers/promises';
import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { mustWrite } from '../../runtime/loop/converge.ts';
import { Lock } from '../../runtime/loop/lock.ts';
import { emptyLease, expiryOf, FAILURES, holderOf, leaseWrites } from '../owners/leases.ts';
import { causeSchema, type Cause } from '../owners/request.ts';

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
 * One run for an owner at a time, across instances. The Lease is deleted when nothing is left to do. So an
 * expired one means that another run is due: its holder was killed, or left it to expire at the time of a retry.
 */
export class RunLease {
  /** How many runs in a row had failed before ours. */
  failures = 0;
  private readonly lock: Lock;

  constructor(
    private readonly context: Context,
    private readonly key: Key,
  ) {
    const { playbookLease } = context.config;
    this.lock = new Lock(context, {
      key,
      holderOf,
      heldBy: (lease, holder) => lasting(lease, playbookLease, holder),
      renewMs: Math.min(playbookLease / 5, LONGEST_RENEWAL_MS),
      trustMs: playbookLease * SAFE_SHARE,
      lost: 'its Lease was lost, so another instance may be running it',
      errorOf: ({ write, message }) =>
        new Error(
          `cannot ${write.verb} a Lease in ${key.namespace ?? ''} (the stateNamespace setting): ${message}`,
        ),
    });
  }

  /** Aborts as soon as another may be running. */
  get signal(): AbortSignal {
    return this.lock.signal;
  }

  /**
   * False if another instance is running the playbook and will serve this request. For that we mark its Lease as dirty,
   * and wait to see it renewed; a holder that stays silent is taken over. A periodic request leaves no mark, since the
   * run that is going on is as good as a new one.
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
        const marked = await mustWrite(context, (hadConflict) =>
          Promise.resolve(hadConflict ? undefined : leaseWrites(lease, dirty)[0]),
        );
        if (marked) markedAt = signOfLife(lease);
      }
    }
  }

  /** Call it before each run. It clears the dirty mark, since that run serves it, and returns the mark's cause. */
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
    void this.lock.stop();
  }

  private owing(lease: KubeObject, ms: number): KubeObject {
    return withMetadata(lasting(lease, ms), { annotations: { [FAILURES]: String(this.failures) } });
  }

  private async take(lease: KubeObject | undefined): Promise<boolean> {
    const clean = withMetadata(lease ?? emptyLease('run', this.key), { annotations: { [DIRTY]: undefined } });
    this.failures = Number(annotation(clean, FAILURES)) || 0;
    return this.lock.take(lease, clean);
  }

  /** Returns the Lease as it was before. Throws if it is not ours. */
  private async change(edit: (lease: KubeObject) => KubeObject | undefined): Promise<KubeObject> {
    const before = await this.lock.update(edit);
    if (!before) throw this.signal.reason;
    return before;
  }
}
