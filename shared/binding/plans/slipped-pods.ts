import { sameContent } from '../../kube/objects/content.ts';
import { lastAuthor } from '../../kube/objects/history.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { label } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { ARGO_ROLLOUTS, DEPLOYMENTS, identifies, PODS } from '../../kube/objects/resources.ts';
import type { Write } from '../../kube/objects/write.ts';
import { listAt, numberAt, stringAt } from '../../kube/values/fields.ts';
import { lastOf, nextRetry, type Plan } from '../../runtime/plan.ts';
import type { Version } from '../../sources/versions/version.ts';
import { isReady } from '../../workloads/health.ts';
import { readStamp } from '../../workloads/marks.ts';
import { hasEnded } from '../../workloads/pods.ts';
import { configReadBy, isMounted } from '../../workloads/references/read-by-pods.ts';
import type { Reference } from '../../workloads/references/references.ts';
import { type BindingInputs, keysReadBy } from '../decisions/decision.ts';
import { familyOf, isGated, type Origin, versionForPod } from '../decisions/pod.ts';
import type { Mode } from '../mode.ts';

// `admit` fails open, so a Pod can start on the source itself in place of the version that it was due.

/** A Pod that slipped just now is left for a moment. So a registration that misses Pods costs few of them. */
const YOUNG_MS = 3000;

export interface SlippedPod {
  pod: KubeObject;
  /** See `sourceId`. */
  id: string;
  /** The source has other content than the Pod is due. If not, the Pod would see the next edit. */
  isExposed: boolean;
  /** It has read that content already. */
  hasRead: boolean;
  /** Its template named a version, or it started after the edit. Any other is as its owner made it. */
  isReplaceable: boolean;
}

/** Without reading ReplicaSets: the name of one is its owner's, and a hash. */
function podsOf(workload: KubeObject, pods: KubeObject[]): KubeObject[] {
  const { name, uid } = workload.metadata;
  const hashLabel = workload.kind === ARGO_ROLLOUTS.kind ? 'rollouts-pod-template-hash' : 'pod-template-hash';
  const hasReplicaSets = [DEPLOYMENTS, ARGO_ROLLOUTS].some((resource) => identifies(workload, resource));
  const isOwn = (pod: KubeObject): boolean | undefined =>
    pod.metadata.ownerReferences?.some((owner) =>
      hasReplicaSets ? owner.name === `${name}-${label(pod, hashLabel) ?? ''}` : owner.uid === uid,
    );
  return pods.filter((pod) => isOwn(pod) && !hasEnded(pod));
}

/** Whether a container has started since the source left this version, or has yet to. Times are whole seconds. */
function startedSince(pod: KubeObject, source: KubeObject, { supersededAt = Infinity }: Version): boolean {
  const editedAt = Math.min(lastAuthor(source, [['data'], ['binaryData']])?.at ?? Infinity, supersededAt);
  const starts = listAt(pod, ['status', 'containerStatuses']).map(
    (status) => Date.parse(stringAt(status, ['state', 'running', 'startedAt']) ?? '') || Infinity,
  );
  const last = lastOf(starts) ?? Infinity;
  return last > editedAt || (last + 1000 > editedAt && !isReady(pod));
}

function slipOf(
  pod: KubeObject,
  [id, fields]: [string, Reference[]],
  source: KubeObject,
  due: Version,
): SlippedPod | undefined {
  const [isStamped, mounts] = [readStamp(pod)[id] !== undefined, fields.some(isMounted)];
  const isExposed = !sameContent(due.object, source, keysReadBy(fields));
  const isLate = isExposed && startedSince(pod, source, due);
  const hasRead = isExposed && (mounts || isLate);
  if (!hasRead && !(isStamped && (isExposed || mounts))) return undefined;
  return { pod, id, isExposed, hasRead, isReplaceable: isStamped || isLate || !isReady(pod) };
}

export function slippedPods(
  origin: Origin & { mode: Mode },
  pods: KubeObject[],
  inputs: BindingInputs,
): SlippedPod[] {
  if (origin.mode.name === 'off') return [];
  return podsOf(origin.object, pods)
    .filter((pod) => !isTerminating(pod))
    .flatMap((pod) =>
      [...configReadBy(pod)].flatMap(([id, fields]) => {
        const family = familyOf(id, inputs);
        const version = family && isGated(family, inputs) && versionForPod(pod, [id, fields], origin, inputs);
        if (!family?.source || !version) return [];
        return slipOf(pod, [id, fields], family.source, version) ?? [];
      }),
    );
}

/** An unready Pod serves nobody, and goes at once. A ready one is evicted while all others are ready, one at a time. */
export function planReplacements(
  workload: KubeObject,
  slipped: SlippedPod[],
  pods: KubeObject[],
  now: number,
): Pick<Plan, 'writes' | 'requeueAt'> {
  const own = podsOf(workload, pods);
  const wanted =
    numberAt(workload, ['status', 'desiredNumberScheduled']) ?? numberAt(workload, ['spec', 'replicas']) ?? 1;
  const isWhole = own.length >= wanted && own.every((pod) => isReady(pod) && !isTerminating(pod));
  // The only replica is not worth an outage while it runs on the right value.
  const replaceable = slipped.filter(
    ({ isReplaceable, hasRead }) => isReplaceable && (hasRead || wanted > 1),
  );
  const due = replaceable.filter(
    ({ pod }) => Date.parse(pod.metadata.creationTimestamp ?? '') + YOUNG_MS <= now,
  );
  const chosen = isWhole ? due.slice(0, 1) : due.filter(({ pod, hasRead }) => hasRead && !isReady(pod));
  const writes = [...new Map(chosen.map((one) => [one.pod, one.id]))].map(([pod, id]): Write => {
    const message = `replaced the Pod ${pod.metadata.name}, which started on ${id} itself while admit did not answer`;
    const announce: Notice = { object: workload, reason: 'PodReplaced', message };
    return {
      verb: 'delete',
      evicts: isWhole,
      resource: PODS,
      object: pod,
      summary: message,
      announce,
      onBehalfOf: workload,
    };
  });
  return { writes, requeueAt: replaceable.length > 0 ? now + YOUNG_MS : nextRetry(now) };
}
