import type { Cluster } from '../cluster/cluster.ts';
import { keyOf } from '../objects/key.ts';
import { annotation } from '../objects/metadata.ts';
import { NAMESPACES } from '../objects/resources.ts';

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
