import { foreignCopyKind, foreignExtras, makesAnonymousCopies, readPull } from '../compat/replicators.ts';
import { whyUnlisted } from '../kube/client/http/api-error.ts';
import { FEW_NAMESPACES, readByNamespace, readIn } from '../kube/client/read-many.ts';
import { formatKey, keyOf, sameResource, type Key } from '../kube/objects/key.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/kube-object.ts';
import { annotation, REPLICATE_TO } from '../kube/objects/metadata.ts';
import { type ApiResource, ARTIFACTS, CONFIG_MAPS, EVENTS, NAMESPACES } from '../kube/objects/resources.ts';
import { labelValue, shorten } from '../kube/values/digest.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import { CLUSTER_SOURCE_PREFIX, type Context } from '../runtime/context.ts';
import { EVENT_LABEL } from '../runtime/loop/notices.ts';
import type { Concern } from '../runtime/loop/reconcile.ts';
import type { Config } from '../runtime/settings/config.ts';
import { pauseOn } from '../runtime/stops/stop-plan.ts';
import { readSource } from '../sources/read.ts';
import type { Source } from '../sources/source.ts';
import { parseVersionName, stemOf, VERSION_OF } from '../sources/versions/scheme.ts';
import { readVersion } from '../sources/versions/version.ts';
import { namespacesNotUsing } from '../workloads/references/uses.ts';
import { CLUSTER_HOME, homeIn } from './marks.ts';
import type { ObservedSource, Occupant, SourceScope } from './observation.ts';
import { Occupants, slimMetadata } from './occupants.ts';
import { asOwner } from './plans/anchor.ts';
import { COPY_REPAIRED, leftoverNamespaces, wasEdited } from './plans/namespace.ts';
import { type ObservedPull, planPull } from './plans/pull.ts';
import { type CopiesPlan, planCopies } from './plans/source.ts';
import { copiedResources, copyPolicy } from './policy.ts';
import { readRule, readRuleIn } from './rule.ts';

/** Those that are named, or all. */
export async function readNamespaces(
  { cluster, allows }: Pick<Context, 'cluster' | 'allows'>,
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
  { cluster, allows, remote }: Context,
  source: Key,
  where: { namespaces?: Iterable<string>; labelSelector?: string },
): Promise<Map<string, Occupant>> {
  const occupants = new Occupants(homeIn({ key: source, remote }), remote);
  await readIn(cluster, { resource: copiedResource(source), name: source.name, ...where }, (object) => {
    if (allows(object.metadata.namespace)) occupants.add(object);
  });
  return occupants.byNamespace;
}

/** Of a source's own owners, only cluster-scoped ones can be passed on: any other gets the copy collected. */
async function ownersOfCopies({ cluster, config }: Context, source: KubeObject): Promise<OwnerReference[]> {
  if (source.kind === CLUSTER_HOME) return [{ ...asOwner(source), controller: true }];
  if (!foreignExtras(source, config.compat).owners) return [];
  const kept: OwnerReference[] = [];
  for (const { apiVersion, kind, name, uid } of source.metadata.ownerReferences ?? [])
    if ((await cluster.resolve({ apiVersion, kind }))?.namespaced === false)
      kept.push({ apiVersion, kind, name, uid });
  return kept;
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

const readEveryNamespace = ({ cluster }: Context): Promise<KubeObject[]> =>
  readNamespaces({ cluster, allows: () => true });

/** What decides the fate of the copies that are no longer wanted. Where there are none, it costs nothing. */
async function readLeftovers(context: Context, observed: ObservedSource): Promise<Partial<ObservedSource>> {
  const { cluster, config } = context;
  const { key, resource, rule, namespaces, source } = observed;
  const names = leftoverNamespaces(observed);
  if (rule instanceof InputError) return {};
  const revoked = namespaces.map(({ metadata }) => metadata.name).filter((name) => rule?.revokes?.(name));
  const labelSelector = `${VERSION_OF}=${labelValue(key.name)}`;
  const isConfig = resource !== ARTIFACTS;
  const revokedVersions = await readByNamespace(
    cluster,
    { resource, namespaces: isConfig ? revoked : [], labelSelector, metadataOnly: true },
    (object) => (readVersion(object)?.sourceName === key.name ? object : undefined),
  );
  if (names.length === 0) return { revokedVersions };
  const isNamed = (name: string): boolean =>
    name === key.name || parseVersionName(name)?.stem === stemOf(key.name);
  const unread = isConfig
    ? await namespacesNotUsing(cluster, config, { kind: resource.kind, isNamed }, names).catch(whyUnlisted)
    : new Set(names);
  const needsAll = !observed.allNamespaces && source && annotation(source.object, REPLICATE_TO) !== undefined;
  return {
    revokedVersions,
    ...(typeof unread === 'string' ? { unreadable: unread } : { unread }),
    ...(needsAll && { allNamespaces: await readEveryNamespace(context) }),
  };
}

/** After the source, which goes only once the garbage collector is done with its anchor. */
async function readAnchor(
  context: Context,
  { key, scope, source }: ObservedSource,
): Promise<ObservedSource['anchor']> {
  if (key.namespace !== undefined || (scope && source)) return undefined;
  const at = anchorKey(context.config, key);
  return { key: at, object: await context.cluster.getMetadata(at) };
}

/** With the metadata of its Namespace. Members that are served side by side share the reads. */
export function readHubSource(hub: Context, key: Key): Promise<[Source | undefined, KubeObject | undefined]> {
  return hub.sharedReads.startedSince(`source ${formatKey(key)}`, performance.now(), () =>
    Promise.all([
      readSource(hub, key),
      key.namespace === undefined
        ? undefined
        : hub.cluster.getMetadata(keyOf(NAMESPACES, { name: key.namespace })),
    ]),
  );
}

async function observeInMember(
  context: Context,
  remote: NonNullable<Context['remote']>,
  key: Key,
): Promise<ObservedSource> {
  const { config } = context;
  const [occupants, allNamespaces] = await Promise.all([
    readOccupants(context, key, {}),
    readEveryNamespace(context),
  ]);
  const [source, home] = await readHubSource(remote.hub, key);
  if (source) remote.sourceUids.add(source.object.metadata.uid);
  const rule = source && orFault(() => readRuleIn(remote, source, config));
  const observed: ObservedSource = {
    ...{ key, remote, occupants, allNamespaces, source, rule },
    resource: copiedResource(key),
    namespaces: allNamespaces.filter(({ metadata }) => context.allows(metadata.name)),
    repairs: await readRepairs(context, [...occupants.values()], rule),
    pause: pauseOn(source?.object, home),
    owners: [],
    isOnlySource: false,
    // Other tools' marks there are about that cluster's own sources.
    policy: { ...copyPolicy(config, key), compat: [] },
    dryRun: config.dryRun,
    now: Date.now(),
  };
  return { ...observed, ...(await readLeftovers(context, observed)) };
}

/** Reads the copies, then the namespaces and the source, so that a guarded write never goes backwards. */
export async function observeCopies(
  context: Context,
  { source: key, namespaces: asked }: SourceScope,
): Promise<ObservedSource> {
  const { config, remote } = context;
  if (remote) return observeInMember(context, remote, key);
  // Many namespaces are read by lists of all, so all are planned.
  const scope = asked && asked.length <= FEW_NAMESPACES ? new Set(asked) : undefined;
  const occupants = await readOccupants(context, key, { namespaces: scope });
  const [namespaces, source] = await Promise.all([
    scope ? readNamespaces(context, [...scope, key.namespace ?? []].flat()) : readEveryNamespace(context),
    readSource(context, key),
  ]);
  const rule = source && orFault(() => readRule(source, config.compat));
  const found = [...occupants.values()];
  const observed: ObservedSource = {
    key,
    resource: copiedResource(key),
    scope,
    occupants,
    namespaces: namespaces.filter(
      ({ metadata: { name } }) =>
        name !== key.namespace && (scope?.has(name) ?? true) && context.allows(name),
    ),
    allNamespaces: scope ? undefined : namespaces,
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
  return {
    ...observed,
    anchor: await readAnchor(context, observed),
    ...(await readLeftovers(context, observed)),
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

function anchorKey({ stateNamespace }: Pick<Config, 'stateNamespace'>, { name }: Key): Key {
  return keyOf(CONFIG_MAPS, { namespace: stateNamespace, name: shorten(CLUSTER_SOURCE_PREFIX + name, 253) });
}
