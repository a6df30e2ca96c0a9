import { LRUCache } from 'lru-cache';
import { isLarge } from '../objects/content.ts';
import { formatKey, formatResource, type Key, keyOf, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import type { ApiResource, KindId } from '../objects/resources.ts';
import { targetOf, type FailedWrite, type Outcome, type Write } from '../objects/write.ts';
import { messageOf } from '../values/input-error.ts';
import { atMost, ScanningCluster, type ScanQuery } from './cluster.ts';
import { Discovery } from './discovery.ts';
import { Guards } from './guards.ts';
import { ApiError, hasStatus } from './http/api-error.ts';
import { hasLargeContent, TooLargeError } from './http/body.ts';
import type { ApiRequest, Transport } from './http/transport.ts';
import { LargeObjects } from './large-objects.ts';
import {
  acceptMetadata,
  listRequest,
  PAGE_BYTES,
  PAGE_SIZE,
  pageSchema,
  pathOf,
  toObject,
  writeRequest,
} from './requests.ts';

/** Names come from events and annotations. One that no object can have must not become another URL. */
function isPathSegment(name: string | undefined): boolean {
  return name === undefined || (!['', '.', '..'].includes(name) && !/[/%]/.test(name));
}

function canExist({ namespaced }: ApiResource, { namespace, name }: Key): boolean {
  return isPathSegment(name) && (!namespaced || (namespace !== undefined && isPathSegment(namespace)));
}

const REMEMBERED_LISTS = 1000;
/** If more of a list's large objects have changed, the list is read whole. */
const CHANGES_READ_SINGLY = 16;

interface Page {
  objects: KubeObject[];
  /** How many such objects fill half of PAGE_BYTES. */
  fitting: number;
  next?: string;
  resourceVersion?: string;
}

/** The API server names the object when it refuses, and not when it fails. */
function naming(error: unknown, request: string): unknown {
  if (error instanceof ApiError && !hasStatus(error, 401, 403))
    error.message = `cannot ${request}: ${error.message}`;
  return error;
}

function ifTooLarge(error: unknown): TooLargeError {
  if (error instanceof TooLargeError) return error;
  throw error;
}

export class LiveCluster extends ScanningCluster {
  constructor(
    readonly transport: Transport,
    private readonly caches = {
      discovery: new Discovery(transport),
      /** For the lists whose objects are too large for a full page. */
      pageSizes: new LRUCache<string, number>(atMost(REMEMBERED_LISTS)),
      large: new LargeObjects(),
      guards: new Guards(),
    },
    private readonly signal?: AbortSignal,
  ) {
    super();
  }

  /** The same connections and caches, with every request ending when `signal` does. */
  until(signal: AbortSignal): LiveCluster {
    return new LiveCluster(this.transport, this.caches, signal);
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.caches.discovery.resolve(id, this.signal);
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const resource = await this.resolve(key);
    if (!resource || !canExist(resource, key)) return undefined;
    if (!metadataOnly && this.caches.large.holdsAny(resource.kind, key)) {
      const partial = await this.read(key, true);
      const known = partial && this.caches.large.recall(partial);
      if (known ?? !partial) return known;
    }
    const headers = metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined;
    try {
      const object = toObject(
        resource,
        await this.send({ path: pathOf(resource, key), headers }),
        metadataOnly,
      );
      return metadataOnly ? object : this.remember([object])[0];
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw naming(error, `get ${formatKey(key)}`);
    }
  }

  /** Returns the resourceVersion of the list, from which a watch can go on; undefined if it is not served. */
  async *scan(kind: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject, string | undefined> {
    const resource = await this.resolve(kind);
    if (!resource || !isPathSegment(query.namespace)) return undefined;
    let next: string | undefined;
    for (let mayRecall = true; ;) {
      const recalled: Page | undefined = mayRecall ? await this.recallPage(resource, query, next) : undefined;
      mayRecall = recalled !== undefined;
      const page: Page | undefined = recalled ?? (await this.readFittingPage(resource, query, next));
      if (page === undefined) return undefined;
      // Taken off the page one by one, so that each can be collected once the caller is done with it.
      for (let object = page.objects.shift(); object; object = page.objects.shift()) yield object;
      next = page.next;
      if (!next) return page.resourceVersion;
    }
  }

  /** Undefined if the kind is not served. Throws a TooLargeError in place of reading more than PAGE_BYTES. */
  async firstPage(resource: ApiResource, query: ScanQuery): Promise<Page | undefined> {
    return (await this.recallPage(resource, query)) ?? this.readPage(resource, query);
  }

  /** With as many objects as have fitted into PAGE_BYTES before, or fewer. */
  private async readFittingPage(
    resource: ApiResource,
    query: ScanQuery,
    next?: string,
  ): Promise<Page | undefined> {
    const most = query.pageSize ?? PAGE_SIZE;
    const id = JSON.stringify([formatResource(resource), query]);
    for (;;) {
      const pageSize = this.caches.pageSizes.get(id) ?? most;
      const page = await this.readPage(resource, { ...query, pageSize }, next).catch(ifTooLarge);
      if (page === undefined) return undefined;
      const fitting = page instanceof TooLargeError ? Math.ceil(pageSize / 8) : page.fitting;
      this.caches.pageSizes.set(id, fitting < most ? fitting : undefined);
      if (!(page instanceof TooLargeError)) return page;
    }
  }

  /** A page of large objects, for the price of their metadata. Undefined if too many of them have changed. */
  private async recallPage(
    resource: ApiResource,
    query: ScanQuery,
    next?: string,
  ): Promise<Page | undefined> {
    const { large } = this.caches;
    if (query.metadataOnly || !large.holdsAny(resource.kind, query)) return undefined;
    const page = await this.readPage(resource, { ...query, metadataOnly: true }, next).catch(ifTooLarge);
    if (!page || page instanceof TooLargeError) return undefined;
    const changed = page.objects.filter((partial) => !large.recall(partial));
    if (changed.length > Math.min(CHANGES_READ_SINGLY, page.objects.length / 2)) return undefined;
    for (const { metadata } of changed) {
      const object = await this.get(keyOf(resource, metadata));
      if (object) large.remember(object);
    }
    // One that has changed again may no longer belong in the list, and is not recalled.
    const objects = page.objects.flatMap((partial) => large.recall(partial) ?? []);
    return objects.length === page.objects.length ? { ...page, objects } : undefined;
  }

  private async readPage(resource: ApiResource, query: ScanQuery, next?: string): Promise<Page | undefined> {
    const request = { ...listRequest(resource, query, next), signal: this.signal };
    const answer = await this.transport.exchange(request).catch((error: unknown) => {
      // Once a page has come, or while discovery says that it is served, a 404 is no proof of absence.
      if (!hasStatus(error, 404) || next || this.caches.discovery.forget(resource))
        throw naming(
          error,
          `list ${formatResource(resource)}${query.namespace ? ` in ${query.namespace}` : ''}`,
        );
    });
    if (!answer) return undefined;
    const { items, metadata } = pageSchema.parse(answer.body);
    const parsed = (items ?? []).map((item) => toObject(resource, item, query.metadataOnly));
    const objects = query.metadataOnly ? parsed : this.remember(parsed);
    const fitting =
      objects.length > 0 ? Math.ceil((objects.length * PAGE_BYTES) / 2 / answer.size) : Infinity;
    return { objects, fitting, next: metadata.continue, resourceVersion: metadata.resourceVersion };
  }

  private remember(objects: KubeObject[]): KubeObject[] {
    return objects.some(isLarge) ? objects.map((object) => this.caches.large.remember(object)) : objects;
  }

  write(write: Write): Promise<Outcome> {
    return write.verb === 'patch'
      ? this.caches.guards.send(write, () => this.attempt(write))
      : this.attempt(write);
  }

  private async attempt(write: Write): Promise<Outcome> {
    try {
      const resource = await this.resolve(write.resource);
      if (!resource) {
        const message = `the cluster does not serve ${formatResource(write.resource)}`;
        return { result: 'refused', write, reason: 'NotServed', message };
      }
      const answer = await this.sendWrite(resource, write);
      const object = write.verb === 'delete' ? undefined : toObject(resource, answer);
      return {
        result: 'written',
        write,
        object: object && isLarge(object) ? this.caches.large.remember(object) : object,
      };
    } catch (error) {
      const { reason = 'Unreachable', refuser: cause } = error instanceof ApiError ? error : {};
      return { result: await this.classify(write, error), write, reason, cause, message: messageOf(error) };
    }
  }

  private sendWrite(resource: ApiResource, write: Write): Promise<unknown> {
    const lane = `${formatResource(resource)} in ${write.object.metadata.namespace ?? 'the cluster'}`;
    const body = write.verb === 'patch' ? write.desired : write.object;
    return this.send({ ...writeRequest(resource, write), lane, isLarge: hasLargeContent(body) });
  }

  private async classify(write: Write, error: unknown): Promise<FailedWrite['result']> {
    if (!(error instanceof ApiError)) return 'failed';
    const wasRead = write.verb === 'patch' || write.verb === 'delete';
    if (error.status === 409 || (error.status === 404 && wasRead)) return 'conflict';
    if (error.status === 429 && write.verb === 'delete' && write.evicts) return 'refused';
    if (error.status !== 422 || !wasRead) return error.transient ? 'failed' : 'refused';
    // A patch that no longer fits the object fails before its guard is looked at.
    return this.getMetadata(targetOf(write)).then(
      (live) =>
        live?.metadata.resourceVersion === write.object.metadata.resourceVersion ? 'refused' : 'conflict',
      () => 'failed',
    );
  }

  private send(request: ApiRequest): Promise<unknown> {
    return this.transport.send({ ...request, signal: this.signal });
  }
}
