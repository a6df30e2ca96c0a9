import type { Cluster } from '../cluster/cluster.ts';
import { formatResource, keyOf } from '../objects/key.ts';
import { isPaused } from '../objects/metadata.ts';
import { ARTIFACTS, CRDS } from '../objects/resources.ts';
import { wasUninstalled } from './uninstalled.ts';

/** `kube-ripple.dev/paused` on our own CRD stops everything: it is ours, cluster-wide and always installed. */
export const PAUSE_SWITCH = keyOf(CRDS, { name: formatResource(ARTIFACTS) });

export async function isEverythingPaused(cluster: Cluster): Promise<boolean> {
  const crd = await cluster.getMetadata(PAUSE_SWITCH);
  return crd ? isPaused(crd) : wasUninstalled(cluster);
}
