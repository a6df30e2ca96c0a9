import { FEW_NAMESPACES, type Cluster } from '../kube/client/cluster.ts';
import type { ResourceId } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { identifies, PODS, REPLICA_SETS, SERVICE_ACCOUNTS } from '../kube/objects/resources.ts';
import { listAt, stringAt } from '../kube/values/fields.ts';
import type { Running } from './health.ts';

function accountPart(spec: unknown): object {
  return {
    serviceAccountName: stringAt(spec, ['serviceAccountName']),
    imagePullSecrets: listAt(spec, ['imagePullSecrets']),
  };
}

/** The Pods that got one of these pull secrets from this ServiceAccount. They keep it until they are replaced. */
export function podsWithPullSecret(
  account: KubeObject,
  pods: KubeObject[],
  matches: (name: string) => boolean,
): KubeObject[] {
  const hasIt = (pod: KubeObject): boolean =>
    listAt(pod, ['spec', 'imagePullSecrets']).some((one) => matches(stringAt(one, ['name']) ?? ''));
  const isOwn = (pod: KubeObject): boolean =>
    stringAt(pod, ['spec', 'serviceAccountName']) === account.metadata.name;
  return identifies(account, SERVICE_ACCOUNTS) ? pods.filter((pod) => isOwn(pod) && hasIt(pod)) : [];
}

/** Of Pods it keeps only what health and `status` need, so a whole cluster's fit in memory. Undefined: every namespace. */
export async function readRunning(
  cluster: Cluster,
  namespace: string | undefined,
  keep: (namespace?: string) => boolean = () => true,
): Promise<Running> {
  const read = async (resource: ResourceId, metadataOnly: boolean): Promise<KubeObject[]> => {
    const objects: KubeObject[] = [];
    for await (const { apiVersion, kind, metadata, spec, status } of cluster.scan(resource, {
      namespace,
      metadataOnly,
    }))
      if (keep(metadata.namespace))
        objects.push({
          apiVersion,
          kind,
          metadata: { ...metadata, managedFields: undefined },
          spec: accountPart(spec),
          status,
        });
    return objects;
  };
  const [pods, replicaSets] = await Promise.all([read(PODS, false), read(REPLICA_SETS, true)]);
  return { pods, replicaSets };
}

/** Lists for each namespace, or for the whole cluster where that takes fewer requests. */
export function listingScopes(namespaces: ReadonlySet<string | undefined>): (string | undefined)[] {
  return namespaces.size > FEW_NAMESPACES ? [undefined] : [...namespaces];
}

/** What runs in each of these namespaces. */
export async function readRunningIn(
  cluster: Cluster,
  namespaces: ReadonlySet<string | undefined>,
): Promise<(namespace: string | undefined) => Running> {
  const parts = await Promise.all(
    listingScopes(namespaces).map((scope) => readRunning(cluster, scope, (one) => namespaces.has(one))),
  );
  const byNamespace = new Map(
    [...namespaces].map((name): [string | undefined, Running] => [name, { pods: [], replicaSets: [] }]),
  );
  for (const field of ['pods', 'replicaSets'] as const)
    for (const object of parts.flatMap((part) => part[field]))
      byNamespace.get(object.metadata.namespace)?.[field].push(object);
  return (namespace) => byNamespace.get(namespace) ?? { pods: [], replicaSets: [] };
}
