import type { Exposure } from '../binding/exposed.ts';
import type { Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import type { Write } from '../kube/objects/write.ts';
import type { InputError } from '../kube/values/input-error.ts';
import type { Config } from '../runtime/settings/config.ts';
import type { Source } from '../sources/source.ts';
import type { RolloutRecord } from '../sources/stages/record.ts';
import type { RolloutSpec } from '../sources/stages/spec.ts';
import type { Staging } from '../sources/stages/staging.ts';
import type { Answers } from './checks/answers.ts';
import type { RolloutStep } from './plans/step.ts';
import type { Absent, Target } from './targets/target.ts';

export interface ObservedRollout extends Partial<Pick<Source, 'staging' | 'latest' | 'fault' | 'earlier'>> {
  /** Of a group, that of its first source, which also stands as `source`. */
  key: Key;
  /** Of a group: the sources that exist, and the one that was asked about. */
  group?: { name: string; sources: KubeObject[]; asked: KubeObject; obstacle?: RolloutStep };
  /** The next write by which the source joins or leaves a group. Nothing else is done until there is none. */
  regrouping?: Write[];
  /** Which keys or image `latest` changes, and who did that. */
  change?: string;
  recordKey: Key;
  record?: RolloutRecord;
  source?: KubeObject;
  namespace?: KubeObject;
  /** The policy that the source names now, as it is written. */
  policy?: RolloutSpec['policy'] | InputError;
  targets: Target[];
  /** Of a source that asks for member clusters. */
  members?: {
    /** The names of all, and of those that it asks for. */
    fleet: string[];
    chosen: string[];
    /** The uid of each that has answered. */
    uids: Map<string, string>;
    absent: Absent[];
    isAwaited: boolean;
  };
  /** Of the workloads beside a source that has been taken back. */
  exposure?: Exposure;
  /** False if only the admitted targets were read, or none. */
  hasAllTargets: boolean;
  /** Only the function has any. A command goes by the results in the record. */
  answers?: Answers;
  /** When `resume --all` last ended a pause of everything. */
  resumedAt?: number;
  settings: Pick<Config, 'grace' | 'healthInterval' | 'prometheus' | 'judgeByAlerts' | 'groupSettle'>;
  now: number;
}

export type ObservedStaged = ObservedRollout & { source: KubeObject; staging: Staging };
