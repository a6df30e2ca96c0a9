import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { formatKey, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForStages, label } from '../../kube/objects/metadata.ts';
import { ARTIFACTS, configResources } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { readSource } from '../../sources/read.ts';
import { groupAskedBy, sourcesInGroup, specOfPart } from '../../sources/stages/group.ts';
import {
  idInGroup,
  readRecord,
  rolloutKey,
  type RolloutRecord,
  sourcesOfRecord,
} from '../../sources/stages/record.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import type { Grouped } from './group-plan.ts';

export interface GroupSources {
  /** In the order of their names. */
  present: (Grouped & { key: Key })[];
  missing: string[];
  /** Those that have a part, and whose own record no longer says so. */
  strays: string[];
}

/** `known` has been read already. */
export async function readGrouped(
  context: Context,
  name: string,
  record: RolloutRecord,
  known: Grouped & { key: Key },
): Promise<GroupSources> {
  const sources: GroupSources = { present: [], missing: [], strays: [] };
  const read = sourcesOfRecord(record).map(async (key) => {
    if (formatKey(key) === formatKey(known.key)) return { key, source: known, isStray: false };
    const view = {
      ...record,
      spec: specOfPart(record.spec, idInGroup(key)),
      group: { name, spec: record.spec },
    };
    const source = await readSource(context, key, Promise.resolve(view));
    const isSure = asksForStages(source?.object) && groupAskedBy(source?.object) === name;
    return {
      key,
      source,
      isStray:
        !isSure && (await readRecord(context.cluster, rolloutKey(context.config, key)))?.spec.group !== name,
    };
  });
  for (const { key, source, isStray } of await Promise.all(read)) {
    if (isStray) sources.strays.push(idInGroup(key));
    else if (source?.staging && asksForStages(source.object))
      sources.present.push({ ...source, staging: source.staging, key });
    else sources.missing.push(idInGroup(key));
  }
  return sources;
}

/** A run that began without them would release a part of what was applied together. */
export async function readJoining(
  { cluster, config }: Context,
  name: string,
  { object, spec }: RolloutRecord,
): Promise<KubeObject[]> {
  const { namespace } = object.metadata;
  const lists = [...configResources(config), ARTIFACTS].map(
    async (resource) => (await cluster.listMetadata(resource, { namespace }).catch(unlessForbidden)) ?? [],
  );
  const sources = sourcesInGroup(spec);
  return (await Promise.all(lists))
    .flat()
    .filter(
      (one) =>
        groupAskedBy(one) === name &&
        label(one, VERSION_OF) === undefined &&
        !sources.includes(kindAndName(one)),
    );
}
