import { setTimeout as sleep } from 'node:timers/promises';
import { formatResource, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { NAMESPACES, type ApiResource, type KindId } from '../objects/resources.ts';
import type { Outcome, Write } from '../objects/write.ts';
import {
  FEW_NAMESPACES,
  OBJECTS_PER_REQUEST,
  ScanningCluster,
  type Cluster,
  type ScanQuery,
} from './cluster.ts';
import type { LiveCluster } from './live-cluster.ts';

// A change that reaches many namespaces asks the same question of each. One list of the whole cluster answers them all.

/** While a question is being asked of many namespaces, it waits this long for more, and at most a few times. */
const LINGER = { ms: 200, times: 3 };
const MOST_OBJECTS = 2048;
/** A list that takes longer has the API server read through too much that it does not return. */
const LIST_LIMIT_MS = 10_000;
const RECENT_MS = 2000;
const REMEMBER_MS = 60_000;

type Answer = KubeObject[] | undefined;

/** One query, without its namespace. */
interface Question {
  resource: ResourceId;
  query: ScanQuery;
  waiting: Map<string, ((answer: Answer) => void)[]>;
  /** The namespaces of which it was asked with no long break, until they are many. */
  recent: Set<string>;
  askedAt: number;
  /** How many objects the whole cluster has for it, as far as we know. */
  width?: { objects: number; until: number };
}

/** The questions that the invocations of one instance are waiting with. */
export class Gatherer {
  private readonly questions = new Map<string, Question>();
  private tidiedAt = 0;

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
    this.tidy(now);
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

  private tidy(now: number): void {
    if (now - this.tidiedAt < RECENT_MS) return;
    this.tidiedAt = now;
    for (const [id, { askedAt, width }] of this.questions)
      if (now > (width?.until ?? askedAt + RECENT_MS)) this.questions.delete(id);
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
    // Waiting has brought no company, so the crowd has passed.
    if (askers.size === 1 && recent.size > FEW_NAMESPACES) recent.clear();
    const found = isWorthAList(question, askers.size) ? await this.list(question, askers) : undefined;
    for (const [namespace, resolvers] of askers)
      for (const resolve of resolvers) resolve(found?.get(namespace));
  }

  /** One page, of a size that the askers make worth it. Undefined if that is not all, or fails. */
  private async list(
    question: Question,
    askers: ReadonlyMap<string, unknown>,
  ): Promise<Map<string, KubeObject[]> | undefined> {
    const pageSize = Math.min(askers.size * OBJECTS_PER_REQUEST, MOST_OBJECTS);
    const measured = (objects: number): void =>
      void (question.width = { objects, until: Date.now() + REMEMBER_MS });
    try {
      const live = this.live.until(AbortSignal.timeout(LIST_LIMIT_MS));
      const resource = await live.resolve(question.resource);
      const page = resource && (await live.page(resource, { ...question.query, pageSize }));
      measured(page?.next ? 2 * pageSize : (page?.objects.length ?? 0));
      const isNamespaces = sameResource(question.resource, NAMESPACES);
      if (page?.next || (resource?.namespaced === false && !isNamespaces)) return undefined;
      return dealtTo([...askers.keys()], page?.objects);
    } catch {
      // Each asker's own request meets the fault again, if it is theirs too.
      measured(Infinity);
      return undefined;
    }
  }
}

/** A Namespace counts as being in itself. */
function dealtTo(namespaces: string[], objects: KubeObject[] = []): Map<string, KubeObject[]> {
  const found = new Map(namespaces.map((namespace): [string, KubeObject[]] => [namespace, []]));
  for (const object of objects) found.get(object.metadata.namespace ?? object.metadata.name)?.push(object);
  return found;
}

function isWorthAList({ width }: Question, askers: number): boolean {
  if (!width) return askers > FEW_NAMESPACES;
  return askers > 1 && Math.min(askers * OBJECTS_PER_REQUEST, MOST_OBJECTS) > width.objects;
}

/** The live cluster, with questions about one namespace put to the Gatherer first. */
export class GatheringCluster extends ScanningCluster {
  constructor(
    private readonly live: Cluster,
    private readonly gatherer: Gatherer,
  ) {
    super();
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.live.resolve(id);
  }

  write(write: Write): Promise<Outcome> {
    return this.live.write(write);
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const [namespace, name] = sameResource(key, NAMESPACES) ? [key.name] : [key.namespace, key.name];
    const gathered =
      namespace && key.name ? await this.gatherer.ask(key, { name, metadataOnly }, namespace) : undefined;
    if (gathered) return gathered[0];
    return metadataOnly ? this.live.getMetadata(key) : this.live.get(key);
  }

  async *scan(resource: ResourceId, { namespace, ...query }: ScanQuery = {}): AsyncGenerator<KubeObject> {
    const gathered = namespace ? await this.gatherer.ask(resource, query, namespace) : undefined;
    yield* gathered ?? this.live.scan(resource, { ...query, namespace });
  }
}
