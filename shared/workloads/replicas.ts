import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, label, withMetadata } from '../kube/objects/metadata.ts';
import { numberAt, stringAt, valueAt } from '../kube/values/fields.ts';
import {
  type Health,
  HEALTHY,
  isObserved,
  isOwnedBy,
  isReady,
  type Obstacle,
  ownedBy,
  type Replicas,
  type ReplicasRule,
  type Running,
} from './health.ts';
import { changedAt, conditionOf, hasEnded, type PodHealth, podHealthOf, RETRY_PATIENCE_MS } from './pods.ts';

// For each kind of workload: which of its Pods are new, and what its controller says.

const REVISION = 'deployment.kubernetes.io/revision';
const REVISION_HASH = 'controller-revision-hash';
const WORKLOAD_GENERATION = 'rollout.argoproj.io/workload-generation';

const progressing = (message: string, reason = 'Progressing'): Health => ({
  state: 'progressing',
  reason,
  message,
});
const unknown = (reason: string, message: string): Health => ({ state: 'unknown', reason, message });
const failed = (reason: string, message: string): Health => ({ state: 'failed', reason, message });

const UNOBSERVED = progressing('its controller has not seen its last change');
const NO_REPLICAS = unknown('NoReplicas', 'it has no replicas');
const PAUSED_ROLLOUTS = unknown('Paused', 'its rollouts are paused');
export const AT_PAUSE_STEP = progressing('it waits at a pause step of its own', 'AwaitingPromotion');
export const RUNS_LATER = unknown('RunsLater', 'its next Job gets the change');

const count = (object: KubeObject, field: string): number => numberAt(object, ['status', field]) ?? 0;
const wantedBy = (object: KubeObject): number => numberAt(object, ['spec', 'replicas']) ?? 1;

export const ordinalOf = ({ metadata }: KubeObject): number => Number(metadata.name.split('-').at(-1));

/** The lowest ordinal that a StatefulSet updates. */
export function firstUpdated(object: KubeObject): number {
  return partitionOf(object) + (numberAt(object, ['spec', 'ordinals', 'start']) ?? 0);
}

function partitionOf(object: KubeObject): number {
  return numberAt(object, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']) ?? 0;
}

/** An evicted Pod stays behind as `Failed`, and has been replaced. */
function split(
  pods: KubeObject[],
  now: number,
  isUpdated: (pod: KubeObject) => boolean,
): Pick<Replicas, 'updated' | 'outdated'> {
  const active = pods.filter((pod) => !hasEnded(pod));
  const healthOfAll = (some: KubeObject[]): PodHealth[] => some.map((pod) => podHealthOf(pod, now));
  return {
    updated: healthOfAll(active.filter(isUpdated)),
    outdated: healthOfAll(active.filter((pod) => !isUpdated(pod))),
  };
}

/** A StatefulSet or a DaemonSet replaces no Pod before it is gone, which on a dead node is never. */
function placesOf(object: KubeObject, { pods, now }: Running): KubeObject[] {
  const isOverdue = ({ metadata }: KubeObject): boolean =>
    Date.parse(metadata.deletionTimestamp ?? '') + RETRY_PATIENCE_MS < now;
  return pods.filter((pod) => isOwnedBy(object, pod) && (!isTerminating(pod) || isOverdue(pod)));
}

/** Of the message, only a quota's name is taken: a webhook's refusal may quote the Pod. */
function refusalOf(object: KubeObject): Obstacle | undefined {
  const condition = conditionOf(object, 'ReplicaFailure');
  if (condition?.status !== 'True' || condition.reason !== 'FailedCreate') return undefined;
  const [, quota] = /(?:exceeded|failed) quota: ([a-z0-9.-]+)/.exec(condition.message ?? '') ?? [];
  const since = changedAt(condition);
  return quota
    ? { reason: 'QuotaExceeded', message: `the ResourceQuota ${quota} allows no new Pod`, since }
    : { reason: 'FailedCreate', message: 'the API server refuses its new Pods', since };
}

/** Why none of its Pods can be taken for new. */
function standstill(object: KubeObject, isSeen = isObserved(object)): Health | undefined {
  if (wantedBy(object) === 0) return NO_REPLICAS;
  if (valueAt(object, ['spec', 'paused']) === true) return PAUSED_ROLLOUTS;
  return isSeen ? undefined : UNOBSERVED;
}

function throughReplicaSets(
  object: KubeObject,
  running: Running,
  reported: Health | undefined,
  newest: KubeObject | undefined,
): Replicas {
  const pods = ownedBy(object, running.replicaSets).flatMap((one) => ownedBy(one, running.pods));
  return {
    wanted: wantedBy(object),
    ...split(pods, running.now, (pod) => !reported && newest !== undefined && isOwnedBy(newest, pod)),
    reported,
    refusal: refusalOf(object),
  };
}

function onDelete(
  object: KubeObject,
  { updated, outdated }: Pick<Replicas, 'updated' | 'outdated'>,
): Health | undefined {
  if (stringAt(object, ['spec', 'updateStrategy', 'type']) !== 'OnDelete') return undefined;
  return unknown(
    'OnDelete',
    `its strategy is OnDelete, and ${outdated.length} of its ${outdated.length + updated.length} pods are old`,
  );
}

export const deploymentReplicas: ReplicasRule = (object, running) => {
  const newest = ownedBy(object, running.replicaSets).find(
    (one) => annotation(one, REVISION) === annotation(object, REVISION),
  );
  const isSettled = ['replicas', 'availableReplicas', 'updatedReplicas'].every(
    (field) => count(object, field) === wantedBy(object),
  );
  const replicas = { ...throughReplicaSets(object, running, standstill(object), newest), isSettled };
  // The condition outlives the revision that it was about, which only its message names.
  const { reason, message = '' } = conditionOf(object, 'Progressing') ?? {};
  const timedOut =
    reason === 'ProgressDeadlineExceeded' && newest && message.includes(`"${newest.metadata.name}"`);
  return timedOut && !isSettled && !replicas.reported
    ? { ...replicas, reported: failed(reason, 'it has passed its progress deadline') }
    : replicas;
};

export const statefulSetReplicas: ReplicasRule = (object, running) => {
  const wanted = wantedBy(object) - partitionOf(object);
  const still =
    standstill(object) ??
    (wanted > 0 ? undefined : unknown('Partitioned', 'its partition keeps every pod as it is'));
  const isUpdated = (pod: KubeObject): boolean =>
    !still && label(pod, REVISION_HASH) === stringAt(object, ['status', 'updateRevision']);
  const due = placesOf(object, running).filter((pod) => still ?? !(ordinalOf(pod) < firstUpdated(object)));
  const pods = split(due, running.now, isUpdated);
  const isSettled = ['replicas', 'readyReplicas'].every((field) => count(object, field) === wantedBy(object));
  return { wanted, ...pods, isSettled, reported: still ?? onDelete(object, pods) };
};

export const daemonSetReplicas: ReplicasRule = (object, running) => {
  const wanted = count(object, 'desiredNumberScheduled');
  const still = standstill(object) ?? (wanted > 0 ? undefined : unknown('NoReplicas', 'no node runs it'));
  const own = placesOf(object, running);
  const generation = annotation(object, 'deprecated.daemonset.template.generation');
  const isNewest = (pod: KubeObject): boolean => label(pod, 'pod-template-generation') === generation;
  // After an undo, Pods that were never replaced are up to date under an older generation. The controller counts those.
  const hashes = new Set(own.map((pod) => label(pod, REVISION_HASH)));
  const newest =
    own.find(isNewest) ??
    (hashes.size === 1 && count(object, 'updatedNumberScheduled') >= wanted ? own[0] : undefined);
  const pods = split(
    own,
    running.now,
    (pod) => !still && newest !== undefined && label(pod, REVISION_HASH) === label(newest, REVISION_HASH),
  );
  const isSettled = ['updatedNumberScheduled', 'numberAvailable'].every(
    (field) => count(object, field) >= wanted,
  );
  return { wanted, ...pods, isSettled, reported: still ?? onDelete(object, pods) };
};

export const replicaSetReplicas: ReplicasRule = (object, { pods, now }) => {
  const [wanted, reported] = [wantedBy(object), standstill(object)];
  const isSettled = count(object, 'availableReplicas') >= wanted;
  return {
    wanted,
    ...split(ownedBy(object, pods), now, () => !reported),
    isSettled,
    reported,
    refusal: refusalOf(object),
  };
};

/** The workload that runs this one's template: itself, or the Argo Rollout among `others` that refers to it. */
export function runnerOf(object: KubeObject, others: KubeObject[]): KubeObject {
  const { name, generation } = object.metadata;
  const rollout = others.find(
    (one) =>
      stringAt(one, ['spec', 'workloadRef', 'kind']) === object.kind &&
      stringAt(one, ['spec', 'workloadRef', 'name']) === name,
  );
  // Argo copies that number over only once it has seen the change.
  return rollout
    ? withMetadata(rollout, { annotations: { [WORKLOAD_GENERATION]: String(generation) } })
    : object;
}

export const argoRolloutReplicas: ReplicasRule = (object, running) => {
  const isSeen =
    isObserved(object) &&
    annotation(object, WORKLOAD_GENERATION) === stringAt(object, ['status', 'workloadObservedGeneration']);
  const hash = stringAt(object, ['status', 'currentPodHash']);
  const newest = ownedBy(object, running.replicaSets).find(
    (one) => label(one, 'rollouts-pod-template-hash') === hash,
  );
  const replicas = throughReplicaSets(object, running, standstill(object, isSeen), newest);
  const phase = stringAt(object, ['status', 'phase']) ?? 'Progressing';
  const byPhase = {
    Healthy: HEALTHY,
    Paused: AT_PAUSE_STEP,
    Degraded: failed('Degraded', 'Argo Rollouts says that it is degraded'),
  }[phase];
  return { ...replicas, reported: replicas.reported ?? byPhase ?? progressing(`its phase is ${phase}`) };
};

function knativeReport(object: KubeObject): Health {
  const { status, reason = 'NotReady' } = conditionOf(object, 'ConfigurationsReady') ?? {};
  if (status === 'False')
    return failed(
      /^\w{1,40}$/.test(reason) ? reason : 'NotReady',
      'Knative says that its newest revision has failed',
    );
  const [created, ready] = ['latestCreatedRevisionName', 'latestReadyRevisionName'].map((field) =>
    stringAt(object, ['status', field]),
  );
  return isReady(object) && created === ready ? HEALTHY : progressing('its newest revision is not ready');
}

export const knativeServiceReplicas: ReplicasRule = (object, { pods, now }) => {
  const own = pods.filter(
    (pod) => !isTerminating(pod) && label(pod, 'serving.knative.dev/service') === object.metadata.name,
  );
  const [isSeen, newest] = [isObserved(object), stringAt(object, ['status', 'latestCreatedRevisionName'])];
  return {
    wanted: 1,
    ...split(own, now, (pod) => isSeen && label(pod, 'serving.knative.dev/revision') === newest),
    reported: isSeen ? knativeReport(object) : UNOBSERVED,
  };
};

const reporting = (reported: Health, updated: PodHealth[] = []): Replicas => ({
  wanted: 1,
  updated,
  outdated: [],
  reported,
});

export const cronJobReplicas: ReplicasRule = () => reporting(RUNS_LATER);

export const jobReplicas: ReplicasRule = (object, running) => {
  if (conditionOf(object, 'Complete')?.status === 'True')
    return reporting({ ...HEALTHY, reason: 'Complete', message: 'it is complete' });
  const pods = ownedBy(object, running.pods);
  const { status, reason = 'Failed' } = conditionOf(object, 'Failed') ?? {};
  const pod = pods.findLast((one) => stringAt(one, ['status', 'phase']) === 'Failed')?.metadata.name;
  if (status === 'True')
    return reporting({
      ...failed(reason, `it has failed (${reason})${pod ? `, last in Pod ${pod}` : ''}`),
      pod,
    });
  if (valueAt(object, ['spec', 'suspend']) === true) return reporting(unknown('Paused', 'it is suspended'));
  // A Job may crash as often as its backoffLimit allows.
  const { updated } = split(pods, running.now, () => true);
  return reporting(
    progressing('it is running'),
    updated.filter(({ state }) => state === 'retrying'),
  );
};

export const podReplicas: ReplicasRule = (object, { now }) => {
  const [phase, { name }] = [stringAt(object, ['status', 'phase']), object.metadata];
  if (phase === 'Failed') return reporting({ ...failed('Failed', `Pod ${name} has failed`), pod: name });
  if (phase === 'Succeeded') return reporting(HEALTHY);
  return reporting(isReady(object) ? HEALTHY : progressing('it is not ready'), [podHealthOf(object, now)]);
};
