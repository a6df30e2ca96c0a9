import { asksToPull, foreignCopyKind, isForeignCopyOf } from '../../compat/replicators.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { ADOPT_FROM, belongsElsewhere, COPY, homeIn, isReplicatedConfigMapReference } from '../marks.ts';
import type { ObservedSource, Occupant } from '../observation.ts';
import type { Rule } from '../rule.ts';

/** A quick, generous test: whether the content of this foreign object is worth keeping for `mayAdopt`. */
export function mightBeAdopted(object: KubeObject): boolean {
  const { name, ownerReferences = [] } = object.metadata;
  return (
    foreignCopyKind(object) !== undefined ||
    [ADOPT_FROM, COPY].some((name) => annotation(object, name) !== undefined) ||
    ownerReferences.some((reference) => isReplicatedConfigMapReference(reference, name))
  );
}

/** Whether an object that is not our copy of this source may become it, in place. */
export function mayAdopt({ object, origin }: Occupant, { content }: Rule, observed: ObservedSource): boolean {
  const { key, source, policy, isOnlySource } = observed;
  if (belongsElsewhere(object) || asksToPull(object, policy.compat)) return false;
  if (annotation(object, ADOPT_FROM) === homeIn(observed)) return true;
  if (observed.remote || origin !== undefined || annotation(object, COPY) !== undefined) return false;
  if (key.namespace === undefined)
    return (object.metadata.ownerReferences ?? []).some(
      (reference) =>
        isReplicatedConfigMapReference(reference, key.name) && reference.uid === source?.object.metadata.uid,
    );
  return content !== undefined && isForeignCopyOf(object, { key, content, isOnlySource }, policy.compat);
}
