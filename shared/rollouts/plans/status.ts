import { type Condition, conditionsOf, withCondition } from '../../kube/objects/conditions.ts';
import { identify, placeholder } from '../../kube/objects/kube-object.ts';
import { STAGED_ROLLOUTS } from '../../kube/objects/resources.ts';
import type { Patch } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { asCondition, type Roll, type StageSummary, type Status } from '../../runtime/plan.ts';
import type { RolloutRecord } from '../../sources/stages/record.ts';
import { describeEvidence, describeValue, type RolloutSpec } from '../../sources/stages/spec.ts';
import type { ObservedStaged } from '../observation.ts';
import { assessStep, type RolloutStep } from './step.ts';

export function stagesOf({ progress, admitted: { length } }: RolloutSpec): StageSummary[] | undefined {
  // Stages fill in order.
  let left = length;
  return progress?.stages?.map(({ name, batches }) => {
    const admitted = Math.min(left, batches.at(-1) ?? 0);
    left -= admitted;
    return { name, batches, admitted };
  });
}

/** `Ready`: every target gets what the source has. The others each say whether it is in that phase. */
function conditionsFor({ object }: RolloutRecord, step: RolloutStep, now: number): Condition[] {
  const { phase, reason } = step;
  const holds = {
    Ready: phase === 'Complete' || (phase === 'RolledBack' && reason === 'Reverted'),
    Complete: phase === 'Complete',
    Halted: phase === 'Halted',
    RolledBack: phase === 'RolledBack',
  };
  return Object.entries(holds).reduce(
    (all, [type, isTrue]) =>
      withCondition(all, asCondition(type, isTrue, type === 'Ready' ? step : { reason }, object), now),
    conditionsOf(object),
  );
}

export function planRecordStatus(record: RolloutRecord, step: RolloutStep, now: number): Patch[] {
  const {
    object: { apiVersion, kind, metadata, status: before },
    spec,
  } = record;
  const stages = stagesOf(spec);
  const total = stages?.reduce((sum, { batches }) => sum + (batches.at(-1) ?? 0), 0);
  const status = {
    observedGeneration: metadata.generation,
    phase: step.phase,
    reason: step.reason,
    message: sentence(step),
    stable: spec.stable && describeValue(spec.stable),
    candidate: spec.candidate && describeValue(spec.candidate),
    stage: step.stage,
    admitted: total === undefined ? undefined : `${spec.admitted.length}/${total}`,
    stages,
    conditions: conditionsFor(record, step, now),
  };
  if (digest(status) === digest(before)) return [];
  const object = { apiVersion, kind, metadata };
  return [
    {
      verb: 'patch',
      resource: STAGED_ROLLOUTS,
      subresource: 'status',
      object,
      desired: { ...object, status },
      summary: `${step.phase}: ${step.message}`,
    },
  ];
}

function rollOf({ run, candidate, progress, history: [last] }: RolloutSpec): Roll | undefined {
  if (candidate) return { id: String(run), editedAt: Date.parse(progress?.startedAt ?? '') || undefined };
  // Not `Expedited`, which waits for no pod.
  return last?.reason === 'Complete'
    ? { id: String(last.run), healthyAt: Date.parse(last.endedAt) }
    : undefined;
}

/** A staged source has one node for its rollout, however many targets it has. */
export function rolloutStatus(
  { source, group, recordKey, staging }: ObservedStaged,
  step: RolloutStep,
): Status {
  const { candidate, progress, history } = staging.spec;
  const roll = rollOf(staging.spec);
  const evidence = step.evidence ?? (candidate ? progress?.evidence : history[0]?.evidence);
  return {
    ...assessStep(step),
    object: placeholder(STAGED_ROLLOUTS.kind, recordKey),
    role: 'rollout',
    parent: identify(group?.asked ?? source),
    phase: step.phase,
    evidence: evidence && describeEvidence(evidence),
    stages: stagesOf(step.spec ?? staging.spec),
    changedAt: roll?.editedAt,
    roll,
  };
}
