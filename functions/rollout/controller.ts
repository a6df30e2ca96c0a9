import type { Change } from '../../shared/events/change.ts';
import { authoredState, namespaceStops, whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { formatKey, keyOf, sameResource, type Key, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { asksForStages, policyNameOf } from '../../shared/kube/objects/metadata.ts';
import {
  ARTIFACTS,
  configResources,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  ROLLOUT_POLICIES,
  SECRETS,
  STAGED_ROLLOUTS,
  type ApiResource,
} from '../../shared/kube/objects/resources.ts';
import { rollingOutWithChecks } from '../../shared/rollouts/observe.ts';
import { isClusterState, type Context } from '../../shared/runtime/context.ts';
import { reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { readSourcesOfRollout, sourceOfRollout, STAGEABLE } from '../../shared/sources/stages/record.ts';
import { sourceKeyOf } from '../../shared/sources/versions/observe.ts';
import { parseVersionName } from '../../shared/sources/versions/scheme.ts';
import { readVersion } from '../../shared/sources/versions/version.ts';

const taskFor = (source: Key): Task => reconcileTask(formatKey(source), rollingOutWithChecks, source);

const stageable = (config: Config): ApiResource[] =>
  STAGEABLE.filter((resource) => config.secrets || resource !== SECRETS);

/** Also "off", which ends a record at once. */
const mentionsRollout = (object: KubeObject): boolean => policyNameOf(object) !== undefined;

/** Pods are not watched. A running rollout asks for its next reconcile, which works under every feed. */
function predicatesOf(config: Config): Predicate[] {
  const staged = new Set<string>();
  const inConfig = (resource: ResourceId): Predicate =>
    whenChanged(resource, (object) => {
      const version = readVersion(object);
      const key = keyOf(resource, { ...object.metadata, name: version?.sourceName ?? object.metadata.name });
      if (version)
        return staged.has(formatKey(key)) || isClusterState(config, key)
          ? String(version.sequence)
          : undefined;
      staged[asksForStages(object) ? 'add' : 'delete'](formatKey(key));
      return mentionsRollout(object) ? object.metadata.resourceVersion : undefined;
    });
  return [
    ...configResources(config).map(inConfig),
    whenChanged(REPLICATED_CONFIG_MAPS, (source) =>
      asksForStages(source) ? authoredState(source) : undefined,
    ),
    whenChanged(ARTIFACTS, (source) =>
      mentionsRollout(source) ? source.metadata.resourceVersion : undefined,
    ),
    whenChanged(STAGED_ROLLOUTS, authoredState),
    whenChanged(ROLLOUT_POLICIES, authoredState),
    namespaceStops,
  ];
}

async function recordedSources({ cluster, config, allows }: Context, namespace?: string): Promise<Key[]> {
  return (await cluster.listMetadata(STAGED_ROLLOUTS, { namespace })).flatMap(({ metadata }) => {
    const source = sourceOfRollout(metadata);
    return source && allows(source.namespace) && stageable(config).some((one) => sameResource(one, source))
      ? source
      : [];
  });
}

async function tasksFor(context: Context, all: Change[]): Promise<Task[]> {
  const { cluster, config } = context;
  const changes = all.filter((change) => change.subresource !== 'status' || sameResource(change, ARTIFACTS));
  if (changes.length === 0) return [];
  const recorded = await recordedSources(context);
  const known = new Set(recorded.map(formatKey));
  const sourcesOf = async (change: Change): Promise<Key[]> => {
    const { namespace, name } = change;
    if (sameResource(change, NAMESPACES)) return recorded.filter((source) => source.namespace === name);
    if (name === undefined || sameResource(change, ROLLOUT_POLICIES)) return recorded;
    if (sameResource(change, STAGED_ROLLOUTS)) return readSourcesOfRollout(cluster, { namespace, name });
    const key = keyOf(change, { namespace, name });
    const stem = parseVersionName(name)?.stem;
    const source = stem === undefined ? key : sourceKeyOf(config, { ...key, name: stem });
    if (known.has(formatKey(source))) return [source];
    // A staged source gets its record at once, so a version never needs a second reconcile.
    return stem === undefined && asksForStages(await cluster.getMetadata(key)) ? [key] : [];
  };
  return (await Promise.all(changes.map(sourcesOf))).flat().map(taskFor);
}

async function sweep(context: Context, namespace?: string): Promise<Task[]> {
  const sources = await recordedSources(context, namespace);
  for (const resource of stageable(context.config))
    for await (const object of context.cluster.scan(resource, { namespace, metadataOnly: true }))
      if (asksForStages(object) && context.allows(object.metadata.namespace))
        sources.push(keyOf(resource, object.metadata));
  return sources.map(taskFor);
}

export function create(config: Config): EventFunction {
  // Each task may hold the workloads of every target in memory.
  return {
    controller: {
      predicates: () => predicatesOf(config),
      parallelDeliveries: 2,
      concurrency: 4,
      tasksFor,
      sweep,
    },
  };
}
