import { setTimeout as sleep } from 'node:timers/promises';
import { type Exposure, readExposure } from '../binding/exposed.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { unlessForbidden } from '../kube/client/http/api-error.ts';
import { formatKey, keyOf, type Key } from '../kube/objects/key.ts';
import { annotation, asksForMembers, policyNameOf, ROLLOUT } from '../kube/objects/metadata.ts';
import { NAMESPACES, ROLLOUT_POLICIES } from '../kube/objects/resources.ts';
import { digest } from '../kube/values/digest.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import { chosenBy, readFleet } from '../members/fleet.ts';
import type { Context } from '../runtime/context.ts';
import type { Concern } from '../runtime/loop/reconcile.ts';
import { PAUSE_SWITCH, RESUMED_AT } from '../runtime/stops/pause-switch.ts';
import { readSource } from '../sources/read.ts';
import {
  decidingRecord,
  groupKey,
  idInGroup,
  readRecords,
  rolloutKey,
  type RolloutRecord,
} from '../sources/stages/record.ts';
import type { RolloutSpec, Value } from '../sources/stages/spec.ts';
import { isStaged, isUnderWayIn, namespacesIn, type Staging } from '../sources/stages/staging.ts';
import { askChecks } from './checks/ask.ts';
import { asOneSource, groupObstacle, type Grouped } from './groups/group-plan.ts';
import { membershipOf, planDrop, planMembership } from './groups/membership-plan.ts';
import { readJoining, readGrouped } from './groups/read.ts';
import { mergeTargets } from './groups/targets-plan.ts';
import type { ObservedRollout, ObservedStaged } from './observation.ts';
import { policyOf } from './plans/batches.ts';
import { describeChange } from './plans/change.ts';
import { judge } from './plans/checks.ts';
import { planRollout, type RolloutPlan } from './plans/rollout.ts';
import { hasFailed, hasPassed, judgeByPods, judgeSuperseded } from './plans/verdict.ts';
import { BUILT_IN_POLICIES, checkPolicy } from './policy.ts';
import type { MemberAnswers } from './targets/members.ts';
import { readDoubts, readRivals } from './targets/neighbours.ts';
import { readHealth, readTargets } from './targets/read.ts';
import type { Reader, Target } from './targets/target.ts';

const DOUBTS_MS = 5000;

async function readPolicy(cluster: Cluster, name: string): Promise<RolloutSpec['policy'] | InputError> {
  const spec = (await cluster.get(keyOf(ROLLOUT_POLICIES, { name })))?.spec ?? BUILT_IN_POLICIES.get(name);
  if (spec === undefined)
    return new InputError(
      `annotation ${ROLLOUT}: there is no RolloutPolicy "${name.slice(0, 80)}"`,
      'create it, or name the built-in "canary"',
    );
  const policy = orFault(() => checkPolicy(name, spec));
  return policy instanceof InputError ? policy : { name, spec };
}

async function readResumedAt(cluster: Cluster): Promise<number | undefined> {
  const pauseSwitch = await cluster.getMetadata(PAUSE_SWITCH);
  return Date.parse((pauseSwitch && annotation(pauseSwitch, RESUMED_AT)) ?? '') || undefined;
}

/** Which targets the plan needs. During a soak that is only those that have a change, which keeps polling cheap. */
function targetsNeeded(
  { spec, sourceIs, hold }: Staging,
  latest: Value | undefined,
): 'all' | string[] | undefined {
  if (hold) return spec.returning;
  if (!spec.stable || (latest && sourceIs === 'unknown')) return 'all';
  if (!spec.candidate) return spec.returning;
  if (spec.halted) return spec.halted.until === undefined ? undefined : spec.admitted;
  return hasPassed(spec) ? 'all' : [...spec.admitted, ...spec.superseded];
}

const isTakenBack = ({ hold, sourceIs }: Staging): boolean => hold !== undefined || sourceIs === 'rejected';

/** The Pods, and what a verdict or the next batch must know besides. */
async function readAround(
  context: Context,
  observed: ObservedStaged,
  asks: boolean,
  members?: MemberAnswers,
): Promise<void> {
  const { record, staging, targets, hasAllTargets } = observed;
  const { spec } = staging;
  const isMixed = !spec.stable && !targets.every(({ holds }) => holds(observed.latest ?? {}));
  if (spec.candidate ?? spec.returning ?? isMixed)
    await readHealth(
      context.cluster,
      targets.filter(({ member }) => !member),
    ).catch(isMixed ? unlessForbidden : undefined);
  const policy = policyOf(spec);
  if (!record || !policy) return;
  const pods = asks && targets.length > 0 ? judgeByPods(observed, policy) : undefined;
  if (pods && !hasFailed(pods, policy, spec))
    observed.answers = await askChecks(context, observed, policy, !pods.wait);
  if (spec.halted) return;
  const failures = [...judge(observed, policy).failures, ...judgeSuperseded(observed, policy)];
  const failing = failures.flatMap(({ readers }) => readers);
  const failingIn = (member?: string): Reader[] => failing.filter((reader) => reader.member === member);
  await Promise.all([
    readDoubts(context, failingIn(), spec),
    // A member that stops answering now must not keep the others from going back.
    ...[...(members?.heard ?? [])].flatMap(([name, heard]) =>
      failingIn(name).length === 0
        ? []
        : Promise.race([
            readDoubts(heard.context, failingIn(name), spec).catch(() => undefined),
            sleep(DOUBTS_MS, undefined, { ref: false }),
          ]),
    ),
  ]);
  const due = targets
    .filter(({ name }) => hasAllTargets && !staging.admitted.has(name))
    .flatMap(({ readers }) => readers);
  await readRivals(
    context,
    record,
    due.filter(({ isAffected }) => isAffected),
  ).catch(unlessForbidden);
}

/** How much is read. Only the function asks for `checks`. */
type Depth = 'record' | 'targets' | 'checks';

/** The sources that move as one: those of a group, or a lone one. */
type Moving = (Grouped & { key: Key })[];

async function readAllTargets(
  context: Context,
  sources: Moving,
  needed: 'all' | string[],
  isGroup: boolean,
): Promise<Target[]> {
  const names = needed === 'all' ? undefined : new Set(needed);
  const own = await Promise.all(
    sources.map(async (source): Promise<[string, Target[]]> => [
      idInGroup(source.key),
      await readTargets(context, source.key, source, names),
    ]),
  );
  return isGroup ? mergeTargets(own) : own.flatMap(([, targets]) => targets);
}

/** With their Pods, since each member is asked once. Undefined if the source asks for none. */
async function readMemberTargets(
  context: Context,
  { recordKey, source, staging: { spec }, group }: ObservedStaged,
  sources: Moving,
  { needed, depth }: { needed: 'all' | string[]; depth: Depth },
): Promise<(MemberAnswers & { fleet: string[]; chosen: string[] }) | undefined> {
  if (!asksForMembers(source)) return undefined;
  const fleet = await readFleet(context);
  const chosen = chosenBy(source, fleet, context.config);
  const namesIn = (member: string): 'all' | string[] =>
    needed === 'all' ? needed : namespacesIn(member, needed);
  const names = chosen.map(({ name }) => name);
  const { askMembers } = await import('./targets/members.ts');
  const answers = await askMembers(context, {
    id: formatKey(recordKey),
    revisionIn: (name) =>
      digest([namesIn(name), namespacesIn(name, spec.admitted), spec.run, spec.stable, spec.candidate]),
    urgent: (spec.candidate ?? spec.returning) && names.filter((name) => isUnderWayIn(name, spec)),
    members: chosen.filter(({ name }) => namesIn(name).length > 0),
    fleet,
    waitsForAll: depth !== 'checks',
    async read(member) {
      const targets = await readAllTargets(member, sources, namesIn(member.remote.name), group !== undefined);
      if (spec.candidate ?? spec.returning ?? !spec.stable) await readHealth(member.cluster, targets);
      return targets;
    },
  });
  return { ...answers, fleet: fleet.map(({ name }) => name), chosen: names };
}

async function readExposures(context: Context, sources: Moving): Promise<Exposure | undefined> {
  const all = await Promise.all(sources.map(({ key }) => readExposure(context, key)));
  return all.find((one) => one?.fault) ?? all.find((one) => one?.restsOnAdmit);
}

async function withSurroundings(
  context: Context,
  observed: ObservedStaged,
  sources: Moving,
  depth: Depth,
): Promise<ObservedStaged> {
  const { cluster } = context;
  const { key, source, staging, latest, group } = observed;
  const policyName = policyNameOf(source);
  const [policy, namespace, resumedAt] = await Promise.all([
    typeof policyName === 'string' ? readPolicy(cluster, policyName) : undefined,
    key.namespace === undefined ? undefined : cluster.getMetadata(keyOf(NAMESPACES, { name: key.namespace })),
    staging.spec.candidate ? readResumedAt(cluster) : undefined,
  ]);
  const needed = depth === 'record' ? undefined : targetsNeeded(staging, latest);
  const [own, members] = needed
    ? await Promise.all([
        readAllTargets(context, sources, needed, group !== undefined),
        readMemberTargets(context, observed, sources, { needed, depth }),
      ])
    : [[]];
  const heard = [...(members?.heard.values() ?? [])];
  const whole = {
    ...observed,
    change: sources.flatMap((one) => describeChange(one) ?? []).join('; ') || undefined,
    policy,
    namespace,
    targets: [...own, ...heard.flatMap(({ targets }) => targets)],
    members: members && {
      ...members,
      uids: new Map(heard.map(({ context: { remote } }) => [remote.name, remote.uid])),
    },
    hasAllTargets: needed === 'all',
    exposure: depth !== 'record' && isTakenBack(staging) ? await readExposures(context, sources) : undefined,
    resumedAt,
  };
  await readAround(context, whole, depth === 'checks', members);
  return whole;
}

async function observeGroup(
  context: Context,
  asked: Moving[number],
  { name, record, observed }: { name: string; record: RolloutRecord; observed: ObservedRollout },
  depth: Depth,
): Promise<ObservedRollout> {
  const {
    present,
    missing,
    strays: [stray],
  } = await readGrouped(context, name, record, asked);
  const { key, object: source } = present[0] ?? asked;
  const one = asOneSource(source, present, record);
  const isEdited = one.staging.sourceIs === 'unknown';
  const joining = isEdited ? await readJoining(context, name, record) : [];
  const settleMs = context.config.dryRun ? 0 : context.config.groupSettle;
  const obstacle = groupObstacle({
    name,
    sources: present,
    missing,
    joining,
    isEdited,
    settleMs,
    now: observed.now,
  });
  const group = { name, sources: present.map(({ object }) => object), asked: asked.object, obstacle };
  const regrouping = stray === undefined ? observed.regrouping : planDrop(record, stray);
  return withSurroundings(
    context,
    { ...observed, ...one, key, recordKey: groupKey(key, name), record, source, group, regrouping },
    present,
    depth,
  );
}

/** The records first, so that a write to one is never based on anything older. For a source in a group, it is the group's rollout. */
export async function observeRollout(
  context: Context,
  key: Key,
  depth: Depth = 'targets',
): Promise<ObservedRollout> {
  const { config } = context;
  const { own, group } = await readRecords(context, key);
  const deciding = decidingRecord(idInGroup(key), own, group);
  const source = await readSource(context, key, Promise.resolve(deciding));
  const lone = {
    key,
    recordKey: rolloutKey(config, key),
    record: own,
    source: source?.object,
    targets: [],
    hasAllTargets: false,
    settings: config,
    now: Date.now(),
  };
  const observed = { ...lone, regrouping: planMembership(membershipOf(lone, group)) };
  // A source whose annotation is lost has only its own record to expire. The others carry the group's run.
  if (!source?.staging || !isStaged(source.object, deciding?.group ? undefined : own)) return observed;
  const { staging, latest, fault, earlier, object } = source;
  const staged = { ...source, staging, key };
  if (group && deciding?.group)
    return observeGroup(context, staged, { name: deciding.group.name, record: group, observed }, depth);
  return withSurroundings(
    context,
    { ...observed, source: object, staging, latest, fault, earlier },
    [staged],
    depth,
  );
}

/** One staged source and its record. */
export const rollingOut: Concern<ObservedRollout, Key, RolloutPlan> = {
  name: 'rollout',
  keyOf: (key) => key,
  observe: (context, key) => observeRollout(context, key),
  plan: planRollout,
};

/** The same for the function, which alone calls Prometheus and hooks. */
export const rollingOutWithChecks: typeof rollingOut = {
  ...rollingOut,
  observe: (context, key) => observeRollout(context, key, 'checks'),
};
