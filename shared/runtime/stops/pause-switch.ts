import type { Cluster } from '../../kube/client/cluster.ts';
import { formatResource, keyOf } from '../../kube/objects/key.ts';
import { annotation, isPaused } from '../../kube/objects/metadata.ts';
import { ARTIFACTS, CRDS, NAMESPACES } from '../../kube/objects/resources.ts';

/**
 * `uninstall` removes the CRD that carries the pause switch. Functions that are still up would then bind
 * everything again, so it leaves this annotation behind. It counts only while that CRD is missing.
 */
export const UNINSTALLED = 'kube-ripple.dev/uninstalled';
/** It cannot be deleted, and every function may read it. */
export const UNINSTALLED_ON = keyOf(NAMESPACES, { name: 'default' });

export async function wasUninstalled(cluster: Cluster): Promise<boolean> {
  const namespace = await cluster.getMetadata(UNINSTALLED_ON);
  return namespace !== undefined && annotation(namespace, UNINSTALLED) !== undefined;
}

/** `kube-ripple.dev/paused` on our own CRD stops everything: it is ours, cluster-wide and always installed. */
export const PAUSE_SWITCH = keyOf(CRDS, { name: formatResource(ARTIFACTS) });

export async function isEverythingPaused(cluster: Cluster): Promise<boolean> {
  const crd = await cluster.getMetadata(PAUSE_SWITCH);
  return crd ? isPaused(crd) : wasUninstalled(cluster);
}

/** On the pause switch: when `resume --all` ended a pause. The deadlines of rollouts start again from there. */
export const RESUMED_AT = 'kube-ripple.dev/resumed-at';
