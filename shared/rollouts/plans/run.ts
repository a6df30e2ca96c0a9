import { timestamp } from '../../kube/objects/conditions.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import { listed } from '../../kube/values/text.ts';
import { commandFor, earliest, nextRetry, resumeCommand } from '../../runtime/plan.ts';
import {
  approvalOf,
  completed,
  describeValue,
  rejecting,
  type RolloutSpec,
  type Value,
} from '../../sources/stages/record.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import type { ObservedStaged } from '../observation.ts';
import { countOf, nextOpening, type RolloutPolicy } from '../policy.ts';
import type { Target } from '../targets/target.ts';
import { nextBatch, planStages, soakEnd } from './batches.ts';
import { progressing, waiting, type RolloutStep } from './step.ts';
import { judge, withBaselines, type Failure, type Verdict } from './verdict.ts';

/** After this long, a target that has not been written is said to be waited for. */
const SLOW_WRITE_MS = 30_000;

const namesOf = (targets: Target[]): string => listed(targets.map(({ name }) => name).sort());

function withProgress(
  spec: RolloutSpec,
  changes: Partial<NonNullable<RolloutSpec['progress']>>,
): RolloutSpec {
  return { ...spec, progress: spec.progress && { ...spec.progress, ...changes } };
}

function onFailure(
  { source, staging: { spec }, now }: ObservedStaged,
  candidate: Value,
  policy: RolloutPolicy,
  failures: Failure[],
): RolloutStep {
  const certain = failures.find(({ doubt }) => doubt === undefined);
  const { reason, doubt } = certain ?? failures[0] ?? { reason: 'Failed' };
  const message = `${describeValue(candidate)} failed in ${listed(failures.map((failure) => failure.message))}${doubt ? `, and ${doubt}` : ''}`;
  // The old value of a Secret may have been revoked.
  const goesBack = (policy.onFailure ?? (source.kind === SECRETS.kind ? 'halt' : 'rollback')) === 'rollback';
  const next =
    goesBack && certain
      ? rejecting(spec, candidate, { reason, message }, now)
      : { ...spec, halted: { reason, message } };
  return { ...progressing(reason, message), spec: next };
}

function startBatch(observed: ObservedStaged, candidate: Value, policy: RolloutPolicy): RolloutStep {
  const { source, staging, targets, now } = observed;
  const stages = planStages(policy, targets, staging);
  const spec = withProgress(staging.spec, {
    stages: stages.map(({ stage: { name }, batches }) => ({ name, batches })),
  });
  const batch = nextBatch(stages, staging);
  if (!batch) {
    const cause = { reason: 'Complete', message: `${describeValue(candidate)} has reached every target` };
    return {
      ...progressing(cause.reason, cause.message),
      event: 'RolloutComplete',
      spec: completed(spec, candidate, cause, now),
    };
  }
  const { name: stage, approval } = batch.of.stage;
  const at = { stage, spec, requeueAt: nextRetry(now) };
  const lacking = targets.filter(({ readers }) => readers.some(({ lacks }) => lacks !== undefined));
  const key = lacking[0]?.readers.find(({ lacks }) => lacks !== undefined)?.lacks;
  if (key !== undefined) {
    const message = `${describeValue(candidate)} lacks the key ${key}, which is required in ${namesOf(lacking)}`;
    return {
      ...at,
      phase: 'Halted',
      reason: 'MissingKey',
      event: 'MissingKey',
      message,
      fix: 'put the key back, or first stop reading it',
    };
  }
  if (approval && !spec.approvals.includes(approvalOf(spec, stage)))
    return {
      ...at,
      ...waiting('AwaitingApproval', {
        message: `the stage ${stage} needs approval`,
        fix: commandFor('approve', source),
      }),
    };
  const opening = nextOpening(policy.windows, now);
  if (opening > now) {
    const message = `no window is open${opening < Infinity ? ` before ${timestamp(opening)}` : ''}`;
    const fix = `in an emergency: ${resumeCommand(source)} --now`;
    return { ...at, ...waiting('AwaitingWindow', { message, fix }), requeueAt: earliest([opening]) };
  }
  const names = new Set(batch.targets.map(({ name }) => name));
  const inBatch = new Set(
    batch.targets.flatMap(({ readers }) =>
      readers.map(({ object }) =>
        object.metadata.namespace === source.metadata.namespace ? kindAndName(object) : '',
      ),
    ),
  );
  const next = {
    ...withProgress(spec, {
      stage: batch.of.index,
      isLastBatch: batch.isLast,
      admittedAt: new Date(now).toISOString(),
      healthySince: undefined,
    }),
    admitted: [...spec.admitted, ...names],
    superseded: spec.superseded.filter((name) => !names.has(name)),
    unbound: spec.unbound.filter((name) => !inBatch.has(name)),
    baselines: withBaselines(spec, batch.targets),
  };
  const message = `${describeValue(candidate)} goes to ${namesOf(batch.targets)} in the stage ${stage}`;
  return { ...progressing('BatchAdmitted', message), stage, event: 'BatchAdmitted', spec: next };
}

function awaitPods(
  { unwritten, progressing: starting, paused }: Verdict,
  admittedAt: number,
  now: number,
): RolloutStep | undefined {
  if (paused) return waiting(paused.reason, paused);
  if (unwritten.length > 0 && now > admittedAt + SLOW_WRITE_MS)
    return waiting('NotWritten', {
      message: `the change has not been written in ${namesOf(unwritten)}`,
      fix: 'the tree of kube-ripple status says why',
    });
  const pending = [...unwritten, ...starting];
  return pending.length > 0
    ? progressing('AwaitingPods', `it waits for pods in ${namesOf(pending)}`)
    : undefined;
}

/** Deadlines count from the last admission, or from the end of a later pause. */
function clockStart({ staging, resumedAt: allResumedAt = 0, now }: ObservedStaged): number {
  const { admittedAt = '', resumedAt = '', paused } = staging.spec.progress ?? {};
  return paused ? now : Math.max(Date.parse(admittedAt) || 0, Date.parse(resumedAt) || 0, allResumedAt);
}

/** Notes since when all has been healthy, and when a pause began or ended. */
function withVerdict(spec: RolloutSpec, { paused }: Verdict, isHealthy: boolean, now: number): RolloutSpec {
  const { stage, healthySince, paused: wasPaused } = spec.progress ?? {};
  const time = new Date(now).toISOString();
  return withProgress(spec, {
    healthySince: isHealthy && stage !== undefined ? (healthySince ?? time) : undefined,
    paused: paused && true,
    ...(wasPaused && !paused && { resumedAt: time }),
  });
}

const stageName = ({ stages }: RolloutPolicy, { progress }: RolloutSpec): string | undefined =>
  stages[progress?.stage ?? -1]?.name;

const nextCheck = ({ settings, now }: ObservedStaged, { phase }: RolloutStep): number =>
  phase === 'Waiting' ? nextRetry(now) : now + settings.healthInterval;

/** A rollout that is under way. With an `obstacle`, it is judged and may be rolled back, but goes no further. */
export function planRun(
  observed: ObservedStaged,
  candidate: Value,
  policy: RolloutPolicy,
  obstacle: RolloutStep | undefined,
): RolloutStep {
  const { source, staging, targets, now } = observed;
  const { spec } = staging;
  const admitted = targets.filter(({ name }) => staging.admitted.has(name));
  const verdict = judge(admitted, {
    spec,
    home: source.metadata.namespace,
    clockFrom: clockStart(observed),
    deadlineMs: policy.deadline,
    now,
  });
  if (verdict.failures.length > countOf(policy.maxFailures, admitted.length, Math.floor))
    return onFailure(observed, candidate, policy, verdict.failures);
  const pods = awaitPods(verdict, Date.parse(spec.progress?.admittedAt ?? ''), now);
  const next = withVerdict(spec, verdict, pods === undefined, now);
  const soakedAt = soakEnd(next) ?? Infinity;
  if (!pods && !obstacle && observed.hasAllTargets && soakedAt <= now)
    return startBatch({ ...observed, staging: { ...staging, spec: next } }, candidate, policy);
  const step =
    pods ?? obstacle ?? progressing('Soaking', `it is healthy, and soaks until ${timestamp(soakedAt)}`);
  return {
    ...step,
    spec: next,
    stage: stageName(policy, spec),
    requeueAt: earliest([nextCheck(observed, step), obstacle ? undefined : soakedAt]),
  };
}
