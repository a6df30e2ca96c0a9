import { isDeepStrictEqual } from 'node:util';
import { peersIn, REFLECTOR, REPLICATOR } from '../../compat/replicators.ts';
import { contentOf } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, parseList } from '../../kube/objects/metadata.ts';
import { ADOPT_FROM, belongsElsewhere, COPY, homeOf, isReplicatedConfigMapReference } from '../marks.ts';
import type { ObservedSource, Occupant } from '../observation.ts';
import type { Rule } from '../rule.ts';

export function madeByReplicator(object: KubeObject): boolean {
  return annotation(object, `${REPLICATOR}replicated-from-version`) !== undefined;
}

/** A quick, generous test: whether the content of this foreign object is worth keeping for `mayAdopt`. */
export function mightBeAdopted(object: KubeObject): boolean {
  const { name, ownerReferences = [] } = object.metadata;
  return (
    madeByReplicator(object) ||
    [ADOPT_FROM, COPY, `${REFLECTOR}reflects`].some((name) => annotation(object, name) !== undefined) ||
    ownerReferences.some((reference) => isReplicatedConfigMapReference(reference, name))
  );
}

/** Replicator does not note the source, and it merges into objects that others made: those are not copies. */
function isReplicatorCopy(object: KubeObject, rule: Rule, observed: ObservedSource): boolean {
  if (!madeByReplicator(object)) return false;
  const content = contentOf(object);
  if (isDeepStrictEqual(content, rule.content)) return true;
  const wanted = { ...rule.content.data, ...rule.content.binaryData };
  const written = parseList(annotation(object, `${REPLICATOR}replicated-keys`) ?? '');
  return (
    observed.soleReplicatorSource &&
    Object.keys({ ...content.data, ...content.binaryData }).every(
      (key) => written.includes(key) || Object.hasOwn(wanted, key),
    )
  );
}

/** Whether an object that is not our copy of this source may become it, in place. */
export function mayAdopt({ object, origin }: Occupant, rule: Rule, observed: ObservedSource): boolean {
  const { key, source, policy } = observed;
  if (belongsElsewhere(object) || peersIn(policy.compat).some((peer) => peer.pulls(object))) return false;
  if (annotation(object, ADOPT_FROM) === homeOf(key)) return true;
  if (origin !== undefined || annotation(object, COPY) !== undefined) return false;
  if (key.namespace === undefined)
    return (object.metadata.ownerReferences ?? []).some(
      (reference) =>
        isReplicatedConfigMapReference(reference, key.name) && reference.uid === source?.metadata.uid,
    );
  const reflects = annotation(object, `${REFLECTOR}reflects`);
  if (reflects !== undefined)
    return policy.compat.includes('reflector') && reflects === `${key.namespace}/${key.name}`;
  return policy.compat.includes('replicator') && isReplicatorCopy(object, rule, observed);
}
