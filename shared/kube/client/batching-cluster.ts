import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { formatResource, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { NAMESPACES } from '../objects/resources.ts';
import { atMost, WrappingCluster, type Cluster, type ScanQuery } from './cluster.ts';
import type { LiveCluster } from './live-cluster.ts';
import { byNamespace, FEW_NAMESPACES, OBJECTS_PER_REQUEST } from './read-many.ts';

// A change that reaches many namespaces asks the same question of each. One list of the whole cluster answers them all.

/** While many namespaces send the same query, a batch waits this long for more, and at most a few times. */
const LINGER = { ms: 200, times: 3 };
/** With fewer, a list that turns out too long wastes more than a short one saves. */
const FEWEST_ASKERS = 4;
const MOST_OBJECTS = 2048;
/** A slower list makes the API server read many objects that it does not return, and is given up. */
const LIST_LIMIT_MS = 10_000;
const MOST_QUESTIONS = 2000;
const RECENT_MS = 2000;
const REMEMBER_MS = 60_000;

type Answer = KubeObject[] | undefined;

/** One query, without its namespace. */
interface Question {
  resource: ResourceId;
  query: ScanQuery;
  waiting: Map<string, ((answer: Answer) => void)[]>;
  /** The namespaces that asked lately. It stops growing once they are many. */
  recent: Set<string>;
  askedAt: number;
  /** How many objects the whole cluster has for it, as far as we know. */
  width?: { objects: number; until: number };
}

/** The questions that the invocations of one instance are waiting with. */
export class ReadBatcher {
  private readonly questions = new LRUCache<string, Question>(atMost(MOST_QUESTIONS));

  constructor(private readonly live: LiveCluster) {}

  /**
   * Undefined: ask for this namespace alone. An answer comes from a request that was sent after the call, so it is
   * as fresh as one's own, and reads keep their order.
   */
  ask(resource: ResourceId, query: ScanQuery, namespace: string): Promise<Answer> {
    const question = this.questionOf(resource, query);
    if (!isWorthAList(question, MOST_OBJECTS / OBJECTS_PER_REQUEST)) return Promise.resolve(undefined);
    const { waiting, recent } = question;
    if (recent.size <= FEW_NAMESPACES) recent.add(namespace);
    if (waiting.size === 0) setImmediate(() => void this.answer(question));
    return new Promise((resolve) => waiting.set(namespace, [...(waiting.get(namespace) ?? []), resolve]));
  }

  private questionOf(resource: ResourceId, query: ScanQuery): Question {
    const now = Date.now();

    const id = [formatResource(resource), query.name, query.labelSelector, query.metadataOnly === true].join(
      ' ',
    );
    const question: Question = this.questions.get(id) ?? {
      resource,
      query,
      waiting: new Map(),
      recent: new Set(),
      askedAt: now,
    };
    this.questions.set(id, question);
    if (now - question.askedAt > RECENT_MS) question.recent.clear();
    if (question.width && question.width.until < now) question.width = undefined;
    question.askedAt = now;
    return question;
  }

  private async answer(question: Question): Promise<void> {
    const { waiting, recent } = question;
    for (let times = 0; times < LINGER.times && recent.size > FEW_NAMESPACES; times++) {
      // The longer the list, the more askers should share it.
      if (waiting.size > FEW_NAMESPACES && isWorthAList(question, waiting.size / 4)) break;
      const before = waiting.size;
      await sleep(LINGER.ms);
      if (waiting.size === before) break;
    }
    const askers = new Map(waiting);
    waiting.clear();
    // No other request came, so stop batching.
    if (askers.size === 1 && recent.size > FEW_NAMESPACES) recent.clear();
    const found = isWorthAList(question, askers.size) ? await this.list(question, askers.size) : undefined;
    for (const [namespace, resolvers] of askers)
      for (const resolve of resolvers) resolve(found && (found.get(namespace) ?? []));
  }

  /** One page, sized by how many requests it saves. Undefined if there is more than that, or the list fails. */
  private async list(
    question: Question,
    askers: number,
  ): Promise<Map<string | undefined, KubeObject[]> | undefined> {
    const pageSize = Math.min(askers * OBJECTS_PER_REQUEST, MOST_OBJECTS);
    const measured = (objects: number): void =>
      void (question.width = { objects, until: Date.now() + REMEMBER_MS });
    try {
      const live = this.live.until(AbortSignal.timeout(LIST_LIMIT_MS));
      const resource = await live.resolve(question.resource);
      const page = resource && (await live.firstPage(resource, { ...question.query, pageSize }));
      measured(page?.next ? 2 * pageSize : (page?.objects.length ?? 0));
      const isNamespaces = sameResource(question.resource, NAMESPACES);
      if (page?.next || (resource?.namespaced === false && !isNamespaces)) return undefined;
      return byNamespace(page?.objects ?? []);
    } catch {
      // Each caller then sends its own request, and gets the error if it applies there.
      measured(Infinity);
      return undefined;
    }
  }
}

function isWorthAList({ width }: Question, askers: number): boolean {
  if (!width) return askers >= FEWEST_ASKERS;
  return askers > 1 && Math.min(askers * OBJECTS_PER_REQUEST, MOST_OBJECTS) > width.objects;
}

/** The live cluster, with questions about one namespace put to the ReadBatcher first. */
export class BatchingCluster extends WrappingCluster {
  constructor(
    live: Cluster,
    private readonly batcher: ReadBatcher,
  ) {
    super(live);
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const [namespace, name] = sameResource(key, NAMESPACES) ? [key.name] : [key.namespace, key.name];
    const batched =
      namespace && key.name ? await this.batcher.ask(key, { name, metadataOnly }, namespace) : undefined;
    if (batched) return batched[0];
    return metadataOnly ? this.live.getMetadata(key) : this.live.get(key);
  }

  async *scan(resource: ResourceId, { namespace, ...query }: ScanQuery = {}): AsyncGenerator<KubeObject> {
    const batched = namespace ? await this.batcher.ask(resource, query, namespace) : undefined;
    yield* batched ?? this.live.scan(resource, { ...query, namespace });
  }
}
