import { isDeepStrictEqual } from 'node:util';
import { CONTENT_DIGEST, digestLabel } from '../../kube/objects/content-digest.ts';
import { contentOf, withData } from '../../kube/objects/content.ts';
import type { KubeObject, OwnerReference } from '../../kube/objects/kube-object.ts';
import { annotation, type Entries, withMetadata } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { patchIfChanged, type Write } from '../../kube/objects/write.ts';
import { parseList } from '../../kube/values/text.ts';
import { COPIED_RULE } from '../../sources/artifacts/claims.ts';
import { ROLLED_BACK_COPY } from '../../sources/stages/staging.ts';
import {
  ADOPTED,
  COPIED_ANNOTATIONS,
  COPIED_LABELS,
  copyMarks,
  HAD_KEYS,
  homeIn,
  isReplicatedConfigMapReference,
  ORPHANED_AT,
  SOURCE_UID,
  wasAdopted,
  WITHDRAWN,
} from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import type { CopyRule } from '../rule.ts';
import { asOwner } from './anchor.ts';

/** Removes what we carried over last time and no longer do. What others added is not on that list. */
function carried(wanted: Record<string, string>, before: string | undefined): Entries {
  return { ...Object.fromEntries(parseList(before ?? '').map((name) => [name, undefined])), ...wanted };
}

const namesOf = (entries: object): string | undefined => Object.keys(entries).sort().join(',') || undefined;

function ownersFor(
  copy: KubeObject,
  namespace: KubeObject,
  { owners: passedOn, source }: ObservedSource,
): OwnerReference[] {
  const owners = passedOn.length > 0 ? [...passedOn, asOwner(namespace)] : [];
  const { name, ownerReferences: present = [] } = copy.metadata;
  const wanted = new Set(owners.map(({ uid }) => uid));
  const ofSource = new Set(source?.object.metadata.ownerReferences?.map(({ uid }) => uid));
  const kept = present.filter(
    (one) => wanted.has(one.uid) || !(ofSource.has(one.uid) || isReplicatedConfigMapReference(one, name)),
  );
  const controlled = kept.some(({ controller }) => controller);
  const added = owners.filter(({ uid }) => !kept.some((one) => one.uid === uid));
  return [...kept, ...added.map((owner) => (controlled ? { ...owner, controller: false } : owner))];
}

function desiredCopy(
  base: KubeObject,
  namespace: KubeObject,
  rule: CopyRule,
  observed: ObservedSource,
): KubeObject {
  const marks = copyMarks(observed.key, base.metadata.namespace ?? '', observed.remote);
  const copy = withMetadata(withData(base, rule.content), {
    labels: {
      ...carried(rule.labels, annotation(base, COPIED_LABELS)),
      ...marks.labels,
      [WITHDRAWN]: undefined,
      [CONTENT_DIGEST]: digestLabel(base, rule.content),
    },
    annotations: {
      [COPIED_RULE]: undefined,
      [ROLLED_BACK_COPY]: undefined,
      [HAD_KEYS]: undefined,
      [ADOPTED]: wasAdopted(base) ? 'true' : undefined,
      ...carried(rule.annotations, annotation(base, COPIED_ANNOTATIONS)),
      ...marks.annotations,
      [SOURCE_UID]: observed.source?.object.metadata.uid,
      [COPIED_LABELS]: namesOf(rule.labels),
      [COPIED_ANNOTATIONS]: namesOf(rule.annotations),
      [ORPHANED_AT]: undefined,
    },
  });
  const owners = ownersFor(base, namespace, observed);
  if (owners.length > 0 || base.metadata.ownerReferences) copy.metadata.ownerReferences = owners;
  return copy;
}

function whyNotPatchable(copy: KubeObject, { content }: CopyRule): string | undefined {
  const held = contentOf(copy);
  if (held.type !== content.type) return 'the type of a Secret cannot change';
  return copy.immutable === true && !isDeepStrictEqual(held, content) ? 'it is immutable' : undefined;
}

/** The next write that brings this namespace's copy into shape; none if it is. */
export function planCopy(
  place: KubeObject,
  copy: KubeObject | undefined,
  rule: CopyRule,
  observed: ObservedSource,
): Write | undefined {
  const { key, resource } = observed;
  const namespace = place.metadata.name;
  const source = observed.source?.object;
  const from = `${homeIn(observed)}/${key.name}`;
  const intent = { resource, onBehalfOf: source };
  if (!copy) {
    const { type } = rule.content;
    const { apiVersion, kind } = resource;
    const blank = { apiVersion, kind, metadata: { namespace, name: key.name }, ...(type && { type }) };
    return {
      ...intent,
      verb: 'create',
      object: desiredCopy(blank, place, rule, observed),
      summary: `copy ${from}`,
    };
  }
  const obstacle = whyNotPatchable(copy, rule);
  if (obstacle) {
    const message = `the copy in ${namespace} is deleted and made again, because ${obstacle}; pods that mount it may need a restart`;
    const announce: Notice | undefined = source && {
      object: source,
      reason: 'CopyReplaced',
      message,
      warning: true,
    };
    return {
      ...intent,
      verb: 'delete',
      object: copy,
      summary: `replace it: ${obstacle}`,
      announce,
      makesRoom: true,
    };
  }
  const desired = desiredCopy(copy, place, rule, observed);
  const isWhole = observed.occupants.get(namespace)?.isWhole;
  return patchIfChanged({ ...intent, object: copy, desired, isWhole, summary: `follow ${from}` })[0];
}
