import { originOf, sourceKey } from '../../../shared/copies/marks.ts';
import { pastDeploys } from '../../../shared/deploy/app/history.ts';
import { listApps } from '../../../shared/deploy/app/record.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { byNamespace } from '../../../shared/kube/client/read-many.ts';
import { type Action, actionsOn } from '../../../shared/kube/objects/actions.ts';
import { describeKeys, type HistoryEntry } from '../../../shared/kube/objects/history.ts';
import { keyOf } from '../../../shared/kube/objects/key.ts';
import {
  identify,
  idOf,
  placeName,
  type Identity,
  type KubeObject,
} from '../../../shared/kube/objects/kube-object.ts';
import {
  type ApiResource,
  ARTIFACTS,
  CONFIG_MAPS,
  configResources,
  knownResource,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  STAGED_ROLLOUTS,
} from '../../../shared/kube/objects/resources.ts';
import { digest } from '../../../shared/kube/values/digest.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { PAUSE_SWITCH } from '../../../shared/runtime/stops/pause-switch.ts';
import { groupRecordName } from '../../../shared/sources/stages/group.ts';
import {
  decidingRecord,
  rolloutName,
  type RolloutRecord,
  sourcesOfRecord,
  toRolloutRecord,
} from '../../../shared/sources/stages/record.ts';
import { sourceKeyOf } from '../../../shared/sources/versions/observe.ts';
import { readVersion, type Version } from '../../../shared/sources/versions/version.ts';
import { WORKLOADS } from '../../../shared/workloads/kinds.ts';
import { sourceId } from '../../../shared/workloads/marks.ts';
import { parseImage } from '../../../shared/workloads/references/image.ts';
import { readFollowers, rollsOf, type Follower } from './followers.ts';
import { describeChange } from './run-history.ts';
import { changesOfArtifact, changesOfVersions } from './sources.ts';
import { describeAction, type PastChange, withOutcomes } from './timeline.ts';

// Every change of the last hours, from a few lists of metadata. The requests do not grow with the cluster.

/** It holds names and never content, so all of it may be printed. */
export interface Happening extends Identity {
  at: string;
  by?: string;
  change: string;
  /** The workloads that it rolled, and in how many namespaces. */
  reach?: { workloads: number; namespaces: number; clusters?: number };
  outcome?: string;
}

interface Lists {
  /** Sources, copies and versions. */
  config: KubeObject[];
  artifacts: KubeObject[];
  records: RolloutRecord[];
  workloads: KubeObject[];
  /** Whatever else can be paused. */
  others: KubeObject[];
}

async function readLists(
  { cluster, config, allows }: Context,
  namespace: string | undefined,
): Promise<Lists> {
  const metadataOf = async (resources: ApiResource[]): Promise<KubeObject[]> =>
    (await Promise.all(resources.map((resource) => cluster.listMetadata(resource, { namespace })))).flat();
  const [all, artifacts, records, workloads, wide, pauseSwitch] = await Promise.all([
    metadataOf(configResources(config)),
    cluster.list(ARTIFACTS, { namespace }),
    cluster.list(STAGED_ROLLOUTS, { namespace }),
    metadataOf(WORKLOADS),
    namespace
      ? cluster.getMetadata(keyOf(NAMESPACES, { name: namespace })).catch(unlessForbidden)
      : metadataOf([NAMESPACES, REPLICATED_CONFIG_MAPS]),
    cluster.getMetadata(PAUSE_SWITCH).catch(unlessForbidden),
  ]);
  const served = (objects: KubeObject[]): KubeObject[] =>
    objects.filter(
      ({ metadata }) => allows(metadata.namespace) || metadata.namespace === config.stateNamespace,
    );
  return {
    config: served(all),
    artifacts: served(artifacts),
    records: served(records).map(toRolloutRecord),
    workloads: served(workloads),
    others: [wide ?? [], pauseSwitch ?? []].flat(),
  };
}

function appendTo<One>(map: Map<string, One[]>, key: string, one: One): void {
  const list = map.get(key) ?? [];
  list.push(one);
  map.set(key, list);
}

/** One source and its changes. `id` is how workloads' marks name it. */
interface Chronicle {
  source: Identity;
  id: string;
  changes: Omit<PastChange, 'outcome'>[];
}

function chroniclesIn({ config }: Context, lists: Lists): Chronicle[] {
  const families = new Map<string, Version[]>();
  const versions = lists.config.flatMap((object) => readVersion(object) ?? []);
  for (const version of versions.sort((one, other) => other.sequence - one.sequence))
    appendTo(families, idOf({ ...identify(version.object), name: version.sourceName }), version);
  const ofConfig = [...families.values()].flatMap(([first, ...rest]): Chronicle[] => {
    if (!first) return [];
    const { kind, metadata } = first.object;
    const key = sourceKeyOf(
      config,
      keyOf(configResources(config).find((one) => one.kind === kind) ?? ARTIFACTS, {
        ...metadata,
        name: first.sourceName,
      }),
    );
    // Without their contents, only the keys on record are known.
    const changes = changesOfVersions([first, ...rest]);
    return [
      {
        source: { kind: knownResource(key)?.kind ?? kind, namespace: key.namespace, name: key.name },
        id: sourceId(kind, key.name),
        changes,
      },
    ];
  });
  const ofImages = lists.artifacts.map((object) => {
    const changes = changesOfArtifact(object);
    return {
      source: identify(object),
      id: sourceId('image', parseImage(changes.at(-1)?.to ?? '')?.repository ?? ''),
      changes,
    };
  });
  return [...ofConfig, ...ofImages];
}

type Roll = HistoryEntry & { workload: KubeObject; member?: string };

function reachOf(rolls: Roll[]): Happening['reach'] {
  const count = (of: (roll: Roll) => unknown): number => new Set(rolls.map(of)).size;
  return {
    workloads: count(({ workload }) => workload),
    namespaces: count(({ workload, member }) => placeName(member, workload.metadata.namespace ?? '')),
    clusters: rolls.some(({ member }) => member) ? count(({ member }) => member) : undefined,
  };
}

function ofAction(object: Identity, action: Action): Happening {
  return { ...object, at: action.at, by: action.by, change: describeAction(action) };
}

function actionsIn({ config, artifacts, workloads, others, records }: Lists): Happening[] {
  const onObjects = [...config, ...artifacts, ...workloads, ...others].flatMap((object) => {
    const identity =
      object.metadata.name === PAUSE_SWITCH.name ? { kind: 'Everything', name: '' } : identify(object);
    return actionsOn(object).map((action) => ofAction(identity, action));
  });
  const inRecords = records.flatMap((record) => {
    const [key] = sourcesOfRecord(record);
    const source = key && { kind: knownResource(key)?.kind ?? '', namespace: key.namespace, name: key.name };
    if (!source) return [];
    return (record.spec.actions ?? []).map(
      (action) => [digest([key.namespace, action]), ofAction(source, action)] as const,
    );
  });
  // Each source that has left a group has that one's actions.
  return [...onObjects, ...new Map(inRecords).values()];
}

function changesIn(context: Context, lists: Lists, followers: Follower[]): Happening[] {
  const records = new Map(
    lists.records.map((record) => [
      `${record.object.metadata.namespace ?? ''}/${record.object.metadata.name}`,
      record,
    ]),
  );
  const homes = new Map(
    [...lists.config, ...lists.artifacts].map((object) => [idOf(identify(object)), originOf(object)]),
  );
  const chronicles = chroniclesIn(context, lists);
  const known = new Set(chronicles.map(({ source }) => idOf(source)));
  /** A copy's changes are its source's, where that is listed too. */
  const originalOf = (source: Identity): string => {
    const home = homes.get(idOf(source));
    const key = home === undefined ? undefined : sourceKey(CONFIG_MAPS, home, source.name);
    const id =
      key &&
      idOf(
        key.namespace
          ? { ...source, namespace: key.namespace }
          : { kind: REPLICATED_CONFIG_MAPS.kind, name: key.name },
      );
    return id !== undefined && known.has(id) ? id : idOf(source);
  };
  const followed = new Map(
    chronicles.map(({ source, id }) => [`${source.namespace ?? ''} ${id}`, originalOf(source)]),
  );
  const rolls = new Map<string, Roll[]>();
  const config = byNamespace(lists.config);
  for (const workload of lists.workloads)
    for (const entry of rollsOf(workload, config.get(workload.metadata.namespace)))
      appendTo(rolls, followed.get(`${workload.metadata.namespace ?? ''} ${entry.source ?? ''}`) ?? '', {
        ...entry,
        workload,
      });
  const ids = new Map(chronicles.map(({ source, id }) => [idOf(source), id]));
  for (const { source, workload, member, rolls: own } of followers)
    for (const entry of own)
      if (entry.source === ids.get(source)) appendTo(rolls, source, { ...entry, workload, member });
  const ofSources = chronicles.flatMap(({ source, changes }) => {
    const place = source.namespace ?? context.config.stateNamespace;
    const own = records.get(`${place}/${rolloutName(source.kind, source.name)}`);
    const record = decidingRecord(
      `${source.kind}/${source.name}`,
      own,
      records.get(`${place}/${groupRecordName(own?.spec.group ?? '')}`),
    );
    return withOutcomes(originalOf(source) === idOf(source) ? changes : [], record).flatMap(
      (change, index, all): Happening[] => {
        // A hold is listed as what its author did.
        if (change.cause) return [];
        const until = all.slice(index + 1).find(({ cause }) => !cause)?.at ?? '9';
        const reached = (rolls.get(idOf(source)) ?? []).filter(
          ({ at, cause }) => at >= change.at && at < until && cause !== 'rollback',
        );
        const what = [change.to, describeKeys(change)].filter(Boolean).join(': ');
        return [
          {
            ...source,
            at: change.at,
            by: change.by,
            change: what,
            reach: reachOf(reached),
            outcome: change.outcome,
          },
        ];
      },
    );
  });
  // Config with no versions, and images that follow another tool's policy, are on record only where they rolled something.
  const ofWorkloads = (rolls.get('') ?? []).map(({ workload, n: number, ...entry }) => ({
    ...identify(workload),
    at: entry.at,
    by: entry.by,
    change: describeChange({ ...entry, number, outcome: '' }),
    reach: { workloads: 1, namespaces: 1 },
  }));
  return [...ofSources, ...ofWorkloads];
}

async function deploysIn({ cluster, allows }: Context, namespace: string | undefined): Promise<Happening[]> {
  const apps = (await listApps(cluster, namespace)).filter(({ app }) => allows(app.namespace));
  return apps.flatMap(({ app, state }) =>
    pastDeploys(state).map(({ n: number, outcome = '', ...deploy }) => {
      const { at, by } = deploy;
      return { kind: 'App', ...app, at, by, change: describeChange({ ...deploy, number, outcome }), outcome };
    }),
  );
}

/** The oldest first. Without a namespace, in all. */
export async function happeningsSince(
  context: Context,
  since: number,
  namespace: string | undefined,
): Promise<Happening[]> {
  const lists = await readLists(context, namespace);
  return [
    ...changesIn(
      context,
      lists,
      await readFollowers(context, [...lists.config, ...lists.artifacts, ...lists.others]),
    ),
    ...(await deploysIn(context, namespace)),
    ...actionsIn(lists).reverse(),
  ]
    .filter(({ at }) => Date.parse(at) >= since)
    .sort((one, other) => one.at.localeCompare(other.at));
}
