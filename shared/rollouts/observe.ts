import type { Cluster } from '../kube/client/cluster.ts';
import { keyOf, type Key } from '../kube/objects/key.ts';
import { annotation, policyNameOf, ROLLOUT } from '../kube/objects/metadata.ts';
import { NAMESPACES, ROLLOUT_POLICIES } from '../kube/objects/resources.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import type { Concern } from '../runtime/loop/reconcile.ts';
import { PAUSE_SWITCH, RESUMED_AT } from '../runtime/stops/pause-switch.ts';
import { readSource } from '../sources/read.ts';
import { readRolloutRecord, rolloutKey, type RolloutSpec, type Value } from '../sources/stages/record.ts';
import { isStaged, type Staging } from '../sources/stages/staging.ts';
import type { ObservedRollout } from './observation.ts';
import { soakEnd } from './plans/batches.ts';
import { planRollout, type RolloutPlan } from './plans/rollout.ts';
import { BUILT_IN_POLICIES, parsePolicy } from './policy.ts';
import { readHealth, readTargets } from './targets/read.ts';

async function readPolicy(cluster: Cluster, name: string): Promise<RolloutSpec['policy'] | InputError> {
  const spec = (await cluster.get(keyOf(ROLLOUT_POLICIES, { name })))?.spec ?? BUILT_IN_POLICIES.get(name);
  if (spec === undefined)
    return new InputError(
      `annotation ${ROLLOUT}: there is no RolloutPolicy "${name.slice(0, 80)}"`,
      'create it, or name the built-in "canary"',
    );
  const policy = orFault(() => parsePolicy(name, spec));
  return policy instanceof InputError ? policy : { name, spec };
}

async function readResumedAt(cluster: Cluster): Promise<number | undefined> {
  const pauseSwitch = await cluster.getMetadata(PAUSE_SWITCH);
  return Date.parse((pauseSwitch && annotation(pauseSwitch, RESUMED_AT)) ?? '') || undefined;
}

/** Which targets the plan needs. During a soak that is only those that are admitted, which keeps polling cheap. */
function targetsNeeded(
  staging: Staging,
  latest: Value | undefined,
  now: number,
): 'all' | 'admitted' | undefined {
  const { spec, sourceIs, hold } = staging;
  if (hold) return undefined;
  if (!spec.stable || (latest && sourceIs === 'unknown')) return 'all';
  if (!spec.candidate || spec.halted) return undefined;
  return (soakEnd(spec) ?? Infinity) <= now ? 'all' : 'admitted';
}

/** The record first, so that a write to it is never based on anything older than the record itself. */
export async function observeRollout(
  context: Context,
  key: Key,
  withTargets = true,
): Promise<ObservedRollout> {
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
  const needed = withTargets ? targetsNeeded(staging, latest, now) : undefined;
  const names = needed === 'all' ? undefined : staging.admitted;
  const targets = needed ? await readTargets(context, key, { ...source, staging }, names) : [];
  if (isUnderWay) await readHealth(cluster, targets);
  return {
    ...observed,
    staging,
    latest,
    fault,
    earlier,
    policy,
    namespace,
    targets,
    hasAllTargets: needed === 'all',
    resumedAt,
  };
}

/** One staged source and its record. */
export const rollingOut: Concern<ObservedRollout, Key, RolloutPlan> = {
  name: 'rollout',
  keyOf: (key) => key,
  observe: (context, key) => observeRollout(context, key),
  plan: planRollout,
};
