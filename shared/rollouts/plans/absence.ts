// A member that does not answer is never healthy. A run waits for it until `deadline`, and then goes on within `maxFailures`.
import { timestamp } from '../../kube/objects/conditions.ts';
import { listed } from '../../kube/values/text.ts';
import { describeFault } from '../../members/record.ts';
import { commandFor, lastOf } from '../../runtime/plan.ts';
import type { RolloutSpec } from '../../sources/stages/spec.ts';
import { memberOfTarget, namespacesIn } from '../../sources/stages/staging.ts';
import type { ObservedStaged } from '../observation.ts';
import { countOf, type RolloutPolicy } from '../policy.ts';
import type { Absent } from '../targets/target.ts';
import { selectsCluster, type Batch } from './batches.ts';
import { progressing, waiting, type RolloutStep } from './step.ts';
import type { Verdict } from './verdict.ts';

const RETRY_MS = 1000;

const absentOf = ({ members }: ObservedStaged): Absent[] =>
  members?.absent.filter(({ isPaused }) => !isPaused) ?? [];

/** Its namespaces are not known, so it is the first stage from here on that may have one of them. */
function stageOf(member: Absent, { stages }: RolloutPolicy, current: number): number {
  return stages.findIndex(
    (stage, index) =>
      selectsCluster(stage, member) &&
      (index >= current || !(stage.namespaceSelector ?? stage.workloadSelector)),
  );
}

const awaitingAnswer = (absent: Absent[], requeueAt: number): RolloutStep => ({
  ...progressing('AwaitingCluster', `it waits for an answer from ${listed(absent.map(({ name }) => name))}`),
  requeueAt,
});

function waitFor(
  absent: Absent[],
  observed: ObservedStaged,
  policy: RolloutPolicy,
  isExcused: boolean,
): RolloutStep | undefined {
  const {
    source,
    staging: { spec },
    settings,
    now,
  } = observed;
  const [first] = absent.filter(({ fault }) => fault);
  const names = listed(absent.map(({ name }) => name));
  if (!first?.fault) return absent.length > 0 ? awaitingAnswer(absent, now + RETRY_MS) : undefined;
  const { startedAt = '', resumedAt = '' } = spec.progress ?? {};
  const from =
    lastOf([
      Date.parse(startedAt),
      Date.parse(resumedAt) || 0,
      ...absent.map(({ fault }) => fault?.since ?? now),
    ]) ?? now;
  const others = absent.length > 1 ? ` (it waits for ${names})` : '';
  const message = `since ${timestamp(first.fault.since)}, ${describeFault(first.name, first.fault)}${others}`;
  const without = `to go on without it: kube-ripple pause cluster/${first.name}`;
  const requeueAt = now + settings.healthInterval;
  // A short outage is no news.
  if (now < first.fault.since + 3 * settings.healthInterval && now < from + policy.deadline)
    return awaitingAnswer(absent, requeueAt);
  if (now < from + policy.deadline)
    return {
      ...waiting(first.fault.reason, {
        message,
        fix: `it is waited for until ${timestamp(from + policy.deadline)}; ${without}`,
      }),
      requeueAt,
    };
  if (isExcused) return undefined;
  // The halt is not stored, so the run goes on by itself once the member answers.
  const fix = `mend it, and the run goes on; ${without}; or run: ${commandFor('rollback', source)}`;
  return { phase: 'Halted', reason: first.fault.reason, event: 'RolloutHalted', message, fix, requeueAt };
}

/** Each of its targets that has the change counts as failed, and a member with none as one. */
function isWithinLimit(
  absent: Absent[],
  { admitted }: RolloutSpec,
  { maxFailures }: RolloutPolicy,
  { failures }: Verdict,
): boolean {
  const count = absent.reduce(
    (sum, { name }) => sum + Math.max(1, namespacesIn(name, admitted).length),
    failures.length,
  );
  return count <= countOf(maxFailures, admitted.length, Math.floor);
}

const withTheChange = (observed: ObservedStaged): Absent[] =>
  absentOf(observed).filter(({ name }) => namespacesIn(name, observed.staging.spec.admitted).length > 0);

/** Before a first value is taken for stable, what the members hold counts too. One that is down holds nobody up. */
export function awaitAnswers(observed: ObservedStaged): RolloutStep | undefined {
  const late = absentOf(observed).filter(({ fault }) => !fault);
  return late.length > 0 ? awaitingAnswer(late, observed.now + RETRY_MS) : undefined;
}

/** Before any verdict: those that have the change. */
export function awaitAdmitted(
  observed: ObservedStaged,
  policy: RolloutPolicy,
  verdict: Verdict,
): RolloutStep | undefined {
  const absent = withTheChange(observed);
  return waitFor(absent, observed, policy, isWithinLimit(absent, observed.staging.spec, policy, verdict));
}

/** Before the run leaves their stage. `maxFailures` never excuses the only evidence that a stage could have had. */
export function awaitStage(
  observed: ObservedStaged,
  policy: RolloutPolicy,
  verdict: Verdict,
  { spec, next }: { spec: RolloutSpec; next?: Batch },
): RolloutStep | undefined {
  const { stage: current = 0, testedStage } = spec.progress ?? {};
  const passed = absentOf(observed).filter(
    (member) => stageOf(member, policy, current) < (next?.of.index ?? Infinity),
  );
  const isVouchedFor = (member: Absent): boolean => {
    const stage = stageOf(member, policy, current);
    return stage < current || stage === testedStage || (!next && testedStage !== undefined);
  };
  const all = [...new Set([...passed, ...withTheChange(observed)])];
  return waitFor(
    passed,
    observed,
    policy,
    passed.every(isVouchedFor) && isWithinLimit(all, spec, policy, verdict),
  );
}

/** A cluster that was made again has never had the change. Its targets wait for their turn like any new one. */
export function withoutRemade({ members, staging: { spec } }: ObservedStaged): RolloutStep | undefined {
  const [name] =
    Object.entries(spec.members ?? {}).find(([one, uid]) => (members?.uids.get(one) ?? uid) !== uid) ?? [];
  if (name === undefined) return undefined;
  const kept = (names: string[]): string[] => names.filter((one) => memberOfTarget(one) !== name);
  const { admitted, superseded, progress } = spec;
  return {
    ...progressing('MemberRemade', `the cluster ${name} was made again`),
    spec: {
      ...spec,
      admitted: kept(admitted),
      superseded: kept(superseded),
      members: Object.fromEntries(Object.entries(spec.members ?? {}).filter(([one]) => one !== name)),
      progress: progress && {
        ...progress,
        isLastBatch: false,
        passed: kept(admitted.slice(0, progress.passed ?? 0)).length,
      },
    },
  };
}
