import type { Key, ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import type { ApiResource, KindId } from '../objects/resources.ts';
import { matchesSelector, parseSelector } from '../objects/selector.ts';
import { patchIfChanged, type Outcome, type Patch, type Write } from '../objects/write.ts';

export interface Query {
  /** Default: every namespace. */
  namespace?: string;
  labelSelector?: string;
  /** Only objects of this name. */
  name?: string;
}

/** Whether the API server would list this object for the query. */
export function isAskedFor(
  { namespace, name, labelSelector }: Query,
  { metadata }: Pick<KubeObject, 'metadata'>,
): boolean {
  return (
    (namespace ?? metadata.namespace) === metadata.namespace &&
    (name ?? metadata.name) === metadata.name &&
    (!labelSelector || matchesSelector(parseSelector(labelSelector), metadata.labels))
  );
}

export interface ScanQuery extends Query {
  metadataOnly?: boolean;
  /** At most this many objects a page. Large objects make it fewer. */
  pageSize?: number;
}

/**
 * Live reads and guarded writes. A read that fails throws: it is never taken for absence. A kind that the
 * cluster does not serve has no objects. Metadata reads leave out annotations that copy the object's body.
 */
export interface Cluster {
  get(key: Key): Promise<KubeObject | undefined>;
  getMetadata(key: Key): Promise<KubeObject | undefined>;
  list(resource: ResourceId, query?: ScanQuery): Promise<KubeObject[]>;
  listMetadata(resource: ResourceId, query?: Query): Promise<KubeObject[]>;
  /** One page in memory at a time. */
  scan(resource: ResourceId, query?: ScanQuery): AsyncIterable<KubeObject>;
  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined>;
  /** Never throws: every way that a write can end is an Outcome. */
  write(write: Write): Promise<Outcome>;
}

/** The reads that follow from `scan` and `read`. */
export abstract class ScanningCluster implements Cluster {
  protected abstract read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined>;
  abstract scan(resource: ResourceId, query?: ScanQuery): AsyncIterable<KubeObject>;
  abstract resolve(id: ResourceId | KindId): Promise<ApiResource | undefined>;
  abstract write(write: Write): Promise<Outcome>;

  get(key: Key): Promise<KubeObject | undefined> {
    return this.read(key, false);
  }

  getMetadata(key: Key): Promise<KubeObject | undefined> {
    return this.read(key, true);
  }

  async list(resource: ResourceId, query?: ScanQuery): Promise<KubeObject[]> {
    const objects: KubeObject[] = [];
    for await (const object of this.scan(resource, query)) objects.push(object);
    return objects;
  }

  listMetadata(resource: ResourceId, query?: Query): Promise<KubeObject[]> {
    return this.list(resource, { ...query, metadataOnly: true });
  }
}

/** Reads `live` in a way of its own, and passes all else on. */
export abstract class WrappingCluster extends ScanningCluster {
  constructor(protected readonly live: Cluster) {
    super();
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.live.resolve(id);
  }

  write(write: Write): Promise<Outcome> {
    return this.live.write(write);
  }
}

/** The patches that give every object of these kinds the metadata that `change` returns. */
export async function patchEvery(
  cluster: Cluster,
  resources: ResourceId[],
  summary: string,
  change: (object: KubeObject) => KubeObject,
): Promise<Patch[]> {
  const patches: Patch[] = [];
  for (const resource of resources)
    for await (const object of cluster.scan(resource, { metadataOnly: true }))
      patches.push(...patchIfChanged({ resource, object, desired: change(object), summary }));
  return patches;
}

/** For a cache that each cluster has. With `max`, lru-cache would reserve the room for all entries at once. */
export const atMost = (entries: number): { maxSize: number; sizeCalculation: () => number } => ({
  maxSize: entries,
  sizeCalculation: () => 1,
});
