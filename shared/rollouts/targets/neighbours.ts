import { homeOf, originOf } from '../../copies/marks.ts';
import { copiedResource } from '../../copies/observe.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { readByNamespace } from '../../kube/client/read-many.ts';
import { contentWrittenAt } from '../../kube/objects/field-owners.ts';
import { type Key, keyOf } from '../../kube/objects/key.ts';
import { placeholder, placeName, type KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForMembers } from '../../kube/objects/metadata.ts';
import {
  configKind,
  configResources,
  NODES,
  STAGED_ROLLOUTS,
  type ApiResource,
} from '../../kube/objects/resources.ts';
import { stringAt } from '../../kube/values/fields.ts';
import type { Context } from '../../runtime/context.ts';
import { isImageOf } from '../../sources/artifacts/artifact.ts';
import { sourcesInGroup, specOfPart } from '../../sources/stages/group.ts';
import {
  idInGroup,
  type RolloutRecord,
  sourcesOfRecord,
  toRolloutRecord,
} from '../../sources/stages/record.ts';
import type { RolloutSpec } from '../../sources/stages/spec.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { parseVersionName, stemOf } from '../../sources/versions/scheme.ts';
import { readVersion } from '../../sources/versions/version.ts';
import { isReady } from '../../workloads/health.ts';
import { readStamp, sourceId } from '../../workloads/marks.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { imageReferences, ObjectReferences, type Reference } from '../../workloads/references/references.ts';
import { baselineOf, firstBoundSince } from '../plans/baseline.ts';
import type { Reader } from './target.ts';

// What else may be changing a reader. Both are read only when the answer decides something.

/** Config that is edited this soon before a run begins counts as edited along with it. */
const TOGETHER_MS = 60_000;

/** A move between versions shows in the template. This finds the config that pods read, or did until now, by its own name. */
async function editedConfig(
  { cluster, config }: Context,
  reader: Reader,
  spec: RolloutSpec,
): Promise<string | undefined> {
  const { object, ids } = reader;
  const since = Date.parse(spec.progress?.startedAt ?? '') - TOGETHER_MS;
  const [references, firstBound] = [
    new ObjectReferences(object, []),
    firstBoundSince(baselineOf(spec, reader), reader) ?? [],
  ];
  const isEdited = async (resource: ApiResource, { value, optional }: Reference): Promise<boolean> => {
    const read = (name: string): Promise<KubeObject | undefined> =>
      cluster.getMetadata(keyOf(resource, { ...object.metadata, name }));
    const stem = parseVersionName(value)?.stem ?? value;
    const id = sourceId(configKind(resource), stem);
    const bound = readStamp(object)[id];
    if (ids.includes(id) || (bound && !firstBound.includes(id))) return false;
    // A version that has been superseded does not have the source's last edit.
    const version = bound && (await read(bound));
    if (version && readVersion(version)?.supersededAt !== undefined) return false;
    const other = await read(bound ? stem : value);
    const madeAt = Date.parse(other?.metadata.creationTimestamp ?? '');
    return other ? contentWrittenAt(other) > Math.max(since, madeAt) : !optional;
  };
  for (const resource of configResources(config))
    for (const field of references.to(placeholder(configKind(resource), object.metadata)))
      if (!field.path.includes('imagePullSecrets') && (await isEdited(resource, field)))
        return `another ${configKind(resource)} that it reads has changed too`;
  return undefined;
}

/** A Pod that was not ready when its node died looks as it did then, for ever. */
async function deadNode({ cluster }: Context, { replicas }: Reader): Promise<string | undefined> {
  const nodes = new Set(
    replicas?.updated.flatMap(({ state, node }) =>
      state === 'ready' || state === 'lost' ? [] : (node ?? []),
    ),
  );
  for (const name of nodes) {
    const node = await cluster.get(keyOf(NODES, { name }));
    if (node && isReady(node)) return undefined;
  }
  return nodes.size > 0 ? 'the node of its Pod is not ready' : undefined;
}

/** Looks for another cause of each reader's failure. */
export async function readDoubts(context: Context, failing: Reader[], spec: RolloutSpec): Promise<void> {
  await Promise.all(
    failing.map(async (reader) => {
      reader.doubt ??=
        (await editedConfig(context, reader, spec).catch(unlessForbidden)) ??
        (await deadNode(context, reader).catch(unlessForbidden));
    }),
  );
}

function namesSource({ object }: Reader, source: Key, { candidate, stable }: RolloutSpec): boolean {
  const repository = parseImage((candidate ?? stable)?.image ?? '')?.repository;
  if (repository) return imageReferences(object).some(({ value }) => isImageOf(repository, value));
  return new ObjectReferences(object, [])
    .namesOf(copiedResource(source).kind)
    .some((name) => name === source.name || parseVersionName(name)?.stem === stemOf(source.name));
}

/** The targets on which another run is trying its change or taking it back. An older run that is moving claims them all. */
function claimOf({ object, spec }: RolloutRecord, own: RolloutRecord): 'all' | ReadonlySet<string> {
  const phase = stringAt(object, ['status', 'phase']) ?? '';
  if (!spec.candidate || spec.halted) return new Set(phase === 'Halted' ? [] : spec.returning);
  const rank = (record: RolloutRecord): string =>
    `${record.spec.progress?.startedAt ?? ''} ${record.object.metadata.uid ?? ''}`;
  const isMoving = !['Waiting', 'Halted'].includes(phase);
  return isMoving && rank({ object, spec }) < rank(own)
    ? 'all'
    : new Set(spec.admitted.slice(spec.progress?.passed));
}

/** Of those that name the source, the ones that have it or a copy of it beside them. */
async function markRivalled(cluster: Cluster, source: Key, all: Reader[]): Promise<void> {
  const [readers, remote] = [all.filter(({ member }) => !member), all.filter(({ member }) => member)];
  if (remote.length > 0 && asksForMembers(await cluster.getMetadata(source)))
    for (const reader of remote) reader.rival = source;
  const namespaces = readers.map(({ object }) => object.metadata.namespace);
  const query = { resource: copiedResource(source), name: source.name, namespaces, metadataOnly: true };
  const holders = await readByNamespace(cluster, query, (holder) =>
    holder.metadata.namespace === source.namespace || originOf(holder) === homeOf(source)
      ? holder
      : undefined,
  );
  for (const reader of readers) if (holders.has(reader.object.metadata.namespace)) reader.rival = source;
}

/** Marks the readers that another rollout has a claim to. Read it last: two runs that begin together must see each other. */
export async function readRivals({ cluster }: Context, own: RolloutRecord, readers: Reader[]): Promise<void> {
  for await (const object of readers.length > 0 ? cluster.scan(STAGED_ROLLOUTS, {}) : []) {
    const record = toRolloutRecord(object);
    const claim = claimOf(record, own);
    if (object.metadata.uid === own.object.metadata.uid || (claim !== 'all' && claim.size === 0)) continue;
    const isClaimed = ({ object: one, member }: Reader): boolean =>
      claim === 'all' ||
      claim.has(placeName(member, one.metadata.namespace ?? '')) ||
      (!member && claim.has(kindAndName(one)));
    for (const source of sourcesOfRecord(record)) {
      const spec =
        sourcesInGroup(record.spec).length > 0 ? specOfPart(record.spec, idInGroup(source)) : record.spec;
      await markRivalled(
        cluster,
        source,
        readers.filter((reader) => isClaimed(reader) && namesSource(reader, source, spec)),
      );
    }
  }
}
