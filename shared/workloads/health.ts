import { conditionsOf, type Condition } from '../kube/objects/conditions.ts';
import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, label } from '../kube/objects/metadata.ts';
import { listAt, numberAt, stringAt, valueAt } from '../kube/values/fields.ts';

/** How the pods of a workload's newest revision are doing. `unknown`: there are none that could tell. */
export interface Health {
  state: 'healthy' | 'progressing' | 'failed' | 'unknown';
  /** One CamelCase word, such as Kubernetes' own `CrashLoopBackOff`. */
  reason: string;
  /** Our own words, with names and numbers. Never a Pod's message, which may quote config. */
  message: string;
  /** The Pod that has failed. */
  pod?: string;
}

/** What runs in a namespace. Of the ReplicaSets, metadata is enough. */
export interface Running {
  pods: KubeObject[];
  replicaSets: KubeObject[];
}

export type HealthRule = (object: KubeObject, running: Running) => Health;

const HEALTHY: Health = { state: 'healthy', reason: 'Ready', message: 'its pods are ready' };
const REVISION = 'deployment.kubernetes.io/revision';
/** Waiting reasons that need a change to end: crash loops, pull errors, missing config. */
const STUCK = /^Err|Error$|BackOff$|^InvalidImageName$/;

const progressing = (message: string): Health => ({ state: 'progressing', reason: 'Progressing', message });
const unknown = (reason: string, message: string): Health => ({ state: 'unknown', reason, message });
const failed = (reason: string, message: string): Health => ({ state: 'failed', reason, message });
const UNOBSERVED = progressing('its controller has not seen its last change');
const NO_REPLICAS = unknown('NoReplicas', 'it has no replicas');

const count = (object: KubeObject, field: string): number => numberAt(object, ['status', field]) ?? 0;
const replicasOf = (object: KubeObject): number => numberAt(object, ['spec', 'replicas']) ?? 1;

function conditionOf(object: KubeObject, type: string): Condition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type);
}

/** Argo's Rollouts hold the number as text. */
export function isObserved(object: KubeObject): boolean {
  return Number(valueAt(object, ['status', 'observedGeneration'])) >= (object.metadata.generation ?? 0);
}

export function isReady(pod: KubeObject): boolean {
  return conditionOf(pod, 'Ready')?.status === 'True';
}

export function ownedBy(owner: KubeObject | undefined, objects: KubeObject[]): KubeObject[] {
  return objects.filter(
    (one) =>
      !isTerminating(one) && one.metadata.ownerReferences?.some(({ uid }) => uid === owner?.metadata.uid),
  );
}

function stuckReason(pod: KubeObject): string | undefined {
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((field) =>
    listAt(pod, ['status', field]),
  );
  return containers
    .map((one) => stringAt(one, ['state', 'waiting', 'reason']) ?? '')
    .find((reason) => STUCK.test(reason));
}

function failureAmong(pods: KubeObject[]): Health | undefined {
  for (const pod of pods) {
    const [reason, { name }] = [stuckReason(pod), pod.metadata];
    if (reason) return { ...failed(reason, `Pod ${name} is in ${reason}`), pod: name };
  }
  return undefined;
}

function byCount(done: number, wanted: number, isWhole = true): Health {
  return done >= wanted && isWhole
    ? HEALTHY
    : progressing(`${Math.min(done, wanted)} of ${wanted} new pods are ready`);
}

function onDelete(object: KubeObject, pods: KubeObject[], newest: KubeObject[]): Health | undefined {
  if (stringAt(object, ['spec', 'updateStrategy', 'type']) !== 'OnDelete') return undefined;
  return unknown(
    'OnDelete',
    `its strategy is OnDelete, and ${pods.length - newest.length} of its ${pods.length} pods are old`,
  );
}

export const deploymentHealth: HealthRule = (object, { pods, replicaSets }) => {
  const wanted = replicasOf(object);
  if (wanted === 0) return NO_REPLICAS;
  if (valueAt(object, ['spec', 'paused']) === true) return unknown('Paused', 'its rollouts are paused');
  if (!isObserved(object)) return UNOBSERVED;
  const newest = ownedBy(object, replicaSets).find(
    (one) => annotation(one, REVISION) === annotation(object, REVISION),
  );
  const own = newest ? ownedBy(newest, pods) : [];
  const failure = failureAmong(own);
  if (failure) return failure;
  const isWhole = ['replicas', 'availableReplicas'].every(
    (field) => count(object, field) === count(object, 'updatedReplicas'),
  );
  const health = byCount(
    Math.min(own.filter(isReady).length, count(object, 'updatedReplicas')),
    wanted,
    isWhole,
  );
  // The condition outlives the revision that it was about, which only its message names.
  const { reason, message = '' } = conditionOf(object, 'Progressing') ?? {};
  const timedOut =
    reason === 'ProgressDeadlineExceeded' && newest && message.includes(`"${newest.metadata.name}"`);
  return health !== HEALTHY && timedOut ? failed(reason, 'it has passed its progress deadline') : health;
};

export const statefulSetHealth: HealthRule = (object, running) => {
  const wanted = replicasOf(object);
  if (wanted === 0) return NO_REPLICAS;
  if (!isObserved(object)) return UNOBSERVED;
  const pods = ownedBy(object, running.pods);
  const newest = pods.filter(
    (pod) => label(pod, 'controller-revision-hash') === stringAt(object, ['status', 'updateRevision']),
  );
  const due = wanted - (numberAt(object, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']) ?? 0);
  if (due <= 0) return unknown('Partitioned', 'its partition keeps every pod as it is');
  const isWhole = count(object, 'readyReplicas') >= wanted;
  return (
    failureAmong(newest) ??
    onDelete(object, pods, newest) ??
    byCount(newest.filter(isReady).length, due, isWhole)
  );
};

export const daemonSetHealth: HealthRule = (object, running) => {
  if (!isObserved(object)) return UNOBSERVED;
  const wanted = count(object, 'desiredNumberScheduled');
  if (wanted === 0) return unknown('NoReplicas', 'no node runs it');
  const pods = ownedBy(object, running.pods);
  const generation = annotation(object, 'deprecated.daemonset.template.generation');
  const newest = pods.filter((pod) => label(pod, 'pod-template-generation') === generation);
  // After an undo, pods that were never replaced are up to date under an older generation. The controller counts those.
  const done = Math.min(count(object, 'updatedNumberScheduled'), count(object, 'numberAvailable'));
  return failureAmong(newest) ?? onDelete(object, pods, newest) ?? byCount(done, wanted);
};

export const replicaSetHealth: HealthRule = (object, { pods }) => {
  const wanted = replicasOf(object);
  if (wanted === 0) return NO_REPLICAS;
  if (!isObserved(object)) return UNOBSERVED;
  return failureAmong(ownedBy(object, pods)) ?? byCount(count(object, 'availableReplicas'), wanted);
};

export const argoRolloutHealth: HealthRule = (object, { pods, replicaSets }) => {
  if (replicasOf(object) === 0) return NO_REPLICAS;
  const referenced = annotation(object, 'rollout.argoproj.io/workload-generation');
  if (!isObserved(object) || referenced !== stringAt(object, ['status', 'workloadObservedGeneration']))
    return UNOBSERVED;
  if (valueAt(object, ['spec', 'paused']) === true) return unknown('Paused', 'its rollouts are paused');
  const hash = stringAt(object, ['status', 'currentPodHash']);
  const newest = ownedBy(object, replicaSets).find(
    (one) => label(one, 'rollouts-pod-template-hash') === hash,
  );
  const phase = stringAt(object, ['status', 'phase']) ?? 'Progressing';
  const byPhase = {
    Healthy: HEALTHY,
    Degraded: failed('Degraded', 'Argo Rollouts says that it is degraded'),
  }[phase];
  return failureAmong(newest ? ownedBy(newest, pods) : []) ?? byPhase ?? progressing(`its phase is ${phase}`);
};

export const cronJobHealth: HealthRule = () => unknown('RunsLater', 'its next Job gets the change');

export const jobHealth: HealthRule = (object, running) => {
  if (conditionOf(object, 'Complete')?.status === 'True')
    return { ...HEALTHY, reason: 'Complete', message: 'it is complete' };
  const pods = ownedBy(object, running.pods);
  const { status, reason = 'Failed' } = conditionOf(object, 'Failed') ?? {};
  const pod = pods.findLast((one) => stringAt(one, ['status', 'phase']) === 'Failed')?.metadata.name;
  if (status === 'True')
    return { ...failed(reason, `it has failed (${reason})${pod ? `, last in Pod ${pod}` : ''}`), pod };
  if (valueAt(object, ['spec', 'suspend']) === true) return unknown('Paused', 'it is suspended');
  // A Job may crash as often as its backoffLimit allows.
  return (
    failureAmong(pods.filter((one) => stuckReason(one) !== 'CrashLoopBackOff')) ??
    progressing('it is running')
  );
};

export const podHealth: HealthRule = (object) => {
  const [phase, { name }] = [stringAt(object, ['status', 'phase']), object.metadata];
  if (phase === 'Failed') return { ...failed('Failed', `Pod ${name} has failed`), pod: name };
  return (
    failureAmong([object]) ??
    (phase === 'Succeeded' || isReady(object) ? HEALTHY : progressing('it is not ready'))
  );
};
