import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { replacement, type FailedWrite } from '../../kube/objects/write.ts';
import type { Context } from '../context.ts';
import { writeOnce } from './converge.ts';

/** How one kind of lock is stored. When a silent holder counts as dead is for those who wait to decide. */
export interface LockFormat {
  key: Key;
  holderOf(object: KubeObject): string | undefined;
  /** The object with this holder, and a fresh sign of life. */
  heldBy(object: KubeObject, holder: string): KubeObject;
  renewMs: number;
  /** A holder that cannot renew stops after this long, which must be well before others take over. */
  trustMs: number;
  /** What the work is told when that happens. */
  lost: string;
  errorOf(failed: FailedWrite): Error;
}

/** The sole right to some work across instances, kept alive by guarded writes to one object. */
export class Lock {
  private readonly holder = `${hostname()}-${randomUUID()}`;
  private readonly ending = new AbortController();
  /** Aborts as soon as another may hold the lock. */
  readonly signal = this.ending.signal;
  private trustedUntil = 0;
  private watchdog?: NodeJS.Timeout;
  private renewing?: Promise<void>;

  constructor(
    private readonly context: Context,
    private readonly format: LockFormat,
  ) {}

  /** Stores `desired` in our name. False if the object is no longer as it was `read`. */
  async take(read: KubeObject | undefined, desired: KubeObject): Promise<boolean> {
    const since = performance.now();
    const held = this.format.heldBy(desired, this.holder);
    // A write whose answer was lost is sent again, and then conflicts with itself.
    const taken =
      (await this.write((hadConflict) => Promise.resolve(hadConflict ? undefined : [read, held]))) ||
      (await this.readOwn()) !== undefined;
    if (!taken) return false;
    this.trustFrom(since);
    this.renewing = this.keepAlive();
    return true;
  }

  /** Call it before each write that the lock covers. After a suspension, the watchdog may not have run yet. */
  check(): void {
    if (performance.now() > this.trustedUntil) void this.stop();
    this.signal.throwIfAborted();
  }

  /** Changes the object, or deletes it for undefined. Returns it as it was; undefined if it is no longer ours. */
  async update(edit: (held: KubeObject) => KubeObject | undefined): Promise<KubeObject | undefined> {
    let before: KubeObject | undefined;
    await this.write(async () => {
      before = await this.readOwn();
      return before && [before, edit(before)];
    });
    if (!before) void this.stop();
    return before;
  }

  /** Ends the renewals. Resolves when none is under way. */
  async stop(): Promise<void> {
    clearTimeout(this.watchdog);
    this.ending.abort(new Error(this.format.lost));
    await this.renewing;
  }

  private async readOwn(): Promise<KubeObject | undefined> {
    const object = await this.context.cluster.get(this.format.key);
    return object && this.format.holderOf(object) === this.holder ? object : undefined;
  }

  private async write(
    decide: (hadConflict: boolean) => Promise<(KubeObject | undefined)[] | undefined>,
  ): Promise<boolean> {
    const intent = { resource: this.format.key, summary: 'keep a lock', internal: true };
    const { wrote, failed } = await writeOnce(this.context, async (hadConflict) => {
      const [read, desired] = (await decide(hadConflict)) ?? [];
      return replacement(intent, read, desired);
    });
    if (failed) throw this.format.errorOf(failed);
    return wrote;
  }

  private trustFrom(since: number): void {
    clearTimeout(this.watchdog);
    if (this.signal.aborted) return;
    this.trustedUntil = since + this.format.trustMs;
    this.watchdog = setTimeout(() => void this.stop(), this.trustedUntil - performance.now());
  }

  private async keepAlive(): Promise<void> {
    while (await sleep(this.format.renewMs, true, { signal: this.signal }).catch(() => false)) {
      const since = performance.now();
      // After a failed renewal, the watchdog stops the work once `trustMs` is up.
      const held = await this.update((object) => this.format.heldBy(object, this.holder)).catch(
        () => undefined,
      );
      if (held) this.trustFrom(since);
    }
  }
}
