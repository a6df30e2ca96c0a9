import type { KubeObject } from '../kube/objects/kube-object.ts';
import type { ApiResource } from '../kube/objects/resources.ts';
import type { Scope } from './app/record.ts';
import type { AppFamily } from './render/version-plan.ts';

export interface Live {
  resource: ApiResource;
  object: KubeObject;
}

/** An app of kapp's from which a deploy takes objects. */
export interface KappApp {
  name: string;
  /** The value of its label. */
  id: string;
  /** The ConfigMap by which `kapp delete` finds it, and those of its changes. */
  records: Live[];
  objects: Live[];
}

export interface Observed {
  /** The app's objects by identity, wherever its record or its manifests say to look. */
  owned: Map<string, Live>;
  /** Whatever else has the name of a manifest. */
  others: Map<string, Live>;
  families: Map<string, AppFamily>;
  /** Recorded scopes that this sender may not touch. They stay in the record. */
  offLimits: Scope[];
  /** The labels of the kapp apps that `--adopt` takes objects from, and those of the apps that were found. */
  kappIds: string[];
  kappApps: KappApp[];
}
