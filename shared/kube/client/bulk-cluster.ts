import { formatKey, formatResource, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { configResources, EVENTS, NAMESPACES, type ApiResource, type KindId } from '../objects/resources.ts';
import { matchesSelector, parseSelector } from '../objects/selector.ts';
import type { Outcome, Write } from '../objects/write.ts';
import { ScanningCluster, type Cluster, type ScanQuery } from './cluster.ts';

type Groups = Map<string | undefined, KubeObject[]>;

/**
 * For one look at many namespaces: each kind is listed once for the whole cluster, and questions about one
 * namespace are answered from that. It never sees a later change, so it takes no writes.
 */
export class BulkCluster extends ScanningCluster {
  private readonly lists = new Map<string, Promise<Groups>>();
  private readonly objects = new Map<string, Promise<KubeObject | undefined>>();

  /** Whole ConfigMaps and Secrets are large, so of those it holds only the ones with the label `configLabel`. */
  constructor(
    private readonly live: Cluster,
    private readonly configLabel: string,
  ) {
    super();
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.live.resolve(id);
  }

  write(write: Write): Promise<Outcome> {
    return Promise.resolve({ result: 'refused', write, reason: 'ReadOnly', message: 'this view only reads' });
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    if (metadataOnly && sameResource(key, NAMESPACES))
      return (await this.grouped(NAMESPACES, { metadataOnly })).get(key.name)?.[0];
    if (metadataOnly) return this.live.getMetadata(key);
    const object = this.objects.get(formatKey(key)) ?? this.live.get(key);
    this.objects.set(formatKey(key), object);
    return object;
  }

  async *scan(resource: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject> {
    const { namespace, name, metadataOnly, labelSelector = '' } = query;

    const isBulky =
      !metadataOnly && configResources({ secrets: true }).some((one) => sameResource(one, resource));
    const isHeld = isBulky ? labelSelector.startsWith(this.configLabel) : !sameResource(resource, EVENTS);
    if (!namespace || name || !isHeld) {
      yield* this.live.scan(resource, query);
      return;
    }
    const all = await this.grouped(resource, {
      metadataOnly,
      labelSelector: isBulky ? this.configLabel : undefined,
    });
    const selector = parseSelector(labelSelector);
    yield* (all.get(namespace) ?? []).filter(({ metadata }) => matchesSelector(selector, metadata.labels));
  }

  private grouped(resource: ResourceId, query: ScanQuery): Promise<Groups> {
    const id = `${formatResource(resource)} ${JSON.stringify(query)}`;
    const groups = this.lists.get(id) ?? this.group(resource, query);
    this.lists.set(id, groups);
    return groups;
  }

  private async group(resource: ResourceId, query: ScanQuery): Promise<Groups> {
    const groups: Groups = new Map();
    for await (const object of this.live.scan(resource, query)) {
      const { name, namespace } = object.metadata;
      const place = sameResource(resource, NAMESPACES) ? name : namespace;
      const group = groups.get(place) ?? [];
      group.push(object);
      groups.set(place, group);
    }
    return groups;
  }
}
