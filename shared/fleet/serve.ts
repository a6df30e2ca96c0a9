// The part of `replicate` that serves member clusters. No trouble of a member fails a delivery: it is noted, and a timer comes back to it.
import pLimit, { type LimitFunction } from 'p-limit';
import { LRUCache } from 'lru-cache';
import { knownSources } from '../copies/discovery/survey.ts';
import { WorkList } from '../copies/discovery/work-list.ts';
import { readHubSource } from '../copies/observe.ts';
import { atMost } from '../kube/client/cluster.ts';
import { formatKey, keyOf, type Key } from '../kube/objects/key.ts';
import { isPaused } from '../kube/objects/metadata.ts';
import { CONFIG_MAPS, SECRETS } from '../kube/objects/resources.ts';
import { graceAfterCreation } from '../kube/objects/restore.ts';
import { messageOf } from '../kube/values/input-error.ts';
import { isMemberPaused, readFleet, readMemberRecords, type Joined } from '../members/fleet.ts';
import { connectionTo, forgetAllBut, isFault, MEMBERS_AT_ONCE, reach } from '../members/reach.ts';
import {
  describeFault,
  memberKey,
  readMemberRecord,
  type MemberFault,
  type MemberRecord,
} from '../members/record.ts';
import type { Context } from '../runtime/context.ts';
import type { Requeue } from '../runtime/delivery/timers.ts';
import { inMember } from '../runtime/loop/notices.ts';
import { reconcile, reconcileTask, type Concern } from '../runtime/loop/reconcile.ts';
import { emptyReport, mergeReports, type Report, type Task } from '../runtime/loop/task.ts';
import { earliest, nextRetry, type Plan } from '../runtime/plan.ts';
import type { Config } from '../runtime/settings/config.ts';
import type { Source } from '../sources/source.ts';
import { WAIT_REASONS } from '../sources/stages/group.ts';
import { sourcesOfGroup } from '../sources/stages/record.ts';
import { isUnderWayIn } from '../sources/stages/staging.ts';
import { dueDigest, isDue, type Given } from './due-plan.ts';
import { planMember, planRequest, type ObservedMember, type ObservedRequest } from './member-plan.ts';
import { visit, type Visited } from './visit.ts';

/** So many members are one task of a sweep. */
const MEMBERS_IN_A_TASK = 4;
const MOST_GIVEN = 100_000;
const UNSETTLED = ['Outdated', 'Withdrawn', 'Paused', 'Rejected', 'Retrying', ...WAIT_REASONS];

const lastGiven = (): LRUCache<string, Given> => new LRUCache(atMost(MOST_GIVEN));
const givenId = ({ name }: Joined, key: Key): string => `${name} ${formatKey(key)}`;

/** One member, and what is to be seen to there. */
interface Errand {
  joined: Joined;
  sources: Map<Key, Source>;
  isWhole: boolean;
}

interface Outcome {
  joined: Pick<Joined, 'name' | 'record'>;
  fleet: Joined[];
  uid?: string;
  fault?: MemberFault;
}

export const noting: Concern<ObservedMember, Outcome & { key: Key }> = {
  name: 'member',
  keyOf: ({ key }) => key,
  async observe({ cluster, config }, { joined: { name, record }, fleet, ...found }) {
    // Only a member that was well, and is, needs no fresh look at its record.
    const object =
      record && record.uid === found.uid && !(record.fault ?? found.fault)
        ? record.object
        : await cluster.get(found.key);
    const alsoDown = fleet.flatMap((other) => (other.name !== name && other.record?.fault ? other.name : []));
    return {
      ...found,
      name,
      record: object && readMemberRecord(object),
      alsoDown,
      healthInterval: config.healthInterval,
      now: Date.now(),
    };
  },
  plan: planMember,
};

export const requesting: Concern<ObservedRequest, { key: Key; fleet: Joined[] }> = {
  name: 'requesting',
  keyOf: ({ key }) => key,
  observe: async ({ cluster, config }, { key, fleet }) => ({
    source: await cluster.getMetadata(key),
    fleet,
    config,
  }),
  plan: planRequest,
};

async function readSources(hub: Context, keys: Key[]): Promise<Map<Key, Source>> {
  const read = await pLimit(hub.config.concurrency).map(
    keys,
    async (key) => [key, (await readHubSource(hub, key))[0]] as const,
  );
  return new Map(read.flatMap(([key, source]) => (source ? [[key, source] as const] : [])));
}

/** The copies of a group are to be written side by side, whichever of its sources has changed. */
async function readWithGroups(hub: Context, keys: Key[]): Promise<Map<Key, Source>> {
  const sources = await readSources(hub, keys);
  const grouped = [...sources].flatMap(([key, { staging }]) =>
    staging?.group ? sourcesOfGroup(key, staging.group.spec) : [],
  );
  const others = new Map(grouped.map((key) => [formatKey(key), key]));
  for (const key of keys) others.delete(formatKey(key));
  return new Map([...sources, ...(await readSources(hub, [...others.values()]))]);
}

function remember(hub: Context, { joined, sources }: Errand, { report, served }: Visited): void {
  const given = hub.member.cache(lastGiven);
  for (const [key, source] of sources) {
    const { copies = [] } = served.find((one) => formatKey(one.key) === formatKey(key)) ?? {};
    const namespaces = copies.map(({ namespace }) => namespace);
    const isSettled =
      report.failures.length === 0 && !copies.some(({ reason }) => UNSETTLED.includes(reason));
    const digest = isSettled ? dueDigest(joined, source, namespaces, hub.config) : '';
    given.set(givenId(joined, key), hub.config.dryRun ? undefined : { namespaces, digest });
  }
}

/** The timers of a member's objects are one timer of the member. */
function asTheHubs(hub: Context, { joined, sources }: Errand, report: Report): Report {
  const { name } = joined;
  // Nothing tells of an apply there that undoes a binding, and a verdict waits for that to be mended.
  const isWatched = [...sources.values()].some((source) => isUnderWayIn(name, source.staging?.spec));
  const at = earliest([
    ...report.requeues.map((one) => one.at),
    isWatched ? nextRetry(Date.now()) : undefined,
  ]);
  return {
    written: report.written.map((one) => ({ ...one, summary: inMember(name, one.summary) })),
    problems: report.problems.map((one) => ({ ...one, message: inMember(name, one.message) })),
    failures: [],
    requeues: at === undefined ? [] : [{ key: memberKey(hub.config, name), at }],
  };
}

async function runErrand(
  hub: Context,
  errand: Errand,
  fleet: Joined[],
  limit: LimitFunction,
): Promise<Report> {
  const { joined, sources, isWhole } = errand;
  const context = await reach(hub, joined, fleet);
  const outcome: Outcome = isFault(context)
    ? { joined, fleet, fault: context }
    : { joined, fleet, uid: context.remote.uid };
  let report = emptyReport();
  if (!isFault(context)) {
    const visited = await limit(() => visit(context, [...sources.keys()], isWhole)).catch(
      (error: unknown) => ({
        report: { ...emptyReport(), failures: [messageOf(error)] },
        served: [],
      }),
    );
    remember(hub, errand, visited);
    report = asTheHubs(hub, errand, visited.report);
    const [message] = visited.report.failures;
    // Only a whole visit shows that what failed before works again.
    const earlier =
      !isWhole && joined.record?.fault?.reason === 'MemberFailing' ? joined.record.fault : undefined;
    outcome.fault = message
      ? { reason: 'MemberFailing', message, fix: 'kube-ripple doctor checks its rights', since: Date.now() }
      : earlier;
  }
  // A command has no timers, and its user must hear of it.
  if (outcome.fault && !hub.reporter) report.failures.push(describeFault(joined.name, outcome.fault));
  return mergeReports([
    report,
    await reconcile(hub, noting, { ...outcome, key: memberKey(hub.config, joined.name) }),
  ]);
}

/** Members in which Pods are waiting go first. */
async function runErrands(hub: Context, errands: Errand[], fleet: Joined[]): Promise<Report> {
  const isUrgent = ({ joined, sources }: Errand): boolean =>
    [...sources.values()].some((one) => isUnderWayIn(joined.name, one.staging?.spec));
  const limit = pLimit(MEMBERS_AT_ONCE * 2);
  const inOrder = errands
    .filter(({ joined }) => !isMemberPaused(joined))
    .sort((one, other) => Number(isUrgent(other)) - Number(isUrgent(one)));
  return mergeReports(await Promise.all(inOrder.map((errand) => runErrand(hub, errand, fleet, limit))));
}

function wholeErrand(joined: Joined, all: Map<Key, Source>, config: Config): Errand {
  const sources = [...all].filter(([, source]) => isDue(joined, source, undefined, config));
  return { joined, sources: new Map(sources), isWhole: true };
}

async function sourcesForMembers(hub: Context): Promise<Key[]> {
  const work = new WorkList(hub);
  for await (const [key, source] of knownSources(hub)) work.source(key, source);
  return work.toMembers;
}

/** The records of members whose Secret is gone. One that is paused or new stays: its Secret may be on its way back. */
async function tidyRecords(hub: Context, fleet: Joined[]): Promise<Report> {
  forgetAllBut(hub, fleet);
  const isOver = ({ name, object }: MemberRecord): boolean =>
    !fleet.some((joined) => joined.name === name) &&
    !graceAfterCreation(object, hub.config.grace, Date.now());
  const plan = (records: MemberRecord[]): Plan => ({
    writes: records
      .filter((record) => isOver(record) && !isPaused(record.object))
      .map(({ object }) => ({
        verb: 'delete',
        resource: CONFIG_MAPS,
        object,
        summary: 'forget a member',
        internal: true,
      })),
    statuses: [],
  });
  return reconcile(hub, { observe: readMemberRecords, plan }, undefined);
}

/** After a change of these sources, or of these Secrets and records of members. A member's timer comes as one of its record. */
export async function serveFleet(hub: Context, keys: Key[], changed: Key[] = []): Promise<Report> {
  const { config } = hub;
  const fleet = await readFleet(hub);
  const ids = new Set(changed.map(formatKey));
  const named = fleet.filter(({ name, secret }) =>
    [memberKey(config, name), keyOf(SECRETS, secret.metadata)].some((key) => ids.has(formatKey(key))),
  );
  const [sources, all] = await Promise.all([
    readWithGroups(hub, fleet.length > 0 ? keys : []),
    readSources(hub, named.length > 0 ? await sourcesForMembers(hub) : []),
  ]);
  const given = hub.member.cache(lastGiven);
  const later: Requeue[] = [];
  const errands = fleet.flatMap((joined): Errand[] => {
    if (named.includes(joined)) return [wholeErrand(joined, new Map([...all, ...sources]), config)];
    const due = [...sources].filter(([key, source]) =>
      isDue(joined, source, given.get(givenId(joined, key)), config),
    );
    if (due.length === 0) return [];
    if (!hub.timer || !connectionTo(hub, joined).isSilent)
      return [{ joined, sources: new Map(due), isWhole: false }];
    // Waiting for it would use up the deliveries that the others need.
    later.push({ key: memberKey(config, joined.name), at: Date.now() + config.healthInterval });
    return [];
  });
  const requests = keys.map((key) => reconcile(hub, requesting, { key, fleet }));
  return mergeReports([
    { ...emptyReport(), requeues: later },
    ...(await Promise.all([runErrands(hub, errands, fleet), ...requests])),
  ]);
}

/** For a sweep, given every source that asks for members. They sort last, so that the hub's own work comes first. */
export async function fleetSweep(hub: Context, keys: Key[]): Promise<Task[]> {
  const fleet = await readFleet(hub);
  const requests = keys.map((key) => reconcileTask(`${formatKey(key)} members`, requesting, { key, fleet }));
  if (fleet.length === 0) return requests;
  const visits = Array.from({ length: Math.ceil(fleet.length / MEMBERS_IN_A_TASK) }, (_, index): Task => {
    const members = fleet.slice(index * MEMBERS_IN_A_TASK, (index + 1) * MEMBERS_IN_A_TASK);
    return {
      id: `~members/${members[0]?.name ?? ''}`,
      async run(context) {
        const sources = await readSources(context, keys);
        return runErrands(
          context,
          members.map((joined) => wholeErrand(joined, sources, context.config)),
          fleet,
        );
      },
    };
  });
  return [...requests, ...visits, { id: '~members', run: (context) => tidyRecords(context, fleet) }];
}
