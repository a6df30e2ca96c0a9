import type { Key } from '../kube/objects/key.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/kube-object.ts';
import type { ApiResource } from '../kube/objects/resources.ts';
import type { InputError } from '../kube/values/input-error.ts';
import type { Remote } from '../runtime/context.ts';
import type { Stop } from '../runtime/stops/stop-plan.ts';
import type { Source } from '../sources/source.ts';
import type { WaitReason } from '../sources/stages/group.ts';
import type { Policy } from './policy.ts';
import type { CopyPlan } from './problems.ts';
import type { Rule } from './rule.ts';

/** One source, in all namespaces or only in some. */
export interface SourceScope {
  source: Key;
  namespaces?: readonly string[];
}

/** Whatever has the source's name in another namespace. */
export interface Occupant {
  /** With its content only if we might write to it. */
  object: KubeObject;
  /** Set if it is our copy: the home of its source. */
  origin?: string;
  /** On our copy: another field manager that has written its data. */
  editor?: string;
  /** On our copy: somebody else has created it, as a restore does. */
  isRestored?: boolean;
  /** When its content was last written, which `object` no longer tells. */
  writtenAt?: number;
  /** On our copy: `object` lacks nothing but `managedFields`. */
  isWhole?: boolean;
}

/** Why a namespace's copies of a group keep what they have. `mark` says so on each. */
export type GroupWait = Omit<CopyPlan, 'write'> & { reason: WaitReason; mark: string };

export interface ObservedSource {
  key: Key;
  /** Set if the copies are in a member cluster. Then nothing is written to the source. */
  remote?: Remote;
  /** What the copies are. */
  resource: ApiResource;
  /** The namespaces that were read. Undefined: all. */
  scope?: ReadonlySet<string>;
  occupants: Map<string, Occupant>;
  /** Our Events about earlier repairs, where a copy needs one now. */
  repairs?: KubeObject[];
  namespaces: KubeObject[];
  /** Whatever the scope and the setting `namespaces` say. Read in full, and where a copy is no longer wanted. */
  allNamespaces?: KubeObject[];
  /** Of the namespaces whose copy is no longer wanted, those in which nothing names it or a version of it. */
  unread?: ReadonlySet<string>;
  /** Why that is not known. */
  unreadable?: string;
  /** The metadata of the versions of this name, in the namespaces that the source revokes. */
  revokedVersions?: Map<string | undefined, KubeObject[]>;
  /** In a member, by namespace. */
  waits?: ReadonlyMap<string, GroupWait>;
  /** Of a ReplicatedConfigMap: see `planAnchor`. */
  anchor?: { key: Key; object?: KubeObject };
  source?: Source;
  /** Undefined if the source is gone or asks for nothing. */
  rule?: Rule | InputError;
  /** Of the source, or of its Namespace. */
  pause?: Stop;
  /** The ownerReferences that copies get. */
  owners: OwnerReference[];
  /** Whether another tool's copies that name no source can be of no other. */
  isOnlySource: boolean;
  policy: Policy;
  dryRun: boolean;
  now: number;
}
