import { timestamp } from '../../kube/objects/conditions.ts';
import { digest } from '../../kube/values/digest.ts';
import { lastOf } from '../../runtime/plan.ts';
import type { CheckResult } from '../../sources/stages/spec.ts';
import { RETRY_PATIENCE_MS } from '../../workloads/pods.ts';
import type { ObservedStaged } from '../observation.ts';
import type { RolloutPolicy } from '../policy.ts';
import { readAlerts } from './alerts-plan.ts';
import type { Answer, HookResult } from './answers.ts';
import { readQuery } from './query-plan.ts';
import type { Reading } from './reading.ts';
import { ALERTS, type Check } from './schema.ts';
import { checksFor, type Subject, subjectsOf } from './subjects-plan.ts';

// Turns answers into the results that the record keeps. Only the function has answers; commands read the results.

/** With the names of 10,000 targets, this many still fit in one record. */
const MOST_RESULTS = 300;
const WORST_FIRST: CheckResult['state'][] = ['failed', 'unknown', 'watching', 'passed', 'pending', 'excused'];

export const isAgainst = ({ state }: CheckResult): boolean =>
  ['pending', 'excused', 'failed'].includes(state);

interface Occasion {
  observed: ObservedStaged;
  policy: RolloutPolicy;
  subjects: Subject[];
  /** Whether the Pods of the batch have passed, so that only checks are left. */
  havePodsPassed: boolean;
}

function resultsOf(check: string, readings: Reading[], { observed, policy }: Occasion): CheckResult[] {
  const {
    staging: { spec },
    now,
  } = observed;
  const { run, progress } = spec;
  const results = readings.map(({ state, target, id, doubt, describe, ...reading }): CheckResult => {
    const before = spec.checks?.find(
      (one) =>
        one.run === run &&
        one.check === check &&
        one.target === target &&
        one.id === id &&
        (target ?? one.state === state),
    );
    const since = before ? Date.parse(before.since) : (reading.since ?? now);
    // A Pod that has just started is slow for a moment, and an outage is not seen in all targets at once.
    const lasted = now - Math.max(since, Date.parse(progress?.resumedAt ?? '') || 0);
    const breach = lasted >= Math.min(RETRY_PATIENCE_MS, policy.deadline / 2) ? 'failed' : 'pending';
    return {
      check,
      run,
      target,
      id,
      doubt,
      state: state === 'breached' ? breach : state,
      since: timestamp(since),
      message: describe(since),
    };
  });
  // One alert on each of a workload's Pods is one result.
  return [
    ...new Map(
      inOrder(results)
        .toReversed()
        .map((one) => [digest([one.target, one.id]), one]),
    ).values(),
  ];
}

function inOrder(results: CheckResult[]): CheckResult[] {
  const rank = ({ state, since, check, target = '', id = '' }: CheckResult): string =>
    `${WORST_FIRST.indexOf(state)} ${since} ${check} ${target} ${id}`;
  return results.toSorted((one, other) => (rank(one) < rank(other) ? -1 : 1));
}

/** From when Prometheus would have shown a fault of the batch. Pods that keep being replaced put it off only so long. */
function watchedUntil({ observed, policy, subjects }: Occasion): number {
  const {
    staging: { spec },
    settings,
  } = observed;
  const readyAt = lastOf(subjects.flatMap(({ isPast, readyAt: at }) => (isPast ? [] : at)));
  const soak = policy.stages[spec.progress?.stage ?? -1]?.soak ?? 0;
  const atLatest = Math.max(...subjects.map(({ changedAt }) => changedAt)) + soak + policy.deadline;
  return readyAt === undefined ? 0 : Math.min(readyAt + 1000, atLatest) + (settings.prometheus?.delay ?? 0);
}

const GAP = 'gap';

/**
 * A Prometheus that has just come back has scraped nothing yet, and an alert that has just cleared may have been lost in
 * a restart. So after either, it is watched as long as after the change.
 */
function watchedAfterGap(stored: CheckResult[], { settings, now }: ObservedStaged): number {
  const hasJustEnded = stored.some((one) => isAgainst(one) || (one.id === GAP && one.state === 'unknown'));
  return hasJustEnded
    ? now + (settings.prometheus?.delay ?? 0)
    : Date.parse(stored.find(({ id }) => id === GAP)?.since ?? '') || 0;
}

const storedOf = (check: string, { staging: { spec } }: ObservedStaged): CheckResult[] =>
  (spec.checks ?? []).filter((one) => one.check === check && one.run === spec.run);

/** Without an answer, what stood against the change still does, and gets no worse. */
function fromPrometheus<Value>(
  check: string,
  answer: Answer<Value> | undefined,
  read: (value: Value) => Reading[],
  occasion: Occasion,
): CheckResult[] {
  const { observed, havePodsPassed } = occasion;
  if (!answer) return storedOf(check, observed);
  if (answer.fault !== undefined) {
    const message = `${check === ALERTS ? 'the alerts are' : `the query ${check} is`} not known: ${answer.fault}`;
    const unknown = resultsOf(check, [{ state: 'unknown', id: GAP, describe: () => message }], occasion);
    return [...storedOf(check, observed).filter(isAgainst), ...unknown];
  }
  const results = resultsOf(check, read(answer), occasion);
  const afterGap = results.some(isAgainst) ? 0 : watchedAfterGap(storedOf(check, observed), observed);
  const until = Math.max(watchedUntil(occasion), afterGap);
  if (answer.askedAt >= until) return results;
  // The first query comes before the first scrape, so no data is no news yet.
  const message = `Prometheus is watched until ${timestamp(until)}`;
  const watching = {
    check,
    run: observed.staging.spec.run,
    id: afterGap > 0 ? GAP : undefined,
    state: 'watching',
    message,
    since: timestamp(until),
  } as const;
  return [...results.filter(isAgainst), ...(havePodsPassed || afterGap > 0 ? [watching] : [])];
}

/** A hook's word is for one batch, and after a retry it is asked again. */
const batchOf = ({ staging: { spec } }: ObservedStaged): string =>
  digest([spec.admitted.length, spec.progress?.resumedAt], 8);

export function hookHasDecided({ name }: Check, observed: ObservedStaged): boolean {
  return storedOf(name, observed).some(({ id, state }) => id === batchOf(observed) && state !== 'unknown');
}

function fromHook(check: Check, answer: Answer<HookResult> | undefined, occasion: Occasion): CheckResult[] {
  const { observed } = occasion;
  const [{ name }, id] = [check, batchOf(observed)];
  if (!answer || hookHasDecided(check, observed))
    return storedOf(name, observed).filter((one) => one.id === id);
  const STATES = { pass: 'passed', fail: 'failed', later: 'unknown' } as const;
  const WORDS = { pass: 'passed', fail: 'failed', later: 'is still running' };
  if (answer.fault !== undefined)
    return resultsOf(
      name,
      [{ id, state: 'unknown', describe: () => `the check ${name} has no result: ${answer.fault}` }],
      occasion,
    );
  const message = `the check ${name} ${WORDS[answer.result]}${answer.message ? ` (${answer.message})` : ''}`;
  const results = resultsOf(name, [{ id, state: STATES[answer.result], describe: () => message }], occasion);
  return results.map((one) => (answer.result === 'later' ? { ...one, isRunning: true } : one));
}

/** Those of this run, as of now. */
export function checkResults(
  observed: ObservedStaged,
  policy: RolloutPolicy,
  havePodsPassed: boolean,
): CheckResult[] {
  const {
    answers,
    staging: { spec },
  } = observed;
  if (!answers) return (spec.checks ?? []).filter(({ run }) => run === spec.run);
  const { alerts: rules, checks } = checksFor(observed, policy);
  const subjects = subjectsOf(observed, policy);
  const occasion = { observed, policy, subjects, havePodsPassed };
  const known = (spec.checks ?? []).filter(({ check }) => check === ALERTS);
  const results = [
    ...(rules
      ? fromPrometheus(
          ALERTS,
          answers.alerts,
          (one) => readAlerts(one, subjects, { observed, rules, known }),
          occasion,
        )
      : []),
    ...checks.flatMap((check) =>
      check.hook === undefined
        ? fromPrometheus(
            check.name,
            answers.queries.get(check.name),
            (one) => readQuery(check, one, subjects),
            occasion,
          )
        : fromHook(check, answers.hooks.get(check.name), occasion),
    ),
  ];
  return inOrder(results).slice(0, MOST_RESULTS);
}

/** What the record is to hold. A value moves with every scrape, and that alone is not worth a write. */
export function toStore(
  results: CheckResult[],
  { staging: { spec } }: ObservedStaged,
): CheckResult[] | undefined {
  const all = [...results, ...(spec.checks ?? []).filter(({ run }) => run !== spec.run)];
  const gist = (some: CheckResult[] = []): string =>
    digest(
      some.map((one) => ({ ...one, message: one.state === 'unknown' && !one.isRunning ? one.message : '' })),
    );
  return gist(all) === gist(spec.checks) ? spec.checks : all;
}
