import { isDeepStrictEqual } from 'node:util';
import { contentOf, wholeContent } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import {
  annotation,
  asksForStages,
  HOLD,
  policyNameOf,
  REPLICATE_KEYS,
} from '../../kube/objects/metadata.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { resumeCommand, type Assessment } from '../../runtime/plan.ts';
import type { Version } from '../versions/version.ts';
import { EMPTY_SPEC, wasRolledBack, type Rollout, type RolloutSpec, type Value } from './record.ts';

/** On a copy that became versioned only because its source is staged: workloads are first bound with its next content. */
export const AWAITS_ADMISSION = 'kube-ripple.dev/awaits-admission';
/** On a copy whose content came by a rollback: its workloads need not wait for a wave. */
export const ROLLED_BACK_COPY = 'kube-ripple.dev/rolled-back';

/** What decides which value each target of one source gets. */
export interface Staging {
  source: KubeObject;
  spec: RolloutSpec;
  /** Which of the record's values the source has now. `unknown`: `rollout` has yet to see its last edit. */
  sourceIs: 'stable' | 'candidate' | 'rejected' | 'unknown';
  sourceValue?: Value;
  /** The lists of `spec`, for asking about thousands of targets. */
  admitted: ReadonlySet<string>;
  superseded: ReadonlySet<string>;
  /** Set during a hold. With no value, the hold cannot be followed yet. */
  hold?: { value?: Value };
}

/** What one target may have. */
export interface Offer {
  /** Undefined: it stays as it is. */
  value?: Value;
  /** For a target that is to stay, but has nothing of ours: a new or damaged one. */
  stable?: Value;
  isRollback: boolean;
  /** Why that is not what the source has. Undefined if it is. */
  lag?: Assessment & Fault;
}

/** A record outlives an annotation that a replace has dropped. Only "off" opts out at once. */
export function isStaged(source: KubeObject, record: Rollout | undefined): boolean {
  return asksForStages(source) || (record !== undefined && policyNameOf(source) !== false);
}

function stagingOf(
  source: KubeObject,
  record: Rollout | undefined,
  isSource: (value: Value) => boolean,
): Staging {
  const spec = record?.spec ?? EMPTY_SPEC;
  const values = { stable: [spec.stable], candidate: [spec.candidate], rejected: spec.rejected };
  const [found] = (['stable', 'candidate', 'rejected'] as const).flatMap((sourceIs) =>
    values[sourceIs].flatMap((sourceValue) =>
      sourceValue && isSource(sourceValue) ? { sourceIs, sourceValue } : [],
    ),
  );
  return {
    source,
    spec,
    ...(found ?? { sourceIs: 'unknown' }),
    admitted: new Set(spec.admitted),
    superseded: new Set(spec.superseded),
  };
}

/** Only a version of this very source counts, whatever a record names. */
export function versionOfValue(versions: Version[], value: Value | undefined): Version | undefined {
  return versions.find(({ name }) => name === value?.version);
}

/** Versions get new numbers when content comes back, so values are compared by content. */
export function configStaging(source: KubeObject, versions: Version[], record: Rollout | undefined): Staging {
  const [keys, content, hold] = [
    annotation(source, REPLICATE_KEYS),
    wholeContent(source),
    annotation(source, HOLD),
  ];
  const staging = stagingOf(source, record, (value) => {
    const version = versionOfValue(versions, value);
    return (
      version !== undefined && value.keys === keys && isDeepStrictEqual(contentOf(version.object), content)
    );
  });
  if (!hold) return staging;
  return {
    ...staging,
    hold: { value: versions.some(({ name }) => name === hold) ? { version: hold, keys } : undefined },
  };
}

/** `current` is what the Artifact's status stands at, which follows a hold a moment after it is set. */
export function imageStaging(source: KubeObject, current: Value, record: Rollout | undefined): Staging {
  const staging = stagingOf(source, record, ({ image }) => image === current.image);
  const hold = annotation(source, HOLD);
  return hold === undefined
    ? staging
    : { ...staging, hold: { value: hold === current.image ? current : undefined } };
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

/**
 * The one question that `replicate`, `bind` and `admit` ask: stable or candidate, for the target that has one of these
 * names? Whatever the record does not settle means "stay".
 */
export function offerTo(staging: Staging, names: string[]): Offer {
  const { source, spec, sourceIs, hold } = staging;
  const { stable, candidate } = spec;
  if (hold) {
    const lag = {
      state: 'held',
      reason: 'Held',
      message: 'its source is held',
      fix: resumeCommand(source),
    } as const;
    return { value: hold.value, stable, isRollback: true, lag };
  }
  const isRollback = wasRolledBack(spec);
  if (sourceIs === 'stable') return { value: stable, isRollback: isRollback || candidate !== undefined };
  const lag = lagOf(staging);
  const isIn = (set: ReadonlySet<string>): boolean => names.some((name) => set.has(name));
  // A rollback goes ahead even if the source has moved on, since the next edit may be no better.
  if ((sourceIs === 'unknown' && !isRollback) || isIn(staging.superseded)) return { stable, isRollback, lag };
  if (!candidate || !isIn(staging.admitted)) return { value: stable, isRollback, lag };
  return { value: candidate, isRollback, lag: sourceIs === 'candidate' ? undefined : lag };
}

/** `Deployment/web`: how a record names a workload. */
export function kindAndName({ kind, metadata }: KubeObject): string {
  return `${kind}/${metadata.name}`;
}

export const NO_VERSION = {
  state: 'blocked',
  reason: 'NoVersion',
  message: 'the version that it is due to get is gone',
  fix: 'edit the source again',
} as const;
