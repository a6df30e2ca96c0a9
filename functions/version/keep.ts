// For all that can be held or paused, but workloads and Artifacts, which are `bind`'s to write.
import { type Predicate, whenChanged } from '../../shared/events/predicate.ts';
import { formatKey, type Key, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { configResources, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { type Concern, reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { planKept } from '../../shared/sources/keep-plan.ts';
import { annotationProblems } from '../../shared/sources/slips.ts';

const keeping: Concern<{ key: Key; object?: KubeObject }> = {
  name: 'annotations',
  keyOf: (key) => key,
  observe: async ({ cluster }, key) => ({ key, object: await cluster.getMetadata(key) }),
  plan: ({ key, object }) => ({
    writes: planKept(key, object),
    statuses: object ? annotationProblems(object) : [],
  }),
};

/** Whether it has lost a hold or a pause, or has an annotation that does nothing. */
export function needsKeeping(resource: ResourceId, object: KubeObject): boolean {
  return planKept(resource, object).length > 0 || annotationProblems(object).length > 0;
}

export function keepTask(key: Key): Task {
  return reconcileTask(`keep/${formatKey(key)}`, keeping, key);
}

export function keepPredicates(config: Config): Predicate[] {
  return [...configResources(config), REPLICATED_CONFIG_MAPS, NAMESPACES].map((resource) =>
    whenChanged(resource, (object) =>
      needsKeeping(resource, object) ? object.metadata.resourceVersion : undefined,
    ),
  );
}
