import type { KubeObject } from '../kube/objects/kube-object.ts';
import type { ApiResource } from '../kube/objects/resources.ts';

/**
 * What a deploy does about one object. `keep`: it has left the manifests, and stays all the same. `skip`: its manifest
 * says to leave it alone. `exists`: somebody else makes it.
 */
export interface Step {
  /** The same in every pass of a deploy. */
  id: string;
  action: 'create' | 'update' | 'replace' | 'unchanged' | 'delete' | 'keep' | 'skip' | 'exists';
  resource: ApiResource;
  /** As it is to be applied; for `delete` and `keep`, as it is. */
  object: KubeObject;
  live?: KubeObject;
  /** The two sides of a diff. A new version is compared with the newest one before it. */
  before?: KubeObject;
  after?: KubeObject;
  origin?: string;
  note?: string;
  /** It may be written though it is not the app's yet, if it is no other app's and no controller's. */
  adopts?: boolean;
  /** It becomes the app's, and otherwise stays as it is. */
  marksOnly?: boolean;
  /** With `keep`: it leaves the app. */
  isOrphaned?: boolean;
}

export function isWrite({ action }: Step): boolean {
  return ['create', 'update', 'replace', 'delete'].includes(action);
}
