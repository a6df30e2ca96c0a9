import { conditionsOf } from '../objects/conditions.ts';
import { keyOf } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { annotation } from '../objects/metadata.ts';
import type { Context } from '../runtime/context.ts';
import { ownerFingerprint } from './fingerprint.ts';
import { expiryOf, FAILURES, holderOf, leaseKey, type LeaseUse } from './leases.ts';
import { isHeld, isSelected, listLeases } from './owner-state.ts';
import { periodProblem } from './period.ts';
import { describeCause } from './request.ts';
import { referenceTo, slowedProblem } from './wake-plan.ts';
import { recordIn } from './wake-record.ts';
import { loadWatches, type Watch } from './watches.ts';

/** Where a watched owner stands, why, and the fix. */
export interface OwnerStanding {
  object: KubeObject;
  state: 'Settled' | 'Waiting' | 'Running' | 'Paused' | 'Slowed' | 'Failing' | 'InvalidPeriod';
  message: string;
}

type Verdict = Omit<OwnerStanding, 'object'>;

function runVerdict(owner: KubeObject, lease: KubeObject | undefined): Verdict | undefined {
  const failures = Number(lease && annotation(lease, FAILURES));
  if (failures > 0) {
    const failure = conditionsOf(owner).find(({ type, status }) => type === 'Failure' && status === 'True');
    const why = failure?.message ?? 'see its PlaybookFailed Event';
    return {
      state: 'Failing',
      message: `its playbook failed (${failures} in a row) and will run again: ${why}`,
    };
  }
  if (!lease || !holderOf(lease)) return undefined;
  return expiryOf(lease) > Date.now()
    ? { state: 'Running', message: 'its playbook is running' }
    : { state: 'Waiting', message: 'its last run was cut off; the next sweep runs it again' };
}

function wakeVerdict(
  watch: Watch,
  owner: KubeObject,
  lease: KubeObject | undefined,
  wakeLimit: number,
): Verdict {
  const record = recordIn(lease);
  if (record?.fingerprint !== ownerFingerprint(owner, watch))
    return {
      state: 'Waiting',
      message: 'no request has told of its latest change; check that requeue gets events',
    };
  const slowed = slowedProblem(owner, record, wakeLimit);
  if (slowed) return { state: 'Slowed', message: slowed.message };
  const open = [...record.sending, ...record.pending].at(-1);
  return open
    ? { state: 'Waiting', message: `a request has yet to be accepted: ${describeCause(open)}` }
    : { state: 'Settled', message: `last woken at ${new Date(record.requestedAt).toISOString()}` };
}

/** Every owner that the configured watches select. Reads only. */
export async function ownerStandings(context: Context, namespace?: string): Promise<OwnerStanding[]> {
  const { cluster, config } = context;
  const { watches } = loadWatches(config);
  const leases = new Map(
    (watches.length > 0 ? await listLeases(context) : []).map((one) => [one.metadata.name, one]),
  );
  const standings: OwnerStanding[] = [];
  for (const watch of watches) {
    const resource = await cluster.resolve({ apiVersion: watch.apiVersion, kind: watch.kind });
    if (!resource) continue;
    for (const object of await cluster.list(resource, { namespace })) {
      if (!isSelected(watch, object) || !context.allows(object.metadata.namespace)) continue;
      const lease = (use: LeaseUse): KubeObject | undefined =>
        leases.get(leaseKey(use, referenceTo(object), config.leaseNamespace).name);
      const invalid = periodProblem(object);
      if (await isHeld(context, keyOf(resource, object.metadata), object))
        standings.push({ object, state: 'Paused', message: 'it is paused; `kube-ripple resume` ends that' });
      else if (invalid) standings.push({ object, state: 'InvalidPeriod', message: invalid.message });
      else
        standings.push({
          object,
          ...(runVerdict(object, lease('run')) ??
            wakeVerdict(watch, object, lease('wake'), config.wakeLimit)),
        });
    }
  }
  return standings;
}
