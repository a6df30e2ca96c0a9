import { restartFieldOf } from '../../binding/plans/rewrite.ts';
import { honoursPeers } from '../../compat/replicators.ts';
import { homeIn, homeLabel, originOf, pullLabel, PULLS, WITHDRAWN } from '../../copies/marks.ts';
import { copiedResource, readNamespaces, readOccupants } from '../../copies/observe.ts';
import { asksToPush } from '../../copies/rule.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { byNamespace, readByNamespace } from '../../kube/client/read-many.ts';
import { hasContent } from '../../kube/objects/content.ts';
import { contentWrittenAt } from '../../kube/objects/field-owners.ts';
import { type Key, sameResource } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, COPY_FROM, HOLD, isPaused } from '../../kube/objects/metadata.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import type { Source } from '../../sources/source.ts';
import { groupMark, readWaitMark } from '../../sources/stages/group.ts';
import type { Value } from '../../sources/stages/spec.ts';
import { isWorkloadTarget, kindAndName, type Staging } from '../../sources/stages/staging.ts';
import { replicasOf, workloadResources } from '../../workloads/kinds.ts';
import { runnerOf } from '../../workloads/replicas.ts';
import { readRunningIn } from '../../workloads/running.ts';
import { configReading } from './config.ts';
import { imageReading } from './images.ts';
import type { Holder, Reader, SourceReading, Target } from './target.ts';

type Holding = Partial<Holder> & Pick<Holder, 'object'>;

/** Each reader of the source's own namespace as a target of its own. */
function workloadTargets(namespace: KubeObject, readers: Reader[]): Target[] {
  return readers.map((reader) => ({
    name: kindAndName(reader.object),
    namespace,
    readers: [reader],
    isWritten: true,
    isGated: reader.isBound,
    holds: reader.holds,
    aside: isPaused(namespace) ? 'Paused' : undefined,
  }));
}

/** Fills in the Pods of every reader that the candidate concerns, or that is not on stable. */
export async function readHealth(cluster: Cluster, targets: Target[]): Promise<void> {
  const readers = targets
    .flatMap((target) => target.readers)
    .filter(({ isAffected, isOnStable }) => isAffected || !isOnStable);
  const running = await readRunningIn(
    cluster,
    new Set(readers.map(({ object }) => object.metadata.namespace)),
  );
  for (const reader of readers)
    reader.replicas = replicasOf(reader.runner ?? reader.object, running(reader.object.metadata.namespace));
}

function tenantStop(namespace: KubeObject, holder: KubeObject, source: Source): Target['aside'] {
  if (isPaused(namespace) || isPaused(holder)) return 'Paused';
  return holder !== source.object && annotation(holder, HOLD) !== undefined ? 'Held' : undefined;
}

function waitOf(copy: KubeObject, { group }: Staging): Target['waits'] {
  return group && readWaitMark(copy, groupMark(group.name, group.spec.candidate))?.reason;
}

/** Those that may read the source, by namespace, and the Argo Rollouts that take their template from another. */
async function readWorkloads(
  { cluster, config }: Context,
  namespaces: ReadonlySet<string | undefined>,
  { mayRead }: SourceReading,
): Promise<{ workloads: Map<string | undefined, KubeObject[]>; referring: KubeObject[] }> {
  const workloads = new Map<string | undefined, KubeObject[]>();
  const referring: KubeObject[] = [];
  const keep = (object: KubeObject): KubeObject | undefined => {
    if (restartFieldOf(object)) referring.push(object);
    return !isTerminating(object) && mayRead(object) ? object : undefined;
  };
  await Promise.all(
    workloadResources(config).map((resource) =>
      readByNamespace(cluster, { resource, namespaces }, keep, workloads),
    ),
  );
  return { workloads, referring };
}

/** A namespace may have a copy and objects that pull. */
function joined(one: Target | undefined, other: Target): Target {
  if (!one) return other;
  return {
    ...one,
    readers: [...one.readers, ...other.readers],
    isWritten: one.isWritten && other.isWritten,
    holds: (value) => one.holds(value) && other.holds(value),
  };
}

/** Our copies, and the objects that have been filled from the source. */
async function readCopies(context: Context, key: Key, source: Source): Promise<Holder[]> {
  const { cluster, config, allows, remote } = context;
  const home = homeIn({ key, remote });
  const occupants = await readOccupants(context, key, {
    labelSelector: `${COPY_FROM}=${homeLabel(home)},!${WITHDRAWN}`,
  });
  const copies = [...occupants.values()].filter(({ origin }) => origin === home);
  const pullers =
    !remote && honoursPeers(config.compat) && !sameResource(key, ARTIFACTS)
      ? await cluster.list(copiedResource(key), { labelSelector: `${PULLS}=${pullLabel(key)}` })
      : [];
  const holderOf = (object: KubeObject, writtenAt: number | undefined): Holder => ({
    object,
    writtenAt,
    holds(value) {
      const content = source.contentOf(value);
      // An object that pulls may have keys of its own besides.
      const keys =
        originOf(object) === undefined
          ? Object.keys({ ...content?.data, ...content?.binaryData })
          : undefined;
      return hasContent(object, content, keys);
    },
  });
  const filled = pullers
    .filter(({ metadata }) => allows(metadata.namespace))
    .map((object) => holderOf(object, contentWrittenAt(object)))
    .filter(({ holds }) => [source.latest, ...source.earlier].some(holds));
  return [...copies.map(({ object, writtenAt }) => holderOf(object, writtenAt)), ...filled];
}

function isCopiedTo(copies: Holder[], key: Key, source: Source, { compat }: Context['config']): boolean {
  return copies.length > 0 || key.namespace === undefined || asksToPush(source.object, compat);
}

/** The source and its copies, in the namespaces of these targets. A record may also name workloads that were released with it. */
function holdersAmong(all: Holding[], key: Key, names: ReadonlySet<string> | undefined): Holding[] {
  const wanted = names && new Set([...names].map((name) => (isWorkloadTarget(name) ? key.namespace : name)));
  return all.filter(({ object }) => wanted?.has(object.metadata.namespace) ?? true);
}

/** A source is read in its own namespace too, which only the hub has. */
const ownHolder = ({ remote }: Context, key: Key, { object }: Source): Holding[] =>
  key.namespace && !remote ? [{ object }] : [];

/** The targets in one cluster with these names, or all: namespaces if the source is copied, and else its workloads. */
export async function readTargets(
  context: Context,
  key: Key,
  source: Source & { staging: Staging },
  names?: ReadonlySet<string>,
): Promise<Target[]> {
  const { config } = context;
  const copies = await readCopies(context, key, source);
  const isCopied = isCopiedTo(copies, key, source, config);
  const holders = holdersAmong(
    [...copies, ...ownHolder(context, key, source)],
    key,
    isCopied ? names : undefined,
  );
  const places = new Set(holders.map(({ object }) => object.metadata.namespace));
  const reading = sameResource(key, ARTIFACTS)
    ? await imageReading(context, source.staging, places)
    : configReading(
        context,
        key,
        source,
        holders.map(({ object }) => object.metadata.name),
      );
  const [namespaces, { workloads, referring }] = await Promise.all([
    readNamespaces(context, places),
    readWorkloads(context, places, reading),
  ]);
  const readersOf = await reading.readersAmong(workloads);
  const living = byNamespace(namespaces.filter((namespace) => !isTerminating(namespace)));
  const targets = new Map<string, Target>();
  for (const { object, holds, writtenAt } of holders) {
    const [namespace] = living.get(object.metadata.namespace) ?? [];
    if (!namespace) continue;
    const { name } = namespace.metadata;
    const runners = referring.filter(({ metadata }) => metadata.namespace === name);
    const all = readersOf(object, writtenAt).map((reader) => ({
      ...reader,
      runner: runnerOf(reader.object, runners),
    }));
    if (!isCopied) return workloadTargets(namespace, all);
    const readers = all.filter(({ isReleased }) => !isReleased);
    for (const released of workloadTargets(
      namespace,
      all.filter(({ isReleased }) => isReleased),
    ))
      targets.set(released.name, released);
    if (!holds && readers.length === 0) continue;
    const target = {
      name,
      namespace,
      readers,
      aside: tenantStop(namespace, object, source),
      isGated: holds !== undefined || readers.every(({ isBound }) => isBound),
      isWritten: holds?.(source.staging.spec.candidate) ?? true,
      waits: waitOf(object, source.staging),
      holds: holds ?? ((value: Value) => readers.every((reader) => reader.holds(value))),
    };
    targets.set(name, joined(targets.get(name), target));
  }
  return [...targets.values()];
}
