import { setTimeout as sleep } from 'node:timers/promises';
import { keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { InputError } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { Lock } from '../../runtime/loop/lock.ts';
import type { App } from './app.ts';
import { readAppRecord, recordObject, toRecord, type AppRecord, type AppState } from './record.ts';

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
    const record = await readAppRecord(cluster, app);
    if (record?.state.phase !== 'applying') return record;
    if (!seen) log.warn(`another deploy of ${app.name} is under way, or was cut short: waiting for it`);
    const { heartbeat } = record.state;
    if (!seen || seen.heartbeat !== heartbeat) seen = { heartbeat, since: performance.now() };
    if (performance.now() - seen.since > ABANDONED_MS) return record;
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** The app's record with this state, and whatever else `read` has. */
export function withState(app: App, state: AppState, read?: KubeObject): KubeObject {
  const record = recordObject(app, state);
  return read ? { ...read, data: record.data } : record;
}

/** One deploy's sole right to write an app's objects. While it is held, the record has the state `claim`. */
export function appLock(context: Context, app: App, claim: AppState): Lock {
  return new Lock(context, {
    key: keyOf(CONFIG_MAPS, recordObject(app).metadata),
    holderOf: (object) => toRecord(app, object)?.state.heartbeat?.split(' ')[0],
    heldBy: (object, holder) =>
      withState(app, { ...claim, heartbeat: `${holder} ${performance.now()}` }, object),
    renewMs: RENEW_MS,
    trustMs: TRUSTED_MS,
    lost: `the lock on ${app.name} could not be renewed, so this deploy has stopped`,
    errorOf: ({ result, message }) =>
      new (result === 'refused' ? InputError : Error)(`cannot record the app: ${message}`),
  });
}

/** Leaves the record with this state, or deletes it. Returns it as it was; undefined if it is gone or taken over. */
export async function releaseApp(
  lock: Lock,
  app: App,
  state: AppState | undefined,
): Promise<KubeObject | undefined> {
  await lock.stop();
  return lock.update(
    (held) => state && withState(app, { ...state, heartbeat: toRecord(app, held)?.state.heartbeat }, held),
  );
}
