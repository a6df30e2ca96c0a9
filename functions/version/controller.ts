import { makeSalt } from '../../shared/binding/salt.ts';
import type { Change } from '../../shared/events/change.ts';
import { authoredState, namespaceStops, type Predicate, whenChanged } from '../../shared/events/predicate.ts';
import type { Authorship } from '../../shared/kube/objects/history.ts';
import { formatKey, type Key, keyOf, type ResourceId, sameResource } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { asksForStages, label } from '../../shared/kube/objects/metadata.ts';
import { configResources, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { type Context, isClusterState } from '../../shared/runtime/context.ts';
import { reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { versioning } from '../../shared/sources/versions/concern.ts';
import { familyKey } from '../../shared/sources/versions/observe.ts';
import { asksForVersions } from '../../shared/sources/versions/opt-in.ts';
import { parseVersionName } from '../../shared/sources/versions/scheme.ts';
import { HAS_VERSIONS, readVersion } from '../../shared/sources/versions/version.ts';
import { keepPredicates, keepTask, needsKeeping } from './keep.ts';

function taskFor(source: Key): Task {
  return reconcileTask(formatKey(source), versioning, source);
}

/** The same, where the feed knows who wrote the source. */
function taskAfter(heard: Authorship | undefined, source: Key): Task {
  const concern: typeof versioning = {
    ...versioning,
    plan: (observed, failed) => versioning.plan({ ...observed, heard }, failed),
  };
  return reconcileTask(formatKey(source), concern, source);
}

function predicatesFor(resource: ResourceId): Predicate[] {
  const deletedVersions: Predicate<true> = {
    resource,
    remember: (object) => (readVersion(object) ? true : undefined),
    notice: (verb, before) => (verb === 'delete' && before ? {} : undefined),
  };
  return [
    whenChanged(resource, (object) =>
      asksForVersions(object) ? object.metadata.resourceVersion : undefined,
    ),
    deletedVersions,
  ];
}

async function sweep({ cluster, config, allows }: Context, namespace?: string): Promise<Task[]> {
  const sources = new Map<string, Key>();
  for (const resource of configResources(config)) {
    for await (const object of cluster.scan(resource, { namespace, metadataOnly: true })) {
      const isSource = asksForVersions(object) || needsKeeping(resource, object);
      const name = isSource ? object.metadata.name : readVersion(object)?.sourceName;
      const key = name === undefined ? undefined : keyOf(resource, { ...object.metadata, name });
      if (key && (allows(key.namespace) || isClusterState(config, key))) sources.set(formatKey(key), key);
    }
  }

  const clusterSources = await cluster.listMetadata(REPLICATED_CONFIG_MAPS);
  for (const { metadata } of clusterSources.filter(asksForStages)) {
    const key = familyKey(config, keyOf(REPLICATED_CONFIG_MAPS, metadata));
    sources.set(formatKey(key), key);
  }
  const namespaces = await cluster.listMetadata(NAMESPACES, { name: namespace });
  const toKeep = (resource: ResourceId, objects: KubeObject[]): Task[] =>
    objects
      .filter((object) => needsKeeping(resource, object))
      .map(({ metadata }) => keepTask(keyOf(resource, metadata)));
  return [
    ...[...sources.values()].map(taskFor),
    ...toKeep(REPLICATED_CONFIG_MAPS, clusterSources),
    ...toKeep(
      NAMESPACES,
      namespaces.filter(({ metadata }) => allows(metadata.name)),
    ),
  ];
}

/** From the name alone, `web-ver-2` may be a source or a version of `web`. */
async function tasksOf(context: Context, change: Change): Promise<Task[]> {
  const { namespace, name } = change;
  if (sameResource(change, NAMESPACES))
    return name && context.allows(name)
      ? [keepTask(keyOf(change, { name })), ...(change.verb === 'update' ? await sweep(context, name) : [])]
      : [];
  if (sameResource(change, REPLICATED_CONFIG_MAPS)) {
    const key = name && !change.subresource ? keyOf(change, { name }) : undefined;
    return key ? [taskAfter(change.author, familyKey(context.config, key)), keepTask(key)] : [];
  }
  if (!name || !namespace) return sweep(context, namespace);
  return [name, parseVersionName(name)?.stem ?? []]
    .flat()
    .map((source) =>
      taskAfter(source === name ? change.author : undefined, keyOf(change, { namespace, name: source })),
    );
}

export function create(config: Config): EventFunction {
  return {
    controller: {
      predicates: () => [
        ...configResources(config).flatMap(predicatesFor),
        whenChanged(REPLICATED_CONFIG_MAPS, (source) =>
          asksForStages(source) ? authoredState(source) : undefined,
        ),
        namespaceStops,
        // A replace of the Namespace drops the label.
        {
          ...whenChanged(NAMESPACES, (namespace) => label(namespace, HAS_VERSIONS)),
          notice: (verb, before, after) => (verb === 'update' && before && !after ? {} : undefined),
        },
        ...keepPredicates(config),
      ],
      parallelDeliveries: 4,
      onFirstSweep: makeSalt,
      tasksFor: async (context, changes) =>
        (await Promise.all(changes.map((change) => tasksOf(context, change)))).flat(),
      sweep,
    },
  };
}
