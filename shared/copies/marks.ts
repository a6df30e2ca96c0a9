import { CONTENT_DIGEST } from '../kube/objects/content-digest.ts';
import { FIELD_MANAGER, managersOf } from '../kube/objects/field-owners.ts';
import { type Key, keyOf, type ResourceId } from '../kube/objects/key.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/kube-object.ts';
import { annotation, APP, COPY_FROM, type Entries, label, withMetadata } from '../kube/objects/metadata.ts';
import { HUB } from '../kube/objects/name-patterns.ts';
import { identifies, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../kube/objects/resources.ts';
import { digest, labelValue } from '../kube/values/digest.ts';
import type { Remote } from '../runtime/context.ts';
import { GROUP_VALUE, GROUP_WAIT } from '../sources/stages/group.ts';
import { VERSION_OF } from '../sources/versions/scheme.ts';

// Annotations that users write.
export const REPLICATE_LABELS = 'kube-ripple.dev/replicate-labels';
export const REPLICATE_ANNOTATIONS = 'kube-ripple.dev/replicate-annotations';
export const ACCEPT_FROM = 'kube-ripple.dev/accept-from';
/** Its own consent, since an image changes what the namespace runs. */
export const ACCEPT_IMAGES_FROM = 'kube-ripple.dev/accept-images-from';
export const ADOPT_FROM = 'kube-ripple.dev/adopt-from';
export const REVOKE_FROM = 'kube-ripple.dev/revoke-from';

// Labels that we write, so that one list finds whatever an event concerns.
export const SOURCE = 'kube-ripple.dev/replication-source';

export const COPY_OF = 'kube-ripple.dev/copy-of';
export const PULLS = 'kube-ripple.dev/pulls';
/** On a copy that no longer follows its source, and stays because something names it. */
export const WITHDRAWN = 'kube-ripple.dev/withdrawn';

// Annotations that we write.
export const PROBLEMS = 'kube-ripple.dev/replication-problems';
export const COPY = 'kube-ripple.dev/copy';
export const SOURCE_UID = 'kube-ripple.dev/source-uid';
export const COPIED_LABELS = 'kube-ripple.dev/copied-labels';
export const COPIED_ANNOTATIONS = 'kube-ripple.dev/copied-annotations';
export const ORPHANED_AT = 'kube-ripple.dev/orphaned-at';
export const ADOPTED = 'kube-ripple.dev/adopted';
/** On a copy in a member cluster: which hub keeps it. */
export const HUB_ID = 'kube-ripple.dev/hub';
export const HAD_KEYS = 'kube-ripple.dev/had-keys';

/** Where a source lives: its namespace, or this, which no namespace can be called. */
export const CLUSTER_HOME = REPLICATED_CONFIG_MAPS.kind;

export function homeOf(source: { namespace?: string }): string {
  return source.namespace ?? CLUSTER_HOME;
}

/** The same, as the cluster of its copies knows it. In a member, that is `hub/platform`. */
export function homeIn({ key, remote }: { key: Key; remote?: Pick<Remote, 'name'> }): string {
  return remote ? `${HUB}/${homeOf(key)}` : homeOf(key);
}

/** For a home as a member knows it, the one in the hub. Undefined for any other. */
export function homeInHub(home: string | undefined): string | undefined {
  return home?.startsWith(`${HUB}/`) ? home.slice(HUB.length + 1) : undefined;
}

/** A home as a label value, in which there is no slash. No namespace has a dot. */
export const homeLabel = (home: string): string => labelValue(home.replace('/', '.'));
export const isHubLabel = (value: string | undefined): boolean => value?.startsWith(`${HUB}.`) === true;

export function sourceKey(resource: ResourceId, home: string, name: string): Key {
  return home === CLUSTER_HOME
    ? keyOf(REPLICATED_CONFIG_MAPS, { name })
    : keyOf(resource, { namespace: home, name });
}

/** The stamp names the copy's own place, so it does not hold for a clone that someone made elsewhere. */
function stamp(home: string, { name, namespace = '' }: { name: string; namespace?: string }): string {
  return `${home}/${name} in ${namespace}`;
}

export function copyMarks(
  source: Key,
  namespace: string,
  remote?: Remote,
): { labels: Entries; annotations: Entries } {
  const home = homeIn({ key: source, remote });
  return {
    labels: { [COPY_FROM]: homeLabel(home), [COPY_OF]: labelValue(source.name) },
    annotations: { [COPY]: stamp(home, { name: source.name, namespace }), [HUB_ID]: remote?.hubId },
  };
}

export function isReplicatedConfigMapReference(reference: OwnerReference, name: string): boolean {
  return identifies(reference, REPLICATED_CONFIG_MAPS) && reference.name === name;
}

/** A ReplicatedConfigMap, or the Namespace that we add beside any owner of a copy. */
export function isOurOwner(reference: OwnerReference, object: KubeObject): boolean {
  const isOwnNamespace = identifies(reference, NAMESPACES) && reference.name === object.metadata.namespace;
  return (
    isReplicatedConfigMapReference(reference, object.metadata.name) ||
    (isOwnNamespace && originOf(object) !== undefined)
  );
}

/** Whether it was somebody's own object before it became a copy. */
export function wasAdopted(copy: KubeObject): boolean {
  return (annotation(copy, ADOPT_FROM) ?? annotation(copy, ADOPTED)) !== undefined;
}

/** Versions, and what `deploy` made, are never ours to overwrite or delete. */
export function belongsElsewhere(object: KubeObject): boolean {
  return label(object, VERSION_OF) !== undefined || label(object, APP) !== undefined;
}

function weWroteLabel(object: KubeObject): boolean {
  return managersOf(object, ['metadata', 'labels', COPY_FROM]).includes(FIELD_MANAGER);
}

/** The home of the source that this is our copy of. A label alone proves nothing. */
export function originOf(object: KubeObject): string | undefined {
  if (belongsElsewhere(object)) return undefined;
  const stamped = annotation(object, COPY);
  if (stamped === undefined)
    return weWroteLabel(object) ? label(object, COPY_FROM)?.replace('.', '/') : undefined;
  const home = stamped.slice(0, Math.max(0, stamped.lastIndexOf('/')));
  return home && stamped === stamp(home, object.metadata) ? home : undefined;
}

/** Whether it was our copy in the namespace of that name, from which a restore has brought it here. */
export function wasCopyIn(namespace: string | undefined, object: KubeObject, home: string): boolean {
  return (
    namespace !== undefined && originOf({ ...object, metadata: { ...object.metadata, namespace } }) === home
  );
}

const without = (...names: string[]): Entries => Object.fromEntries(names.map((name) => [name, undefined]));

/** A copy or a source as an ordinary object: the same content, none of our marks, and no owner of ours. */
export function released(object: KubeObject): KubeObject {
  const plain = withMetadata(object, {
    labels: without(SOURCE, COPY_FROM, COPY_OF, PULLS, WITHDRAWN, CONTENT_DIGEST),
    annotations: without(
      PROBLEMS,
      COPY,
      SOURCE_UID,
      COPIED_LABELS,
      COPIED_ANNOTATIONS,
      ORPHANED_AT,
      ADOPTED,
      HAD_KEYS,
      HUB_ID,
      GROUP_VALUE,
      GROUP_WAIT,
    ),
  });
  const { ownerReferences } = plain.metadata;
  if (ownerReferences)
    plain.metadata.ownerReferences = ownerReferences.filter((one) => !isOurOwner(one, object));
  return plain;
}

/** The value of the label by which a source's event finds the objects that pull from it. */
export function pullLabel({ namespace, name }: { namespace?: string; name: string }): string {
  return digest([namespace, name]);
}

/** The id of the other hub that keeps this copy, if there is one. */
export function otherHubOf(copy: KubeObject, remote: Pick<Remote, 'hubId'> | undefined): string | undefined {
  const id = annotation(copy, HUB_ID);
  return remote && id !== remote.hubId ? id : undefined;
}
