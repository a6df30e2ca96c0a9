import { isDeepStrictEqual } from 'node:util';
import { homeInHub, originOf, sourceKey } from '../../../shared/copies/marks.ts';
import type { DeployedFamily } from '../../../shared/deploy/app/deployed-versions.ts';
import { pastDeploys } from '../../../shared/deploy/app/history.ts';
import { readAppRecord, type PastDeploy } from '../../../shared/deploy/app/record.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import { contentOf } from '../../../shared/kube/objects/content.ts';
import { FIELD_MANAGER } from '../../../shared/kube/objects/field-owners.ts';
import {
  keyChanges,
  lastAuthor,
  historyOn,
  type HistoryEntry,
} from '../../../shared/kube/objects/history.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { annotation, ROLLOUT } from '../../../shared/kube/objects/metadata.ts';
import { REPLICATED_CONFIG_MAPS } from '../../../shared/kube/objects/resources.ts';
import { orFault } from '../../../shared/kube/values/input-error.ts';
import { surveyStatus } from '../../../shared/reporting/tree/survey.ts';
import { flatten } from '../../../shared/reporting/tree/tree.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { readArtifact } from '../../../shared/sources/artifacts/artifact.ts';
import { sharedContent } from '../../../shared/sources/keys.ts';
import { decidingRecord, idInGroup, readRecords } from '../../../shared/sources/stages/record.ts';
import { currentVersion, type Family } from '../../../shared/sources/versions/family.ts';
import { familyKey, readFamily } from '../../../shared/sources/versions/observe.ts';
import { KAPP_VERSIONED, nameInCopy, parseVersionName } from '../../../shared/sources/versions/scheme.ts';
import { RELEASED_SEQUENCE, type Version } from '../../../shared/sources/versions/version.ts';
import { findDeployed } from '../edit.ts';
import { requireObject, type ObjectArgument } from '../object-argument.ts';
import { actionsAbout, type PastChange, type Timeline, withOutcomes } from './timeline.ts';

/** Every record on any version, and one for each version that has none (stored format 1). The oldest first. */
export function changesOfVersions(versions: Version[]): Omit<PastChange, 'outcome'>[] {
  const records = new Map(
    versions
      .toReversed()
      .flatMap(({ object }) => historyOn(object).map((record) => [record.n, record] as const)),
  );
  const byNumber = versions.toSorted((one, other) => one.number - other.number);
  const recorded = new Set([...records.values()].map(({ to }) => to));
  const unrecorded = byNumber.flatMap(({ object, name, number, sequence }, index): HistoryEntry[] => {
    if (recorded.has(name)) return [];
    const before = byNumber[index - 1];
    const keys = before?.number === number - 1 && keyChanges(contentOf(before.object), contentOf(object));
    const n = Number(annotation(object, RELEASED_SEQUENCE)) || sequence;
    return [{ n, at: object.metadata.creationTimestamp ?? '', to: name, ...keys }];
  });
  return [...records.values(), ...unrecorded]
    .sort((one, other) => one.n - other.n)
    .map(({ n, ...record }) => ({ number: parseVersionName(record.to ?? '')?.number ?? n, ...record }));
}

/** A version of a copy as its source knows it. The copy numbers its versions itself, so the names may differ. */
export interface Original {
  /** `conf-ver-1 (here conf-ver-3)` */
  name: string;
  by?: string;
}

/** For each version of a copy, the source's version with that content. */
export async function behindCopy(
  context: Context,
  { key, source, versions }: Family,
): Promise<(version: string) => Original> {
  const home = source && originOf(source);
  if (!home) return (name) => ({ name });
  const inHub = homeInHub(home);
  const place = inHub === undefined ? context : context.remote?.hub;
  const origin =
    place &&
    (await readFamily(place, familyKey(context.config, sourceKey(key, inHub ?? home, key.name))).catch(
      unlessForbidden,
    ));
  const { source: original, versions: originals = [] } = origin ?? {};
  const changes = changesOfVersions(originals);
  return (name) => {
    const copy = versions.find((version) => version.name === name)?.object;
    const isItsContent = ({ to }: { to?: string }): boolean => {
      const version = originals.find((one) => one.name === to);
      return Boolean(
        copy &&
        original &&
        version &&
        isDeepStrictEqual(
          orFault(() => sharedContent(original, contentOf(version.object))),
          contentOf(copy),
        ),
      );
    };
    const madeAt = copy?.metadata.creationTimestamp ?? '';
    const fitting = changes.filter(isItsContent);
    const { by, to = name } = fitting.findLast(({ at }) => at <= madeAt) ?? fitting[0] ?? {};
    return { name: nameInCopy(to, name), by: by ? `${by} in ${home}` : `a copy from ${home}` };
  };
}

export function asAtSource<Change extends Pick<PastChange, 'by' | 'to' | 'cause'>>(
  change: Change,
  { name, by }: Original,
): Change {
  return {
    ...change,
    by: change.by === FIELD_MANAGER ? (by ?? change.by) : change.by,
    ...(change.to && name !== change.to && { shownAs: name }),
  };
}

/** How the workloads below a source are doing with what it has now. */
async function reachOf(context: Context, { resource, key }: ObjectArgument): Promise<string> {
  const object = { kind: resource.kind, namespace: key.namespace, name: key.name };
  const survey = await surveyStatus(context, { namespace: key.namespace, objects: [object] }).catch(
    () => undefined,
  );
  const workloads = flatten(survey?.sources ?? []).filter(({ role }) => role === 'workload');
  const words = workloads.map(({ state, pods }) =>
    pods?.state === 'failed'
      ? 'failing'
      : state === 'current'
        ? pods?.state === 'progressing'
          ? 'starting'
          : 'up to date'
        : state,
  );
  const counts = [...new Set(words)]
    .sort()
    .map((word) => `${words.filter((one) => one === word).length} ${word}`);
  return counts.length > 0 ? `; workloads: ${counts.join(', ')}` : '';
}

/** Says of the last change where it stands now. */
export async function withReach(
  context: Context,
  target: ObjectArgument,
  changes: PastChange[],
): Promise<PastChange[]> {
  const last = changes.at(-1);
  if (!last || !['current', 'held'].includes(last.outcome)) return changes;
  return changes.with(-1, { ...last, outcome: last.outcome + (await reachOf(context, target)) });
}

/** Adds how each change ended, and what people did. */
async function withRecords(
  context: Context,
  { key }: ObjectArgument,
  source: KubeObject | undefined,
  changes: Omit<PastChange, 'outcome'>[],
): Promise<Omit<Timeline, 'notes'>> {
  const { own, group } = (await readRecords(context, key).catch(unlessForbidden)) ?? {};
  return {
    changes: withOutcomes(changes, decidingRecord(idInGroup(key), own, group)),
    actions: actionsAbout(source, { own, group }),
  };
}

export async function artifactTimeline(context: Context, target: ObjectArgument): Promise<Timeline> {
  const object = await requireObject(context, target);
  return { ...(await withRecords(context, target, object, changesOfArtifact(object))), notes: [] };
}

export function changesOfArtifact(object: KubeObject): Omit<PastChange, 'outcome'>[] {
  const { status } = readArtifact(object);
  return status.history.toReversed().map(({ sequence, reference, cause, since, by }, index, all) => ({
    number: sequence,
    at: since,
    by: cause === 'Pushed' ? 'a push' : by,
    from: all[index - 1]?.reference ?? (sequence === 1 ? status.ranBefore : undefined),
    to: reference,
    cause: cause === 'Held' ? ('rollback' as const) : undefined,
  }));
}

/** The versions that `deploy` made of one name, each with the deploy that made it if that is still on record. */
async function deployedTimeline(
  context: Context,
  { key }: ObjectArgument,
  { app, kind, history }: DeployedFamily,
): Promise<Timeline> {
  const record = await readAppRecord(context.cluster, app);
  const deploys = record ? pastDeploys(record.state) : [];
  const changes: PastChange[] = [];
  let before: KubeObject | undefined;
  for (const { name, number } of history.toSorted((one, other) => one.number - other.number)) {
    const version = await context.cluster.get({ ...key, name });
    const isIt = (one: PastDeploy['objects'][number]): boolean =>
      one.action === 'create' && one.kind === kind && one.name === name;
    const deploy = deploys.find(({ objects }) => objects.some(isIt));
    const { keys, moreKeys } =
      deploy?.objects.find(isIt) ??
      (before && version ? keyChanges(contentOf(before), contentOf(version)) : {});
    const place = name === history[0]?.name ? 'current' : 'superseded';
    const outcome = deploy?.outcome?.startsWith('failed') ? deploy.outcome : place;
    changes.push({
      number,
      at: version?.metadata.creationTimestamp ?? '',
      by: deploy?.by,
      to: name,
      keys,
      moreKeys,
      outcome,
    });
    before = version;
  }
  return {
    changes,
    notes: [`The app ${app.name} deploys it: kube-ripple history app/${app.name} -n ${app.namespace}`],
  };
}

function unversionedNote(source: KubeObject): string {
  const author = lastAuthor(source, [['data'], ['binaryData'], ['spec']]);
  const last = author ? ` ${author.by} last wrote it at ${timestamp(author.at)}.` : '';
  const optIn = source.kind === REPLICATED_CONFIG_MAPS.kind ? `${ROLLOUT}=canary` : `${KAPP_VERSIONED}=""`;
  return `History is kept with versions, and it has none; annotate its source with ${optIn}.${last}`;
}

export async function configTimeline(context: Context, target: ObjectArgument): Promise<Timeline> {
  const family = await readFamily(context, familyKey(context.config, target.key));
  if (family.versions.length === 0) {
    const deployed = await findDeployed(context, target);
    if (deployed) return deployedTimeline(context, target, deployed);
    return { changes: [], notes: [unversionedNote(await requireObject(context, target))] };
  }
  const originalOf = await behindCopy(context, family);
  const changes = changesOfVersions(family.versions).map((change) =>
    asAtSource(change, originalOf(change.to ?? '')),
  );
  const lag = family.source
    ? 'The source differs from the last of these, and has no version for that.'
    : 'The source is gone.';
  return {
    ...(await withRecords(context, target, family.source, changes)),
    notes: currentVersion(family) ? [] : [lag],
  };
}
