import type { Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, asksForStages, HOLD } from '../kube/objects/metadata.ts';
import { ARTIFACTS } from '../kube/objects/resources.ts';
import type { Context } from '../runtime/context.ts';
import { toSource, type Source } from './source.ts';
import { readRolloutRecord, type RolloutRecord } from './stages/record.ts';
import { versionsNamedBy } from './stages/spec.ts';
import { isStaged } from './stages/staging.ts';
import { withContents } from './versions/contents.ts';
import type { Family } from './versions/family.ts';
import { asFamilySource, familyKey, readLeanVersions } from './versions/observe.ts';

/** Of a large family with no stable value yet, this many of the newest versions may turn out to be it. */
const MAY_BE_STABLE = 10;

/** With the content of each version that a target may be given. */
async function readValues(
  { cluster, config }: Context,
  key: Key,
  source: KubeObject,
  record?: RolloutRecord,
): Promise<Family> {
  const at = familyKey(config, key);
  const versions = await readLeanVersions(cluster, at);
  const needed = [
    annotation(source, HOLD),
    ...(record ? versionsNamedBy(record.spec) : []),
    ...(asksForStages(source) && !record?.spec.stable ? versions.slice(0, MAY_BE_STABLE) : []).map(
      ({ name }) => name,
    ),
  ];
  return withContents(cluster, { key: at, source: asFamilySource(at, source), versions }, (name) =>
    needed.includes(name),
  );
}

/** Undefined if it does not exist. Call it after reading what follows the source. Whoever writes the record passes it in. */
export async function readSource(
  context: Context,
  key: Key,
  reading: Promise<RolloutRecord | undefined> = readRolloutRecord(context, key),
): Promise<Source | undefined> {
  const [object, record] = await Promise.all([context.cluster.get(key), reading]);
  if (!object) return undefined;
  const needsVersions =
    object.kind !== ARTIFACTS.kind && (isStaged(object, record) || annotation(object, HOLD));
  return toSource(object, record, needsVersions ? await readValues(context, key, object, record) : undefined);
}
