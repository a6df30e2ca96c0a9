import { conditionsOf, withCondition, type Condition } from '../../kube/objects/conditions.ts';
import { STAGED_ROLLOUTS } from '../../kube/objects/resources.ts';
import type { Patch } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { describeValue, type Rollout, type RolloutSpec } from '../../sources/stages/record.ts';
import type { Step } from './run.ts';

export interface StageSummary {
  name: string;
  /** How many of its targets are admitted after each batch. */
  batches: number[];
  admitted: number;
}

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
function conditionsFor({ object }: Rollout, { phase, reason, ...fault }: Step, now: number): Condition[] {
  const holds = {
    Ready: phase === 'Complete' || reason === 'Reverted',
    Complete: phase === 'Complete',
    Halted: phase === 'Halted',
    RolledBack: phase === 'RolledBack',
  };
  const { generation: observedGeneration } = object.metadata;
  return Object.entries(holds).reduce(
    (all, [type, isTrue]) =>
      withCondition(
        all,
        {
          type,
          status: isTrue ? 'True' : 'False',
          reason,
          message: type === 'Ready' ? sentence(fault) : undefined,
          observedGeneration,
        },
        now,
      ),
    conditionsOf(object),
  );
}

export function planRecordStatus(record: Rollout, step: Step, now: number): Patch[] {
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
