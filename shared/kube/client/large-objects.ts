import { LRUCache } from 'lru-cache';
import { contentSize, isLarge, sizeOf } from '../objects/content.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { matchesSelector, parseSelector } from '../objects/selector.ts';
import { digest } from '../values/digest.ts';
import type { Query } from './cluster.ts';

const MOST_CHARACTERS = 8 * 1024 * 1024;
const METADATA_CHARACTERS = 2000;
/** A restore of etcd can give a resourceVersion out twice, so nothing is believed for long. */
const REMEMBER_MS = 10 * 60_000;

type Body = Pick<KubeObject, 'apiVersion' | 'kind'>;

interface Revision {
  metadata: KubeObject['metadata'];
  body: string;
  /** Left out for a small object that was listed with large ones. */
  largeKind?: string;
}

const revisionOf = ({ metadata }: KubeObject): string =>
  `${metadata.uid ?? ''} ${metadata.resourceVersion ?? ''}`;

/** By their digest. They belong to no cluster, so a hundred members share them. */
const bodies = new LRUCache<string, Body>({
  maxSize: MOST_CHARACTERS,
  sizeCalculation: (body) => METADATA_CHARACTERS + contentSize(body),
});

/**
 * Large ConfigMaps and Secrets as they were last read, so that their metadata is enough to tell that they are the same.
 * Equal contents are held once: memory is copies plus size, and not copies times size.
 */
export class LargeObjects {
  private readonly revisions = new LRUCache<string, Revision>({
    ttl: REMEMBER_MS,
    maxSize: MOST_CHARACTERS,
    sizeCalculation: ({ metadata }) => METADATA_CHARACTERS + sizeOf(metadata.annotations),
  });

  /** Returns an equal object, which may share its content with others. */
  remember(object: KubeObject): KubeObject {
    const { metadata, ...own } = object;
    const id = digest(own, 64);
    const body = bodies.get(id) ?? own;
    bodies.set(id, body);
    this.revisions.set(revisionOf(object), {
      metadata,
      body: id,
      largeKind: isLarge(object) ? object.kind : undefined,
    });
    return { ...body, metadata };
  }

  /** Whether this read may return a large object that we hold. */
  holdsAny(kind: string, { namespace, name, labelSelector = '' }: Query): boolean {
    let selector: ReturnType<typeof parseSelector> | undefined;
    const isAskedFor = ({ largeKind, metadata }: Revision): boolean =>
      largeKind === kind &&
      (namespace ?? metadata.namespace) === metadata.namespace &&
      (name ?? metadata.name) === metadata.name &&
      matchesSelector((selector ??= parseSelector(labelSelector)), metadata.labels);
    return this.revisions.find(isAskedFor) !== undefined;
  }

  /** The whole object that has this uid and resourceVersion. */
  recall(partial: KubeObject): KubeObject | undefined {
    const known = this.revisions.get(revisionOf(partial));
    const body = known && bodies.get(known.body);
    return body && { ...body, metadata: known.metadata };
  }
}
