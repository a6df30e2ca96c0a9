import { homeOf, originOf } from '../../copies/marks.ts';
import { copiedResource } from '../../copies/observe.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { readByNamespace } from '../../kube/client/read-many.ts';
import { contentWrittenAt } from '../../kube/objects/field-owners.ts';
import { type Key, keyOf } from '../../kube/objects/key.ts';
import { placeholder } from '../../kube/objects/kube-object.ts';
import { configKind, configResources, NODES, STAGED_ROLLOUTS } from '../../kube/objects/resources.ts';
import { stringAt } from '../../kube/values/fields.ts';
import type { Context } from '../../runtime/context.ts';
import { isImageOf } from '../../sources/artifacts/artifact.ts';
import {
  type RolloutRecord,
  type RolloutSpec,
  sourceOfRollout,
  toRolloutRecord,
} from '../../sources/stages/record.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { parseVersionName, stemOf } from '../../sources/versions/scheme.ts';
import { isReady } from '../../workloads/health.ts';
import { readStamp, sourceId } from '../../workloads/marks.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { imageReferences, ObjectReferences } from '../../workloads/references/references.ts';
import type { Reader } from './target.ts';

// What else may be changing a reader. Both are read only when the answer decides something.

/** Config that is edited this soon before a run begins counts as edited along with it. */
const TOGETHER_MS = 60_000;

/** A change of bound config shows in the template. This finds the config that pods read by its own name. */
async function editedConfig(
  { cluster, config }: Context,
  { object, id }: Reader,
  since: number,
): Promise<string | undefined> {
  const references = new ObjectReferences(object, []);
  for (const resource of configResources(config)) {
    const kind = configKind(resource);
    for (const { value: name, optional, path } of references.to(placeholder(kind, object.metadata))) {
      const own = sourceId(kind, parseVersionName(name)?.stem ?? name);
      if (own === id || own in readStamp(object) || path.includes('imagePullSecrets')) continue;
      const other = await cluster.getMetadata(keyOf(resource, { ...object.metadata, name }));
      const madeAt = Date.parse(other?.metadata.creationTimestamp ?? '');
      if (other ? contentWrittenAt(other) > Math.max(since, madeAt) : !optional)
        return `another ${kind} that it reads has changed too`;
    }
  }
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
export async function readDoubts(
  context: Context,
  failing: Reader[],
  { progress }: RolloutSpec,
): Promise<void> {
  const since = Date.parse(progress?.startedAt ?? '') - TOGETHER_MS;
  await Promise.all(
    failing.map(async (reader) => {
      reader.doubt ??=
        (await editedConfig(context, reader, since).catch(unlessForbidden)) ??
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

/** Marks the readers that another rollout has a claim to. Read it last: two runs that begin together must see each other. */
export async function readRivals({ cluster }: Context, own: RolloutRecord, readers: Reader[]): Promise<void> {
  for await (const object of readers.length > 0 ? cluster.scan(STAGED_ROLLOUTS, {}) : []) {
    const [record, source] = [toRolloutRecord(object), sourceOfRollout(object.metadata)];
    const claim = claimOf(record, own);
    if (!source || object.metadata.uid === own.object.metadata.uid || (claim !== 'all' && claim.size === 0))
      continue;
    const isClaimed = ({ object: one }: Reader): boolean =>
      claim === 'all' || claim.has(one.metadata.namespace ?? '') || claim.has(kindAndName(one));
    const shared = readers.filter((reader) => isClaimed(reader) && namesSource(reader, source, record.spec));
    const namespaces = shared.map(({ object: one }) => one.metadata.namespace);
    const query = { resource: copiedResource(source), name: source.name, namespaces, metadataOnly: true };
    const holders = await readByNamespace(cluster, query, (holder) =>
      holder.metadata.namespace === source.namespace || originOf(holder) === homeOf(source)
        ? holder
        : undefined,
    );
    for (const reader of shared) if (holders.has(reader.object.metadata.namespace)) reader.rival = source;
  }
}
