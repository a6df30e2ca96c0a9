import { restoringBaselines } from '../../shared/binding/baselines.ts';
import { boundNamespaces } from '../../shared/binding/namespaces.ts';
import { binding } from '../../shared/binding/observe.ts';
import type { Scope } from '../../shared/binding/scope.ts';
import type { Change } from '../../shared/events/change.ts';
import { whyUnlisted } from '../../shared/kube/client/http/api-error.ts';
import { formatKey, keyOf, sameResource, type Key } from '../../shared/kube/objects/key.ts';
import { configResources, NAMESPACES, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { reconcile, reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { referrerResources } from '../../shared/workloads/kinds.ts';
import { workloadPredicates } from './predicates.ts';

/** Beyond this, listing the namespace is cheaper than reading its objects one by one. */
const OBJECTS_READ_SINGLY = 4;

function taskFor(scope: Scope): Task {
  return reconcileTask(scope.only ? formatKey(scope.only) : `namespaces/${scope.namespace}`, binding, scope);
}

function configOf({ name, ...change }: Change): Key[] | undefined {
  const isConfig = configResources({ secrets: true }).some((resource) => sameResource(resource, change));
  return name && isConfig ? [keyOf(change, { namespace: change.namespace, name })] : undefined;
}

function scopeOf(config: Config, change: Change): Scope | undefined {
  const { namespace, name, verb, subresource } = change;
  if (sameResource(change, NAMESPACES))
    return name && verb === 'update' ? { namespace: name, kinds: change.referrers } : undefined;
  if (!namespace || (subresource && sameResource(change, STAGED_ROLLOUTS))) return undefined;
  if (!referrerResources(config).some((resource) => sameResource(resource, change)))
    return { namespace, kinds: change.referrers, config: configOf(change) };
  if (verb === 'delete' || subresource || change.module) return undefined;
  return { namespace, only: name ? keyOf(change, { namespace, name }) : undefined };
}

function merged(namespace: string, scopes: Scope[]): Scope[] {
  if (scopes.length <= OBJECTS_READ_SINGLY && scopes.every(({ only }) => only)) return scopes;
  return [
    {
      namespace,
      config: scopes.every(({ config }) => config) ? scopes.flatMap(({ config }) => config ?? []) : undefined,
      kinds: scopes.every(({ kinds }) => kinds) ? scopes.flatMap(({ kinds }) => kinds ?? []) : undefined,
    },
  ];
}

async function tasksFor(context: Context, changes: Change[]): Promise<Task[]> {
  const { config, allows } = context;
  for (const { name, ...change } of changes)
    if (name && change.droppedLabels && referrerResources(config).some((one) => sameResource(one, change)))
      await reconcile(context, restoringBaselines, { ...change, name });
  const byNamespace = new Map<string, Scope[]>();
  for (const scope of changes.flatMap((change) => scopeOf(config, change) ?? [])) {
    byNamespace.set(scope.namespace, [...(byNamespace.get(scope.namespace) ?? []), scope]);
  }
  const scopes = [...byNamespace]
    .filter(([namespace]) => allows(namespace))
    .flatMap(([namespace, own]) => merged(namespace, own));
  return scopes.map(taskFor);
}

export function create(config: Config): EventFunction {
  return {
    controller: {
      predicates: () => workloadPredicates(config),
      // Namespaces are independent, so a slow one should hold up no other.
      parallelDeliveries: 16,
      tasksFor,
      sweep: async (context, only) =>
        (await boundNamespaces(context, only, whyUnlisted)).map((namespace) => taskFor({ namespace })),
    },
  };
}
