import type { Cluster } from '../kube/client/cluster.ts';
import { readByNamespace } from '../kube/client/read-many.ts';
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

/** Only what health and `status` need, so that a whole cluster's Pods fit in memory. */
function slim({ apiVersion, kind, metadata, spec, status }: KubeObject): KubeObject {
  return {
    apiVersion,
    kind,
    metadata: { ...metadata, managedFields: undefined },
    spec: { ...accountPart(spec), nodeName: stringAt(spec, ['nodeName']) },
    status,
  };
}

/** What runs in each of these namespaces. */
export async function readRunningIn(
  cluster: Cluster,
  namespaces: ReadonlySet<string | undefined>,
): Promise<(namespace: string | undefined) => Running> {
  const [pods, replicaSets] = await Promise.all([
    readByNamespace(cluster, { resource: PODS, namespaces }, slim),
    readByNamespace(cluster, { resource: REPLICA_SETS, namespaces, metadataOnly: true }, slim),
  ]);
  const now = Date.now();
  return (namespace) => ({
    now,
    pods: pods.get(namespace) ?? [],
    replicaSets: replicaSets.get(namespace) ?? [],
  });
}

export async function readRunning(cluster: Cluster, namespace: string | undefined): Promise<Running> {
  return (await readRunningIn(cluster, new Set([namespace])))(namespace);
}
