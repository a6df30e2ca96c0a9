// Kubernetes replaces no Pod of a StatefulSet while it is unready. Its version is immutable, so it would crash for ever.
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label } from '../../kube/objects/metadata.ts';
import { identifies, PODS, STATEFUL_SETS } from '../../kube/objects/resources.ts';
import type { Write } from '../../kube/objects/write.ts';
import { numberAt, stringAt, valueAt } from '../../kube/values/fields.ts';
import { lastOf, lastWrittenAt, nothingToDo, type Plan } from '../../runtime/plan.ts';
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

function hasUnreadyPods(object: KubeObject): boolean {
  const isRolling =
    identifies(object, STATEFUL_SETS) && stringAt(object, ['spec', 'updateStrategy', 'type']) !== 'OnDelete';
  const ready = numberAt(object, ['status', 'readyReplicas']) ?? 0;
  return (
    isRolling && ready < (lastOf(['spec', 'status'].map((part) => numberAt(object, [part, 'replicas']))) ?? 0)
  );
}

export function mayHaveStuckPods(object: KubeObject): boolean {
  const isLeftToUs = annotation(object, BIND) === undefined || modeOf(object, { compat: [] }).name !== 'off';
  return isLeftToUs && rolledAtOf(object) > 0 && hasUnreadyPods(object);
}

/** A write that has given a StatefulSet a new template. */
interface Replacement {
  at: number;
  /** Undefined for a Pod that is none of the writer's business. */
  isNew: (pod: KubeObject) => boolean | undefined;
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
export function planStuckPods(object: KubeObject, seen: { pods?: KubeObject[]; now: number }): Plan {
  const marksOf = (one: KubeObject): string =>
    [BOUND, RESTARTED_FOR].map((name) => stringAt(one, templateAnnotationPath(one, name)) ?? '').join('');
  const isNew = (pod: KubeObject): boolean | undefined =>
    marksOf(pod) === marksOf(object) || (marksOf(pod) === '' ? undefined : false);
  return mayHaveStuckPods(object)
    ? planRepair(object, seen, { at: rolledAtOf(object), isNew })
    : nothingToDo();
}

/** The same for a StatefulSet that `deploy` has written whole, so that every earlier revision is its own. */
export function planDeployedStuckPods(object: KubeObject, seen: { pods: KubeObject[]; now: number }): Plan {
  const isNew = (pod: KubeObject): boolean =>
    label(pod, 'controller-revision-hash') === stringAt(object, ['status', 'updateRevision']);
  return hasUnreadyPods(object)
    ? planRepair(object, seen, { at: lastWrittenAt([object]) ?? 0, isNew })
    : nothingToDo();
}

function planRepair(
  object: KubeObject,
  { pods = [], now }: { pods?: KubeObject[]; now: number },
  { at, isNew }: Replacement,
): Plan {
  // A time far ahead was not written by us, and would have us delete each Pod that the controller makes until then.
  if (at > now + CATCH_UP_MS) return nothingToDo();
  const own = ownedBy(object, pods);
  // Deleting a Pod on a dead node does not end it.
  const unready = own.filter((pod) => !isReady(pod) && podHealthOf(pod, now).state !== 'lost');
  const old = unready.filter((pod) => isNew(pod) === false && ordinalOf(pod) >= firstUpdated(object));
  const isWatched = now < at + WATCH_MS;
  // One that was made after our patch is the controller's choice, and would mostly come back the same.
  const stuck = old.filter(
    (pod) =>
      Date.parse(pod.metadata.creationTimestamp ?? '') <= at ||
      (isWatched && isWorthAnotherTry(object, pod, own)),
  );
  // While a new Pod is unready, the new revision is no safer than the old.
  if (stuck.length === 0 || unready.some(isNew))
    return {
      ...nothingToDo(),
      requeueAt: isWatched && (old.length > 0 || countsRevisions(object)) ? now + WATCH_EVERY_MS : undefined,
    };
  // Until then the controller would make the same Pod again.
  if (!isObserved(object))
    return now < at + CATCH_UP_MS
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
