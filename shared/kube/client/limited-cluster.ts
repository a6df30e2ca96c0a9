import { keyOf, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { NAMESPACES } from '../objects/resources.ts';
import { isAskedFor, WrappingCluster, type Cluster, type ScanQuery } from './cluster.ts';

/** A cluster in which we have rights in some namespaces only. It looks as if it had no others. */
export class LimitedCluster extends WrappingCluster {
  constructor(
    live: Cluster,
    private readonly namespaces: readonly string[],
  ) {
    super(live);
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const namespace = sameResource(key, NAMESPACES) ? key.name : key.namespace;
    if (namespace !== undefined && !this.namespaces.includes(namespace)) return undefined;
    return metadataOnly ? this.live.getMetadata(key) : this.live.get(key);
  }

  async *scan(resource: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject> {
    const isNamespaces = sameResource(resource, NAMESPACES);
    const asked = isNamespaces ? query.name : query.namespace;
    for (const name of this.namespaces.filter((one) => (asked ?? one) === one)) {
      if (!isNamespaces) yield* this.live.scan(resource, { ...query, namespace: name });
      else {
        const namespace = await this.read(keyOf(resource, { name }), query.metadataOnly === true);
        if (namespace && isAskedFor(query, namespace)) yield namespace;
      }
    }
  }
}
