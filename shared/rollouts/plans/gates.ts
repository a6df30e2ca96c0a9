import { timestamp } from '../../kube/objects/conditions.ts';
import { commandFor, earliest, resumeCommand } from '../../runtime/plan.ts';
import { approvalOf, describeValue, type Value } from '../../sources/stages/spec.ts';
import { obstacleOf } from '../../workloads/health.ts';
import type { ObservedStaged } from '../observation.ts';
import { nextOpening, type RolloutPolicy } from '../policy.ts';
import { asideOf, type Reader, type Target } from '../targets/target.ts';
import { stateBefore } from './baseline.ts';
import { type Batch, namesOf } from './batches.ts';
import { progressing, type RolloutStep, waiting } from './step.ts';

// What may keep the next batch from starting.

function missingKeyIn({ targets }: ObservedStaged, candidate: Value): RolloutStep | undefined {
  const lacking = targets.filter(({ readers }) => readers.some(({ lacks }) => lacks !== undefined));
  const key = lacking[0]?.readers.find(({ lacks }) => lacks !== undefined)?.lacks;
  if (key === undefined) return undefined;
  const message = `${describeValue(candidate)} lacks the key ${key}, which is required in ${namesOf(lacking)}`;
  return {
    phase: 'Halted',
    reason: 'MissingKey',
    event: 'MissingKey',
    message,
    fix: 'put the key back, or first stop reading it',
  };
}

function closedWindow({ source, now }: ObservedStaged, { windows }: RolloutPolicy): RolloutStep | undefined {
  const opening = nextOpening(windows, now);
  if (opening <= now) return undefined;
  const message = `no window is open${opening < Infinity ? ` before ${timestamp(opening)}` : ''}`;
  return {
    ...waiting('AwaitingWindow', { message, fix: `in an emergency: ${resumeCommand(source)} --now` }),
    requeueAt: earliest([opening]),
  };
}

/**
 * A workload takes one unproven change at a time, so that blame is clear. Another owner's change holds ours up only
 * until the deadline.
 */
function busyReader(
  { targets }: Batch,
  { source, staging, now }: ObservedStaged,
  { deadline }: RolloutPolicy,
): RolloutStep | undefined {
  const { passedAt, startedAt = '' } = staging.spec.progress ?? {};
  const isPatient = now < Date.parse(passedAt ?? startedAt) + deadline;
  const due = (target: Target): Reader[] =>
    target.readers.filter((reader) => reader.isAffected && !reader.hasCandidate && !asideOf(target, reader));
  const rival = targets
    .flatMap(due)
    .find(({ rival: one }) => one && (isPatient || one.namespace === source.metadata.namespace))?.rival;
  if (rival) {
    const whose = rival.namespace === source.metadata.namespace ? rival.name : 'another source';
    return progressing(
      'AwaitingTurn',
      `a workload takes one change at a time, and the rollout of ${whose} comes first`,
    );
  }
  const isRolling = (reader: Reader): boolean =>
    reader.replicas !== undefined &&
    stateBefore(reader, now) === 'p' &&
    !obstacleOf(reader.replicas) &&
    [...reader.replicas.updated, ...reader.replicas.outdated].some(({ node }) => node);
  const rolling = isPatient ? targets.filter((target) => due(target).some(isRolling)) : [];
  return rolling.length > 0
    ? progressing('AwaitingPods', `it waits for the pods that are starting in ${namesOf(rolling)}`)
    : undefined;
}

export function stopBefore(
  batch: Batch,
  observed: ObservedStaged,
  candidate: Value,
  policy: RolloutPolicy,
): RolloutStep | undefined {
  const {
    source,
    staging: { spec, isReturn },
  } = observed;
  const { name, approval } = batch.of.stage;
  const unapproved =
    approval && !spec.approvals.includes(approvalOf(spec, name))
      ? waiting('AwaitingApproval', {
          message: `the stage ${name} needs approval`,
          fix: `${commandFor('approve', source)} --run ${spec.run}`,
        })
      : undefined;
  // Whoever takes a change back waits for nobody. It is still judged: the old value may no longer work.
  const permission = isReturn ? undefined : (unapproved ?? closedWindow(observed, policy));
  return missingKeyIn(observed, candidate) ?? permission ?? busyReader(batch, observed, policy);
}
