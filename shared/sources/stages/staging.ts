import { placeName, type KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForStages, policyNameOf } from '../../kube/objects/metadata.ts';
import { digest } from '../../kube/values/digest.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import type { Remote } from '../../runtime/context.ts';
import { type Assessment, holdAdvice, resumeCommand } from '../../runtime/plan.ts';
import type { Version } from '../versions/version.ts';
import { groupMark } from './group.ts';
import { type RolloutRecord } from './record.ts';
import { EMPTY_SPEC, previousOf, type RolloutSpec, type Value, wasRolledBack } from './spec.ts';

/** On a copy that became versioned only because its source is staged: workloads are first bound with its next content. */
export const AWAITS_ADMISSION = 'kube-ripple.dev/awaits-admission';
/** On a copy whose content came by a rollback: its workloads need not wait for a wave. */
export const ROLLED_BACK_COPY = 'kube-ripple.dev/rolled-back';

export type Locate = (value: Value | undefined) => Value | undefined;

/** What decides which value each target of one source gets. */
export interface Staging {
  source: KubeObject;
  spec: RolloutSpec;
  group?: RolloutRecord['group'];
  /** Which of the record's values the source has now. `unknown`: `rollout` has yet to see its last edit. */
  sourceIs: 'stable' | 'candidate' | 'rejected' | 'unknown';
  sourceValue?: Value;
  /** Whether the source has gone back to what was stable before. */
  isReturn: boolean;
  /** The lists of `spec`, for asking about thousands of targets. */
  admitted: ReadonlySet<string>;
  superseded: ReadonlySet<string>;
  /** Set during a hold. With no value, the hold cannot be followed yet. */
  hold?: { value?: Value };
  /** Finds a value of config by its content. */
  locate?: Locate;
  /** For whoever stores the record. */
  withDigests?: (spec: RolloutSpec) => RolloutSpec;
}

/** What one target may have. */
export interface Offer {
  /** Undefined: it stays as it is. */
  value?: Value;
  /** For a target that is to stay, but has nothing of ours: a new or damaged one. */
  stable?: Value;
  isRollback: boolean;
  /** Of a source in a group: what tells the copies that belong together. */
  mark?: string;
  /** Why that is not what the source has. Undefined if it is. */
  lag?: Assessment & Fault;
}

/** A record outlives an annotation that a replace has dropped. Only "off" opts out at once. */
export function isStaged(source: KubeObject, record: RolloutRecord | undefined): boolean {
  return asksForStages(source) || (record !== undefined && policyNameOf(source) !== false);
}

/** `isCurrent`: whether the source has this value now. */
export function stagingOf(
  source: KubeObject,
  record: RolloutRecord | undefined,
  {
    isCurrent,
    hold,
    locate,
    withDigests,
  }: Pick<Staging, 'hold' | 'locate' | 'withDigests'> & { isCurrent: (value: Value) => boolean },
): Staging {
  const spec = record?.spec ?? EMPTY_SPEC;
  const values = { stable: [spec.stable], candidate: [spec.candidate], rejected: spec.rejected };
  const [found] = (['stable', 'candidate', 'rejected'] as const).flatMap((sourceIs) =>
    values[sourceIs].flatMap((sourceValue) =>
      sourceValue && isCurrent(sourceValue) ? { sourceIs, sourceValue } : [],
    ),
  );
  const previous = previousOf(spec);
  return {
    source,
    spec,
    group: record?.group,
    hold,
    locate,
    withDigests,
    isReturn: previous !== undefined && isCurrent(previous),
    ...(found ?? { sourceIs: 'unknown' }),
    admitted: new Set(spec.admitted),
    superseded: new Set(spec.superseded),
  };
}

/** Only a version of this very source counts, whatever a record names. */
export function versionOfValue(versions: Version[], value: Value | undefined): Version | undefined {
  return versions.find(({ name }) => name === value?.version);
}

/** The stable value, under the name of a version that has its content. */
export function stableOf({ spec, locate = (value): Value | undefined => value }: Staging): Value | undefined {
  return locate(spec.stable);
}

function lagOf({ source, spec, sourceIs }: Staging): Offer['lag'] {
  const fix = `correct the source, or run: ${resumeCommand(source)} --retry`;
  if (sourceIs === 'rejected')
    return { state: 'blocked', reason: 'RolledBack', message: 'the change was rolled back', fix };
  if (sourceIs === 'unknown')
    return { state: 'behind', reason: 'AwaitingRollout', message: 'the rollout has yet to begin' };
  if (spec.halted)
    return { state: 'blocked', reason: 'RolloutHalted', message: 'the rollout has halted', fix };
  return { state: 'behind', reason: 'AwaitingAdmission', message: 'it waits for its batch' };
}

export const SOURCE_IS_HELD = 'its source is held';

const heldLag = (source: KubeObject): Offer['lag'] => ({
  state: 'held',
  reason: 'Held',
  message: SOURCE_IS_HELD,
  fix: holdAdvice(source),
});

/** By the record alone. If a source's own edit counted too, its targets would get it beside the others' old values. */
function offerInGroup(
  staging: Staging,
  group: NonNullable<Staging['group']>,
  isIn: (set: ReadonlySet<string>) => boolean,
): Offer {
  const { source, spec, sourceValue, hold, locate = (value?: Value): Value | undefined => value } = staging;
  const due = spec.candidate && isIn(staging.admitted) ? 'candidate' : 'stable';
  const stays = isIn(staging.superseded);
  const isCurrent = !stays && digest(spec[due]) === digest(sourceValue);
  return {
    value: stays ? undefined : locate(spec[due]),
    stable: locate(spec.stable),
    isRollback: wasRolledBack(spec),
    mark: groupMark(group.name, group.spec[due]),
    lag: hold ? heldLag(source) : isCurrent ? undefined : lagOf(staging),
  };
}

/**
 * The one question that `replicate`, `bind` and `admit` ask: stable or candidate, for the target that has one of these
 * names? Whatever the record does not settle means "stay".
 */
export function offerTo(staging: Staging, names: string[]): Offer {
  const {
    source,
    spec,
    group,
    sourceIs,
    hold,
    locate = (value?: Value): Value | undefined => value,
  } = staging;
  const isIn = (set: ReadonlySet<string>): boolean => names.some((name) => set.has(name));
  if (group) return offerInGroup(staging, group, isIn);
  const [stable, candidate] = [locate(spec.stable), locate(spec.candidate)];
  if (hold) return { value: hold.value, stable, isRollback: true, lag: heldLag(source) };
  const isRollback = wasRolledBack(spec);
  if (sourceIs === 'stable') return { value: stable, isRollback: isRollback || candidate !== undefined };
  const lag = lagOf(staging);
  // A rollback goes ahead even if the source has moved on, since the next edit may be no better.
  if ((sourceIs === 'unknown' && !isRollback) || isIn(staging.superseded)) return { stable, isRollback, lag };
  if (!candidate || !isIn(staging.admitted)) return { value: stable, isRollback, lag };
  return { value: candidate, isRollback, lag: sourceIs === 'candidate' ? undefined : lag };
}

/** `Deployment/web`: how a record names a workload. */
export function kindAndName({ kind, metadata }: KubeObject): string {
  return `${kind}/${metadata.name}`;
}

/** Kinds begin with a capital, and the names of clusters do not. */
export const isWorkloadTarget = (name: string): boolean => /^[A-Z]/.test(name);

/** The member cluster that a target is in. */
export function memberOfTarget(name: string): string | undefined {
  return name.includes('/') && !isWorkloadTarget(name) ? name.slice(0, name.indexOf('/')) : undefined;
}

/** Whether Pods in that member are being judged, or taken back. */
export function isUnderWayIn(member: string, spec: RolloutSpec | undefined): boolean {
  const { admitted = [], progress, returning = [] } = spec ?? {};
  return namespacesIn(member, [...admitted.slice(progress?.passed), ...returning]).length > 0;
}

/** The names of one member's namespaces among these targets. */
export function namespacesIn(member: string, targets: string[]): string[] {
  return targets.flatMap((name) => (memberOfTarget(name) === member ? name.slice(member.length + 1) : []));
}

/** What the record calls a namespace. A cluster that was made again is not the one that it has admitted. */
export function targetName(
  { members }: RolloutSpec,
  remote: Pick<Remote, 'name' | 'uid'> | undefined,
  namespace: string,
): string {
  return remote && members?.[remote.name] !== remote.uid ? '' : placeName(remote?.name, namespace);
}

export const NO_VERSION = {
  state: 'blocked',
  reason: 'NoVersion',
  message: 'the version that it is due to get is gone',
  fix: 'edit the source again',
} as const;
