import type { Cluster, Query } from '../../kube/client/cluster.ts';
import { whyUnlisted } from '../../kube/client/http/api-error.ts';
import { wholeContent } from '../../kube/objects/content.ts';
import { type Key, keyOf, sameResource } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForStages } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { labelValue } from '../../kube/values/digest.ts';
import { valueAt } from '../../kube/values/fields.ts';
import { CLUSTER_SOURCE_PREFIX, type Context, isClusterState } from '../../runtime/context.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { namesInUse } from '../../workloads/references/uses.ts';
import { versionsIn, withContents } from './contents.ts';
import { type Family, versionsAmong } from './family.ts';
import { reservedNames, showsHighest } from './numbering.ts';
import { schemeOf } from './opt-in.ts';
import { nextName, type ObservedFamily, planCurrent } from './plan.ts';
import { parseVersionName, type Scheme, stemOf, VERSION_OF } from './scheme.ts';
import type { Version } from './version.ts';

/** The key of a source's family. A ReplicatedConfigMap has no namespace, so its versions are in `stateNamespace`. */
export function familyKey(config: Config, source: Key): Key {
  if (!sameResource(source, REPLICATED_CONFIG_MAPS)) return source;
  return keyOf(CONFIG_MAPS, {
    namespace: config.stateNamespace,
    name: CLUSTER_SOURCE_PREFIX + source.name,
  });
}

/** The reverse. */
export function sourceKeyOf(config: Config, family: Key): Key {
  if (!isClusterState(config, family)) return family;
  return keyOf(REPLICATED_CONFIG_MAPS, { name: family.name.slice(CLUSTER_SOURCE_PREFIX.length) });
}

/** A source as its family sees it. A ReplicatedConfigMap stands in as a ConfigMap, and is versioned only if it is staged. */
export function asFamilySource(key: Key, source: KubeObject): KubeObject {
  if (source.kind !== REPLICATED_CONFIG_MAPS.kind) return source;
  const { labels, annotations } = source.metadata;
  const metadata = {
    namespace: key.namespace,
    name: key.name,
    labels,
    annotations: asksForStages(source) ? annotations : {},
    managedFields: source.metadata.managedFields?.map(({ fieldsV1, ...entry }) => ({
      ...entry,
      fieldsV1: Object.assign({}, fieldsV1, valueAt(fieldsV1, ['f:spec'])),
    })),
  };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata, ...wholeContent(source) };
}

function versionQuery({ namespace, name }: Key): Query {
  return { namespace, labelSelector: `${VERSION_OF}=${labelValue(name)}` };
}

/** Each with its content. For commands: a function reads `readLeanVersions`. */
export async function readVersions(cluster: Cluster, key: Key): Promise<Version[]> {
  return versionsAmong(await cluster.list(key, versionQuery(key))).filter(
    ({ sourceName }) => sourceName === key.name,
  );
}

export function readLeanVersions(cluster: Cluster, key: Key): Promise<Version[]> {
  return versionsIn(cluster.scan(key, versionQuery(key)), ({ sourceName }) => sourceName === key.name);
}

/** Versions before the source: a source that was read earlier could undo a racing invocation's newer version. */
export async function readFamily(
  { cluster, config }: Pick<Context, 'cluster' | 'config'>,
  key: Key,
  read = readVersions,
): Promise<Family> {
  const versions = await read(cluster, key);
  const source = await cluster.get(sourceKeyOf(config, key));
  return withContents(cluster, { key, versions, source: source && asFamilySource(key, source) });
}

/** A read that is older than this is not shared. */
export const SHARED_FOR_MS = 60_000;

/**
 * The names of versions that something in the namespace has, or refers to. The sources of one invocation were there
 * before it, so they share one read until a conflict shows it to be stale.
 */
async function namesInNamespace(
  context: Context,
  key: Key,
  source: KubeObject,
  hadConflict: boolean,
): Promise<string[]> {
  const { cluster, config } = context;
  const since = performance.now() - (hadConflict ? 0 : SHARED_FOR_MS);
  const all = await context.sharedReads.startedSince(
    `taken ${source.kind} ${key.namespace ?? ''}`,
    since,
    async () => {
      // A kind that cannot be listed holds up pruning, and not the source's first version.
      const names = [...(await namesInUse(cluster, config, source, whyUnlisted))];
      for await (const { metadata } of cluster.scan(key, { namespace: key.namespace, metadataOnly: true }))
        names.push(metadata.name);
      return names.filter(parseVersionName);
    },
  );
  return all.filter((name) => name.startsWith(`${stemOf(key.name)}-v`));
}

/** A newest version that was never superseded proves that we gave out no higher number. */
function isUnbroken({ versions }: Family, scheme: Scheme): boolean {
  const [latest] = versions;
  return (
    latest?.scheme === scheme &&
    latest.supersededAt === undefined &&
    versions.every(({ number }) => number <= latest.number)
  );
}

/** The next names that other objects have, up to the first free one. */
async function namesInTheWay(cluster: Cluster, family: Family, scheme: Scheme): Promise<string[]> {
  const taken: string[] = [];
  for (;;) {
    const name = nextName({ ...family, taken }, scheme);
    if (!(await cluster.getMetadata({ ...family.key, name }))) return taken;
    taken.push(name);
  }
}

/** It has a mark for each of its sources, so if each read it alone, the bytes would grow with their square. */
function readNamespace({ cluster, sharedReads }: Context, name = ''): Promise<KubeObject | undefined> {
  return sharedReads.startedSince(`namespace ${name}`, performance.now(), () =>
    cluster.getMetadata(keyOf(NAMESPACES, { name })),
  );
}

/** Enough to give the source a current version. */
export async function observeSource(
  context: Context,
  key: Key,
  hadConflict = false,
): Promise<ObservedFamily> {
  const { cluster, config } = context;
  const [family, namespace] = await Promise.all([
    readFamily(context, key, readLeanVersions),
    readNamespace(context, key.namespace),
  ]);
  const observed = { ...family, namespace, taken: [], now: Date.now(), graceMs: config.grace };
  const { source } = family;
  const scheme = schemeOf(source);
  if (!source || !scheme || planCurrent(observed)[0]?.verb !== 'create') return observed;
  // Mostly the next name is free, and a create that says otherwise costs no more than asking first.
  const unbroken = isUnbroken(family, scheme);
  const reserved = showsHighest(family.versions, scheme) ? [] : reservedNames(family, namespace);
  if (unbroken && !hadConflict) return { ...observed, taken: reserved };
  const taken = await (unbroken
    ? namesInTheWay(cluster, family, scheme)
    : namesInNamespace(context, key, source, hadConflict));
  if (taken.length + reserved.length === 0) return observed;
  // A name may have been taken, or reserved, by a racing invocation's version of this very content. Then ours would duplicate it.
  const again = await readFamily(context, key, readLeanVersions);
  return {
    ...observed,
    ...again,
    taken: showsHighest(again.versions, scheme) ? taken : [...taken, ...reserved],
  };
}
