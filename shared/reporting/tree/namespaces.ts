import pLimit from 'p-limit';
import { SnapshotCluster } from '../../kube/client/snapshot-cluster.ts';
import { keyOf } from '../../kube/objects/key.ts';
import { isTerminating } from '../../kube/objects/kube-object.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { artifactStatus } from '../../sources/artifacts/observe.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import { addDeployed, addPlanned, addVersions } from './sources.ts';
import { Forest } from './tree.ts';
import { addWorkloads } from './workloads.ts';

/** Adds the versions, Artifacts and workloads of these namespaces. */
export async function addChainsIn(
  live: Context,
  forest: Forest,
  names: string[],
  progress?: (doing: string, total: number) => () => void,
): Promise<void> {
  const context = { ...live, cluster: new SnapshotCluster(live.cluster, VERSION_OF, names) };
  const done = progress?.('Reading namespaces', names.length);
  await pLimit(live.config.concurrency).map(names, async (name) => {
    const namespace = await context.cluster.getMetadata(keyOf(NAMESPACES, { name }));
    if (namespace && !isTerminating(namespace)) {
      await Promise.all([
        addVersions(context, forest, namespace),
        addPlanned(context, forest, artifactStatus, name),
      ]);
      await addWorkloads(context, forest, name);
      await addDeployed(context, forest, name);
    }
    done?.();
  });
}
