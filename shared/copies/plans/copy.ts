import { isDeepStrictEqual } from 'node:util';
import { contentOf, withData } from '../../kube/objects/content.ts';
import type { KubeObject, OwnerReference } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata, type Entries } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { patchIfChanged, type Write } from '../../kube/objects/write.ts';
import { parseList } from '../../kube/values/text.ts';
import { COPIED_RULE } from '../../sources/artifacts/claims.ts';
import { ROLLED_BACK_COPY } from '../../sources/stages/staging.ts';
import {
  COPIED_ANNOTATIONS,
  COPIED_LABELS,
  copyMarks,
  homeOf,
  isReplicatedConfigMapReference,
  ORPHANED_AT,
  SOURCE_UID,
} from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import type { CopyRule } from '../rule.ts';

/** Removes what we carried over last time and no longer do. What others added is not on that list. */
function carried(wanted: Record<string, string>, before: string | undefined): Entries {
  return { ...Object.fromEntries(parseList(before ?? '').map((name) => [name, undefined])), ...wanted };
}

const namesOf = (entries: object): string | undefined => Object.keys(entries).sort().join(',') || undefined;

function ownersFor(copy: KubeObject, { owners, source }: ObservedSource): OwnerReference[] {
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

function desiredCopy(base: KubeObject, rule: CopyRule, observed: ObservedSource): KubeObject {
  const marks = copyMarks(observed.key, base.metadata.namespace ?? '');
  const copy = withMetadata(withData(base, rule.content), {
    labels: { ...carried(rule.labels, annotation(base, COPIED_LABELS)), ...marks.labels },
    annotations: {
      [COPIED_RULE]: undefined,
      [ROLLED_BACK_COPY]: undefined,
      ...carried(rule.annotations, annotation(base, COPIED_ANNOTATIONS)),
      ...marks.annotations,
      [SOURCE_UID]: observed.source?.object.metadata.uid,
      [COPIED_LABELS]: namesOf(rule.labels),
      [COPIED_ANNOTATIONS]: namesOf(rule.annotations),
      [ORPHANED_AT]: undefined,
    },
  });
  const owners = ownersFor(base, observed);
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
  namespace: string,
  copy: KubeObject | undefined,
  rule: CopyRule,
  observed: ObservedSource,
): Write | undefined {
  const { key, resource } = observed;
  const source = observed.source?.object;
  const from = `${homeOf(key)}/${key.name}`;
  const intent = { resource, onBehalfOf: source };
  if (!copy) {
    const { type } = rule.content;
    const { apiVersion, kind } = resource;
    const blank = { apiVersion, kind, metadata: { namespace, name: key.name }, ...(type && { type }) };
    return { ...intent, verb: 'create', object: desiredCopy(blank, rule, observed), summary: `copy ${from}` };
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
  const desired = desiredCopy(copy, rule, observed);
  const isWhole = observed.occupants.get(namespace)?.isWhole;
  return patchIfChanged({ ...intent, object: copy, desired, isWhole, summary: `follow ${from}` })[0];
}
