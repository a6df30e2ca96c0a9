import { randomUUID } from 'node:crypto';
import jsonPatch from 'fast-json-patch';
import { timestamp } from '../objects/conditions.ts';
import { formatKey, keyOf, sameResource, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import type { ApiResource, KindId } from '../objects/resources.ts';
import { operationsBetween, targetOf, type Outcome, type Write } from '../objects/write.ts';
import { isAskedFor, ScanningCluster, type Cluster, type ScanQuery } from './cluster.ts';

/**
 * Sends no write, but shows each to later reads. So a dry run goes through the same rounds as a real one,
 * and one function's pretended write leads to the next one's.
 */
export class DryRunCluster extends ScanningCluster {
  readonly writes: Write[] = [];
  private readonly overlay = new Map<string, { key: Key; object: KubeObject | undefined }>();

  constructor(private readonly live: Cluster) {
    super();
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.live.resolve(id);
  }

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    const written = this.overlay.get(formatKey(key));
    if (written) return written.object;
    return metadataOnly ? this.live.getMetadata(key) : this.live.get(key);
  }

  async *scan(resource: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject> {
    for await (const object of this.live.scan(resource, query)) {
      if (!this.overlay.has(formatKey(keyOf(resource, object.metadata)))) yield object;
    }
    for (const { key, object } of [...this.overlay.values()])
      if (object && sameResource(key, resource) && isAskedFor(query, object)) yield object;
  }

  async write(write: Write): Promise<Outcome> {
    const key = targetOf(write);
    const before = await this.get(key);
    const moved = before?.metadata.resourceVersion !== write.object.metadata.resourceVersion;
    if (write.verb === 'create' ? before : write.verb !== 'apply' && moved) {
      return { result: 'conflict', write, reason: 'Conflict', message: 'the object has changed' };
    }
    const object = this.resultOf(write, before);
    this.overlay.set(formatKey(key), { key, object });
    this.writes.push(write);
    return { result: 'written', write, object };
  }

  private resultOf(write: Write, before: KubeObject | undefined): KubeObject | undefined {
    if (write.verb === 'delete') return undefined;
    const after =
      write.verb === 'patch' && before
        ? jsonPatch.applyPatch(before, operationsBetween(write.object, write.desired), false, false)
            .newDocument
        : write.object;
    const { uid = randomUUID(), creationTimestamp = timestamp(Date.now()) } = before?.metadata ?? {};
    return {
      ...after,
      metadata: { ...after.metadata, uid, creationTimestamp, resourceVersion: randomUUID() },
    };
  }
}
