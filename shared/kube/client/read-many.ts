// When to ask for objects one by one, and when one wider list takes fewer requests.
import { keyOf, sameResource, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { NAMESPACES } from '../objects/resources.ts';
import type { Cluster, ScanQuery } from './cluster.ts';

/** Up to this many namespaces are read one by one. Beyond it, paged lists take fewer requests. */
export const FEW_NAMESPACES = 16;

/** A listed object costs us and the API server about this many times less than a request. */
export const OBJECTS_PER_REQUEST = 16;

const NAMES_READ_SINGLY = 32;

/** Those of the named objects that exist. Many are read by a list, unless the namespace turns out to hold far more. */
export async function getNamed(
  cluster: Cluster,
  resource: ResourceId,
  namespace: string,
  names: string[],
): Promise<Map<string, KubeObject>> {
  const [wanted, found] = [new Set(names), new Map<string, KubeObject>()];
  let budget = wanted.size > NAMES_READ_SINGLY ? wanted.size * OBJECTS_PER_REQUEST : 0;
  for await (const object of budget > 0 ? cluster.scan(resource, { namespace }) : []) {
    if (wanted.delete(object.metadata.name)) found.set(object.metadata.name, object);
    if (--budget === 0 || wanted.size === 0) break;
  }
  const unseen = budget > 0 ? [] : [...wanted];
  for (const object of await Promise.all(
    unseen.map((name) => cluster.get(keyOf(resource, { namespace, name }))),
  ))
    if (object) found.set(object.metadata.name, object);
  return found;
}

/**
 * Hands `take` each object of these namespaces, or with none given, of all. A Namespace counts as being in itself. Only
 * what `take` keeps stays in memory.
 */
export async function readIn(
  cluster: Cluster,
  {
    resource,
    namespaces,
    ...query
  }: Omit<ScanQuery, 'namespace'> & { resource: ResourceId; namespaces?: Iterable<string | undefined> },
  take: (object: KubeObject) => void,
): Promise<void> {
  const wanted = namespaces && new Set(namespaces);
  const isNamespace = sameResource(resource, NAMESPACES);
  const scan = async (namespace?: string): Promise<void> => {
    for await (const object of cluster.scan(resource, { ...query, namespace }))
      if (wanted?.has(isNamespace ? object.metadata.name : object.metadata.namespace) ?? true) take(object);
  };
  if (!wanted || wanted.size > FEW_NAMESPACES) return scan();
  const { name, labelSelector, metadataOnly } = query;
  if (!isNamespace && (!name || labelSelector)) {
    await Promise.all([...wanted].map(scan));
    return;
  }
  const keys = [...wanted].map((namespace = '') =>
    keyOf(resource, name ? { namespace, name } : { name: namespace }),
  );
  for (const object of await Promise.all(
    keys.map((key) => (metadataOnly ? cluster.getMetadata(key) : cluster.get(key))),
  ))
    if (object) take(object);
}

/** The same, as a list for each namespace of what `keep` returns. */
export async function readByNamespace<Kept>(
  cluster: Cluster,
  query: Parameters<typeof readIn>[1],
  keep: (object: KubeObject) => Kept | undefined,
  found = new Map<string | undefined, Kept[]>(),
): Promise<Map<string | undefined, Kept[]>> {
  await readIn(cluster, query, (object) => {
    const [kept, { namespace }] = [keep(object), object.metadata];
    if (kept !== undefined)
      found
        .set(namespace, found.get(namespace) ?? [])
        .get(namespace)
        ?.push(kept);
  });
  return found;
}

/** A Namespace counts as being in itself. */
export function byNamespace(objects: KubeObject[]): Map<string | undefined, KubeObject[]> {
  const groups = new Map<string | undefined, KubeObject[]>();
  for (const object of objects) {
    const namespace = object.kind === NAMESPACES.kind ? object.metadata.name : object.metadata.namespace;
    groups
      .set(namespace, groups.get(namespace) ?? [])
      .get(namespace)
      ?.push(object);
  }
  return groups;
}
