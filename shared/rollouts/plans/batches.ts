import { HUB } from '../../kube/objects/name-patterns.ts';
import { matchesSelector } from '../../kube/objects/selector.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import { listed } from '../../kube/values/text.ts';
import { CLUSTER_LABEL } from '../../members/record.ts';
import type { Remote } from '../../runtime/context.ts';
import type { RolloutSpec } from '../../sources/stages/spec.ts';
import type { Staging } from '../../sources/stages/staging.ts';
import { obstacleOf } from '../../workloads/health.ts';
import { isPodReady } from '../../workloads/pods.ts';
import { countOf, parsePolicy, type RolloutPolicy, type Stage } from '../policy.ts';
import { asideOf, type Reader, type Target } from '../targets/target.ts';
import { stateBefore } from './baseline.ts';

/** One stage with its targets, in the order that they are admitted. */
export interface StagePlan {
  index: number;
  stage: Stage;
  targets: Target[];
  /** How many are admitted after each batch. */
  batches: number[];
  admitted: number;
}

export interface Batch {
  of: StagePlan;
  targets: Target[];
  isLast: boolean;
}

export function policyOf({ policy }: RolloutSpec): RolloutPolicy | undefined {
  const parsed = policy && orFault(() => parsePolicy(policy.name, policy.spec));
  return parsed instanceof InputError ? undefined : parsed;
}

/** The hub has only the label with its name. */
export function selectsCluster({ clusterSelector = {} }: Stage, member?: Pick<Remote, 'labels'>): boolean {
  return matchesSelector(clusterSelector, member?.labels ?? { [CLUSTER_LABEL]: HUB });
}

function isIn(stage: Stage, { member, namespace, readers }: Target): boolean {
  const { namespaceSelector, workloadSelector } = stage;
  return (
    selectsCluster(stage, member) &&
    matchesSelector(namespaceSelector ?? {}, namespace.metadata.labels) &&
    (!workloadSelector ||
      readers.some(({ object }) => matchesSelector(workloadSelector, object.metadata.labels)))
  );
}

/** How well a target can show a fault: 0 for healthy pods, up to `SILENT` for none at all. */
const SILENT = 4;

function weaknessOf(target: Target, now: number): number {
  const of = (reader: Reader): number => {
    if (!reader.isAffected || asideOf(target, reader)) return SILENT;
    const state = stateBefore(reader, now);
    const { replicas, reloadsAt } = reader;
    const isCalm =
      replicas?.updated.every((pod) => isPodReady(pod) && pod.restarts === 0) && !obstacleOf(replicas);
    // An app need not read a mounted file again, so its staying ready says less.
    return { h: isCalm && reloadsAt === undefined ? 0 : 1, c: 0, p: 2, f: 3, u: SILENT }[state];
  };
  return Math.min(SILENT, ...target.readers.map(of));
}

/** The stages that have targets. Within each, those that can show a fault go first, and a broken canary before them. */
export function planStages(
  { stages }: RolloutPolicy,
  targets: Target[],
  staging: Staging,
  now: number,
): StagePlan[] {
  const rank = (target: Target): string => {
    const isLater = !staging.superseded.has(target.name) || target.aside !== undefined;
    return `${Number(isLater)}${weaknessOf(target, now)}${target.name}`;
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
export function nextBatch(stages: StagePlan[], { spec, admitted }: Staging, now: number): Batch | undefined {
  const open = stages.filter(
    (one) => one.index >= (spec.progress?.stage ?? 0) && one.admitted < one.targets.length,
  );
  const [of] = open;
  if (!of || spec.progress?.isLastBatch) return undefined;
  const size = of.batches.find((count) => count > of.admitted) ?? of.targets.length;
  const left = of.targets.filter(({ name }) => !admitted.has(name));
  const { stage, testedStage, wasSilent } = spec.progress ?? {};
  // After a batch that gave no evidence comes one more target that may, and not the next batch.
  const witness =
    wasSilent && (of.index === stage || testedStage === undefined)
      ? left.find((target) => weaknessOf(target, now) < SILENT)
      : undefined;
  const targets = witness ? [witness] : left.slice(0, size - of.admitted);
  return { of, targets, isLast: open.length === 1 && targets.length === left.length };
}

export const namesOf = (targets: Target[]): string => listed(targets.map(({ name }) => name).sort());
