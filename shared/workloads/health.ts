import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { valueAt } from '../kube/values/fields.ts';
import { counted } from '../kube/values/text.ts';
import { conditionOf, isPodReady, isStranded, type PodHealth, RETRY_PATIENCE_MS } from './pods.ts';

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
  /** When they were read. */
  now: number;
}

/** Why a workload's Pods cannot start, whatever they would run. */
export interface Obstacle extends Pick<Health, 'reason' | 'message'> {
  since: number;
}

/** A workload's Pods, and what its controller says. Health and a rollout's verdict are both made from this. */
export interface Replicas {
  /** How many are to have its newest template. */
  wanted: number;
  /** Those that have it, and the others. */
  updated: PodHealth[];
  outdated: PodHealth[];
  /** Set if counting Pods does not tell. */
  reported?: Health;
  /** False while its controller still counts Pods that are old, unavailable or too many. */
  isSettled?: boolean;
  /** Set if the API server refuses its Pods. */
  refusal?: Obstacle;
}

export type ReplicasRule = (object: KubeObject, running: Running) => Replicas;

export const HEALTHY: Health = { state: 'healthy', reason: 'Ready', message: 'its pods are ready' };

/** A Pod that is ready between its restarts is failing once it has had so many, the last of them just now. */
const MANY_RESTARTS = 3;

/** Argo's Rollouts hold the number as text. */
export function isObserved(object: KubeObject): boolean {
  return Number(valueAt(object, ['status', 'observedGeneration'])) >= (object.metadata.generation ?? 0);
}

export function isReady(pod: KubeObject): boolean {
  return conditionOf(pod, 'Ready')?.status === 'True';
}

export function isOwnedBy(owner: KubeObject | undefined, { metadata }: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner?.metadata.uid) === true;
}

export function ownedBy(owner: KubeObject | undefined, objects: KubeObject[]): KubeObject[] {
  return objects.filter((one) => !isTerminating(one) && isOwnedBy(owner, one));
}

export function obstacleOf({ updated, outdated, refusal }: Replicas): Obstacle | undefined {
  const pod = updated.find(isStranded) ?? outdated.find(({ state }) => state === 'lost');
  if (refusal || !pod) return refusal;
  const { name, node = '', reason, since } = pod;
  return {
    reason,
    since,
    message:
      pod.state === 'lost'
        ? `Pod ${name} is on the node ${node}, which does not answer`
        : `no node can take Pod ${name}`,
  };
}

/** A Pod's trouble, in words. */
export function troubleOf({ name, state, reason, restarts, isOomKilled }: PodHealth): Health {
  const failure = { state: 'failed', pod: name } as const;
  if (state === 'crashing' || state === 'retrying')
    return {
      ...failure,
      reason,
      message: `Pod ${name} is in ${reason}${isOomKilled ? ', out of memory' : ''}`,
    };
  return isOomKilled
    ? { ...failure, reason: 'OOMKilled', message: `Pod ${name} was killed for lack of memory` }
    : { ...failure, reason: 'Restarting', message: `Pod ${name} has restarted ${counted(restarts, 'time')}` };
}

function isFailing(pod: PodHealth, now: number): boolean {
  const { state, since, restarts, crashedAt = 0 } = pod;
  if (state === 'retrying') return now >= since + RETRY_PATIENCE_MS;
  return (
    state === 'crashing' ||
    (!isStranded(pod) && restarts >= MANY_RESTARTS && now < crashedAt + RETRY_PATIENCE_MS)
  );
}

function byCount(replicas: Replicas): Health {
  const { wanted, updated, outdated, isSettled = true } = replicas;
  const ready = updated.filter(isPodReady).length;
  if (ready >= wanted && isSettled) return HEALTHY;
  const obstacle = obstacleOf(replicas);
  const lost = [...updated, ...outdated].filter(({ state }) => state === 'lost').length;
  if (obstacle && ready > 0 && lost > 0 && ready + lost >= Math.max(wanted, updated.length + outdated.length))
    return { ...HEALTHY, message: `its pods are ready, but ${obstacle.message}` };
  const retrying = updated.find(({ state }) => state === 'retrying');
  const cause = obstacle ?? (retrying && troubleOf(retrying));
  const message = `${Math.min(ready, wanted)} of ${wanted} new pods are ready${cause ? `: ${cause.message}` : ''}`;
  return { state: 'progressing', reason: obstacle?.reason ?? 'Progressing', message };
}

export function healthOfReplicas(replicas: Replicas, now: number): Health {
  const failing = replicas.updated.find((pod) => isFailing(pod, now));
  if (failing) return troubleOf(failing);
  const { reported } = replicas;
  const obstacle = reported?.state === 'failed' && obstacleOf(replicas);
  return obstacle
    ? { ...reported, message: `${reported.message}: ${obstacle.message}` }
    : (reported ?? byCount(replicas));
}
