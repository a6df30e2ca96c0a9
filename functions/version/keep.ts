// For all that can be held or paused, but workloads and Artifacts, which are `bind`'s to write.
import { whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { formatKey, type Key } from '../../shared/kube/objects/key.ts';
import { configResources, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import type { Patch } from '../../shared/kube/objects/write.ts';
import { reconcileTask, type Concern } from '../../shared/runtime/loop/reconcile.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { planKept } from '../../shared/sources/keep-plan.ts';

const keeping: Concern<Patch[]> = {
  observe: async ({ cluster }, key) => planKept(key, await cluster.getMetadata(key)),
  plan: (writes) => ({ writes, statuses: [] }),
};

export function keepTask(key: Key): Task {
  return reconcileTask(`keep/${formatKey(key)}`, keeping, key);
}

export function keepPredicates(config: Config): Predicate[] {
  return [...configResources(config), REPLICATED_CONFIG_MAPS, NAMESPACES].map((resource) =>
    whenChanged(resource, (object) =>
      planKept(resource, object).length > 0 ? object.metadata.resourceVersion : undefined,
    ),
  );
}
