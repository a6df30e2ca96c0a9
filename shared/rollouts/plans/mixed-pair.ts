// A group's copies are written one by one. Where no `admit` binds Pods, one that reads them by their plain names could start
// in between. So its workload is bound to stable first, and one that cannot be bound does not get such a change.
import { timestamp } from '../../kube/objects/conditions.ts';
import { resumeCommand } from '../../runtime/plan.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { withProgress } from '../../sources/stages/transitions.ts';
import type { ObservedStaged } from '../observation.ts';
import type { RolloutPolicy } from '../policy.ts';
import { asideOf, type Reader, type Target } from '../targets/target.ts';
import { membersWith } from './absence.ts';
import { stateBefore } from './baseline.ts';
import type { Batch } from './batches.ts';
import { progressing, type RolloutStep } from './step.ts';

function readersAtRisk(target: Target, isBinding: boolean, now: number): Reader[] {
  // Its ReplicaSet with the plain names makes Pods until the roll is over. One that fails anyway may never get there.
  const hasOldPods = (reader: Reader): boolean =>
    reader.replicas?.outdated.some(({ state }) => state !== 'lost') === true &&
    stateBefore(reader, now) !== 'f';
  return target.readers
    .filter((reader) => target.lacksAdmit && reader.takesSeveral && !asideOf(target, reader))
    .filter((reader) => reader.plainName ?? (isBinding && hasOldPods(reader)));
}

export function mixedPairIn(
  { targets }: Batch,
  { source, staging: { spec }, now }: ObservedStaged,
  { deadline }: RolloutPolicy,
): RolloutStep | undefined {
  const { binding = [], bindingSince = '' } = spec.progress ?? {};
  const atRisk = targets.flatMap((target) =>
    readersAtRisk(target, binding.includes(target.name), now).map((reader) => ({
      ...reader,
      place: target.name,
    })),
  );
  const first = atRisk.find(({ plainName }) => plainName === 'kept') ?? atRisk[0];
  if (!first) return undefined;
  const name = `${kindAndName(first.object)} in ${first.place}`;
  const halted = (why: string, fix: string): RolloutStep => ({
    phase: 'Halted',
    reason: 'MixedPair',
    event: 'RolloutHalted',
    message: `${name} ${why}, so a Pod could start with only a part of this change`,
    fix: `${fix}; or accept that, and skip the stages: ${resumeCommand(source)} --now`,
  });
  if (first.plainName === 'kept')
    return halted(
      'keeps the plain names of its config, and its cluster has no admit',
      'change one source at a time, or install kube-ripple in that cluster',
    );
  const all = [...new Set([...binding, ...atRisk.map(({ place }) => place)])];
  const since = all.length > binding.length ? timestamp(now) : bindingSince;
  if (now > Date.parse(since) + deadline)
    return halted('still has Pods that name no version', 'let its rollout finish and this goes on');
  return {
    ...progressing(
      'AwaitingBinding',
      `${name} is first bound to the config that it has, which rolls it once`,
    ),
    spec: {
      ...withProgress(spec, { binding: all, bindingSince: since }),
      members: membersWith(spec, targets),
    },
  };
}
