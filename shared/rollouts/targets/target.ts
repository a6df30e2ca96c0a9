import type { Cluster } from '../../kube/client/cluster.ts';
import type { ResourceId } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import type { Value } from '../../sources/stages/record.ts';
import { kindAndName, type Staging } from '../../sources/stages/staging.ts';
import type { Health } from '../../workloads/health.ts';
import { healthOf, WORKLOADS } from '../../workloads/kinds.ts';
import { listingScopes, readRunningIn } from '../../workloads/running.ts';

/** One workload that reads the source. What it says of the candidate is about the one in the record. */
export interface Reader {
  object: KubeObject;
  /** Whether its pods get other content from the candidate than from stable. Only then does it give evidence. */
  isAffected: boolean;
  /** Whether its template has the candidate, or it has been restarted for it. */
  hasCandidate: boolean;
  /** Only then is a failure from before the candidate its own, and not that of an earlier candidate. */
  isOnStable: boolean;
  /** It restarts in place of naming a version. */
  restarts: boolean;
  /** It names a version or an image that we bound. */
  isBound: boolean;
  /** Somebody has rolled its template back. */
  isUndone: boolean;
  /** A key that it requires, and that the candidate lacks. */
  lacks?: string;
  /** Whether it reads this value now. */
  holds: (value: Value) => boolean;
  /** Undefined until the pods have been read. */
  health?: Health;
}

/** What is admitted as one: a namespace if the source is replicated, else a workload. */
export interface Target {
  /** As the record names it. */
  name: string;
  namespace: KubeObject;
  readers: Reader[];
  /** False while its copy lacks the candidate. */
  isWritten: boolean;
  /** Whether it is on this value. */
  holds: (value: Value) => boolean;
  /** Whether that is our doing: it has a copy, or every reader is bound. */
  isGated: boolean;
}

/** What differs between config and images. */
export interface ObservedValues {
  staging: Staging;
  /** What the source has now. Undefined while that is not a version, or an image, yet. */
  latest?: Value;
  /** Why it will not become one. */
  fault?: Fault;
  /** Values that targets may be on, for a source that has no record yet. */
  earlier: Value[];
  /** Reads the targets with these names, or all of them. */
  readTargets(names?: ReadonlySet<string>): Promise<Target[]>;
}

/** The workloads of these namespaces that `keep` takes, by namespace. The others are never held in memory. */
export async function readWorkloads(
  cluster: Cluster,
  namespaces: ReadonlySet<string | undefined>,
  keep: (object: KubeObject) => boolean,
): Promise<Map<string | undefined, KubeObject[]>> {
  const found = new Map<string | undefined, KubeObject[]>();
  const read = async (resource: ResourceId, namespace: string | undefined): Promise<void> => {
    for await (const object of cluster.scan(resource, { namespace })) {
      const at = object.metadata.namespace;
      if (namespaces.has(at) && !isTerminating(object) && keep(object))
        found.set(at, [...(found.get(at) ?? []), object]);
    }
  };
  await Promise.all(
    listingScopes(namespaces).flatMap((namespace) => WORKLOADS.map((resource) => read(resource, namespace))),
  );
  return found;
}

/** Fills in the health of every reader that gives evidence. */
export async function readHealth(cluster: Cluster, targets: Target[]): Promise<void> {
  const readers = targets.flatMap((target) => target.readers).filter(({ isAffected }) => isAffected);
  const running = await readRunningIn(
    cluster,
    new Set(readers.map(({ object }) => object.metadata.namespace)),
  );
  for (const reader of readers)
    reader.health = healthOf(reader.object, running(reader.object.metadata.namespace));
}

/** Each reader of the source's own namespace as a target of its own. */
export function workloadTargets(namespace: KubeObject, readers: Reader[]): Target[] {
  return readers.map((reader) => ({
    name: kindAndName(reader.object),
    namespace,
    readers: [reader],
    isWritten: true,
    isGated: reader.isBound,
    holds: reader.holds,
  }));
}
