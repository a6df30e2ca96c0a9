import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { admitRegistrations } from '../../../shared/binding/admission/webhook.ts';
import { observeNamespace } from '../../../shared/binding/observe.ts';
import { planNamespace } from '../../../shared/binding/plans/namespace.ts';
import type { ReferrerPlan } from '../../../shared/binding/plans/referrer.ts';
import { ANCHOR } from '../../../shared/copies/plans/anchor.ts';
import { identityOf, isConfig, type Manifest } from '../../../shared/deploy/input/manifest.ts';
import { DryRunCluster } from '../../../shared/kube/client/dry-run-cluster.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { SnapshotCluster } from '../../../shared/kube/client/snapshot-cluster.ts';
import { type Content, wholeContent } from '../../../shared/kube/objects/content.ts';
import { differingKeys } from '../../../shared/kube/objects/history.ts';
import { formatKey, sameResource } from '../../../shared/kube/objects/key.ts';
import { identify, idOf, type Identity, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { label } from '../../../shared/kube/objects/metadata.ts';
import { ARTIFACTS, REPLICATED_CONFIG_MAPS } from '../../../shared/kube/objects/resources.ts';
import { targetOf, type Write } from '../../../shared/kube/objects/write.ts';
import { formatDuration } from '../../../shared/kube/values/duration.ts';
import { stringAt } from '../../../shared/kube/values/fields.ts';
import { readFleet, type Joined } from '../../../shared/members/fleet.ts';
import { dryRunsIn, inEachMember } from '../../../shared/members/reach.ts';
import { describeFault, MEMBER } from '../../../shared/members/record.ts';
import { ALERTS, describeLimits } from '../../../shared/rollouts/checks/schema.ts';
import type { Target } from '../../../shared/rollouts/targets/target.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { STAGEABLE } from '../../../shared/sources/stages/record.ts';
import { VERSION_OF } from '../../../shared/sources/versions/scheme.ts';
import { readVersion } from '../../../shared/sources/versions/version.ts';
import { type Applied, Applier, type Applying } from './apply.ts';
import { inOrder, type Preview, type Roll, type Sides, type StagedRun, type Touched } from './report.ts';
import { Simulation, type Started } from './simulate.ts';
import { lacksAmong, troublesFound } from './troubles.ts';
import { type Comparison, isReboundOnly, type Moved, rollOf, sparedOf } from './workloads.ts';

const imageOf = (object: KubeObject | undefined): string | undefined =>
  stringAt(object, ['status', 'reference']);

function valueOf(object: KubeObject | undefined): Content | string | undefined {
  return object?.kind === ARTIFACTS.kind ? imageOf(object) : object && wholeContent(object);
}

function touched({ before, after, object }: Moved): Touched {
  const action = before ? (after ? 'update' : 'delete') : 'create';
  if (object.kind === ARTIFACTS.kind)
    return {
      ...identify(object),
      action,
      image: imageOf(before) === imageOf(after) ? undefined : imageOf(after),
    };
  const hasKeys = isConfig(object) || object.kind === REPLICATED_CONFIG_MAPS.kind;
  const keys = hasKeys && after ? differingKeys(before && wholeContent(before), wholeContent(after)) : [];
  return { ...identify(object), action, ...(keys.length > 0 && { keys }) };
}

/** Every source, copy and version that was written, with its two sides. */
async function writtenSources({ before, after }: Sides<Context>, writes: Write[]): Promise<Moved[]> {
  const keys = new Map(writes.map(targetOf).map((key) => [formatKey(key), key]));
  const sources = [...keys.values()].filter((key) =>
    STAGEABLE.some((resource) => sameResource(resource, key)),
  );
  const sides = await pLimit(after.config.concurrency).map(sources, async (key) => ({
    before: await before.cluster.get(key),
    after: await after.cluster.get(key),
  }));
  return sides.flatMap((one) => {
    const object = one.after ?? one.before;
    return object ? { ...one, object } : [];
  });
}

function hasMoved({ before, after, object }: Moved): boolean {
  return !readVersion(object) && !isDeepStrictEqual(valueOf(before), valueOf(after));
}

/** A version that is made, or made current again. */
function isReleased({ before, after }: Moved): boolean {
  const version = after && readVersion(after);
  return version !== undefined && version.sequence !== (before && readVersion(before)?.sequence);
}

async function comparisonsIn(
  contexts: Sides<Context>,
  namespace: string,
  applied: Applied[],
  moved: Moved[],
): Promise<Comparison[]> {
  const plansIn = async (context: Context): Promise<ReferrerPlan[]> =>
    planNamespace(await observeNamespace(context, { namespace })).referrers;
  const [before, after] = await Promise.all([plansIn(contexts.before), plansIn(contexts.after)]);
  const earlier = new Map(before.map((plan) => [identityOf(plan.object), plan]));
  const written = new Map(applied.map((one) => [identityOf(one.after), one.after]));
  return after.map((plan) => ({
    before: earlier.get(identityOf(plan.object)),
    after: plan,
    applied: written.get(identityOf(plan.object)),
    moved: moved.filter(({ object }) => object.metadata.namespace === namespace),
    rules: contexts.after.config.templateRules,
  }));
}

function checksOf({ alerts, checks = [] }: Partial<Started['checks']> = {}): StagedRun['checks'] {
  const but = alerts?.ignore.length ? `, but for ${alerts.ignore.join(', ')}` : '';
  return [
    ...(alerts ? [{ name: ALERTS, passesIf: `no new alert in a target that has the change${but}` }] : []),
    ...checks.map(({ name, hook, query = '', onFailure, ...limits }) => ({
      name,
      passesIf: hook
        ? `the hook ${hook} says pass`
        : `${query.replace(/\s+/g, ' ')} is ${describeLimits(limits)}`,
      onFailure,
    })),
  ];
}

function stagedRun({ source, policy, stages, checks }: Started, rolls: Roll[]): StagedRun {
  const pods = new Map(rolls.map((roll) => [idOf(roll), roll.pods]));
  const podsIn = (targets: Target[]): number =>
    targets
      .flatMap(({ readers }) => readers)
      .reduce((sum, { object, member }) => sum + (pods.get(idOf({ ...identify(object), member })) ?? 0), 0);
  return {
    ...identify(source),
    policy,
    checks: checksOf(checks),
    stages: stages.map(({ stage: { name, approval, soak }, targets, batches }) => ({
      name,
      approval,
      soak: formatDuration(soak),
      batches: batches
        .map((end, index) => targets.slice(batches[index - 1] ?? 0, end))
        .map((batch) => ({ targets: batch.map((target) => target.name), pods: podsIn(batch) })),
    })),
  };
}

function sourcesFound(
  applied: Applied[],
  written: Moved[],
): Pick<Preview, 'changes' | 'copies' | 'versions'> {
  const own = new Set(applied.map(({ after }) => identityOf(after)));
  const final = new Map(written.map(({ object }) => [identityOf(object), object]));
  // An Artifact's image is in the status that it gets afterwards.
  const changes = applied.map(({ resource, before, after }) =>
    touched({ before, object: after, after: resource === ARTIFACTS ? final.get(identityOf(after)) : after }),
  );
  const copies = written.filter(
    (one) =>
      hasMoved(one) &&
      !own.has(identityOf(one.object)) &&
      !label(one.object, ANCHOR) &&
      !label(one.object, MEMBER),
  );
  const versions = written
    .filter(isReleased)
    .map(({ before, object }): Touched => ({ ...identify(object), action: before ? 'update' : 'create' }));
  return { changes: inOrder(changes), copies: inOrder(copies.map(touched)), versions: inOrder(versions) };
}

async function workloadsFound(
  { cluster }: Context,
  comparisons: Comparison[],
): Promise<Pick<Preview, 'rolls' | 'spared'>> {
  const webhooks = comparisons.some(isReboundOnly)
    ? await admitRegistrations(cluster).catch(unlessForbidden)
    : [];
  const rolls = comparisons.map((one) => rollOf(one, Boolean(webhooks?.length)));
  return {
    rolls: inOrder(rolls.filter((roll) => roll !== undefined)),
    spared: inOrder(comparisons.filter((_, index) => !rolls[index]).flatMap(sparedOf)),
  };
}

/** What the pretended writes to one cluster come to. */
async function compare(
  contexts: Sides<Context>,
  writes: Write[],
  applied: Applied[],
): Promise<{ written: Moved[]; comparisons: Comparison[] }> {
  const { config, allows } = contexts.after;
  const written = await writtenSources(contexts, writes);
  const moved = written.filter(hasMoved);
  const namespaces = new Set(writes.flatMap(({ object }) => object.metadata.namespace ?? []).filter(allows));
  const comparisons = await pLimit(config.concurrency).map(namespaces, (name) =>
    comparisonsIn(contexts, name, applied, moved),
  );
  return { written, comparisons: comparisons.flat() };
}

type Effects = Pick<Preview, 'copies' | 'versions' | 'rolls' | 'spared' | 'warnings'>;

async function foundInMembers(hub: Context, failures: Set<string>): Promise<Effects> {
  const dryRuns = dryRunsIn(hub.cluster);
  const isWritten = ({ name }: Pick<Joined, 'name'>): boolean => Boolean(dryRuns.get(name)?.writes.length);
  const members = [...dryRuns.keys()].some((name) => isWritten({ name }))
    ? (await readFleet(hub)).filter(isWritten)
    : [];
  const answers = await inEachMember(hub, { members }, async (after, { name }): Promise<Effects> => {
    const contexts = { before: { ...after, cluster: after.member.until(after.signal) }, after };
    const { written, comparisons } = await compare(contexts, dryRuns.get(name)?.writes ?? [], []);
    return {
      ...sourcesFound([], written),
      ...(await workloadsFound(after, comparisons)),
      warnings: await lacksAmong(contexts, comparisons),
    };
  });
  for (const { joined, fault } of answers) if (fault) failures.add(describeFault(joined.name, fault));
  const all = <One extends Identity>(pick: (effects: Effects) => One[]): One[] =>
    answers.flatMap(({ joined, value }) =>
      (value ? pick(value) : []).map((one) => ({ ...one, member: joined.name })),
    );
  return {
    copies: all(({ copies }) => copies),
    versions: all(({ versions }) => versions),
    rolls: all(({ rolls }) => rolls),
    spared: all(({ spared }) => spared),
    warnings: all(({ warnings }) => warnings),
  };
}

/** Applies the manifests to a dry run, lets the functions follow, and compares. It sends nothing but reads. */
export async function findPreview(live: Context, manifests: Manifest[], options: Applying): Promise<Preview> {
  const [config, snapshot] = [
    { ...live.config, dryRun: true },
    new SnapshotCluster(live.cluster, VERSION_OF),
  ];
  const before = { ...live, config, cluster: snapshot };
  const contexts = { before, after: { ...before, cluster: new DryRunCluster(snapshot) } };
  const applier = new Applier(contexts.after, options);
  await applier.applyAll(manifests);
  const applied = [...applier.applied.values()];
  const simulation = new Simulation(contexts.after, applied);
  await simulation.run();

  const { written, comparisons } = await compare(contexts, contexts.after.cluster.writes, applied);
  const { changes, copies, versions } = sourcesFound(applied, written);
  const workloads = await workloadsFound(before, comparisons);
  const { warnings, notes } = await troublesFound(contexts, applier, simulation, comparisons);
  const members = await foundInMembers(contexts.after, simulation.failures);
  const rolls = [...workloads.rolls, ...members.rolls];
  return {
    changes,
    copies: [...copies, ...members.copies],
    versions: [...versions, ...members.versions],
    rolls,
    spared: [...workloads.spared, ...members.spared],
    rollouts: inOrder([...simulation.started.values()].map((one) => stagedRun(one, rolls))),
    warnings: [...warnings, ...members.warnings],
    notes,
    failures: [...simulation.failures],
  };
}
