import { COPY_FROM } from '../../copies/marks.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import { formatKey, formatResource, keyOf, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { ARTIFACTS, type ApiResource, type KindId } from '../objects/resources.ts';
import type { Outcome, Write } from '../objects/write.ts';
import { BulkCluster } from './bulk-cluster.ts';
import { FEW_NAMESPACES, ScanningCluster, type Cluster, type ScanQuery } from './cluster.ts';
import { unlessForbidden } from './http/api-error.ts';

/**
 * The cluster as it was first read. A preview looks at the same objects many times, before and after its pretended
 * writes, and each look must see the same. Each question costs one request, and it takes no writes.
 */
export class SnapshotCluster extends ScanningCluster {
  private readonly wholes = new Map<string, KubeObject>();
  private readonly reads = new Map<string, Promise<KubeObject | undefined>>();
  private readonly lists = new Map<string, Promise<KubeObject[]>>();
  private readonly namespaces = new Set<string | undefined>();
  private readonly bulk: BulkCluster;

  constructor(private readonly live: Cluster) {
    super();
    this.bulk = new BulkCluster(live, VERSION_OF);
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.live.resolve(id);
  }

  write(write: Write): Promise<Outcome> {
    return this.bulk.write(write);
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const known = this.wholes.get(formatKey(key));
    if (known) return known;
    const id = `${formatKey(key)} ${String(metadataOnly)}`;
    const reading =
      this.reads.get(id) ??
      this.ask(key, (cluster) => (metadataOnly ? cluster.getMetadata(key) : cluster.get(key)));
    this.reads.set(id, reading);
    const object = await reading;
    return object && this.asFirstSeen(key, object, metadataOnly);
  }

  async *scan(resource: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject> {
    const id = `${formatResource(resource)} ${JSON.stringify(query)}`;
    const listing = this.lists.get(id) ?? this.ask(query, (cluster) => cluster.list(resource, query));
    this.lists.set(id, listing);
    // Every edit of an Artifact asks for copies that it may once have had. That must not stop a preview in one's own namespace.
    const isAside = sameResource(resource, ARTIFACTS) && query.labelSelector?.startsWith(`${COPY_FROM}=`);
    for (const object of (await (isAside ? listing.catch(unlessForbidden) : listing)) ?? [])
      yield this.asFirstSeen(resource, object, query.metadataOnly);
  }

  private asFirstSeen(resource: ResourceId, object: KubeObject, metadataOnly = false): KubeObject {
    const id = formatKey(keyOf(resource, object.metadata));
    if (!metadataOnly && !this.wholes.has(id)) this.wholes.set(id, object);
    return this.wholes.get(id) ?? object;
  }

  /** Once many namespaces are asked about, lists of the whole cluster take fewer requests, for those who may. */
  private ask<Answer>(
    { namespace }: { namespace?: string },
    question: (cluster: Cluster) => Promise<Answer>,
  ): Promise<Answer> {
    if (this.namespaces.add(namespace).size <= FEW_NAMESPACES) return question(this.live);
    return question(this.bulk).catch((error: unknown) => (unlessForbidden(error), question(this.live)));
  }
}
