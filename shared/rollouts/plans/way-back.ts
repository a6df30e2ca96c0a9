import { listed } from '../../kube/values/text.ts';
import { commandFor, earliest, nextRetry } from '../../runtime/plan.ts';
import { describeValue } from '../../sources/stages/spec.ts';
import { namespacesIn } from '../../sources/stages/staging.ts';
import { healthOfReplicas, obstacleOf } from '../../workloads/health.ts';
import { isPodReady, isStranded } from '../../workloads/pods.ts';
import type { ObservedStaged } from '../observation.ts';
import { asideOf, type Reader, type Target } from '../targets/target.ts';
import { baselineOf } from './baseline.ts';
import { nextHealthCheck, type RolloutStep } from './step.ts';

/** The run is over, and its policy with it. */
const WAY_BACK_MS = 600_000;
/** Pods are not watched, so nothing tells when an exposed one has been replaced. */
const EXPOSED_RECHECK_MS = 10_000;

/** Why a workload has not recovered; undefined if it has, or was broken before the change. */
function lagOf(target: Target, reader: Reader, { staging, now }: ObservedStaged): string | undefined {
  const { replicas, isOnStable } = reader;
  const { was } = baselineOf(staging.spec, reader);
  if (!replicas || was === undefined || was === 'f') return undefined;
  const { state, reason } = healthOfReplicas(replicas, now);
  if (state === 'failed' && !obstacleOf(replicas)) return reason;
  const aside = asideOf(target, reader);
  // Under OnDelete or a pause, old Pods stay. That matters only if they are broken.
  if (aside ?? state === 'unknown')
    return replicas.outdated.some((pod) => !isPodReady(pod) && !isStranded(pod))
      ? (aside ?? reason)
      : undefined;
  if (!isOnStable) return 'NotWritten';
  const isStarting = replicas.updated.some((pod) => !isPodReady(pod) && !isStranded(pod));
  const isAsGoodAsItGets = obstacleOf(replicas) && !isStarting && replicas.outdated.every(isStranded);
  return state === 'healthy' || isAsGoodAsItGets ? undefined : reason;
}

function whoIsBehind(observed: ObservedStaged, returning: Set<string>): { name: string; lag: string }[] {
  const seen = observed.targets
    .filter(({ name }) => returning.has(name))
    .flatMap((target) => {
      const lag = target.readers.map((reader) => lagOf(target, reader, observed)).find(Boolean);
      return lag ? { name: target.name, lag } : [];
    });
  // What runs in an absent member is not known, so it is not back.
  const unseen = (observed.members?.absent ?? [])
    .filter(({ name }) => namespacesIn(name, [...returning]).length > 0)
    .map(({ name, fault, isPaused }) => ({
      name: `the cluster ${name}`,
      lag: isPaused ? 'Paused' : (fault?.reason ?? 'AwaitingCluster'),
    }));
  return [...seen, ...unseen];
}

/** A rollback is under way until the pods are back. `after` is how the source stands then. */
export function onTheWayBack(observed: ObservedStaged, after: RolloutStep): RolloutStep {
  const {
    source,
    staging: { spec },
    now,
  } = observed;
  const [last] = spec.history;
  const { fault, restsOnAdmit } = observed.exposure ?? {};
  if (fault && !after.spec) {
    return {
      phase: 'Halted',
      reason: 'Exposed',
      event: 'Exposed',
      message: `${last ? `${last.message}, and ` : ''}${fault.message}`,
      fix: fault.fix,
      requeueAt: now + EXPOSED_RECHECK_MS,
    };
  }
  if (!spec.returning || !last || after.spec)
    return restsOnAdmit ? { ...after, requeueAt: earliest([after.requeueAt, nextRetry(now)]) } : after;
  const returning = new Set(spec.returning);
  const behind = whoIsBehind(observed, returning);
  if (behind.length === 0) return { ...after, spec: { ...spec, returning: undefined, baselines: {} } };
  const stable = describeValue(spec.stable ?? {});
  if (now < Date.parse(last.endedAt) + WAY_BACK_MS) {
    const message = `${last.message}; the pods of ${listed(behind.map(({ name }) => name).sort())} are not back on ${stable} yet`;
    return {
      phase: 'RollingBack',
      reason: after.reason,
      message,
      requeueAt: nextHealthCheck(observed, last.endedAt, returning.size),
    };
  }
  const message = `it was rolled back to ${stable}, but these have not recovered: ${listed(behind.map(({ name, lag }) => `${name} (${lag})`).sort())}`;
  const fix = `${commandFor('status', source)} names their Pods; delete those that are stuck`;
  return {
    phase: 'Halted',
    reason: 'NotRecovered',
    event: 'RolloutHalted',
    message,
    fix,
    requeueAt: nextRetry(now),
  };
}
