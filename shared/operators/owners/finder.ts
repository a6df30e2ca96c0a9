import { formatKey, keyOf, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { ApiResource, KindId } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { chainKinds, dependentKinds, groupKind } from '../watches/dependent-kinds.ts';
import type { Watch } from '../watches/watches.ts';
import { ownerMarks, type OwnerMark, type Ownership } from './marks.ts';

/** Pod, Job, CronJob, an owner and that owner's owner, with room to spare. It also ends a circle. */
const LONGEST_CHAIN = 6;

/** An owner under one watch. */
export interface Watched {
  watch: Watch;
  key: Key;
}

export function watchedId({ watch, key }: Watched): string {
  return `${formatKey(key)} ${watch.version}`;
}

/** Finds the watched owners above a dependent. It reads each link once, so make a new one to read afresh. */
export class OwnerFinder {
  private readonly links = new Map<string, Promise<KubeObject | undefined>>();
  private readonly resources = new Map<string, Promise<ApiResource | undefined>>();
  private readonly kinds: Map<string, KindId>;
  private readonly followed: Map<Watch, Set<string>>;

  constructor(
    private readonly context: Context,
    readonly watches: Watch[],
  ) {
    const { config } = context;
    this.kinds = new Map(chainKinds(watches, config).map((kind) => [groupKind(kind), kind]));
    this.followed = new Map(
      watches.map((watch) => [watch, new Set(dependentKinds(watch, config).map(groupKind))]),
    );
  }

  /** Asks once, also about a kind that is not served. */
  resolve(kind: KindId): Promise<ApiResource | undefined> {
    const id = `${kind.apiVersion}/${kind.kind}`;
    const resource = this.resources.get(id) ?? this.context.cluster.resolve(kind);
    this.resources.set(id, resource);
    return resource;
  }

  /** The served kinds of dependents, over all watches. */
  async dependentResources(): Promise<ApiResource[]> {
    const wanted = [...this.kinds].filter(([id]) =>
      [...this.followed.values()].some((kinds) => kinds.has(id)),
    );
    return (await Promise.all(wanted.map(([, kind]) => this.resolve(kind)))).flatMap(
      (resource) => resource ?? [],
    );
  }

  /** Whether dependents of this kind wake this owner. */
  follows({ watch, key }: Watched, dependent: ApiResource): boolean {
    const inScope = dependent.namespaced || key.namespace === undefined || watch.watchClusterScopedResources;
    return inScope && (this.followed.get(watch)?.has(groupKind(dependent)) ?? false);
  }

  /** Saves the read of an object that a list has shown. */
  know(key: Key, { apiVersion, kind, metadata }: KubeObject, ownership: Ownership): void {
    const link = { apiVersion, kind, metadata: { name: metadata.name, uid: metadata.uid, ...ownership } };
    this.links.set(formatKey(key), Promise.resolve(link));
  }

  async ownersOf(resource: ApiResource, ownership: Ownership, namespace?: string): Promise<Watched[]> {
    const found = new Map<string, Watched>();
    let marks = ownerMarks(ownership, namespace);
    const visited = new Set<string>();
    for (let depth = 0; depth < LONGEST_CHAIN && marks.length > 0; depth++) {
      const links = (await Promise.all(marks.map((mark) => this.follow(mark)))).flatMap((link) => link ?? []);
      const fresh = links.filter(({ key }) => !visited.has(formatKey(key)) && visited.add(formatKey(key)));
      for (const { key, object } of fresh) {
        const watches = this.watches.filter((watch) => groupKind(watch) === groupKind(object));
        for (const watch of watches) found.set(watchedId({ watch, key }), { watch, key });
      }
      marks = fresh.flatMap(({ key, object }) => ownerMarks(object.metadata, key.namespace));
    }
    return [...found.values()].filter((owner) => this.follows(owner, resource));
  }

  private async follow(mark: OwnerMark): Promise<{ key: Key; object: KubeObject } | undefined> {
    const kind = this.kinds.get(mark.groupKind);
    const resource = kind && (await this.resolve(kind));
    if (!resource) return undefined;
    const key = keyOf(resource, {
      name: mark.name,
      namespace: resource.namespaced ? mark.namespace : undefined,
    });
    if (!this.context.allows(key.namespace)) return undefined;
    const reading = this.links.get(formatKey(key)) ?? this.context.cluster.getMetadata(key);
    this.links.set(formatKey(key), reading);
    const object = await reading;
    return object && (mark.uid ?? object.metadata.uid) === object.metadata.uid ? { key, object } : undefined;
  }
}
