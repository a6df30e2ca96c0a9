import pLimit from 'p-limit';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { Context } from '../../runtime/context.ts';
import { OwnerFinder, watchedId } from '../owners/finder.ts';
import { dependentFingerprint } from '../owners/fingerprint.ts';
import { isInheritable, leaseKey, recordIn, type LeaseUse } from '../owners/leases.ts';
import { readOwner, referenceOf } from '../owners/state.ts';
import type { Hint, DependentState } from './cause-plan.ts';
import type { Wake } from './wakes.ts';

export interface OwnerState {
  lease?: KubeObject;
  runLease?: KubeObject;
  /** Its Leases from before the installation had a name, if it has none of its own yet. */
  inherited?: { lease: KubeObject; runLease?: KubeObject };
  owner?: KubeObject;
  dependents: DependentState[];
}

async function readDependent(
  context: Context,
  finder: OwnerFinder,
  wake: Wake,
  hint: Hint,
): Promise<DependentState> {
  const resource = await finder.resolve(hint.kind);
  const object = resource && (await context.cluster.get({ ...hint.key, ...resource }));
  if (!resource || !object) return { ...hint, exists: false };
  const owners = await finder.ownersOf(resource, object.metadata, hint.key.namespace);
  const owned = owners.some((owner) => watchedId(owner) === watchedId(wake));
  return {
    ...hint,
    exists: true,
    fingerprint: owned ? dependentFingerprint(object, wake.watch.ignorePaths) : undefined,
  };
}

/** The record is read first, so one that is stored without a conflict is never older than the one before. */
export async function observe(context: Context, wake: Wake): Promise<OwnerState> {
  const { cluster, config } = context;
  const leaseFor = (use: LeaseUse, installation: string | undefined): Promise<KubeObject | undefined> =>
    cluster.get(leaseKey(use, referenceOf(wake), { ...config, installation }));
  const lease = await leaseFor('wake', config.installation);
  const unnamed = config.installation && !lease ? await leaseFor('wake', undefined) : undefined;
  const inherited =
    unnamed && isInheritable(recordIn(unnamed), wake.watch)
      ? { lease: unnamed, runLease: wake.watch.sink ? undefined : await leaseFor('run', undefined) }
      : undefined;
  const finder = new OwnerFinder(context, wake.watches);
  const asksAboutRun = !wake.watch.sink && (wake.occasions.has('owner') || wake.occasions.has('sweep'));
  const [owner, runLease, dependents] = await Promise.all([
    readOwner(context, wake),
    asksAboutRun ? leaseFor('run', config.installation) : undefined,
    pLimit(config.concurrency).map(wake.hints.values(), (hint) => readDependent(context, finder, wake, hint)),
  ]);
  return { lease, runLease, inherited, owner, dependents };
}
