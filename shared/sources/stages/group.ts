import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { ALLOW_MIXED_PAIR, annotation, ROLLOUT_GROUP } from '../../kube/objects/metadata.ts';
import { ALPHABETS } from '../../kube/objects/name-patterns.ts';
import { digest } from '../../kube/values/digest.ts';
import { previousOf, type RolloutSpec, type Value } from './spec.ts';

// Sources that move as one share a record, whose values have a part for each. Each source keeps a record of its own,
// which only names the group. It is in the group from the one write that gives it a part.

/** On a copy: `GROUP VALUE SOURCE,SOURCE`. A workload moves once all of the group's copies that it reads have the same. */
export const GROUP_VALUE = 'kube-ripple.dev/group-value';

/** On a copy in a member that keeps its content until workloads are bound: `REASON SINCE`, and the value that it is due to get. */
export const GROUP_WAIT = 'kube-ripple.dev/group-wait';
export const WAIT_REASONS = ['AwaitingBinding', 'MixedPair'] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

export const groupRecordName = (group: string): string => `group-${group}`;

/** The group that a source asks for. */
export function groupAskedBy(source: KubeObject | undefined): string | undefined {
  const name = source && annotation(source, ROLLOUT_GROUP);
  return name !== undefined && ALPHABETS.namespace.plain.test(name) ? name : undefined;
}

/** Each as `Kind/name`. None in the record of a lone source. */
export function sourcesInGroup({ stable }: RolloutSpec): string[] {
  return Object.keys(stable?.sources ?? {}).sort();
}

export function groupMark(group: string, value: Value | undefined): string {
  return [
    group,
    digest(value, 12),
    Object.keys(value?.sources ?? {})
      .sort()
      .join(),
  ].join(' ');
}

export function sourcesInMark(mark: string): string[] {
  return mark.split(' ')[2]?.split(',') ?? [];
}

export function waitMark(reason: WaitReason, since: number, due: string): string {
  return [reason, timestamp(since), due].join(' ');
}

/** Undefined unless the copy waits for this very value. */
export function readWaitMark(
  copy: KubeObject,
  due: string,
): { reason: WaitReason; since: number } | undefined {
  const [word, time = '', ...value] = annotation(copy, GROUP_WAIT)?.split(' ') ?? [];
  const [reason, since] = [WAIT_REASONS.find((one) => one === word), Date.parse(time)];
  return reason && since > 0 && value.join(' ') === due ? { reason, since } : undefined;
}

export function allowMixedPair({ kind, metadata: { name, namespace = '' } }: KubeObject): string {
  return `kubectl annotate ${kind.toLowerCase()}/${name} -n ${namespace} ${ALLOW_MIXED_PAIR}=true`;
}

/** The group's record as if it were about this source alone. */
export function specOfPart(spec: RolloutSpec, id: string): RolloutSpec {
  const partOf = (value: Value | undefined): Value | undefined => value?.sources?.[id];
  return {
    ...spec,
    stable: partOf(spec.stable),
    candidate: partOf(spec.candidate),
    previous: partOf(previousOf(spec)),
    rejected: spec.rejected
      .flatMap((value) => partOf(value) ?? [])
      .filter((part) => digest(part) !== digest(partOf(spec.stable))),
    history: spec.history.map((run) => ({ ...run, value: partOf(run.value) ?? {} })),
  };
}

function withEachValue(
  spec: RolloutSpec,
  change: (parts: NonNullable<Value['sources']>) => Value['sources'],
): RolloutSpec {
  const changed = (value: Value): Value => ({ sources: change(value.sources ?? {}) });
  const previous = previousOf(spec);
  return {
    ...spec,
    stable: changed(spec.stable ?? {}),
    candidate: spec.candidate && changed(spec.candidate),
    previous: previous && changed(previous),
    rejected: spec.rejected.map(changed),
  };
}

/** Every value of the group gets what the new source's targets have already, so nothing rolls. */
export function withPart(group: RolloutSpec, id: string, own: RolloutSpec): RolloutSpec {
  const spec = withEachValue(group, (parts) => ({ ...parts, [id]: own.stable ?? {} }));
  const rejected = own.rejected.map((part) => ({ sources: { ...spec.stable?.sources, [id]: part } }));
  return {
    ...spec,
    rejected: [...spec.rejected, ...rejected],
    // A printed `approve --run` must never fit a later run.
    run: group.candidate ? group.run : Math.max(group.run, own.run),
    unbound: [...new Set([...group.unbound, ...own.unbound])],
    bindsMounts: (group.stable ? group.bindsMounts : true) && own.bindsMounts,
    digests: { ...group.digests, ...own.digests },
  };
}

export function withoutPart(group: RolloutSpec, id: string): RolloutSpec {
  return withEachValue(group, (parts) =>
    Object.fromEntries(Object.entries(parts).filter(([name]) => name !== id)),
  );
}
