import type { Identity } from '../../kube/objects/kube-object.ts';
import type { Entries } from '../../kube/objects/metadata.ts';
import type { Assessment } from '../../runtime/plan.ts';
import type { Artifact } from '../../sources/artifacts/artifact.ts';
import type { Staging } from '../../sources/stages/staging.ts';
import type { Family } from '../../sources/versions/family.ts';
import type { Reference } from '../../workloads/references/references.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';

/** What a namespace offers its workloads, and the settings that say how they take it. */
export interface BindingInputs {
  /** Those with versions, and plain config (a family with none) where a workload restarts for it. */
  families: Family[];
  artifacts: Artifact[];
  /** Of the sources here that are staged, by `Kind/name`. */
  stagings?: ReadonlyMap<string, Staging>;
  /** See `saltKey`. Undefined for whoever may not read it. */
  clusterSalt?: string;
  /** Config that was made after this has appeared under our eyes, in epoch milliseconds. */
  recentSince?: number;
  now?: number;
  templateRules: TemplateRule[];
  compat: string[];
}

export interface Seen {
  value: string;
  changed: boolean;
  /** For a Secret: the value of a second label, which stays the same when the Secret is made again. */
  portable?: string;
  /** The label that keeps `value`, if it is not the one for config. */
  label?: string;
}

/** A decision without the fields that it is about. */
export type Choice = Omit<Decision, 'id' | 'fields' | 'value'>;

/** What is to be done about one source on one workload. */
export interface Decision extends Assessment {
  /** See `sourceId`. */
  id: string;
  /** What the workload names now. */
  value: string;
  /** What it follows, for the tree of state. Default: the config or the Artifact that `id` and `artifact` name. */
  source?: Identity;
  /** For an image: the name of the Artifact that it follows. */
  artifact?: string;
  /** The fields that are ours to write. */
  fields: Reference[];
  /** What they should say. Undefined: leave them. */
  target?: string;
  /** Set if the fields keep this name, the source's. Then only the stamp says `target`. */
  plainName?: string;
  /** Our labels about a release of the workload. */
  releaseLabels?: Entries;
  /** Record `target` as bound at this sequence. Undefined: leave the marks. */
  sequence?: number;
  /** When to decide again. */
  until?: number;
  /** It takes a bad change back, so it waits for no wave. */
  isRollback?: boolean;
  /** The source is no longer bound here: drop its marks. */
  forget?: boolean;
  /** Under `restart`: the value for its label, and whether the pods have missed a change. */
  seen?: Seen;
}

export function moves({ fields, target }: Decision): boolean {
  return target !== undefined && fields.some(({ value }) => value !== target);
}

/** The fields as Pods read them, if `admit` gives those `version` wherever a field names the source. */
export function readAs(fields: Reference[], plainName: string, version: string | undefined): Reference[] {
  return fields.map((field) =>
    version !== undefined && field.value === plainName
      ? { ...field, value: version, written: plainName }
      : field,
  );
}

/** Whatever it will be afterwards, a workload is behind until its fields have moved. */
export function behindIfMoving(decision: Decision): Decision {
  return moves(decision)
    ? {
        ...decision,
        state: 'behind',
        reason: 'Outdated',
        message: `it is due to get ${decision.target ?? ''}`,
        fix: undefined,
      }
    : decision;
}

/** The keys that these fields read between them; undefined if any reads everything. */
export function keysReadBy(fields: Reference[]): string[] | undefined {
  return fields.every(({ keys }) => keys)
    ? [...new Set(fields.flatMap(({ keys }) => keys ?? []))].sort()
    : undefined;
}

export const ROLLED_BACK = {
  state: 'held',
  reason: 'RolledBack',
  message: 'it was rolled back',
  fix: 'it follows again when the source next changes',
} as const;

export const DUE_TO_RESTART = {
  state: 'behind',
  reason: 'Outdated',
  message: 'it is due to restart',
} as const;
