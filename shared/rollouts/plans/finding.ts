import { formatDuration } from '../../kube/values/duration.ts';
import { lastOf } from '../../runtime/plan.ts';
import { isImageOf } from '../../sources/artifacts/artifact.ts';
import type { Explanation } from '../../sources/stages/spec.ts';
import { obstacleOf, type Replicas, troubleOf } from '../../workloads/health.ts';
import { isPodReady, isStranded, type PodHealth, RETRY_PATIENCE_MS } from '../../workloads/pods.ts';
import { AT_PAUSE_STEP } from '../../workloads/replicas.ts';
import { type Baseline, restartsExpected } from './baseline.ts';

// What one workload's Pods say about the candidate. Every time is a Pod's own, so it holds for time that nobody watched.

/** The kubelet brings a mounted change to a Pod within its sync period, a minute, and some jitter. */
export const RELOAD_MS = 90_000;

/** More restarts than this at a Pod's start are not put down to the old Pods' having had as many. */
const MOST_RESTARTS_AT_START = 3;

export type Finding =
  | { is: 'evidence'; pods: PodHealth[] }
  | { is: 'none'; reason: string }
  /** With a `fix`, it waits for a person. With `until`, it soaks. */
  | (Explanation & { is: 'pending'; fix?: string; until?: number })
  | (Explanation & { is: 'failure'; doubt?: string });

/** What a workload is measured against. */
export interface Trial {
  baseline: Baseline;
  /** Of the candidate's images. */
  repositories: string[];
  /** Set if the Pods get the candidate as they run: when it was written. */
  reloadsAt?: number;
  /** Its batch has passed, so it need not prove itself again. It can still fail. */
  hasPassed: boolean;
  /** The earliest time from which a deadline counts. */
  clockFrom: number;
  /** When anybody last wrote the workload or its status. */
  writtenAt?: number;
  deadline: number;
  soak: number;
  now: number;
}

const patienceOf = ({ deadline }: Trial): number => Math.min(RETRY_PATIENCE_MS, deadline / 2);

/** From when a Pod is sure to have had the candidate. */
function arrivalAt({ createdAt }: PodHealth, { reloadsAt, deadline }: Trial): number {
  return reloadsAt === undefined || createdAt > reloadsAt ? 0 : reloadsAt + Math.min(RELOAD_MS, deadline / 2);
}

/** A Pod's times are cut to whole seconds. */
function soakEnd(pod: PodHealth, trial: Trial): number {
  return Math.max(arrivalAt(pod, trial), trial.soak > 0 ? pod.since + 999 : 0) + trial.soak;
}

const failure = ({ reason, message }: Explanation, doubt?: string): Finding => ({
  is: 'failure',
  reason,
  message,
  doubt,
});

/** One restart may be chance, and only starts that Pod's soak again. */
function hasCrashed(pod: PodHealth, trial: Trial): boolean {
  const { baseline, reloadsAt = 0, now } = trial;
  // It may still be backing off from what an earlier value did to it.
  if ((pod.crashedAt ?? now) < (baseline.was === 'h' ? reloadsAt : arrivalAt(pod, trial))) return false;
  if (baseline.restarts === 0 && (pod.state === 'crashing' || pod.isOomKilled)) return true;
  const isOld = arrivalAt(pod, trial) > 0;
  const atStart = isOld ? baseline.restarts : Math.min(baseline.restarts, MOST_RESTARTS_AT_START);
  return (
    pod.restarts > 1 + atStart + 2 * restartsExpected(baseline, now - (isOld ? reloadsAt : pod.createdAt))
  );
}

/** Only an answer about the candidate itself counts. A pull error says nothing of config, nor of another image. */
function isRefused({ state, isRefused: isAnswer, image, since }: PodHealth, trial: Trial): boolean {
  const { repositories, now } = trial;
  const isAboutIt = image === undefined || repositories.some((repository) => isImageOf(repository, image));
  return state === 'retrying' && isAnswer === true && isAboutIt && now >= since + patienceOf(trial);
}

/** `deadline` counts from a Pod's own start, and again whenever another gets ready. */
function overdue(pods: PodHealth[], trial: Trial): Finding | undefined {
  const { clockFrom, deadline, hasPassed, now } = trial;
  const ready = pods.filter(isPodReady);
  const from = Math.max(clockFrom, lastOf(ready.map(({ since }) => since)) ?? 0);
  const late = pods.filter((pod) => !isPodReady(pod) && now >= Math.max(from, pod.since) + deadline);
  const ran = late.find(({ startedAt, state }) => startedAt !== undefined && state !== 'retrying');
  const pod = ran ?? (hasPassed ? undefined : late[0]);
  if (!pod) return undefined;
  const cause =
    pod.state === 'retrying'
      ? troubleOf(pod)
      : {
          reason: 'DeadlineExceeded',
          message: `Pod ${pod.name} is not ready after ${formatDuration(deadline)}`,
        };
  if (!ran) return failure(cause, 'it never got as far as running the change');
  return failure(cause, late.length < ready.length ? 'most of its new Pods are ready' : undefined);
}

function faultIn(replicas: Replicas, pods: PodHealth[], trial: Trial): Finding | undefined {
  const broken = pods.find((pod) => hasCrashed(pod, trial) || isRefused(pod, trial));
  if (broken) return failure(troubleOf(broken));
  const { reported } = replicas;
  // A Deployment's own deadline also runs while nothing can start.
  const isExplained =
    reported?.reason === 'ProgressDeadlineExceeded' ||
    obstacleOf(replicas) !== undefined ||
    pods.some(({ state }) => state === 'retrying');
  return reported?.state === 'failed' && !isExplained ? failure(reported) : overdue(pods, trial);
}

/** Pods that keep losing readiness, or being replaced, miss no deadline of their own. */
function unsteady({ wanted }: Replicas, pods: PodHealth[], trial: Trial): Finding | undefined {
  const { baseline, clockFrom, deadline, soak, now } = trial;
  const lastStart = Math.max(
    clockFrom,
    lastOf(pods.map(({ startedAt, createdAt }) => startedAt ?? createdAt)) ?? now,
  );
  if (now < 2 * soak + Math.min(lastStart + 2 * deadline, clockFrom + (wanted + 2) * deadline))
    return undefined;
  if (restartsExpected(baseline, soak) >= 0.5) return { is: 'none', reason: 'RestartedBefore' };
  return failure(
    { reason: 'Unsteady', message: 'its new Pods do not stay ready through the soak' },
    'nothing shows why',
  );
}

const FIXES: Record<string, string> = {
  QuotaExceeded: 'raise the quota',
  Unschedulable: 'make room on a node',
  NodeLost: 'mend or delete the node',
};
const LOOK = 'kubectl describe on the workload and its Pods says why';

/** No new Pod is on its way, and none is ready. A tenant's lack of room holds the others up only until the deadline. */
function stalled(replicas: Replicas, trial: Trial): Finding | undefined {
  const { clockFrom, deadline, now } = trial;
  const obstacle = obstacleOf(replicas);
  const lastMove = lastOf([trial.writtenAt, ...replicas.updated.map(({ since }) => since)]) ?? 0;
  const waited = now - Math.max(clockFrom, obstacle?.since ?? lastMove);
  if (waited < (obstacle ? patienceOf(trial) : deadline)) return undefined;
  const { reason, message } = obstacle ?? { reason: 'NoNewPods', message: 'its controller makes no new Pod' };
  const fix = FIXES[reason];
  return fix && waited >= deadline
    ? { is: 'none', reason }
    : { is: 'pending', reason, message, fix: fix ?? LOOK };
}

/** Whether its controller has nothing left to do, or can do no more. */
function isRolled(replicas: Replicas, ready: PodHealth[]): boolean {
  const { reported, wanted, outdated } = replicas;
  if (obstacleOf(replicas) && ready.length > 0) return true;
  if (reported && reported.state !== 'failed') return reported.state !== 'progressing';
  return ready.length >= wanted && outdated.length === 0;
}

const AWAITING_PODS: Finding = {
  is: 'pending',
  reason: 'AwaitingPods',
  message: 'its new Pods are not all ready',
};

function onItsWay(replicas: Replicas, pods: PodHealth[], trial: Trial): Finding | undefined {
  if (replicas.reported === AT_PAUSE_STEP)
    return {
      is: 'pending',
      reason: AT_PAUSE_STEP.reason,
      message: AT_PAUSE_STEP.message,
      fix: 'promote it, unless that pause ends by itself',
    };
  if (pods.every(isPodReady)) return stalled(replicas, trial) ?? AWAITING_PODS;
  const stuck = pods.find(
    ({ state, since }) => state === 'retrying' && trial.now >= since + patienceOf(trial),
  );
  return stuck && { is: 'pending', reason: stuck.reason, message: troubleOf(stuck).message, fix: LOOK };
}

/**
 * When the soak is over: for half of the ready Pods, so that scaling up or an eviction does not start it again, and for
 * each that has restarted.
 */
function soakedAt(ready: PodHealth[], trial: Trial): number {
  const ends = ready.map((pod) => soakEnd(pod, trial)).sort((one, other) => one - other);
  const restarted = ready
    .filter(({ restarts }) => restarts > trial.baseline.restarts)
    .map((pod) => soakEnd(pod, trial));
  return lastOf([trial.hasPassed ? 0 : ends[Math.ceil(ends.length / 2) - 1], ...restarted]) ?? Infinity;
}

const soaking = (until: number): Finding => ({
  is: 'pending',
  reason: 'Soaking',
  message: 'its new Pods are ready',
  until,
});

function testimony(replicas: Replicas, ready: PodHealth[], trial: Trial): Finding {
  const soaked = ready.filter((pod) => soakEnd(pod, trial) <= trial.now);
  return soaked.length > 0 ? { is: 'evidence', pods: soaked } : { is: 'none', reason: silenceOf(replicas) };
}

export function findingOf(replicas: Replicas, trial: Trial): Finding {
  const pods = replicas.updated.filter((pod) => !isStranded(pod));
  const fault = faultIn(replicas, pods, trial);
  if (fault) return fault;
  const ready = pods.filter(isPodReady);
  const until = soakedAt(ready, trial);
  const isSoaked = until <= trial.now;
  if (trial.hasPassed) {
    if (pods.some(({ state }) => state === 'unready' || state === 'crashing')) return AWAITING_PODS;
    return isSoaked ? testimony(replicas, ready, trial) : soaking(until);
  }
  if (ready.length < pods.length || !isRolled(replicas, ready))
    return (
      onItsWay(replicas, pods, trial) ??
      (isSoaked ? undefined : unsteady(replicas, pods, trial)) ??
      AWAITING_PODS
    );
  return isSoaked || pods.length === 0
    ? testimony(replicas, ready, trial)
    : (unsteady(replicas, pods, trial) ?? soaking(until));
}

function silenceOf(replicas: Replicas): string {
  const { reported, updated } = replicas;
  if (reported?.state === 'unknown') return reported.reason;
  return obstacleOf(replicas)?.reason ?? (updated.length > 0 ? 'Starting' : 'NoReplicas');
}
