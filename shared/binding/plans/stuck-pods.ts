// Kubernetes replaces no Pod of a StatefulSet while it is unready. Its version is immutable, so it would crash for ever.
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { identifies, PODS, STATEFUL_SETS } from '../../kube/objects/resources.ts';
import type { Write } from '../../kube/objects/write.ts';
import { numberAt, stringAt } from '../../kube/values/fields.ts';
import { nothingToDo, type Plan } from '../../runtime/plan.ts';
import { isObserved, isReady, ownedBy } from '../../workloads/health.ts';
import { BIND, BOUND, RESTARTED_FOR, rolledAtOf, templateAnnotationPath } from '../../workloads/marks.ts';
import { modeOf } from '../mode.ts';

/** How long after our patch we wait for the controller to see it, and how often we check. */
const CATCH_UP_MS = 60_000;
const RECHECK_MS = 500;

export function mayHaveStuckPods(object: KubeObject): boolean {
  const isRolling =
    identifies(object, STATEFUL_SETS) && stringAt(object, ['spec', 'updateStrategy', 'type']) !== 'OnDelete';
  const [ready = 0, all = 0] = ['readyReplicas', 'replicas'].map((field) =>
    numberAt(object, ['status', field]),
  );
  const isLeftToUs = annotation(object, BIND) === undefined || modeOf(object, { compat: [] }).name !== 'off';
  return isRolling && isLeftToUs && rolledAtOf(object) > 0 && ready < all;
}

/** Deletes the unready Pods of a revision that we bound, and have since replaced. */
export function planStuckPods(
  object: KubeObject,
  { pods = [], now }: { pods?: KubeObject[]; now: number },
): Plan {
  // A time far ahead was not written by us, and would have us delete each Pod that the controller makes until then.
  if (!mayHaveStuckPods(object) || rolledAtOf(object) > now + CATCH_UP_MS) return nothingToDo();
  const marksOf = (one: KubeObject): string =>
    [BOUND, RESTARTED_FOR].map((name) => stringAt(one, templateAnnotationPath(one, name)) ?? '').join('');
  const partition = numberAt(object, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']) ?? 0;
  const unready = ownedBy(object, pods).filter((pod) => !isReady(pod));
  // While a new Pod is unready, the new revision is no safer than the old.
  if (unready.some((pod) => marksOf(pod) === marksOf(object))) return nothingToDo();
  const stuck = unready.filter(
    (pod) =>
      marksOf(pod) !== '' &&
      Number(pod.metadata.name.split('-').at(-1)) >= partition &&
      // One that was made after our patch is the controller's choice, and would only come back the same.
      Date.parse(pod.metadata.creationTimestamp ?? '') <= rolledAtOf(object),
  );
  if (stuck.length === 0) return nothingToDo();
  // Until then the controller would make the same Pod again.
  if (!isObserved(object))
    return now < rolledAtOf(object) + CATCH_UP_MS
      ? { ...nothingToDo(), requeueAt: now + RECHECK_MS, holdsWrites: true }
      : nothingToDo();
  const writes = stuck.map((pod): Write => {
    const message = `deleted the unready Pod ${pod.metadata.name}, whose config or image has been replaced`;
    return {
      verb: 'delete',
      resource: PODS,
      object: pod,
      summary: message,
      announce: { object, reason: 'StuckPodDeleted', message },
      onBehalfOf: object,
    };
  });
  return { writes, statuses: [] };
}
