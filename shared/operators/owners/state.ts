import { keyOf, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { LEASES, NAMESPACES } from '../../kube/objects/resources.ts';
import { matchesSelector } from '../../kube/objects/selector.ts';
import type { Context } from '../../runtime/context.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import type { Watch } from '../watches/watches.ts';
import type { Watched } from './finder.ts';
import { isInheritable, LEASE_LABEL, leaseKey, recordIn, type WakeRecord } from './leases.ts';
import type { ObjectRef } from './request.ts';

export function referenceOf({ watch, key }: Watched): ObjectRef {
  return { apiVersion: watch.apiVersion, kind: watch.kind, namespace: key.namespace, name: key.name };
}

/** In the version that the watch names, which need not be the one that the cluster prefers. */
export async function readOwner(
  { cluster }: Context,
  { watch, key }: Watched,
): Promise<KubeObject | undefined> {
  const resource = await cluster.resolve({ apiVersion: watch.apiVersion, kind: watch.kind });
  return resource && cluster.get({ ...key, ...resource });
}

export function isSelected({ selector = {} }: Watch, owner: KubeObject): boolean {
  return matchesSelector(selector, owner.metadata.labels);
}

/** `watchNamespace` chooses owners only: their dependents may be anywhere. Cluster-scoped owners always pass. */
export function isInScope({ watchNamespace }: Config, { namespace }: { namespace?: string }): boolean {
  return namespace === undefined || watchNamespace.length === 0 || watchNamespace.includes(namespace);
}

/** Whether the owner, its Namespace or everything is paused. */
export async function isHeld(context: Context, { namespace }: Key, owner?: KubeObject): Promise<boolean> {
  if (pauseOn(owner) ?? (await context.paused())) return true;
  const place =
    namespace === undefined
      ? undefined
      : await context.cluster.getMetadata(keyOf(NAMESPACES, { name: namespace }));
  return pauseOn(place) !== undefined;
}

/** Every Lease of requeue and playbook. */
export function listLeases({ cluster, config }: Context): Promise<KubeObject[]> {
  return cluster.list(LEASES, { namespace: config.stateNamespace, labelSelector: LEASE_LABEL });
}

/** The records of one watch's owners, without those of other installations. */
export function recordsOf(watch: Watch, leases: KubeObject[], config: Config): WakeRecord[] {
  return leases.flatMap((lease) => {
    const record = recordIn(lease);
    if (record?.owner.apiVersion !== watch.apiVersion || record.owner.kind !== watch.kind) return [];
    const isUnder = (installation?: string): boolean =>
      lease.metadata.name === leaseKey('wake', record.owner, { ...config, installation }).name;
    return isUnder(config.installation) || (isUnder() && isInheritable(record, watch)) ? [record] : [];
  });
}
