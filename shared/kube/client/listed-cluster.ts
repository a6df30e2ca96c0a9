// Mostly, a cluster that we do not watch has nothing to do. One list of each kind shows that, however many namespaces it has.
import { formatResource, keyOf, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import {
  CONFIG_MAPS,
  CRDS,
  EVENTS,
  NODES,
  PODS,
  REPLICA_SETS,
  SECRETS,
  type ApiResource,
  type KindId,
} from '../objects/resources.ts';
import type { Outcome, Write } from '../objects/write.ts';
import { isAskedFor, ScanningCluster, type Cluster, type ScanQuery } from './cluster.ts';
import { byNamespace } from './read-many.ts';

/** A reconcile that has waited this long reads for itself. */
const TRUSTED_MS = 30_000;

type Listing = Promise<Map<string | undefined, KubeObject[]>>;

const isConfig = (resource: ResourceId): boolean =>
  [CONFIG_MAPS, SECRETS].some((one) => sameResource(one, resource));

/** Each kind as it was first listed. Of ConfigMaps and Secrets, only those with one of `configLabels` are listed whole. */
export class Listings {
  readonly until = Date.now() + TRUSTED_MS;
  private readonly lists = new Map<string, Listing>();

  constructor(
    readonly live: Cluster,
    private readonly configLabels: string[],
  ) {}

  async find(resource: ResourceId, query: ScanQuery): Promise<KubeObject[]> {
    const all = await this.list(resource, { metadataOnly: isConfig(resource) });
    const near = query.namespace === undefined ? [...all.values()].flat() : (all.get(query.namespace) ?? []);
    const found = near.filter((object) => isAskedFor(query, object));
    if (query.metadataOnly || !isConfig(resource)) return found;
    return (await Promise.all(found.map((partial) => this.whole(resource, partial)))).flatMap(
      (one) => one ?? [],
    );
  }

  private async whole(resource: ResourceId, { metadata }: KubeObject): Promise<KubeObject | undefined> {
    const labelSelector = this.configLabels.find((name) => metadata.labels?.[name] !== undefined);
    if (!labelSelector) return this.live.get(keyOf(resource, metadata));
    const labelled = await this.list(resource, { labelSelector });
    return labelled.get(metadata.namespace)?.find((one) => one.metadata.name === metadata.name);
  }

  private list(resource: ResourceId, query: ScanQuery): Listing {
    const id = `${formatResource(resource)} ${query.labelSelector ?? ''}`;
    const listing = this.lists.get(id) ?? this.live.list(resource, query).then(byNamespace);
    this.lists.set(id, listing);
    return listing;
  }
}

/**
 * For one reconcile. Lists come in any order, so no write may rest on them: the first gets a conflict, and all that
 * follows is live.
 */
export class ListedCluster extends ScanningCluster {
  private isLive = false;

  constructor(private readonly listings: Listings) {
    super();
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.listings.live.resolve(id);
  }

  write(write: Write): Promise<Outcome> {
    if (this.isLive || sameResource(write.resource, EVENTS)) return this.listings.live.write(write);
    this.isLive = true;
    return Promise.resolve({
      result: 'conflict',
      write,
      reason: 'Conflict',
      message: 'it was planned from a list',
    });
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const { live } = this.listings;
    if (!this.isListed(key)) return metadataOnly ? live.getMetadata(key) : live.get(key);
    return (await this.listings.find(key, { namespace: key.namespace, name: key.name, metadataOnly }))[0];
  }

  async *scan(resource: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject> {
    yield* this.isListed(resource)
      ? await this.listings.find(resource, query)
      : this.listings.live.scan(resource, query);
  }

  /** Events and Pods are many, and are read only where something is wrong. */
  private isListed(resource: ResourceId): boolean {
    const isTooMany = [EVENTS, PODS, REPLICA_SETS, NODES, CRDS].some((one) => sameResource(one, resource));
    return !this.isLive && !isTooMany && Date.now() < this.listings.until;
  }
}
