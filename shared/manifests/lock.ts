import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../objects/input-error.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { CONFIG_MAPS } from '../objects/resources.ts';
import type { Write } from '../objects/write.ts';
import type { Context } from '../runtime/context.ts';
import type { App } from './app.ts';
import { readRecord, recordObject, type AppRecord, type AppState } from './record.ts';

const RENEW_MS = 3000;
/** A holder starts no write once its last renewal is this old, well before another may take over. */
const TRUSTED_MS = 9000;
const ABANDONED_MS = 15_000;
const POLL_MS = 200;

/**
 * The record, once no other deploy holds it. A holder is taken for dead when its heartbeat has stood still by our
 * own clock, so no two clocks are compared.
 */
export async function recordWhenFree(
  { cluster, signal, log }: Context,
  app: App,
): Promise<AppRecord | undefined> {
  let seen: { heartbeat?: string; since: number } | undefined;
  for (;;) {
    const record = await readRecord(cluster, app);
    if (record?.state.phase !== 'applying') return record;
    if (!seen) log.warn(`another deploy of ${app.name} is under way, or was cut short: waiting for it`);
    const { heartbeat } = record.state;
    if (!seen || seen.heartbeat !== heartbeat) seen = { heartbeat, since: performance.now() };
    if (performance.now() - seen.since > ABANDONED_MS) return record;
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** One deploy's sole right to write an app's objects. */
export class AppLock {
  private readonly holder = randomUUID();
  private renewedAt = 0;
  private renewing: Promise<unknown> = Promise.resolve();
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly context: Context,
    private readonly app: App,
    /** The record as it was when the plan was made. */
    public object: KubeObject | undefined,
  ) {}

  /** False if the record has changed since the plan was made. */
  async take(state: AppState): Promise<boolean> {
    if (!(await this.store(state))) return false;
    this.timer = setInterval(() => {
      // A renewal that fails shows in `check`.
      this.renewing = this.renewing.then(() => this.timer && this.store(state)).catch(() => undefined);
    }, RENEW_MS);
    return true;
  }

  /** Call it before each write. */
  check(): void {
    if (performance.now() - this.renewedAt > TRUSTED_MS)
      throw new Error(`the lock on ${this.app.name} could not be renewed, so this deploy has stopped`);
  }

  /** Without a state, the record goes. False if another deploy has taken over. */
  async release(state: AppState | undefined): Promise<boolean> {
    clearInterval(this.timer);
    this.timer = undefined;
    await this.renewing;
    if (state || !this.object) return state !== undefined && this.store(state);
    const { object } = this;
    const outcome = await this.context.cluster.write({
      verb: 'delete',
      resource: CONFIG_MAPS,
      object,
      summary: 'app',
    });
    if (outcome.result === 'failed') throw new Error(`cannot delete the app's record: ${outcome.message}`);
    return true;
  }

  private async store(state: AppState): Promise<boolean> {
    const startedAt = performance.now();
    const heartbeat = `${this.holder} ${startedAt}`;
    const wanted = recordObject(this.app, { ...state, heartbeat });
    const intent = { resource: CONFIG_MAPS, summary: "the app's record" };
    const write: Write = this.object
      ? { ...intent, verb: 'patch', object: this.object, desired: { ...this.object, data: wanted.data } }
      : { ...intent, verb: 'create', object: wanted };
    const outcome = await this.context.cluster.write(write);
    if (outcome.result === 'refused') throw new InputError(`cannot record the app: ${outcome.message}`);
    if (outcome.result === 'failed') throw new Error(`cannot record the app: ${outcome.message}`);
    if (outcome.result === 'written') this.object = outcome.object;
    else {
      // The conflict may be with a write of our own whose answer was lost, or with someone's new label.
      const live = await readRecord(this.context.cluster, this.app);
      if (!live?.state.heartbeat?.startsWith(this.holder)) return false;
      this.object = live.object;
      if (live.state.heartbeat !== heartbeat) return this.store(state);
    }
    this.renewedAt = startedAt;
    return true;
  }
}
