import type { Key, ResourceId } from '../kube/objects/key.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/kube-object.ts';
import type { InputError } from '../kube/values/input-error.ts';
import type { Policy } from './policy.ts';
import type { Rule } from './rule.ts';
import type { StagedContent } from './staged-copies.ts';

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
  /** On our copy: `object` lacks nothing but `managedFields`. */
  isWhole?: boolean;
}

export interface ObservedSource {
  key: Key;
  /** What the copies are. */
  resource: ResourceId;
  /** The namespaces that were looked at. Undefined: all. */
  scope?: ReadonlySet<string>;
  occupants: Map<string, Occupant>;
  /** Our Events about earlier repairs, where a copy needs one now. */
  repairs?: KubeObject[];
  namespaces: KubeObject[];
  source?: KubeObject;
  staged?: StagedContent;
  /** Undefined if the source is gone or asks for nothing. */
  rule?: Rule | InputError;
  /** The source or its Namespace, if it is paused. */
  paused?: KubeObject;
  /** The ownerReferences that copies get. */
  owners: OwnerReference[];
  /** Whether replicator's copies of this name can be of no other source. */
  soleReplicatorSource: boolean;
  policy: Policy;
  dryRun: boolean;
  now: number;
}
