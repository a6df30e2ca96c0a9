import { restoringBaselines } from '../../shared/binding/baselines.ts';
import { boundNamespaces } from '../../shared/binding/namespaces.ts';
import { binding } from '../../shared/binding/observe.ts';
import { keyOfScope, type Scope } from '../../shared/binding/scope.ts';
import type { Change } from '../../shared/events/change.ts';
import { whyUnlisted } from '../../shared/kube/client/http/api-error.ts';
import { formatKey, keyOf, sameResource, type Key } from '../../shared/kube/objects/key.ts';
import { configResources, NAMESPACES, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { reconcile, reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import { emptyReport, type Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { referrerResources } from '../../shared/workloads/kinds.ts';
import { workloadPredicates } from './predicates.ts';

/** Beyond this, listing the namespace is cheaper than reading its objects one by one. */
const OBJECTS_READ_SINGLY = 4;

function taskFor(scope: Scope): Task {
  return reconcileTask(scope.only ? formatKey(scope.only) : `namespaces/${scope.namespace}`, binding, scope);
}

/** Each of them may widen to the whole namespace, and then they only make each other's reads stale. */
const AT_ONCE_IN_A_NAMESPACE = OBJECTS_READ_SINGLY;
const NEXT_TURN_MS = 1000;
const runningByNamespace = (): Map<string, number> => new Map();

/** In a namespace that is busy, all further changes become one later reconcile of the whole of it. */
function takingTurns(scope: Scope): Task {
  const { namespace } = scope;
  const task = taskFor(scope);
  return {
    id: task.id,
    async run(context) {
      const running = context.member.cache(runningByNamespace);
      const count = (): number => running.get(namespace) ?? 0;
      if (context.timer && count() >= AT_ONCE_IN_A_NAMESPACE)
        return {
          ...emptyReport(),
          requeues: [{ key: keyOfScope({ namespace }), at: Date.now() + NEXT_TURN_MS }],
        };
      running.set(namespace, count() + 1);
      return task
        .run(context)
        .finally(() => (count() > 1 ? running.set(namespace, count() - 1) : running.delete(namespace)));
    },
  };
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
  return scopes.map(takingTurns);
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
