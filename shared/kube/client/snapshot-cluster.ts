import { formatKey, formatResource, keyOf, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { configResources, EVENTS, NAMESPACES, type ApiResource, type KindId } from '../objects/resources.ts';
import { matchesSelector, parseSelector } from '../objects/selector.ts';
import type { Outcome, Write } from '../objects/write.ts';
import { ScanningCluster, type Cluster, type ScanQuery } from './cluster.ts';
import { unlessForbidden } from './http/api-error.ts';
import { byNamespace, FEW_NAMESPACES } from './read-many.ts';

type ByNamespace = Map<string | undefined, KubeObject[]>;

function once<Answer>(answers: Map<string, Answer>, id: string, ask: () => Answer): Answer {
  const answer = answers.get(id) ?? ask();
  answers.set(id, answer);
  return answer;
}

/**
 * The cluster as it was first read, for commands that plan many namespaces or plan them twice. Once many namespaces are
 * asked about, each kind is listed once for the whole cluster, by those who may. It takes no writes.
 */
export class SnapshotCluster extends ScanningCluster {
  private readonly wholes = new Map<string, KubeObject>();
  private readonly reads = new Map<string, Promise<KubeObject | undefined>>();
  private readonly lists = new Map<string, Promise<KubeObject[]>>();
  private readonly clusterLists = new Map<string, Promise<ByNamespace | undefined>>();
  private readonly placesOf = new Map<string, Set<string | undefined>>();
  private readonly namespaces: Set<string | undefined>;

  /** Whole ConfigMaps and Secrets are large, so only those with the label `configLabel` are listed across the cluster. */
  constructor(
    private readonly live: Cluster,
    private readonly configLabel: string,
    expectedNamespaces: string[] = [],
  ) {
    super();
    this.namespaces = new Set(expectedNamespaces);
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.live.resolve(id);
  }

  write(write: Write): Promise<Outcome> {
    return Promise.resolve({ result: 'refused', write, reason: 'ReadOnly', message: 'this view only reads' });
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const ask = async (): Promise<KubeObject | undefined> => {
      if (!metadataOnly) return this.getWhole(key);
      const listed =
        sameResource(key, NAMESPACES) && (await this.fromCluster(key, key.name, { metadataOnly }));
      return listed ? listed[0] : this.live.getMetadata(key);
    };
    const object =
      this.wholes.get(formatKey(key)) ??
      (await once(this.reads, `${formatKey(key)} ${String(metadataOnly)}`, ask));
    return object && this.asFirstSeen(key, object, metadataOnly);
  }

  async *scan(resource: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject> {
    const ask = async (): Promise<KubeObject[]> =>
      (query.namespace ? await this.fromCluster(resource, query.namespace, query) : undefined) ??
      this.live.list(resource, query);
    for (const object of await once(this.lists, `${formatResource(resource)} ${JSON.stringify(query)}`, ask))
      yield this.asFirstSeen(resource, object, query.metadataOnly);
  }

  /** Copies share a name, so many of them are one list. */
  private async getWhole(key: Key): Promise<KubeObject | undefined> {
    const id = `${formatResource(key)} named ${key.name}`;
    const places = once(this.placesOf, id, () => new Set<string | undefined>()).add(key.namespace);
    const all =
      places.size > 1 && this.namespaces.size > FEW_NAMESPACES
        ? await once(this.clusterLists, id, () =>
            this.live.list(key, { name: key.name }).then(byNamespace, unlessForbidden),
          )
        : undefined;
    return all ? all.get(key.namespace)?.[0] : this.live.get(key);
  }

  private asFirstSeen(resource: ResourceId, object: KubeObject, metadataOnly = false): KubeObject {
    const id = formatKey(keyOf(resource, object.metadata));
    return metadataOnly ? (this.wholes.get(id) ?? object) : once(this.wholes, id, () => object);
  }

  /** One namespace's part of a list of the whole cluster. Undefined: ask for that namespace alone. */
  private async fromCluster(
    resource: ResourceId,
    namespace: string,
    { name, metadataOnly, labelSelector = '' }: ScanQuery,
  ): Promise<KubeObject[] | undefined> {
    const isBulky =
      !metadataOnly && configResources({ secrets: true }).some((one) => sameResource(one, resource));
    const isListed = isBulky ? labelSelector.startsWith(this.configLabel) : !sameResource(resource, EVENTS);
    if (this.namespaces.add(namespace).size <= FEW_NAMESPACES || name || !isListed) return undefined;
    const query = { metadataOnly, labelSelector: isBulky ? this.configLabel : undefined };
    const all = await once(this.clusterLists, `${formatResource(resource)} ${JSON.stringify(query)}`, () =>
      this.live.list(resource, query).then(byNamespace, unlessForbidden),
    );
    const selector = parseSelector(labelSelector);
    return (
      all && (all.get(namespace) ?? []).filter(({ metadata }) => matchesSelector(selector, metadata.labels))
    );
  }
}
