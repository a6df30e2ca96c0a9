import type { Remote } from '../runtime/context.ts';
import { ContentPool } from './content-pool.ts';
import { contentOf } from '../kube/objects/content.ts';
import { contentWrittenAt, FIELD_MANAGER } from '../kube/objects/field-owners.ts';
import { noteOf } from '../kube/objects/kept.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { BODY_COPIES } from '../kube/objects/metadata.ts';
import { isRestored } from '../kube/objects/restore.ts';
import { valueAt } from '../kube/values/fields.ts';
import { originOf, otherHubOf } from './marks.ts';
import type { Occupant } from './observation.ts';
import { mightBeAdopted } from './plans/adoption.ts';

/** Drops the bulky metadata that no plan reads. Patches are differences, so they leave it in place. */
export function slimMetadata({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const slim = { ...metadata, managedFields: noteOf({ apiVersion, kind, metadata }) };
  if (slim.annotations && BODY_COPIES.some((name) => slim.annotations?.[name] !== undefined))
    slim.annotations = Object.fromEntries(
      Object.entries(slim.annotations).filter(([name]) => !BODY_COPIES.includes(name)),
    );
  return { apiVersion, kind, metadata: slim };
}

function editorOf({ metadata }: KubeObject): string | undefined {
  return metadata.managedFields?.findLast(
    ({ manager, fieldsV1 }) =>
      manager !== FIELD_MANAGER &&
      ['f:data', 'f:binaryData', 'f:spec'].some((field) => valueAt(fieldsV1, [field])),
  )?.manager;
}

function isKeptWhole(whole: KubeObject, kept: KubeObject): boolean {
  return (
    kept.metadata.annotations === whole.metadata.annotations &&
    Object.keys(whole).every((field) => field in kept)
  );
}

/** Collects whatever has a source's name in other namespaces. */
export class Occupants {
  readonly byNamespace = new Map<string, Occupant>();
  private readonly contents = new ContentPool();

  constructor(
    private readonly home: string,
    private readonly remote?: Remote,
  ) {}

  add(whole: KubeObject): void {
    const { namespace = '' } = whole.metadata;
    if (namespace === this.home) return;
    const origin = otherHubOf(whole, this.remote) ?? originOf(whole);
    const object = slimMetadata(whole);
    if (origin === this.home || mightBeAdopted(whole))
      this.contents.share(Object.assign(object, contentOf(whole), { immutable: whole.immutable }));
    this.byNamespace.set(namespace, {
      object,
      origin,
      writtenAt: contentWrittenAt(whole),
      isRestored: origin === this.home && isRestored(whole),
      isWhole: origin === this.home && isKeptWhole(whole, object),
      editor: origin === this.home ? editorOf(whole) : undefined,
    });
  }
}
