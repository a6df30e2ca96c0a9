import type { Change } from '../../shared/events/change.ts';
import { authoredState, namespaceStops, whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { unlessForbidden, whyUnlisted } from '../../shared/kube/client/http/api-error.ts';
import type { Authorship } from '../../shared/kube/objects/history.ts';
import { formatKey, keyOf, sameResource, type Key, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { asksForStages } from '../../shared/kube/objects/metadata.ts';
import { configResources, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { withRestoreMark } from '../../shared/kube/objects/restore.ts';
import { patchIfChanged, targetOf } from '../../shared/kube/objects/write.ts';
import { isClusterState, type Context } from '../../shared/runtime/context.ts';
import { reconcileTask, type Concern } from '../../shared/runtime/loop/reconcile.ts';
import { SharedReads } from '../../shared/runtime/loop/shared-reads.ts';
import { emptyReport, type Report, type Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Plan } from '../../shared/runtime/plan.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { planRestraints } from '../../shared/sources/keep-plan.ts';
import { readRollout, valuesOf } from '../../shared/sources/stages/record.ts';
import { currentVersion } from '../../shared/sources/versions/family.ts';
import {
  familyKey,
  observeSource,
  SHARED_FOR_MS,
  sourceKeyOf,
} from '../../shared/sources/versions/observe.ts';
import { asksForVersions } from '../../shared/sources/versions/opt-in.ts';
import { isTidyable, planVersions, type ObservedFamily } from '../../shared/sources/versions/plan.ts';
import { surplusVersions } from '../../shared/sources/versions/retention.ts';
import { parseVersionName } from '../../shared/sources/versions/scheme.ts';
import { tallyVersions } from '../../shared/sources/versions/tally-plan.ts';
import { readVersion } from '../../shared/sources/versions/version.ts';
import { namesInUse } from '../../shared/workloads/references/uses.ts';
import { restraintPredicates, restraintsTask } from './restraints.ts';

const usedNames = new SharedReads<string[]>();

/** An earlier read of this invocation is enough to keep versions. One is pruned only by a read that starts now. */
async function versionsInUse(context: Context, due: KubeObject[], like: KubeObject): Promise<Set<string>> {
  const now = performance.now();
  const readSince = (since: number): Promise<string[]> =>
    usedNames.startedSince(context, `${like.kind} ${like.metadata.namespace ?? ''}`, since, async () =>
      [...(await namesInUse(context.cluster, context.config, like))].filter(parseVersionName),
    );
  const earlier = new Set(await readSince(now - SHARED_FOR_MS));
  return due.every(({ metadata }) => earlier.has(metadata.name)) ? earlier : new Set(await readSince(now));
}

async function observe(context: Context, key: Key, hadConflict?: boolean): Promise<ObservedFamily> {
  const observed = await observeSource(context, key, hadConflict);
  const due = surplusVersions(observed, observed.now, observed.graceMs).flatMap(({ version, waitMs }) =>
    waitMs === 0 ? [version.object] : [],
  );
  if (!due[0] || !isTidyable(observed)) return observed;
  // The record first: a workload is given a version only while the record names it.
  const record = await readRollout(context, sourceKeyOf(context.config, key), asksForStages(observed.source));
  const inUse = await versionsInUse(context, due, due[0]).catch(whyUnlisted);
  if (typeof inUse === 'string') return { ...observed, unreadable: inUse };
  for (const { version } of record ? valuesOf(record.spec) : []) if (version) inUse.add(version);
  // Until its record is made, any version of a staged source may turn out to be the stable one.
  return asksForStages(observed.source) && !record?.spec.stable ? observed : { ...observed, inUse };
}

/** Set once the API server has said that we may not. Roles from before the mark lack that right. */
let mayNotMark = false;

async function markNamespace(context: Context, namespace: KubeObject | undefined): Promise<Report> {
  const intent = { resource: NAMESPACES, summary: 'mark it, so that a restore is known as one' };
  const [write] =
    namespace && !mayNotMark
      ? patchIfChanged({ ...intent, object: namespace, desired: withRestoreMark(namespace) })
      : [];
  if (write && !context.config.dryRun && !(await context.paused())) {
    // Whatever else goes wrong, the next look tries again.
    const outcome = await context.cluster.write(write);
    mayNotMark = outcome.result !== 'written' && outcome.reason === 'Forbidden';
  }
  return emptyReport();
}

const versioning: Concern<ObservedFamily, Key, Plan & { toMark?: KubeObject }> = {
  keyOf: (key) => key,
  observe,
  plan: (observed) => ({
    ...planVersions(observed),
    toMark: currentVersion(observed) && isTidyable(observed) ? observed.namespace : undefined,
  }),
  tally: tallyVersions,
  act: (context, { toMark }) => markNamespace(context, toMark),
};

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
      const isSource = asksForVersions(object) || planRestraints(resource, object).length > 0;
      const name = isSource ? object.metadata.name : readVersion(object)?.sourceName;
      const key = name === undefined ? undefined : keyOf(resource, { ...object.metadata, name });
      if (key && (allows(key.namespace) || isClusterState(config, key))) sources.set(formatKey(key), key);
    }
  }
  // Roles from before staged rollouts may not list these.
  const clusterSources = (await cluster.listMetadata(REPLICATED_CONFIG_MAPS).catch(unlessForbidden)) ?? [];
  for (const { metadata } of clusterSources.filter(asksForStages)) {
    const key = familyKey(config, keyOf(REPLICATED_CONFIG_MAPS, metadata));
    sources.set(formatKey(key), key);
  }
  const unsettled = clusterSources.flatMap((source) => planRestraints(REPLICATED_CONFIG_MAPS, source));
  return [...[...sources.values()].map(taskFor), ...unsettled.map(targetOf).map(restraintsTask)];
}

/** From the name alone, `web-ver-2` may be a source or a version of `web`. */
async function tasksOf(context: Context, change: Change): Promise<Task[]> {
  const { namespace, name } = change;
  if (sameResource(change, NAMESPACES))
    return name && change.verb === 'update'
      ? [restraintsTask(keyOf(change, { name })), ...(await sweep(context, name))]
      : [];
  if (sameResource(change, REPLICATED_CONFIG_MAPS)) {
    const key = name && !change.subresource ? keyOf(change, { name }) : undefined;
    return key ? [taskAfter(change.author, familyKey(context.config, key)), restraintsTask(key)] : [];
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
      predicates: [
        ...configResources(config).flatMap(predicatesFor),
        whenChanged(REPLICATED_CONFIG_MAPS, (source) =>
          asksForStages(source) ? authoredState(source) : undefined,
        ),
        namespaceStops,
        ...restraintPredicates(config),
      ],
      parallelDeliveries: 4,
      tasksFor: async (context, changes) =>
        (await Promise.all(changes.map((change) => tasksOf(context, change)))).flat(),
      sweep,
    },
  };
}
