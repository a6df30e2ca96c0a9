import type { Cluster } from '../kube/client/cluster.ts';
import { keyOf, sameResource, type Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, isPaused, policyNameOf, ROLLOUT } from '../kube/objects/metadata.ts';
import { ARTIFACTS, NAMESPACES, ROLLOUT_POLICIES } from '../kube/objects/resources.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import type { Config } from '../runtime/settings/config.ts';
import { PAUSE_SWITCH, RESUMED_AT } from '../runtime/stops/pause-switch.ts';
import { readRollout, rolloutKey, type Rollout, type RolloutSpec } from '../sources/stages/record.ts';
import { isStaged } from '../sources/stages/staging.ts';
import { soakEnd } from './plans/batches.ts';
import { BUILT_IN_POLICIES, parsePolicy } from './policy.ts';
import { observeConfig } from './targets/config.ts';
import { observeImages } from './targets/images.ts';
import { readHealth, type ObservedValues, type Target } from './targets/target.ts';

export interface ObservedRollout extends Partial<Omit<ObservedValues, 'readTargets'>> {
  key: Key;
  recordKey: Key;
  record?: Rollout;
  source?: KubeObject;
  /** The source or its Namespace, if it is paused. */
  paused?: KubeObject;
  namespace?: KubeObject;
  /** The policy that the source names now, as it is written. */
  policy?: RolloutSpec['policy'] | InputError;
  targets: Target[];
  /** False if only the admitted targets were read, or none. */
  hasAllTargets: boolean;
  /** When `resume --all` last ended a pause of everything. */
  resumedAt?: number;
  settings: Pick<Config, 'grace' | 'healthInterval'>;
  now: number;
}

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
function targetsNeeded({ staging, latest }: ObservedValues, now: number): 'all' | 'admitted' | undefined {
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
  const record = await readRollout(context, key, true);
  const source = await cluster.get(key);
  const now = Date.now();
  const observed = {
    key,
    recordKey: rolloutKey(config, key),
    record,
    source,
    targets: [],
    hasAllTargets: false,
    settings: config,
    now,
  };
  if (!source || !isStaged(source, record)) return observed;
  const policyName = policyNameOf(source);
  const isUnderWay = record?.spec.candidate !== undefined;
  const [values, policy, namespace, resumedAt] = await Promise.all([
    sameResource(key, ARTIFACTS)
      ? observeImages(context, source, record)
      : observeConfig(context, key, source, record),
    typeof policyName === 'string' ? readPolicy(cluster, policyName) : undefined,
    key.namespace === undefined ? undefined : cluster.getMetadata(keyOf(NAMESPACES, { name: key.namespace })),
    isUnderWay ? readResumedAt(cluster) : undefined,
  ]);
  const needed = withTargets ? targetsNeeded(values, now) : undefined;
  const targets = needed
    ? await values.readTargets(needed === 'all' ? undefined : values.staging.admitted)
    : [];
  if (isUnderWay) await readHealth(cluster, targets);
  return {
    ...observed,
    ...values,
    policy,
    namespace,
    paused: [source, namespace].find(isPaused),
    targets,
    hasAllTargets: needed === 'all',
    resumedAt,
  };
}
