import { templateDigest } from '../../shared/binding/decisions/staleness.ts';
import { modeOf } from '../../shared/binding/mode.ts';
import { binding } from '../../shared/binding/observe.ts';
import { BIND_MANAGER } from '../../shared/binding/plans/hand-back.ts';
import type { Scope } from '../../shared/binding/scope.ts';
import type { Change } from '../../shared/events/change.ts';
import { whyUnlisted } from '../../shared/kube/client/http/api-error.ts';
import { formatKey, keyOf, sameResource, type Key, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { label, OUR_PREFIX, withMetadata } from '../../shared/kube/objects/metadata.ts';
import {
  ARTIFACTS,
  configResources,
  NAMESPACES,
  STAGED_ROLLOUTS,
} from '../../shared/kube/objects/resources.ts';
import { patchIfChanged, type Write } from '../../shared/kube/objects/write.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { reconcile, reconcileTask, type Concern } from '../../shared/runtime/loop/reconcile.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { VERSION_OF } from '../../shared/sources/versions/scheme.ts';
import { pauseOn } from '../../shared/workloads/gate.ts';
import { referrerResources } from '../../shared/workloads/kinds.ts';
import { SEEN_LABEL, SEEN_TEMPLATE } from '../../shared/workloads/marks.ts';
import { EXPLICIT_REF } from '../../shared/workloads/references/explicit-refs.ts';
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

/** Puts back the baselines that a replace has dropped, so that config which was replaced along with it still restarts. */
const restoringBaselines: Concern<Write[], Change & Key> = {
  async observe({ cluster, config }, change) {
    const [object, namespace] = await Promise.all([
      cluster.get(change),
      cluster.getMetadata(keyOf(NAMESPACES, { name: change.namespace ?? '' })),
    ]);
    if (
      !object ||
      object.metadata.uid !== change.uid ||
      modeOf(object, config).name !== 'restart' ||
      pauseOn(object, namespace)
    )
      return [];
    if (
      label(object, SEEN_TEMPLATE) !== undefined ||
      change.droppedLabels?.[SEEN_TEMPLATE] !== templateDigest(object)
    )
      return [];
    const labels = Object.fromEntries(
      Object.entries(change.droppedLabels).filter(([name]) => name.startsWith(SEEN_LABEL)),
    );
    return patchIfChanged({
      resource: change,
      object,
      desired: withMetadata(object, { labels }),
      fieldManager: BIND_MANAGER,
      summary: 'put back our records',
    });
  },
  plan: (writes) => ({ writes, statuses: [], final: true }),
};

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

function bearsOurMark({ metadata: { labels, annotations, managedFields = [] } }: KubeObject): boolean {
  const names = Object.keys({ ...labels, ...annotations });
  return (
    names.some((name) => name.startsWith(OUR_PREFIX) || name.startsWith(EXPLICIT_REF)) ||
    managedFields.some(({ manager }) => manager === BIND_MANAGER)
  );
}

/** The namespaces in which there is something to bind, or something that we have bound. */
export async function boundNamespaces(
  { cluster, config, allows }: Context,
  namespace?: string,
  onError?: (error: unknown) => unknown,
): Promise<string[]> {
  const found = new Set<string>();
  const collect = async (
    resource: ResourceId,
    counts: (object: KubeObject) => boolean,
    labelSelector?: string,
  ): Promise<void> => {
    for await (const object of cluster.scan(resource, { namespace, labelSelector, metadataOnly: true })) {
      if (object.metadata.namespace && counts(object)) found.add(object.metadata.namespace);
    }
  };
  // Reloader's annotations may be on the pod template, which metadata does not show.
  const mayRestart = (object: KubeObject): boolean =>
    config.compat.includes('reloader') && object.kind !== 'ServiceAccount';
  await Promise.all([
    ...configResources(config).map((resource) => collect(resource, () => true, VERSION_OF)),
    collect(ARTIFACTS, () => true),
    ...referrerResources(config).map((resource) =>
      collect(resource, (object) => bearsOurMark(object) || mayRestart(object)).catch(onError),
    ),
  ]);
  return [...found].filter(allows);
}

export function create(config: Config): EventFunction {
  return {
    controller: {
      predicates: workloadPredicates(config),
      // Namespaces are independent, so a slow one should hold up no other.
      parallelDeliveries: 16,
      tasksFor,
      sweep: async (context, only) =>
        (await boundNamespaces(context, only, whyUnlisted)).map((namespace) => taskFor({ namespace })),
    },
  };
}
