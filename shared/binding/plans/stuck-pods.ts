// Kubernetes replaces no Pod of a StatefulSet while it is unready. Its version is immutable, so it would crash for ever.
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label } from '../../kube/objects/metadata.ts';
import { identifies, PODS, STATEFUL_SETS } from '../../kube/objects/resources.ts';
import type { Write } from '../../kube/objects/write.ts';
import { numberAt, stringAt, valueAt } from '../../kube/values/fields.ts';
import { lastOf, nothingToDo, type Plan } from '../../runtime/plan.ts';
import { isObserved, isReady, ownedBy } from '../../workloads/health.ts';
import { BIND, BOUND, RESTARTED_FOR, rolledAtOf, templateAnnotationPath } from '../../workloads/marks.ts';
import { podHealthOf } from '../../workloads/pods.ts';
import { firstUpdated, ordinalOf } from '../../workloads/replicas.ts';
import { modeOf } from '../mode.ts';

/** How long after our patch we wait for the controller to see it, and how often we check. */
const CATCH_UP_MS = 60_000;
const RECHECK_MS = 500;

/** No event tells us of a Pod, so for this long after our patch we look again while one may yet get stuck. */
const WATCH_MS = 600_000;
const WATCH_EVERY_MS = 3000;

export function mayHaveStuckPods(object: KubeObject): boolean {
  const isRolling =
    identifies(object, STATEFUL_SETS) && stringAt(object, ['spec', 'updateStrategy', 'type']) !== 'OnDelete';
  const ready = numberAt(object, ['status', 'readyReplicas']) ?? 0;
  const all = lastOf(['spec', 'status'].map((part) => numberAt(object, [part, 'replicas']))) ?? 0;
  const isLeftToUs = annotation(object, BIND) === undefined || modeOf(object, { compat: [] }).name !== 'off';
  return isRolling && isLeftToUs && rolledAtOf(object) > 0 && ready < all;
}

/**
 * With no `rollingUpdate`, the controller makes a Pod from the old revision if its ordinal is below the number of Pods
 * that it has last counted on that. The count lags behind our deletions, so a second try can end differently.
 */
function isWorthAnotherTry(object: KubeObject, pod: KubeObject, own: KubeObject[]): boolean {
  const revisionOf = (one: KubeObject): unknown => label(one, 'controller-revision-hash');
  const others = own.filter((one) => one !== pod && revisionOf(one) === revisionOf(pod));
  return countsRevisions(object) && ordinalOf(pod) - firstUpdated(object) >= others.length;
}

function countsRevisions(object: KubeObject): boolean {
  return valueAt(object, ['spec', 'updateStrategy', 'rollingUpdate']) === undefined;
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
  const own = ownedBy(object, pods);
  // Deleting a Pod on a dead node does not end it.
  const unready = own.filter((pod) => !isReady(pod) && podHealthOf(pod, now).state !== 'lost');
  const old = unready.filter(
    (pod) => ![marksOf(object), ''].includes(marksOf(pod)) && ordinalOf(pod) >= firstUpdated(object),
  );
  const isWatched = now < rolledAtOf(object) + WATCH_MS;
  // One that was made after our patch is the controller's choice, and would mostly come back the same.
  const stuck = old.filter(
    (pod) =>
      Date.parse(pod.metadata.creationTimestamp ?? '') <= rolledAtOf(object) ||
      (isWatched && isWorthAnotherTry(object, pod, own)),
  );
  // While a new Pod is unready, the new revision is no safer than the old.
  if (stuck.length === 0 || unready.some((pod) => marksOf(pod) === marksOf(object)))
    return {
      ...nothingToDo(),
      requeueAt: isWatched && (old.length > 0 || countsRevisions(object)) ? now + WATCH_EVERY_MS : undefined,
    };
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
