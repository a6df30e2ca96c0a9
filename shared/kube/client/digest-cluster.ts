import { CONTENT_DIGEST, contentId, matchesDigest } from '../objects/content-digest.ts';
import { type Key, keyOf, type ResourceId, sameResource } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { CONFIG_MAPS } from '../objects/resources.ts';
import { type Cluster, WrappingCluster, type ScanQuery } from './cluster.ts';
import { unlessForbidden } from './http/api-error.ts';

/**
 * Reads one of the ConfigMaps that have the same digest, and only the metadata of the rest. It is for showing, never for
 * deciding a write: a field manager's name is anyone's to use.
 */
class DigestCluster extends WrappingCluster {
  private readonly samples = new Map<string, Promise<KubeObject | undefined>>();

  protected async read(key: Key, metadataOnly: boolean): Promise<KubeObject | undefined> {
    if (!metadataOnly && !sameResource(key, CONFIG_MAPS)) return this.live.get(key);
    const partial = await this.live.getMetadata(key);
    return metadataOnly || !partial ? partial : this.filled(partial);
  }

  async *scan(resource: ResourceId, query: ScanQuery = {}): AsyncGenerator<KubeObject> {
    if (query.metadataOnly || !sameResource(resource, CONFIG_MAPS)) {
      yield* this.live.scan(resource, query);
      return;
    }
    const only = (term: string): ScanQuery => ({
      ...query,
      labelSelector: [query.labelSelector, term].filter(Boolean).join(),
    });
    yield* this.live.scan(resource, only(`!${CONTENT_DIGEST}`));
    for (const partial of await this.live.listMetadata(resource, only(CONTENT_DIGEST))) {
      const whole = await this.filled(partial);
      if (whole) yield whole;
    }
  }

  private async filled(partial: KubeObject): Promise<KubeObject | undefined> {
    const id = contentId(partial);
    const sample = id === undefined ? undefined : this.samples.get(id);
    const twin = sample && (await sample);
    if (twin) return { ...twin, metadata: partial.metadata };
    const reading = this.live.get(keyOf(CONFIG_MAPS, partial.metadata));
    if (id !== undefined && !sample) {
      const isTrue = (whole?: KubeObject): boolean =>
        whole !== undefined && contentId(whole) === id && matchesDigest(whole);
      this.samples.set(
        id,
        reading.then(
          (whole) => (isTrue(whole) ? whole : undefined),
          () => undefined,
        ),
      );
    }
    return reading;
  }
}

/** `live` itself if no ConfigMap has a digest, since each list then costs one request less. */
export async function readingByDigest(live: Cluster): Promise<Cluster> {
  const labelled = live.scan(CONFIG_MAPS, { labelSelector: CONTENT_DIGEST, metadataOnly: true, pageSize: 1 });
  const first = await labelled[Symbol.asyncIterator]().next().catch(unlessForbidden);
  return first && !first.done ? new DigestCluster(live) : live;
}
