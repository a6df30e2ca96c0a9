// What a preview finds. It holds names and never content, so all of it may be printed.
import type { KeyChanges } from '../../../shared/kube/objects/history.ts';
import { identify, idOf, type Identity, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';

/** A ConfigMap, Secret or Artifact that the manifests or the functions would write. */
export interface Touched extends Identity, KeyChanges {
  action: 'create' | 'update' | 'delete';
  /** For an Artifact. */
  image?: string;
}

export interface Roll extends Identity {
  /** How many running pods are replaced. */
  pods: number;
  causes: string[];
  /** Why that is not its number of replicas. */
  note?: string;
}

export interface Remarked extends Identity {
  reason: string;
  message: string;
}

export interface StagedRun extends Identity {
  policy: string;
  /** What each batch must pass, besides its Pods staying ready. */
  checks: { name: string; passesIf: string; onFailure?: string }[];
  stages: {
    name: string;
    approval: boolean;
    soak: string;
    /** The targets of each batch, and the pods that it restarts. */
    batches: { targets: string[]; pods: number }[];
  }[];
}

export interface Preview {
  /** The manifests' own objects that would change, of the kinds that concern us. */
  changes: Touched[];
  copies: Touched[];
  versions: Touched[];
  rolls: Roll[];
  spared: Remarked[];
  rollouts: StagedRun[];
  /** What would go wrong. */
  warnings: Remarked[];
  notes: string[];
  /** What could not be read or planned, so that the rest may be too little. */
  failures: string[];
}

export function remarkOn(object: KubeObject, reason: string, message: string): Remarked {
  return { ...identify(object), reason, message };
}

export function podsRestarted(rolls: Roll[]): number {
  return rolls.reduce((sum, { pods }) => sum + pods, 0);
}

/** The cluster as it is, and as it would be. */
export type Sides<One> = Record<'before' | 'after', One>;

/** Each once, by namespace, kind and name. */
export function inOrder<One extends Identity>(items: One[]): One[] {
  const distinct = [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
  return distinct.sort((one, other) => idOf(one).localeCompare(idOf(other), 'en'));
}
