import { revertAdvice } from '../../binding/mode.ts';
import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import { listed } from '../../kube/values/text.ts';
import { commandFor, earliest, nextRetry, resumeCommand } from '../../runtime/plan.ts';
import { describeValue, type RolloutSpec, type Value } from '../../sources/stages/spec.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { completed, rejecting } from '../../sources/stages/transitions.ts';
import { RUNS_LATER } from '../../workloads/replicas.ts';
import { toStore } from '../checks/results-plan.ts';
import type { ObservedStaged } from '../observation.ts';
import type { RolloutPolicy } from '../policy.ts';
import { asideOf, type Reader, type Target } from '../targets/target.ts';
import { awaitAdmitted, awaitStage, withoutRemade } from './absence.ts';
import { baselineOf, withBaselines } from './baseline.ts';
import { type Batch, namesOf, nextBatch, planStages, type StagePlan } from './batches.ts';
import { judge } from './checks.ts';
import { stopBefore } from './gates.ts';
import { correction, nextHealthCheck, progressing, type RolloutStep } from './step.ts';
import { type Failure, hasFailed, hasPassed, judgeSuperseded, type Verdict } from './verdict.ts';

function withProgress(
  spec: RolloutSpec,
  changes: Partial<NonNullable<RolloutSpec['progress']>>,
): RolloutSpec {
  return { ...spec, progress: spec.progress && { ...spec.progress, ...changes } };
}

/** The old value of a Secret may have been revoked. */
const goesBack = (
  { source, group }: ObservedStaged,
  policy: RolloutPolicy,
  failure: Partial<Failure>,
): boolean =>
  (failure.onFailure ??
    policy.onFailure ??
    ((group?.sources ?? [source]).some(({ kind }) => kind === SECRETS.kind) ? 'halt' : 'rollback')) ===
  'rollback';

function onFailure(
  observed: ObservedStaged,
  candidate: Value,
  policy: RolloutPolicy,
  { failures, evidence }: Verdict,
): RolloutStep {
  const spec = withProgress(observed.staging.spec, { evidence });
  const certain = failures.filter((one) => one.doubt === undefined);
  const cause: Partial<Failure> =
    certain.find((one) => goesBack(observed, policy, one)) ?? certain[0] ?? failures[0] ?? {};
  const { reason = 'Failed', doubt, target, isOfBatch } = cause;
  const message = `${describeValue(candidate)} failed in ${listed(failures.map((failure) => failure.message))}${doubt ? `, and ${doubt}` : ''}`;
  const next =
    goesBack(observed, policy, cause) && !doubt
      ? rejecting(spec, candidate, { reason, message }, observed.now)
      : { ...spec, halted: { reason, message, until: doubt && !isOfBatch ? target : undefined } };
  return { ...progressing(reason, message), spec: next };
}

/** The candidate may be the fix, so its run goes on. The targets that an earlier one has broken do not wait for it. */
function onSuperseded(observed: ObservedStaged, policy: RolloutPolicy, step: RolloutStep): RolloutStep {
  const spec = step.spec ?? observed.staging.spec;
  const failures = judgeSuperseded(observed, policy);
  const certain = failures.find(({ doubt }) => doubt === undefined);
  const earlier = spec.history.find(({ result }) => result === 'Superseded');
  if (failures.length === 0 || !earlier) return step;
  const message = `${describeValue(earlier.value)} failed in ${listed(failures.map((failure) => failure.message))}`;
  if (!certain || !goesBack(observed, policy, certain))
    return step.phase === 'Waiting'
      ? { ...step, event: 'RolloutHalted', message: `${step.message}, and ${message}` }
      : step;
  const outcome = {
    result: 'RolledBack',
    reason: certain.reason,
    message,
    endedAt: timestamp(observed.now),
  } as const;
  const history = spec.history.map((run) => (run === earlier ? { ...run, ...outcome } : run));
  return { ...progressing(certain.reason, message), spec: { ...spec, superseded: [], history } };
}

/** Or had, when it was admitted: that all have been scaled away since does not make the change harmless. */
function hasPods(reader: Reader, spec: RolloutSpec): boolean {
  const { updated = [], outdated = [] } = reader.replicas ?? {};
  return (
    reader.isAffected &&
    (updated.length + outdated.length > 0 || (baselineOf(spec, reader).was ?? 'u') !== 'u')
  );
}

/** Whether the stage that is over had workloads to try the change on, heard from none, and leaves Pods at risk. */
function isUntested(stages: StagePlan[], spec: RolloutSpec): boolean {
  const { stage, testedStage } = spec.progress ?? {};
  const isFirst = testedStage === undefined;
  const couldTell = (target: Target): boolean =>
    target.readers.some(
      (reader) =>
        reader.isAffected &&
        reader.replicas?.reported !== RUNS_LATER &&
        (isFirst || !asideOf(target, reader)),
    );
  const atRisk = stages.filter(({ index }) => isFirst || index > (stage ?? 0));
  return (
    testedStage !== stage &&
    stages.some(({ index, targets }) => index === stage && targets.some(couldTell)) &&
    atRisk.some(({ targets }) =>
      targets.some(({ readers }) => readers.some((reader) => hasPods(reader, spec))),
    )
  );
}

function complete(
  { targets, members, now }: ObservedStaged,
  spec: RolloutSpec,
  candidate: Value,
): RolloutStep {
  const aside = targets.filter(
    (target) =>
      target.aside ?? target.readers.some((reader) => !reader.hasCandidate && asideOf(target, reader)),
  );
  const but = aside.length > 0 ? ` but ${namesOf(aside)}, which will catch up after a pause or hold` : '';
  const absent = members?.absent.map(({ name }) => name) ?? [];
  const away = absent.length > 0 ? `; not those in ${listed(absent)}, which will catch up` : '';
  const untested =
    spec.progress?.testedStage === undefined ? '; not tested, since no Pod reads what has changed' : '';
  const cause = {
    reason: 'Complete',
    message: `${describeValue(candidate)} has reached every target${but}${away}${untested}`,
  };
  return {
    ...progressing(cause.reason, cause.message),
    event: 'RolloutComplete',
    spec: completed(spec, candidate, cause, now),
  };
}

function admit(
  { source, members, now }: ObservedStaged,
  spec: RolloutSpec,
  candidate: Value,
  batch: Batch,
): RolloutStep {
  const names = new Set(batch.targets.map(({ name }) => name));
  const inBatch = new Set(
    batch.targets.flatMap(({ readers }) =>
      readers.map(({ object, member }) =>
        !member && object.metadata.namespace === source.metadata.namespace ? kindAndName(object) : '',
      ),
    ),
  );
  const uids = batch.targets.flatMap(({ member }) => (member ? [[member.name, member.uid] as const] : []));
  const next = {
    ...withProgress(spec, {
      stage: batch.of.index,
      // A member that answers again may have targets that are still to be tried.
      isLastBatch: batch.isLast && !members?.absent.length,
      admittedAt: new Date(now).toISOString(),
    }),
    admitted: [...spec.admitted, ...names],
    members: uids.length > 0 ? { ...spec.members, ...Object.fromEntries(uids) } : spec.members,
    superseded: spec.superseded.filter((name) => !names.has(name)),
    unbound: spec.unbound.filter((name) => !inBatch.has(name)),
    baselines: withBaselines(spec, batch.targets, now),
  };
  const stage = batch.of.stage.name;
  const message = `${describeValue(candidate)} goes to ${namesOf(batch.targets)} in the stage ${stage}`;
  return { ...progressing('BatchAdmitted', message), stage, event: 'BatchAdmitted', spec: next };
}

/** Workloads that were released with the candidate have it already. They join the batch in hand, to be judged with it. */
function admitReleased(
  observed: ObservedStaged,
  candidate: Value,
  policy: RolloutPolicy,
): RolloutStep | undefined {
  const { staging, now } = observed;
  const { stage, isLastBatch = false } = staging.spec.progress ?? {};
  const targets = observed.targets.filter(
    ({ name, readers }) =>
      !staging.admitted.has(name) && readers.some((one) => one.isReleased && one.hasCandidate),
  );
  const [first] = targets.length > 0 ? planStages(policy, observed.targets, staging, now) : [];
  if (!first) return undefined;
  const of = { ...first, index: stage ?? first.index };
  const message = `${describeValue(candidate)} was released together with the containers of ${namesOf(targets)}`;
  return { ...admit(observed, staging.spec, candidate, { of, targets, isLast: isLastBatch }), message };
}

const AWAITING_CHECKS = progressing(
  'AwaitingChecks',
  'it is healthy, and waits for the answers of its checks',
);

const noEvidence = (
  source: KubeObject,
  candidate: Value,
  { evidence }: Verdict,
  stage = '',
): RolloutStep => ({
  phase: 'Halted',
  reason: 'NoEvidence',
  event: 'RolloutHalted',
  message: `no Pod in the stage ${stage} vouches for ${describeValue(candidate)}: ${listed(evidence.why)}`,
  fix: `get one of them to run it, or skip the stages: ${resumeCommand(source)} --now`,
});

/** All that is admitted has passed. */
function goOn(
  observed: ObservedStaged,
  candidate: Value,
  policy: RolloutPolicy,
  verdict: Verdict,
): RolloutStep {
  const { source, staging, targets, now } = observed;
  const stages = planStages(policy, targets, staging, now);
  const last = stages.find(({ index }) => index === staging.spec.progress?.stage);
  const spec = withProgress(staging.spec, {
    stages: stages.map(({ stage: { name }, batches }) => ({ name, batches })),
    // A workload that had no Pod when its batch passed may have one now.
    ...(last?.targets.some(({ name }) => verdict.witnesses.has(name)) && { testedStage: last.index }),
  });
  const batch = nextBatch(stages, { ...staging, spec }, now);
  const absence = awaitStage(observed, policy, verdict, { spec, next: batch });
  if (absence) return { spec, ...absence };
  if (batch?.of !== last && isUntested(stages, spec)) {
    if (verdict.failures.length > 0) return onFailure(observed, candidate, policy, verdict);
    return { ...noEvidence(source, candidate, verdict, last?.stage.name), spec };
  }
  const asking = observed.answers?.isAwaited ? AWAITING_CHECKS : undefined;
  if (!batch) return asking ?? complete(observed, spec, candidate);
  const stop = stopBefore(batch, observed, candidate, policy) ?? asking;
  return stop ? { stage: batch.of.stage.name, spec, ...stop } : admit(observed, spec, candidate, batch);
}

const stageName = ({ stages }: RolloutPolicy, { progress }: RolloutSpec): string | undefined =>
  stages[progress?.stage ?? -1]?.name;

/** A soak has Pods that are ready, so nothing is gained by haste. */
function nextCheck(observed: ObservedStaged, { phase, reason }: RolloutStep): number {
  if (phase !== 'Progressing') return nextRetry(observed.now);
  const { progress, admitted } = observed.staging.spec;
  return nextHealthCheck(observed, reason === 'Soaking' ? undefined : progress?.admittedAt, admitted.length);
}

function withPass({ staging: { spec }, now }: ObservedStaged, { witnesses, evidence }: Verdict): RolloutSpec {
  const wasSilent = !spec.admitted.slice(spec.progress?.passed).some((name) => witnesses.has(name));
  const { stage, testedStage } = spec.progress ?? {};
  return withProgress(spec, {
    passed: spec.admitted.length,
    passedAt: timestamp(now),
    wasSilent,
    testedStage: wasSilent ? testedStage : stage,
    evidence,
  });
}

/** Undefined once the record says that all that is admitted has passed. */
function awaitVerdict(observed: ObservedStaged, verdict: Verdict): RolloutStep | undefined {
  const {
    staging: { spec },
    hasAllTargets,
  } = observed;
  if (verdict.wait ?? (hasPassed(spec) && hasAllTargets)) return verdict.wait;
  if (!hasPassed(spec) && observed.answers?.isAwaited) return AWAITING_CHECKS;
  return {
    ...progressing('BatchPassed', 'the batch has passed'),
    spec: hasPassed(spec) ? spec : withPass(observed, verdict),
  };
}

/** After a failure that may have had another cause, nothing is rejected. Evidence from the same target ends the halt. */
function whileHalted(
  observed: ObservedStaged,
  halted: NonNullable<RolloutSpec['halted']>,
  { witnesses, failures }: Verdict,
): RolloutStep {
  const {
    source,
    staging: { spec },
    now,
  } = observed;
  const { reason, message, until } = halted;
  if (until !== undefined && witnesses.has(until) && !failures.some(({ target }) => target === until))
    return {
      ...progressing('Recovered', `${until} has recovered`),
      spec: { ...withProgress(spec, { resumedAt: timestamp(now) }), halted: undefined },
    };
  const choices = `${correction(source)}, or run one of: ${commandFor('rollback', source)}, ${resumeCommand(source)} --retry`;
  const fix = failures.some(({ readers }) => readers.some(({ isReleased }) => isReleased))
    ? `take the release back: ${revertAdvice(source)}`
    : `${until === undefined ? '' : `mend ${until} and it goes on; or `}${choices}`;
  return {
    phase: 'Halted',
    reason,
    message,
    event: 'RolloutHalted',
    fix,
    requeueAt: until === undefined ? undefined : nextRetry(now),
  };
}

const withSpec = (observed: ObservedStaged, changes: Partial<RolloutSpec>): ObservedStaged => ({
  ...observed,
  staging: { ...observed.staging, spec: { ...observed.staging.spec, ...changes } },
});

/** A rollout that is under way. With an `obstacle`, it is judged and may be rolled back, but goes no further. */
export function planRun(
  seen: ObservedStaged,
  candidate: Value,
  policy: RolloutPolicy,
  obstacle: RolloutStep | undefined,
): RolloutStep {
  const { staging, now } = seen;
  const resumed = staging.spec.progress?.paused
    ? withSpec(
        seen,
        withProgress(staging.spec, { paused: undefined, resumedAt: new Date(now).toISOString() }),
      )
    : seen;
  const released = withoutRemade(resumed) ?? admitReleased(resumed, candidate, policy);
  if (released) return released;
  const verdict = judge(resumed, policy);
  const observed = withSpec(resumed, { checks: toStore(verdict.results, resumed) });
  const { spec } = observed.staging;
  if (spec.halted) return { spec, ...whileHalted(observed, spec.halted, verdict) };
  if (hasFailed(verdict, policy, spec)) return onFailure(observed, candidate, policy, verdict);
  const own =
    awaitAdmitted(observed, policy, verdict) ??
    awaitVerdict(observed, verdict) ??
    obstacle ??
    goOn(observed, candidate, policy, verdict);
  const step =
    ['BatchPassed', 'BatchAdmitted'].includes(own.reason) || (own.spec && !own.spec.candidate)
      ? own
      : onSuperseded(observed, policy, own);
  return {
    spec,
    stage: stageName(policy, spec),
    ...step,
    evidence: verdict.evidence,
    requeueAt: earliest([nextCheck(observed, step), step.requeueAt, obstacle?.requeueAt]),
  };
}
