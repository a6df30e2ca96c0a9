import { isPaused } from '../../kube/objects/metadata.ts';
import { matchesSelector } from '../../kube/objects/selector.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import type { RolloutSpec } from '../../sources/stages/record.ts';
import type { Staging } from '../../sources/stages/staging.ts';
import { countOf, parsePolicy, type RolloutPolicy, type Stage } from '../policy.ts';
import type { Target } from '../targets/target.ts';
import { givesEvidence } from './verdict.ts';

/** One stage with its targets, in the order that they are admitted. */
export interface StagePlan {
  index: number;
  stage: Stage;
  targets: Target[];
  /** How many are admitted after each batch. */
  batches: number[];
  admitted: number;
}

export function policyOf({ policy }: RolloutSpec): RolloutPolicy | undefined {
  const parsed = policy && orFault(() => parsePolicy(policy.name, policy.spec));
  return parsed instanceof InputError ? undefined : parsed;
}

/** When the last batch has soaked: at once before the first, and undefined while it is not healthy. */
export function soakEnd(spec: RolloutSpec): number | undefined {
  const { stage, healthySince } = spec.progress ?? {};
  if (stage === undefined) return 0;
  return healthySince === undefined
    ? undefined
    : Date.parse(healthySince) + (policyOf(spec)?.stages[stage]?.soak ?? 0);
}

function isIn({ namespaceSelector, workloadSelector }: Stage, { namespace, readers }: Target): boolean {
  return (
    matchesSelector(namespaceSelector ?? {}, namespace.metadata.labels) &&
    (!workloadSelector ||
      readers.some(({ object }) => matchesSelector(workloadSelector, object.metadata.labels)))
  );
}

/** The stages that have targets. Within each, those that can show a fault go first, and a broken canary before them. */
export function planStages({ stages }: RolloutPolicy, targets: Target[], staging: Staging): StagePlan[] {
  const rank = ({ name, namespace, readers }: Target): string => {
    const canTell =
      !isPaused(namespace) && readers.some((reader) => givesEvidence(reader) && !isPaused(reader.object));
    const isSound = readers.some((reader) => reader.isAffected && reader.health?.state === 'healthy');
    return (
      [!canTell && !staging.superseded.has(name), !staging.superseded.has(name), !isSound]
        .map(Number)
        .join('') + name
    );
  };
  const ranked = targets.map((target) => ({
    target,
    rank: rank(target),
    stage: stages.find((stage) => isIn(stage, target)),
  }));
  ranked.sort((one, other) => (one.rank < other.rank ? -1 : 1));
  return stages.flatMap((stage, index) => {
    const members = ranked.filter((one) => one.stage === stage).map(({ target }) => target);
    const sizes = [
      ...stage.batches.map((amount) => Math.min(countOf(amount, members.length), members.length)),
      members.length,
    ];
    const batches = sizes.filter((size, at) => size > Math.max(0, ...sizes.slice(0, at)));
    const admitted = members.filter(({ name }) => staging.admitted.has(name)).length;
    return members.length > 0 ? { index, stage, targets: members, batches, admitted } : [];
  });
}

/** Undefined when none is left. A target that appears in a stage that is over gets the change as the rollout completes. */
export function nextBatch(
  stages: StagePlan[],
  { spec, admitted }: Staging,
): { of: StagePlan; targets: Target[]; isLast: boolean } | undefined {
  const open = stages.filter(
    (one) => one.index >= (spec.progress?.stage ?? 0) && one.admitted < one.targets.length,
  );
  const [of] = open;
  if (!of || spec.progress?.isLastBatch) return undefined;
  const size = of.batches.find((count) => count > of.admitted) ?? of.targets.length;
  const targets = of.targets.filter(({ name }) => !admitted.has(name)).slice(0, size - of.admitted);
  return { of, targets, isLast: open.length === 1 && size === of.targets.length };
}
