import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { formatKey, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForStages, label } from '../../kube/objects/metadata.ts';
import { ARTIFACTS, configResources } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { readSource } from '../../sources/read.ts';
import { groupAskedBy, membersOf, specOfMember } from '../../sources/stages/group.ts';
import {
  memberId,
  readRecord,
  rolloutKey,
  type RolloutRecord,
  sourcesOfRecord,
} from '../../sources/stages/record.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import type { Member } from './group-plan.ts';

export interface Members {
  /** In the order of their names. */
  present: (Member & { key: Key })[];
  missing: string[];
  /** Those that have a part, and whose own record no longer says so. */
  strays: string[];
}

/** `known` has been read already. */
export async function readMembers(
  context: Context,
  name: string,
  record: RolloutRecord,
  known: Member & { key: Key },
): Promise<Members> {
  const members: Members = { present: [], missing: [], strays: [] };
  const read = sourcesOfRecord(record).map(async (key) => {
    if (formatKey(key) === formatKey(known.key)) return { key, source: known, isStray: false };
    const view = {
      ...record,
      spec: specOfMember(record.spec, memberId(key)),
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
    if (isStray) members.strays.push(memberId(key));
    else if (source?.staging && asksForStages(source.object))
      members.present.push({ ...source, staging: source.staging, key });
    else members.missing.push(memberId(key));
  }
  return members;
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
  const members = membersOf(spec);
  return (await Promise.all(lists))
    .flat()
    .filter(
      (one) =>
        groupAskedBy(one) === name &&
        label(one, VERSION_OF) === undefined &&
        !members.includes(kindAndName(one)),
    );
}
