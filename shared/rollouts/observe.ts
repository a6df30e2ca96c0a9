import { readExposure } from '../binding/exposed.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { unlessForbidden } from '../kube/client/http/api-error.ts';
import { type Key, keyOf } from '../kube/objects/key.ts';
import { annotation, policyNameOf, ROLLOUT } from '../kube/objects/metadata.ts';
import { NAMESPACES, ROLLOUT_POLICIES } from '../kube/objects/resources.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import type { Concern } from '../runtime/loop/reconcile.ts';
import { PAUSE_SWITCH, RESUMED_AT } from '../runtime/stops/pause-switch.ts';
import { readSource } from '../sources/read.ts';
import { readRolloutRecord, rolloutKey, type RolloutSpec, type Value } from '../sources/stages/record.ts';
import { isStaged, type Staging } from '../sources/stages/staging.ts';
import { askChecks } from './checks/ask.ts';
import type { ObservedRollout, ObservedStaged } from './observation.ts';
import { policyOf } from './plans/batches.ts';
import { judge } from './plans/checks.ts';
import { planRollout, type RolloutPlan } from './plans/rollout.ts';
import { hasFailed, hasPassed, judgeByPods, judgeSuperseded } from './plans/verdict.ts';
import { BUILT_IN_POLICIES, checkPolicy } from './policy.ts';
import { readDoubts, readRivals } from './targets/neighbours.ts';
import { readHealth, readTargets } from './targets/read.ts';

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
async function readAround(context: Context, observed: ObservedStaged, asks: boolean): Promise<void> {
  const { record, staging, targets, hasAllTargets } = observed;
  const { spec } = staging;
  const isMixed = !spec.stable && !targets.every(({ holds }) => holds(observed.latest ?? {}));
  if (spec.candidate ?? spec.returning ?? isMixed)
    await readHealth(context.cluster, targets).catch(isMixed ? unlessForbidden : undefined);
  const policy = policyOf(spec);
  if (!record || !policy) return;
  const pods = asks && targets.length > 0 ? judgeByPods(observed, policy) : undefined;
  if (pods && !hasFailed(pods, policy, spec))
    observed.answers = await askChecks(context, observed, policy, !pods.wait);
  if (spec.halted) return;
  const failures = [...judge(observed, policy).failures, ...judgeSuperseded(observed, policy)];
  await readDoubts(
    context,
    failures.flatMap(({ readers }) => readers),
    spec,
  );
  const due = targets
    .filter(({ name }) => hasAllTargets && !staging.admitted.has(name))
    .flatMap(({ readers }) => readers);
  await readRivals(
    context,
    record,
    due.filter(({ isAffected }) => isAffected),
  ).catch(unlessForbidden);
}

/** The record first, so that a write to it is never based on anything older. */
export async function observeRollout(
  context: Context,
  key: Key,
  depth: 'record' | 'targets' | 'checks' = 'targets',
): Promise<ObservedRollout> {
  const withTargets = depth !== 'record';
  const { cluster, config } = context;
  const record = await readRolloutRecord(context, key);
  const source = await readSource(context, key, Promise.resolve(record));
  const now = Date.now();
  const observed = {
    key,
    recordKey: rolloutKey(config, key),
    record,
    source: source?.object,
    targets: [],
    hasAllTargets: false,
    settings: config,
    now,
  };
  if (!source?.staging || !isStaged(source.object, record)) return observed;
  const { staging, latest, fault, earlier } = source;
  const policyName = policyNameOf(source.object);
  const isUnderWay = record?.spec.candidate !== undefined;
  const [policy, namespace, resumedAt] = await Promise.all([
    typeof policyName === 'string' ? readPolicy(cluster, policyName) : undefined,
    key.namespace === undefined ? undefined : cluster.getMetadata(keyOf(NAMESPACES, { name: key.namespace })),
    isUnderWay ? readResumedAt(cluster) : undefined,
  ]);
  const needed = withTargets ? targetsNeeded(staging, latest) : undefined;
  const names = needed === 'all' ? undefined : new Set(needed);
  const targets = needed ? await readTargets(context, key, { ...source, staging }, names) : [];
  const staged = {
    ...observed,
    source: source.object,
    staging,
    latest,
    fault,
    earlier,
    policy,
    namespace,
    targets,
    hasAllTargets: needed === 'all',
    exposure: withTargets && isTakenBack(staging) ? await readExposure(context, key) : undefined,
    resumedAt,
  };
  await readAround(context, staged, depth === 'checks');
  return staged;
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
