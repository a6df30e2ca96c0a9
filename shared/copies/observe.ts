import { foreignCopyKind, foreignExtras, makesAnonymousCopies, readPull } from '../compat/replicators.ts';
import { FEW_NAMESPACES, readIn } from '../kube/client/read-many.ts';
import { keyOf, sameResource, type Key } from '../kube/objects/key.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/kube-object.ts';
import { CONFIG_MAPS, EVENTS, NAMESPACES, type ApiResource } from '../kube/objects/resources.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import { EVENT_LABEL } from '../runtime/loop/notices.ts';
import type { Concern } from '../runtime/loop/reconcile.ts';
import { pauseOn } from '../runtime/stops/stop-plan.ts';
import { readSource } from '../sources/read.ts';
import { CLUSTER_HOME, homeOf } from './marks.ts';
import type { ObservedSource, Occupant, SourceScope } from './observation.ts';
import { Occupants, slimMetadata } from './occupants.ts';
import { COPY_REPAIRED, wasEdited } from './plans/namespace.ts';
import { planPull, type ObservedPull } from './plans/pull.ts';
import { planCopies, type CopiesPlan } from './plans/source.ts';
import { copiedResources, copyPolicy } from './policy.ts';
import { readRule } from './rule.ts';

/** Those that are named, or all. */
export async function readNamespaces(
  { cluster, allows }: Context,
  namespaces?: Iterable<string | undefined>,
): Promise<KubeObject[]> {
  const found: KubeObject[] = [];
  await readIn(cluster, { resource: NAMESPACES, namespaces, metadataOnly: true }, (namespace) => {
    if (allows(namespace.metadata.name)) found.push(slimMetadata(namespace));
  });
  return found;
}

/** What the copies of this source are. */
export function copiedResource(source: Key): ApiResource {
  return copiedResources({ secrets: true }).find((resource) => sameResource(resource, source)) ?? CONFIG_MAPS;
}

/** Whatever has the source's name in these namespaces, or in any. */
export async function readOccupants(
  { cluster, allows }: Context,
  source: Key,
  where: { namespaces?: Iterable<string>; labelSelector?: string },
): Promise<Map<string, Occupant>> {
  const occupants = new Occupants(homeOf(source));
  await readIn(cluster, { resource: copiedResource(source), name: source.name, ...where }, (object) => {
    if (allows(object.metadata.namespace)) occupants.add(object);
  });
  return occupants.byNamespace;
}

/** Of a source's own owners, only cluster-scoped ones can be passed on: any other gets the copy collected. */
async function ownersOfCopies({ cluster, config }: Context, source: KubeObject): Promise<OwnerReference[]> {
  if (source.kind === CLUSTER_HOME) return [asOwner(source)];
  if (!foreignExtras(source, config.compat).owners) return [];
  const kept: OwnerReference[] = [];
  for (const { apiVersion, kind, name, uid } of source.metadata.ownerReferences ?? [])
    if ((await cluster.resolve({ apiVersion, kind }))?.namespaced === false)
      kept.push({ apiVersion, kind, name, uid });
  return kept;
}

function asOwner({ apiVersion, kind, metadata: { name, uid = '' } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true };
}

/** Asked only while there is a copy of another tool's that names no source. */
async function isOnlySource(
  { cluster, config }: Context,
  key: Key,
  source: KubeObject,
  occupants: Occupant[],
): Promise<boolean> {
  const hasAnonymous = occupants.some(
    ({ origin, object }) => !origin && foreignCopyKind(object) === 'anonymous',
  );
  if (!hasAnonymous || !makesAnonymousCopies(source, config.compat)) return false;
  for await (const other of cluster.scan(key, { name: key.name, metadataOnly: true }))
    if (other.metadata.namespace !== key.namespace && makesAnonymousCopies(other, config.compat))
      return false;
  return true;
}

async function readRepairs(
  { cluster }: Context,
  occupants: Occupant[],
  rule: ObservedSource['rule'],
): Promise<KubeObject[]> {
  if (!rule || rule instanceof InputError) return [];
  const namespaces = occupants
    .filter((one) => wasEdited(one, rule))
    .map(({ object }) => object.metadata.namespace);
  const [events, labelSelector]: [KubeObject[], string] = [[], `${EVENT_LABEL}=${COPY_REPAIRED}`];
  await readIn(cluster, { resource: EVENTS, namespaces, labelSelector }, (event) => events.push(event));
  return events;
}

/** Reads the copies, then the namespaces and the source, so that a guarded write never goes backwards. */
export async function observeCopies(
  context: Context,
  { source: key, namespaces: asked }: SourceScope,
): Promise<ObservedSource> {
  const { config } = context;
  // Many namespaces are read by lists of all, so all are planned.
  const scope = asked && asked.length <= FEW_NAMESPACES ? new Set(asked) : undefined;
  const occupants = await readOccupants(context, key, { namespaces: scope });
  const [namespaces, source] = await Promise.all([
    readNamespaces(context, scope && [...scope, key.namespace ?? []].flat()),
    readSource(context, key),
  ]);
  const rule = source && orFault(() => readRule(source, config.compat));
  const found = [...occupants.values()];
  return {
    key,
    resource: copiedResource(key),
    scope,
    occupants,
    namespaces: namespaces.filter(
      ({ metadata }) => metadata.name !== key.namespace && (scope?.has(metadata.name) ?? true),
    ),
    source,
    rule,
    repairs: await readRepairs(context, found, rule),
    pause: pauseOn(
      source?.object,
      namespaces.find(({ metadata }) => metadata.name === key.namespace),
    ),
    owners: source ? await ownersOfCopies(context, source.object) : [],
    isOnlySource: source !== undefined && (await isOnlySource(context, key, source.object, found)),
    policy: copyPolicy(config, key),
    dryRun: config.dryRun,
    now: Date.now(),
  };
}

async function observePull(context: Context, key: Key): Promise<ObservedPull> {
  const { cluster, config, allows } = context;
  const object = await cluster.get(key);
  const pull = object && orFault(() => readPull(object, config.compat));
  const from = pull && !(pull instanceof InputError) && allows(pull.namespace) ? pull : undefined;
  const [namespace, source, sourceNamespace] = await Promise.all([
    object && cluster.getMetadata(keyOf(NAMESPACES, { name: key.namespace ?? '' })),
    from && readSource(context, keyOf(key, from)),
    from && cluster.getMetadata(keyOf(NAMESPACES, { name: from.namespace })),
  ]);
  return {
    key,
    object,
    namespace,
    pull,
    source,
    sourceNamespace,
    policy: copyPolicy(config, key),
    now: Date.now(),
  };
}

/** One source and its copies. */
export const pushing: Concern<ObservedSource, SourceScope, CopiesPlan> = {
  name: 'pushing',
  keyOf: ({ source }) => source,
  observe: observeCopies,
  plan: planCopies,
};

/** One object that asks to be filled, under `compat`. */
export const pulling: Concern<ObservedPull> = {
  name: 'pulling',
  keyOf: (key) => key,
  observe: observePull,
  plan: planPull,
};
