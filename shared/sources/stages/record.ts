import * as z from 'zod';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { timestamp } from '../../kube/objects/conditions.ts';
import { keyOf, sameResource, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import {
  ARTIFACTS,
  CONFIG_MAPS,
  REPLICATED_CONFIG_MAPS,
  SECRETS,
  STAGED_ROLLOUTS,
  type ApiResource,
} from '../../kube/objects/resources.ts';
import type { Patch, Write } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { stateNamespaceOf, type Context } from '../../runtime/context.ts';
import type { Config } from '../../runtime/settings/config.ts';

const valueSchema = z.object({
  version: z.string().optional(),
  keys: z.string().optional(),
  image: z.string().optional(),
  sequence: z.int().optional(),
});
/** What a rollout carries: an image and its sequence, or a version and the key list that shapes its copies. */
export type Value = z.infer<typeof valueSchema>;

const names = z.array(z.string()).default([]);
const explanationSchema = z.object({ reason: z.string(), message: z.string() });
export type Explanation = z.infer<typeof explanationSchema>;

const specSchema = z.object({
  stable: valueSchema.optional(),
  candidate: valueSchema.optional(),
  rejected: z.array(valueSchema).default([]),
  admitted: names,
  superseded: names,
  unbound: names,
  run: z.int().default(0),
  approvals: names,
  policy: z.object({ name: z.string(), spec: z.unknown() }).optional(),
  progress: z
    .object({
      startedAt: z.string(),
      stages: z.array(z.object({ name: z.string(), batches: z.array(z.int()) })).optional(),
      stage: z.int().optional(),
      isLastBatch: z.boolean().optional(),
      admittedAt: z.string().optional(),
      healthySince: z.string().optional(),
      paused: z.boolean().optional(),
      resumedAt: z.string().optional(),
    })
    .optional(),
  baselines: z.record(z.string(), z.string()).default({}),
  halted: explanationSchema.optional(),
  history: z
    .array(
      explanationSchema.extend({
        run: z.int(),
        value: valueSchema,
        result: z.enum(['Complete', 'RolledBack', 'Superseded']),
        endedAt: z.string(),
      }),
    )
    .default([]),
  orphanedAt: z.string().optional(),
});
/** Every decision about one source. It is in `spec` because a restore drops status. `crd.ts` explains each field. */
export type RolloutSpec = z.infer<typeof specSchema>;

export interface Rollout {
  object: KubeObject;
  spec: RolloutSpec;
}

export const PHASES = ['Progressing', 'Waiting', 'Halted', 'RolledBack', 'Complete'] as const;
export type Phase = (typeof PHASES)[number];

export const STAGEABLE = [CONFIG_MAPS, SECRETS, REPLICATED_CONFIG_MAPS, ARTIFACTS];
export const EMPTY_SPEC = specSchema.parse({});
const KEPT_HISTORY = 20;
/** Each keeps a version from being pruned. */
const KEPT_REJECTIONS = 10;

export function rolloutName(kind: string, name: string): string {
  return `${kind.toLowerCase()}-${name}`;
}

const prefixOf = ({ kind }: ApiResource): string => rolloutName(kind, '');

export function rolloutKey(config: Config, source: Key): Key {
  const prefix = STAGEABLE.filter((resource) => sameResource(resource, source))
    .map(prefixOf)
    .join();
  return keyOf(STAGED_ROLLOUTS, {
    namespace: source.namespace ?? stateNamespaceOf(config),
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
export function toRollout(object: KubeObject): Rollout {
  return { object, spec: specSchema.safeParse(object.spec).data ?? EMPTY_SPEC };
}

/** Unless it is `required`, a refusal counts as no record: roles from before staged rollouts must keep working. */
export async function readRollout(
  { cluster, config }: Pick<Context, 'cluster' | 'config'>,
  source: Key,
  required: boolean,
): Promise<Rollout | undefined> {
  const reading = cluster.get(rolloutKey(config, source));
  const object = await (required ? reading : reading.catch(unlessForbidden));
  return object && toRollout(object);
}

/** The write that stores `spec`, if it differs. It is set whole, since a patch may have only 10,000 steps. */
export function storeSpec(
  key: Key,
  record: Rollout | undefined,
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

/** The values that targets may be given, or that an edit is compared with. */
export function valuesOf({ stable, candidate, rejected }: RolloutSpec): Value[] {
  return [stable ?? [], candidate ?? [], rejected].flat();
}

export function describeValue({ version, image }: Value): string {
  return version ?? image ?? '';
}

export function approvalOf({ run }: RolloutSpec, stage: string): string {
  return `${run}/${stage}`;
}

export function wasRolledBack({ candidate, history }: RolloutSpec): boolean {
  return !candidate && history[0]?.result === 'RolledBack';
}

/** Ends the run, which admits nobody any more. */
export function ended(
  spec: RolloutSpec,
  value: Value,
  outcome: Explanation & Pick<RolloutSpec['history'][number], 'result'>,
  now: number,
): RolloutSpec {
  const history = [{ run: spec.run, value, ...outcome, endedAt: timestamp(now) }, ...spec.history].slice(
    0,
    KEPT_HISTORY,
  );
  const { stable, rejected, unbound, run, orphanedAt } = spec;
  return { ...EMPTY_SPEC, stable, rejected, unbound, run, orphanedAt, history };
}

/** Makes `value` what every target gets. */
export function completed(spec: RolloutSpec, value: Value, cause: Explanation, now: number): RolloutSpec {
  return { ...ended(spec, value, { result: 'Complete', ...cause }, now), stable: value, unbound: [] };
}

export function rejecting(spec: RolloutSpec, value: Value, cause: Explanation, now: number): RolloutSpec {
  return {
    ...ended(spec, value, { result: 'RolledBack', ...cause }, now),
    rejected: [value, ...spec.rejected].slice(0, KEPT_REJECTIONS),
  };
}
