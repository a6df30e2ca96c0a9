import { timestamp } from '../../kube/objects/conditions.ts';
import { listed } from '../../kube/values/text.ts';
import { commandFor, resumeCommand } from '../../runtime/plan.ts';
import type { CheckResult } from '../../sources/stages/spec.ts';
import { checkResults, isAgainst } from '../checks/results-plan.ts';
import { ALERTS } from '../checks/schema.ts';
import type { ObservedStaged } from '../observation.ts';
import type { RolloutPolicy } from '../policy.ts';
import { baselineOf } from './baseline.ts';
import { progressing, type RolloutStep, waiting } from './step.ts';
import { clockStart, doubtAbout, type Failure, hasPassed, judgeByPods, type Verdict } from './verdict.ts';

// What alerts, queries and hooks add to the verdict of the Pods.

/** Most alerts are pending for 15 minutes, which is longer than most deadlines. */
const LONGEST_PENDING_MS = 3_600_000;
const NAMED_IN_EVIDENCE = 5;

function failureOf(result: CheckResult, observed: ObservedStaged, { checks }: RolloutPolicy): Failure {
  const { spec } = observed.staging;
  const names = new Set(
    result.target === undefined ? spec.admitted.slice(spec.progress?.passed) : [result.target],
  );
  const readers = observed.targets
    .flatMap((target) => (names.has(target.name) ? target.readers : []))
    .filter(({ isAffected }) => isAffected);
  const doubts = readers.map((reader) => doubtAbout(reader, baselineOf(spec, reader), spec));
  const target = result.target ?? listed([...names].sort());
  return {
    target,
    readers,
    reason: result.check === ALERTS ? 'AlertFiring' : 'CheckFailed',
    message: `${target}: ${result.message}`,
    doubt: result.doubt ?? doubts.find(Boolean),
    onFailure: checks.find(({ name }) => name === result.check)?.onFailure,
    isOfBatch: result.target === undefined,
  };
}

const describe = ({ target, message }: CheckResult): string => (target ? `${target}: ${message}` : message);

function reasonOf({ state, check }: CheckResult): string {
  if (state === 'pending') return check === ALERTS ? 'AlertPending' : 'CheckPending';
  return state === 'excused' ? 'AlertNotBlamed' : 'NoData';
}

/** The halt is not stored, so the run goes on by itself once the checks pass. */
function waitFor(
  result: CheckResult,
  observed: ObservedStaged,
  { deadline, stages }: RolloutPolicy,
): RolloutStep {
  const { source, settings, now } = observed;
  const { state, since, isRunning } = result;
  const { spec } = observed.staging;
  // What keeps clearing and coming back misses no deadline of its own.
  const atLatest = hasPassed(spec)
    ? Infinity
    : clockStart(observed) +
      (stages[spec.progress?.stage ?? -1]?.soak ?? 0) +
      2 * (deadline + LONGEST_PENDING_MS);
  if (state === 'watching' && now < atLatest)
    return progressing('Soaking', `it is healthy, and ${result.message}`);
  const reason = reasonOf(result);
  const haltAt =
    Math.max(Date.parse(since), clockStart(observed)) +
    deadline +
    (reason === 'AlertPending' ? LONGEST_PENDING_MS : 0);
  const first = state === 'unknown' ? 'kube-ripple doctor tries each check' : 'mend what it is about';
  if (now >= Math.min(haltAt, atLatest)) {
    const fix = `${first}, and it goes on; or run one of: ${commandFor('rollback', source)}, ${resumeCommand(source)} --now`;
    return { phase: 'Halted', reason, event: 'RolloutHalted', message: describe(result), fix };
  }
  if (isRunning) return progressing('AwaitingChecks', describe(result));
  const fix =
    state === 'pending'
      ? 'nothing yet: the change fails if this lasts, and goes on if it clears'
      : `${first}; it halts at ${timestamp(haltAt)}`;
  return { ...waiting(reason, { message: describe(result), fix }), requeueAt: now + settings.healthInterval };
}

/** The whole verdict. A target that a check holds something against gives no evidence. */
export function judge(observed: ObservedStaged, policy: RolloutPolicy): Verdict & { results: CheckResult[] } {
  const pods = judgeByPods(observed, policy);
  const results = checkResults(observed, policy, !pods.wait);
  if (results.length === 0) return { ...pods, results };
  const failed = results
    .filter(({ state }) => state === 'failed')
    .map((one) => failureOf(one, observed, policy));
  // One for each target, and of several the one that leaves no doubt.
  const inOrder = [...failed, ...pods.failures].sort(
    (one, other) => Number(!one.doubt) - Number(!other.doubt),
  );
  const open = results.filter(({ state }) => state !== 'failed' && state !== 'passed');
  const against = open.find(isAgainst);
  const cause = against ?? (pods.wait ? undefined : open[0]);
  const suspects = new Set(results.filter(isAgainst).map(({ target }) => target));
  const checks = [...new Set(results.filter(({ state }) => state !== 'watching').map(describe))].slice(
    0,
    NAMED_IN_EVIDENCE,
  );
  return {
    results,
    failures: [...new Map(inOrder.map((failure) => [failure.target, failure])).values()],
    wait:
      cause && (pods.wait?.phase ?? 'Progressing') === 'Progressing'
        ? waitFor(cause, observed, policy)
        : pods.wait,
    witnesses: new Set([...pods.witnesses].filter((name) => !suspects.has(name))),
    evidence: { ...pods.evidence, checks: checks.length > 0 ? checks : undefined },
  };
}
