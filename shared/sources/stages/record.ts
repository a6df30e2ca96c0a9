import type { Cluster } from '../../kube/client/cluster.ts';
import { type Key, keyOf, sameResource } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import {
  type ApiResource,
  ARTIFACTS,
  CONFIG_MAPS,
  REPLICATED_CONFIG_MAPS,
  SECRETS,
  STAGED_ROLLOUTS,
} from '../../kube/objects/resources.ts';
import type { Patch, Write } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { stringAt } from '../../kube/values/fields.ts';
import type { Context } from '../../runtime/context.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { groupRecordName, sourcesInGroup, specOfPart } from './group.ts';
import { EMPTY_SPEC, type RolloutSpec, rolloutSpecSchema } from './spec.ts';

export interface RolloutRecord {
  object: KubeObject;
  spec: RolloutSpec;
  /** Set if this is a group's record, as one member sees it. */
  group?: { name: string; spec: RolloutSpec };
}

export const STAGEABLE = [CONFIG_MAPS, SECRETS, REPLICATED_CONFIG_MAPS, ARTIFACTS];
export function rolloutName(kind: string, name: string): string {
  return `${kind.toLowerCase()}-${name}`;
}

const prefixOf = ({ kind }: ApiResource): string => rolloutName(kind, '');

export function rolloutKey(config: Config, source: Key): Key {
  const prefix = STAGEABLE.filter((resource) => sameResource(resource, source))
    .map(prefixOf)
    .join();
  return keyOf(STAGED_ROLLOUTS, {
    namespace: source.namespace ?? config.stateNamespace,
    name: prefix + source.name,
  });
}

export function sourceOfRollout({ namespace, name }: { namespace?: string; name: string }): Key | undefined {
  const resource = STAGEABLE.find((one) => name.startsWith(prefixOf(one)));
  return (
    resource &&
    keyOf(resource, {
      namespace: resource.namespaced ? namespace : undefined,
      name: name.slice(prefixOf(resource).length),
    })
  );
}

/** A record that cannot be read has decided nothing, so every target stays. */
export function toRolloutRecord(object: KubeObject): RolloutRecord {
  const spec = rolloutSpecSchema.safeParse(object.spec).data ?? EMPTY_SPEC;
  const { progress, admitted } = spec;
  // Stored format: only its status tells that the last batch has passed. One that was soaking is judged afresh.
  const isBetweenBatches = /^Awaiting(Approval|Window)$/.test(stringAt(object, ['status', 'reason']) ?? '');
  if (!progress?.healthySince || progress.passed !== undefined || !isBetweenBatches) return { object, spec };
  return {
    object,
    spec: { ...spec, progress: { ...progress, passed: admitted.length, testedStage: progress.stage } },
  };
}

/** The sources that a record decides about. */
export function sourcesOfRecord({ object: { metadata }, spec }: RolloutRecord): Key[] {
  return [sourceOfRollout(metadata) ?? [], sourcesOfGroup(metadata, spec)].flat();
}

export function sourcesOfGroup({ namespace }: Pick<Key, 'namespace'>, spec: RolloutSpec): Key[] {
  return sourcesInGroup(spec).flatMap(
    (id) => sourceOfRollout({ namespace, name: rolloutName(...splitMember(id)) }) ?? [],
  );
}

function splitMember(id: string): [kind: string, name: string] {
  const [kind = '', name = ''] = id.split('/');
  return [kind, name];
}

/** `Kind/name` */
export function idInGroup(source: Key): string {
  return `${STAGEABLE.find((resource) => sameResource(resource, source))?.kind ?? ''}/${source.name}`;
}

/** What decides about a source: its group's record if it has a part in that, and else its own. */
export function decidingRecord(
  id: string,
  own: RolloutRecord | undefined,
  group: RolloutRecord | undefined,
): RolloutRecord | undefined {
  const name = own?.spec.group;
  if (!name || !group || !sourcesInGroup(group.spec).includes(id)) return own;
  return { object: group.object, spec: specOfPart(group.spec, id), group: { name, spec: group.spec } };
}

export async function readRecord(cluster: Cluster, key: Key): Promise<RolloutRecord | undefined> {
  const object = await cluster.get(key);
  return object && toRolloutRecord(object);
}

export const groupKey = ({ namespace }: Key, group: string): Key =>
  keyOf(STAGED_ROLLOUTS, { namespace, name: groupRecordName(group) });

export interface Records {
  own?: RolloutRecord;
  /** Of the group that its own names. */
  group?: RolloutRecord;
}

export async function readRecords(
  { cluster, config }: Pick<Context, 'cluster' | 'config'>,
  source: Key,
): Promise<Records> {
  const own = await readRecord(cluster, rolloutKey(config, source));
  return {
    own,
    group: own?.spec.group ? await readRecord(cluster, groupKey(source, own.spec.group)) : undefined,
  };
}

export async function readRolloutRecord(
  context: Pick<Context, 'cluster' | 'config'>,
  source: Key,
): Promise<RolloutRecord | undefined> {
  const { own, group } = await readRecords(context, source);
  return decidingRecord(idInGroup(source), own, group);
}

/** The sources that a change of this record concerns. */
export async function readSourcesOfRollout(
  cluster: Cluster,
  at: { namespace?: string; name: string },
): Promise<Key[]> {
  const source = sourceOfRollout(at);
  const record = source ? undefined : await readRecord(cluster, keyOf(STAGED_ROLLOUTS, at));
  return record ? sourcesOfRecord(record) : [source ?? []].flat();
}

/** The write that stores `spec`, if it differs. It is set whole, since a patch may have only 10,000 steps. */
export function storeSpec(
  key: Key,
  record: RolloutRecord | undefined,
  spec: RolloutSpec,
  intent: Pick<Patch, 'summary' | 'announce' | 'onBehalfOf'>,
): Write[] {
  const { apiVersion, kind } = STAGED_ROLLOUTS;
  const object = {
    apiVersion,
    kind,
    metadata: record?.object.metadata ?? { namespace: key.namespace, name: key.name },
  };
  if (!record) return [{ ...intent, verb: 'create', resource: key, object: { ...object, spec } }];
  return digest(spec) === digest(record.spec)
    ? []
    : [{ ...intent, verb: 'patch', resource: key, object, desired: { ...object, spec } }];
}
