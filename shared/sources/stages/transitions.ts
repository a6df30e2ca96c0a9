import { timestamp } from '../../kube/objects/conditions.ts';
import { digest } from '../../kube/values/digest.ts';
import { describeValue, EMPTY_SPEC, type Explanation, type RolloutSpec, type Value } from './spec.ts';

// The ways in which a run ends.

const KEPT_HISTORY = 20;
const KEPT_ALERTS = 100;
/** Each keeps a version from being pruned. */
const KEPT_REJECTIONS = 10;

/** Ends the run, which admits nobody any more. */
export function ended(
  spec: RolloutSpec,
  value: Value,
  outcome: Explanation & Pick<RolloutSpec['history'][number], 'result'>,
  now: number,
): RolloutSpec {
  const { evidence, change } = spec.progress ?? {};
  const history = [
    { run: spec.run, value, ...outcome, evidence, change, endedAt: timestamp(now) },
    ...spec.history,
  ].slice(0, KEPT_HISTORY);
  const { stable, previous, rejected, unbound, bindsMounts, run, orphanedAt, digests, actions, group } = spec;
  const kept = { stable, previous, rejected, unbound, bindsMounts, run, orphanedAt, digests, actions, group };
  // An alert outlives the change that set it off. It must not pass for an old one when the next change is as bad.
  const alerts = spec.checks?.filter(({ id, target }) => id && target && outcome.result !== 'Complete');
  const next = {
    ...EMPTY_SPEC,
    ...kept,
    history,
    checks: alerts?.length ? alerts.slice(0, KEPT_ALERTS) : undefined,
  };
  const returning = [...spec.admitted, ...spec.superseded, ...(spec.returning ?? [])];
  return outcome.result === 'RolledBack' && returning.length > 0
    ? { ...next, returning, baselines: spec.baselines }
    : next;
}

/** Makes `value` what every target gets. */
export function completed(spec: RolloutSpec, value: Value, cause: Explanation, now: number): RolloutSpec {
  const next = ended(spec, value, { result: 'Complete', ...cause }, now);
  return { ...next, stable: value, previous: spec.stable, unbound: [] };
}

export function rejecting(spec: RolloutSpec, value: Value, cause: Explanation, now: number): RolloutSpec {
  return {
    ...ended(spec, value, { result: 'RolledBack', ...cause }, now),
    rejected: [value, ...spec.rejected].slice(0, KEPT_REJECTIONS),
  };
}

/** Makes `value` stable until somebody resumes, so that what follows is staged against it. Undefined if it is already. */
export function heldAt(spec: RolloutSpec, value: Value, now: number): RolloutSpec | undefined {
  const left = spec.candidate ?? (digest(spec.stable) === digest(value) ? undefined : (spec.stable ?? value));
  const outcome = {
    result: 'RolledBack',
    reason: 'Held',
    message: `it is held at ${describeValue(value)}`,
  } as const;
  return left && { ...ended(spec, left, outcome, now), stable: value, unbound: [] };
}
