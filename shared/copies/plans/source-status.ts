import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { conditionsOf, withCondition } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { Patch } from '../../kube/objects/write.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { asCondition, type Assessment } from '../../runtime/plan.ts';
import type { ObservedSource } from '../observation.ts';
import { copyProblemSchema, updatedProblems, type CopyProblemList, type CopyStatus } from '../problems.ts';

const LISTED_CONFLICTS = 100;
/** etcd takes 1.5 MiB. The list leaves room for the data to grow to a ConfigMap's 1 MiB. */
const LIST_BYTES = 400_000;
const OBJECT_BYTES = 1_450_000;

const TRUNCATED = z.boolean().default(false).describe('Set if not all of them fit in the list.');

export const copiesStatusSchema = z.object({
  observedGeneration: z.int().optional().meta({ format: 'int64' }),
  copies: z.int().default(0).describe('How many namespaces hold an up-to-date copy.'),
  namespaces: z.array(z.string()).default([]).describe('Those namespaces, sorted.'),
  namespacesTruncated: TRUNCATED,
  conflicts: z
    .array(copyProblemSchema)
    .default([])
    .describe('Selected namespaces without an up-to-date copy, and why.'),
  conflictsTruncated: TRUNCATED,
});

type StoredStatus = z.infer<typeof copiesStatusSchema>;

/** The status of a ReplicatedConfigMap; an empty one if it has none that we can read. */
export function storedStatus(source: KubeObject): StoredStatus {
  return copiesStatusSchema.safeParse(source.status).data ?? copiesStatusSchema.parse({});
}

function fitting(names: string[], source: KubeObject): string[] {
  let room = Math.min(
    LIST_BYTES,
    OBJECT_BYTES - Buffer.byteLength(JSON.stringify([source.metadata, source.spec])),
  );
  return names.filter((name) => (room -= name.length + 3) >= 0);
}

function servedNamespaces(
  source: KubeObject,
  copies: CopyStatus[],
  { scope }: ObservedSource,
): { copies: number; namespaces: string[]; namespacesTruncated?: true } {
  const stored = storedStatus(source);
  const kept = scope ? stored.namespaces.filter((name) => !scope.has(name)) : [];
  const found = copies.filter(({ reason }) => reason === 'InSync').map(({ namespace }) => namespace);
  const all = [...kept, ...found].sort();
  const namespaces = fitting(all, source);
  // Past the end of a cut list, only a reconcile of every namespace can tell whether the count has moved.
  if (scope && stored.namespacesTruncated)
    return { copies: stored.copies, namespaces, namespacesTruncated: true };
  return {
    copies: all.length,
    namespaces,
    ...(namespaces.length < all.length && { namespacesTruncated: true }),
  };
}

function readiness({ problems, truncated }: CopyProblemList, { source, rule }: ObservedSource): Assessment {
  const staging = source?.staging;
  const [first, ...rest] = problems.filter(({ reason }) => reason !== 'StillRead');
  if (rule instanceof InputError) return { state: 'blocked', reason: 'Invalid', ...rule.fault };
  if (staging && (staging.sourceIs !== 'stable' || staging.hold))
    return {
      state: staging.sourceIs === 'rejected' || staging.spec.halted ? 'blocked' : 'behind',
      reason: 'Staged',
      message: 'not every namespace has this content; see its StagedRollout',
    };
  if (!first && !truncated)
    return {
      state: 'current',
      reason: 'Replicated',
      message: 'every selected namespace has an up-to-date copy',
    };
  const others = rest.length > 0 || truncated ? ' (status.conflicts has more)' : '';
  const message = first ? `${first.namespace}: ${first.message}${others}` : 'some namespaces have no copy';
  return { state: 'blocked', reason: first?.reason ?? 'Conflict', message };
}

/** The status write for a ReplicatedConfigMap whose copies are as good as they will get. */
export function planStatus(source: KubeObject, copies: CopyStatus[], observed: ObservedSource): Patch[] {
  const { scope, now } = observed;
  const { generation: observedGeneration } = source.metadata;
  const stored = storedStatus(source);
  // A reconcile of a few namespaces cannot vouch for a new generation. The source's own event does that.
  if (scope && stored.observedGeneration !== observedGeneration) return [];
  const before = { problems: stored.conflicts, truncated: stored.conflictsTruncated };
  const list = updatedProblems(before, copies, scope, LISTED_CONFLICTS);
  const ready = readiness(list, observed);
  // Helm and Flux wait while `Ready` is false. A rollout that is going well is no fault, so then there is no such condition.
  const [type, other] = ready.state === 'behind' ? ['Staged', 'Ready'] : ['Ready', 'Staged'];
  const condition = asCondition(type, ready.state !== 'blocked', ready, source);
  const status = {
    observedGeneration,
    ...servedNamespaces(source, copies, observed),
    ...(list.problems.length > 0 && { conflicts: list.problems }),
    ...(list.truncated && { conflictsTruncated: true }),
    conditions: withCondition(
      conditionsOf(source).filter((one) => one.type !== other),
      condition,
      now,
    ),
  };
  if (isDeepStrictEqual(status, source.status)) return [];
  // Set whole: a shifted list would take a step for each name, and the API server allows 10,000 steps.
  const object = { apiVersion: source.apiVersion, kind: source.kind, metadata: source.metadata };
  const summary = `${status.copies} up to date, ${list.problems.length} not`;
  return [
    {
      verb: 'patch',
      resource: observed.key,
      subresource: 'status',
      object,
      desired: { ...object, status },
      summary,
    },
  ];
}
