import { aboutObject, type News, type NewsData } from '../../events/news.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { EventReason } from '../../kube/objects/notice.ts';
import { digest } from '../../kube/values/digest.ts';
import { standingOf, type Roll, type Tally } from '../../reporting/metrics/tally.ts';
import { CURRENT, type Assessment } from '../../runtime/plan.ts';
import {
  describeValue,
  EMPTY_SPEC,
  type Rollout,
  type RolloutSpec,
  type Value,
} from '../../sources/stages/record.ts';
import type { ObservedRollout } from '../observe.ts';
import type { RolloutPlan } from './rollout.ts';
import type { Step } from './run.ts';

/** A run that ended longer ago is no news to a receiver that was not told of its start. */
const NEWS_FOR_MS = 3_600_000;
/** These Warnings are told as `halted` and `rolled-back`. */
const TOLD_AS_ROLLOUT = ['RolloutHalted', 'MissingKey', 'RolledBack'] satisfies EventReason[];

type Run = RolloutSpec['history'][number];

/** All of it follows from the record as it is stored, so a look after a crash finds what the crash kept from being told. */
function newsOf(source: KubeObject, { object: record, spec }: Rollout, step: Step, now: number): News[] {
  const { candidate, history, progress } = spec;
  const idOf = (...facts: unknown[]): string => digest([record.metadata.uid, ...facts]);
  const about = (run: number, value?: Value): Pick<NewsData, 'object' | 'run' | 'value'> => ({
    object: aboutObject(source),
    run,
    value: value && describeValue(value),
  });
  const start = (run: number, value: Value, at: string | undefined): News => ({
    id: idOf(run),
    type: 'rollout.started',
    at: Date.parse(at ?? '') || undefined,
    data: { ...about(run, value), reason: 'Started', message: `${describeValue(value)} is rolling out` },
  });
  const end = (one: Run): News[] => {
    const { run, value, result, reason, message, endedAt } = one;
    if (result === 'Superseded') return [];
    const type = result === 'Complete' ? 'rollout.completed' : 'rollout.rolled-back';
    const fix = one === history[0] && step.phase === 'RolledBack' ? step.fix : undefined;
    const data = { ...about(run, value), reason, message, fix };
    return [{ id: idOf(run, value, result, endedAt), type, at: Date.parse(endedAt) || undefined, data }];
  };
  // A hold or `resume --now` ends a run that never started, under the number of the one before.
  const hadStarted = (one: Run): boolean =>
    one.run > 0 && history.findLast(({ run }) => run === one.run) === one;
  const past = history.toReversed().flatMap((one): News[] => {
    if (now - Date.parse(one.endedAt) < NEWS_FOR_MS)
      return [...(hadStarted(one) ? [start(one.run, one.value, one.endedAt)] : []), ...end(one)];
    return one === history[0] ? end(one).map((news) => ({ ...news, onlyAfter: idOf(one.run) })) : [];
  });
  const { phase, reason, message, fix, stage } = step;
  const stop: News = {
    id: idOf(spec.run, phase, reason, stage, spec.admitted.length, progress?.resumedAt),
    type: phase === 'Halted' ? 'rollout.halted' : 'rollout.waiting',
    data: { ...about(spec.run, candidate), reason, message, fix, stage },
  };
  // A wait that has a Warning is told as that problem.
  const hasStopped = phase === 'Halted' || (phase === 'Waiting' && candidate && !step.event);
  return [
    ...past,
    ...(candidate ? [start(spec.run, candidate, progress?.startedAt)] : []),
    ...(hasStopped ? [stop] : []),
  ];
}

function assess({ phase, reason }: Step, { candidate }: RolloutSpec): Assessment {
  if (reason === 'Held') return { state: 'held', reason };
  if (reason === 'Paused') return { state: 'blocked', reason };
  return candidate || phase === 'Progressing' || phase === 'Waiting'
    ? { state: 'behind', reason: 'Staged' }
    : CURRENT;
}

function rollOf({ run, candidate, progress, history: [last] }: RolloutSpec): Roll | undefined {
  if (candidate) return { id: String(run), editedAt: Date.parse(progress?.startedAt ?? '') || undefined };
  // Not `Expedited`, which waits for no pod.
  return last?.reason === 'Complete'
    ? { id: String(last.run), healthyAt: Date.parse(last.endedAt) }
    : undefined;
}

/** A staged source counts as one object and one rollout, however many targets it has. */
export function tallyRollout(
  { step, statuses }: RolloutPlan,
  { source, record, now }: ObservedRollout,
): Tally {
  if (!step || !source) return { concern: 'rollout', standings: [] };
  const spec = record?.spec ?? EMPTY_SPEC;
  const roll = rollOf(spec);
  const standing = standingOf(source, statuses[0] ?? assess(step, spec));
  return {
    concern: 'rollout',
    standings: [{ ...standing, phase: step.phase, changedAt: roll?.editedAt, roll }],
    news: record && newsOf(source, record, step, now),
    tells: TOLD_AS_ROLLOUT,
  };
}
