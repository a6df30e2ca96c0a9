import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, HOLD, PAUSED } from '../kube/objects/metadata.ts';
import { NAMESPACES } from '../kube/objects/resources.ts';
import { type Problem, problem, slipProblems } from '../runtime/plan.ts';
import { asksForVersions, deployedBy } from './versions/opt-in.ts';

/** A hold names a version, so on config that has none it stops nothing. */
function idleHold(object: KubeObject): Problem[] {
  const isIdle =
    annotation(object, HOLD) !== undefined &&
    object.kind !== NAMESPACES.kind &&
    !asksForVersions(object) &&
    !deployedBy(object);
  const fault = {
    message: `${HOLD} does nothing, since it has no versions`,
    fix: `remove it, or stop changes with ${PAUSED}`,
  };
  return isIdle ? [problem(object, 'BadAnnotation', fault)] : [];
}

/** Of config, a ReplicatedConfigMap or a Namespace. Needs only metadata. */
export function annotationProblems(object: KubeObject): Problem[] {
  return [...slipProblems(object), ...idleHold(object)].map((one) => ({ ...one, role: 'source' }));
}
