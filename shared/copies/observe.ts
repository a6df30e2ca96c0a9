import { readPullFrom, replicator, REPLICATOR } from '../compat/replicators.ts';
import { FEW_NAMESPACES } from '../kube/client/cluster.ts';
import { keyOf, type Key, type ResourceId } from '../kube/objects/key.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/kube-object.ts';
import { annotation, isPaused } from '../kube/objects/metadata.ts';
import { CONFIG_MAPS, EVENTS, NAMESPACES } from '../kube/objects/resources.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import { tallyAs } from '../reporting/metrics/tally.ts';
import type { Context } from '../runtime/context.ts';
import { EVENT_LABEL } from '../runtime/loop/notices.ts';
import type { Concern } from '../runtime/loop/reconcile.ts';
import { CLUSTER_HOME, homeOf } from './marks.ts';
import type { ObservedSource, Occupant, SourceScope } from './observation.ts';
import { Occupants, slimMetadata } from './occupants.ts';
import { madeByReplicator } from './plans/adoption.ts';
import { COPY_REPAIRED, wasEdited } from './plans/namespace.ts';
import { planPull, type ObservedPull } from './plans/pull.ts';
import { planCopies, type CopiesPlan } from './plans/source.ts';
import { tallyCopies } from './plans/tally-plan.ts';
import { loadPolicy } from './policy.ts';
import { followsReplicator, readRule } from './rule.ts';
import { readStagedSource } from './staged-copies.ts';

/** Each object that exists of those named, or the whole list where none are named. */
async function* namedOrAll(
  named: Promise<KubeObject | undefined>[] | undefined,
  all: () => AsyncIterable<KubeObject>,
): AsyncGenerator<KubeObject> {
  if (named) yield* (await Promise.all(named)).filter((object) => object !== undefined);
  else yield* all();
}

async function readOccupants(
  { cluster, allows }: Context,
  resource: ResourceId,
  { source, namespaces }: SourceScope,
): Promise<Map<string, Occupant>> {
  const { name } = source;
  const occupants = new Occupants(homeOf(source));
  const named = namespaces?.map((namespace) => cluster.get(keyOf(resource, { namespace, name })));
  for await (const object of namedOrAll(named, () => cluster.scan(resource, { name })))
    if (allows(object.metadata.namespace)) occupants.add(object);
  return occupants.byNamespace;
}

/** Those that are named, or all. */
export async function readNamespaces(
  { cluster, allows }: Context,
  names?: readonly string[],
): Promise<KubeObject[]> {
  const namespaces: KubeObject[] = [];
  const named = names?.map((name) => cluster.getMetadata(keyOf(NAMESPACES, { name })));
  for await (const namespace of namedOrAll(named, () => cluster.scan(NAMESPACES, { metadataOnly: true })))
    if (allows(namespace.metadata.name)) namespaces.push(slimMetadata(namespace));
  return namespaces;
}

/** Of the owners that replicator would keep, only cluster-scoped ones: any other gets the copy collected. */
async function keptOwners({ cluster }: Context, source: KubeObject): Promise<OwnerReference[]> {
  if (annotation(source, `${REPLICATOR}keep-owner-references`) !== 'true') return [];
  const kept: OwnerReference[] = [];
  for (const { apiVersion, kind, name, uid } of source.metadata.ownerReferences ?? [])
    if ((await cluster.resolve({ apiVersion, kind }))?.namespaced === false)
      kept.push({ apiVersion, kind, name, uid });
  return kept;
}

function asOwner({ apiVersion, kind, metadata: { name, uid = '' } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true };
}

async function hasReplicatorRival({ cluster }: Context, key: Key): Promise<boolean> {
  for await (const other of cluster.scan(key, { name: key.name, metadataOnly: true }))
    if (other.metadata.namespace !== key.namespace && replicator.pushes(other)) return true;
  return false;
}

async function readRepairs(
  { cluster }: Context,
  occupants: Map<string, Occupant>,
  rule: ObservedSource['rule'],
): Promise<KubeObject[]> {
  if (!rule || rule instanceof InputError) return [];
  const edited = [...occupants]
    .filter(([, occupant]) => wasEdited(occupant, rule))
    .map(([namespace]) => namespace);
  const labelSelector = `${EVENT_LABEL}=${COPY_REPAIRED}`;
  const scopes = edited.length > FEW_NAMESPACES ? [undefined] : edited;
  return (
    await Promise.all(scopes.map((namespace) => cluster.list(EVENTS, { namespace, labelSelector })))
  ).flat();
}

/** Reads the copies, then the namespaces and the source, so that a guarded write never goes backwards. */
export async function observeCopies(context: Context, push: SourceScope): Promise<ObservedSource> {
  const { config } = context;
  const key = push.source;
  const scope = push.namespaces && push.namespaces.length <= FEW_NAMESPACES ? push.namespaces : undefined;
  const resource = key.namespace === undefined ? CONFIG_MAPS : key;
  const policy = await loadPolicy(config);
  const occupants = await readOccupants(context, resource, { source: key, namespaces: scope });
  const [namespaces, { source, staged }] = await Promise.all([
    readNamespaces(context, scope && [...new Set([...scope, key.namespace ?? []].flat())]),
    readStagedSource(context, key),
  ]);
  const viaReplicator = source !== undefined && followsReplicator(source, policy);
  const unadopted =
    viaReplicator && [...occupants.values()].some((one) => !one.origin && madeByReplicator(one.object));
  const rule =
    source && orFault(() => readRule(source, policy, staged?.contentOf(staged.staging.hold?.value)));
  const kept = viaReplicator ? await keptOwners(context, source) : [];
  return {
    key,
    resource,
    scope: scope && new Set(scope),
    occupants,
    namespaces: namespaces.filter(({ metadata }) => metadata.name !== key.namespace),
    source,
    staged,
    rule,
    repairs: await readRepairs(context, occupants, rule),
    paused: [source, namespaces.find(({ metadata }) => metadata.name === key.namespace)].find(isPaused),
    owners: source?.kind === CLUSTER_HOME ? [asOwner(source)] : kept,
    soleReplicatorSource: unadopted && !(await hasReplicatorRival(context, key)),
    policy,
    dryRun: config.dryRun,
    now: Date.now(),
  };
}

async function observePull(context: Context, key: Key): Promise<ObservedPull> {
  const { cluster, config, allows } = context;
  const policy = await loadPolicy(config);
  const object = await cluster.get(key);
  if (!object) return { key, policy };
  const pull = orFault(() => readPullFrom(object, policy.compat));
  const from = pull && !(pull instanceof InputError) && allows(pull.namespace) ? pull : undefined;
  const [namespace, offered, sourceNamespace] = await Promise.all([
    cluster.getMetadata(keyOf(NAMESPACES, { name: key.namespace ?? '' })),
    from && readStagedSource(context, keyOf(key, from)),
    from && cluster.getMetadata(keyOf(NAMESPACES, { name: from.namespace })),
  ]);
  return { key, object, namespace, pull, ...offered, sourceNamespace, policy };
}

/** One source and its copies. */
export const pushing: Concern<ObservedSource, SourceScope, CopiesPlan> = {
  keyOf: ({ source }) => source,
  observe: observeCopies,
  plan: planCopies,
  tally: tallyCopies,
};

/** One object that asks to be filled, under `compat`. */
export const pulling: Concern<ObservedPull> = {
  keyOf: (key) => key,
  observe: observePull,
  plan: planPull,
  tally: tallyAs('pulling'),
};
