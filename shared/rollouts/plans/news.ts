import { aboutObject, type News, type NewsData } from '../../events/news.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { EventReason } from '../../kube/objects/notice.ts';
import { digest } from '../../kube/values/digest.ts';
import type { RolloutRecord } from '../../sources/stages/record.ts';
import { describeValue, type RolloutSpec, type Value } from '../../sources/stages/spec.ts';
import type { RolloutStep } from './step.ts';

/** A run that ended longer ago is no news to a receiver that was not told of its start. */
const NEWS_FOR_MS = 3_600_000;
/** A rollback whose pods are back by then is told in one message. */
const QUICK_ROLLBACK_MS = 20_000;

/** These Warnings are told as `halted` and `rolled-back`. */
export const TOLD_AS_ROLLOUT = [
  'RolloutHalted',
  'MissingKey',
  'Exposed',
  'RolledBack',
] satisfies EventReason[];

const STOPS: Partial<Record<RolloutStep['phase'], News['type']>> = {
  Halted: 'rollout.halted',
  RollingBack: 'rollout.rolling-back',
};

type Run = RolloutSpec['history'][number];

function hasStopped(
  { candidate, history }: RolloutSpec,
  { phase, event }: RolloutStep,
  now: number,
): boolean {
  if (phase === 'RollingBack') return now > Date.parse(history[0]?.endedAt ?? '') + QUICK_ROLLBACK_MS;
  // A wait that has a Warning is told as that problem.
  return phase === 'Halted' || (phase === 'Waiting' && candidate !== undefined && !event);
}

/** All of it follows from the record as it is stored, so a reconcile after a crash finds what the crash kept from being told. */
export function rolloutNews(
  source: KubeObject,
  { object: record, spec }: RolloutRecord,
  step: RolloutStep,
  now: number,
): News[] {
  const { candidate, history, progress } = spec;
  const idOf = (...facts: unknown[]): string => digest([record.metadata.uid, ...facts]);
  const about = (run: number, value?: Value): Pick<NewsData, 'object' | 'run' | 'value' | 'change'> => ({
    change:
      run === spec.run && candidate ? progress?.change : history.findLast((one) => one.run === run)?.change,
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
    if (result === 'Superseded' || (one === history[0] && (spec.returning ?? step.reason === 'Exposed')))
      return [];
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
    type: STOPS[phase] ?? 'rollout.waiting',
    data: {
      ...about(spec.run, candidate ?? (phase === 'RollingBack' ? history[0]?.value : undefined)),
      reason,
      message,
      fix,
      stage,
    },
  };
  return [
    ...past,
    ...(candidate ? [start(spec.run, candidate, progress?.startedAt)] : []),
    ...(hasStopped(spec, step, now) ? [stop] : []),
  ];
}
