import { formatResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import type { ApiResource, KindId } from '../objects/resources.ts';
import { targetOf, type FailedWrite, type Outcome, type Write } from '../objects/write.ts';
import { messageOf } from '../values/input-error.ts';
import { ScanningCluster, type ScanQuery } from './cluster.ts';
import { Discovery } from './discovery.ts';
import { ApiError, hasStatus } from './http/api-error.ts';
import { hasLargeContent, TooLargeError } from './http/body.ts';
import type { ApiRequest, Transport } from './http/transport.ts';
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

const REMEMBERED_LISTS = 1000;

interface Page {
  objects: KubeObject[];
  /** How many such objects fill half of PAGE_BYTES. */
  fitting: number;
  next?: string;
  resourceVersion?: string;
}

export class LiveCluster extends ScanningCluster {
  constructor(
    readonly transport: Transport,
    private readonly discovery = new Discovery(transport),
    private readonly signal?: AbortSignal,
    /** For the lists whose objects are too large for a full page. */
    private readonly pageSizes = new Map<string, number>(),
  ) {
    super();
  }

  /** The same connections and discovery, with every request ending when `signal` does. */
  until(signal: AbortSignal): LiveCluster {
    return new LiveCluster(this.transport, this.discovery, signal, this.pageSizes);
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.discovery.resolve(id, this.signal);
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const resource = await this.resolve(key);
    if (!resource || (resource.namespaced && !key.namespace)) return undefined;
    if (!isPathSegment(key.name) || (resource.namespaced && !isPathSegment(key.namespace))) return undefined;
    const headers = metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined;
    try {
      return toObject(resource, await this.send({ path: pathOf(resource, key), headers }), metadataOnly);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** Returns the resourceVersion of the list, from which a watch can go on; undefined if it is not served. */
  async *scan(kind: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject, string | undefined> {
    const resource = await this.resolve(kind);
    if (!resource || !isPathSegment(query.namespace)) return undefined;
    const most = query.pageSize ?? PAGE_SIZE;
    const id = JSON.stringify([formatResource(resource), query]);
    let next: string | undefined;
    for (;;) {
      const pageSize = this.pageSizes.get(id) ?? most;
      const page = await this.page(resource, { ...query, pageSize }, next).catch((error: unknown) => {
        if (error instanceof TooLargeError) return error;
        throw error;
      });
      if (page === undefined) return undefined;
      this.notePageSize(id, page instanceof TooLargeError ? Math.ceil(pageSize / 8) : page.fitting, most);
      if (page instanceof TooLargeError) continue;
      // Each is let go as it is handed on.
      for (let object = page.objects.shift(); object; object = page.objects.shift()) yield object;
      next = page.next;
      if (!next) return page.resourceVersion;
    }
  }

  /** Undefined if the kind is not served. Throws a TooLargeError in place of reading more than PAGE_BYTES. */
  async page(resource: ApiResource, query: ScanQuery, next?: string): Promise<Page | undefined> {
    const request = { ...listRequest(resource, query, next), signal: this.signal };
    const answer = await this.transport.exchange(request).catch((error: unknown) => {
      // Once a page has come, or while discovery says that it is served, a 404 is no proof of absence.
      if (!hasStatus(error, 404) || next || this.discovery.forget(resource)) throw error;
    });
    if (!answer) return undefined;
    const { items, metadata } = pageSchema.parse(answer.body);
    const objects = (items ?? []).map((item) => toObject(resource, item, query.metadataOnly));
    const fitting =
      objects.length > 0 ? Math.ceil((objects.length * PAGE_BYTES) / 2 / answer.size) : Infinity;
    return { objects, fitting, next: metadata.continue, resourceVersion: metadata.resourceVersion };
  }

  private notePageSize(id: string, size: number, most: number): void {
    if (this.pageSizes.size >= REMEMBERED_LISTS) this.pageSizes.clear();
    if (size < most) this.pageSizes.set(id, size);
    else this.pageSizes.delete(id);
  }

  async write(write: Write): Promise<Outcome> {
    try {
      const resource = await this.resolve(write.resource);
      if (!resource) {
        const message = `the cluster does not serve ${formatResource(write.resource)}`;
        return { result: 'refused', write, reason: 'NotServed', message };
      }
      const answer = await this.sendWrite(resource, write);
      return {
        result: 'written',
        write,
        object: write.verb === 'delete' ? undefined : toObject(resource, answer),
      };
    } catch (error) {
      const reason = error instanceof ApiError ? error.reason : 'Unreachable';
      return { result: await this.classify(write, error), write, reason, message: messageOf(error) };
    }
  }

  private async sendWrite(resource: ApiResource, write: Write): Promise<unknown> {
    const lane = `${formatResource(resource)} in ${write.object.metadata.namespace ?? 'the cluster'}`;
    const isLarge = hasLargeContent(write.verb === 'patch' ? write.desired : write.object);
    try {
      return await this.send({ ...writeRequest(resource, write), lane, isLarge });
    } catch (error) {
      // A role from release 0.1.0 may patch, but not update.
      if (write.verb !== 'patch' || !write.isWhole || !hasStatus(error, 403)) throw error;
      return this.sendWrite(resource, { ...write, isWhole: false });
    }
  }

  private async classify(write: Write, error: unknown): Promise<FailedWrite['result']> {
    if (!(error instanceof ApiError)) return 'failed';
    const wasRead = write.verb === 'patch' || write.verb === 'delete';
    if (error.status === 409 || (error.status === 404 && wasRead)) return 'conflict';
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
