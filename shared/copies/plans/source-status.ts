import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { conditionsOf, withCondition } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { Patch } from '../../kube/objects/write.ts';
import { InputError } from '../../kube/values/input-error.ts';
import type { ObservedSource } from '../observation.ts';
import { copyProblemSchema, updatedProblems, type CopyProblemList, type CopyStatus } from '../problems.ts';

const LISTED_CONFLICTS = 100;
/** etcd takes 1.5 MiB. The list leaves room for the data to grow to a ConfigMap's 1 MiB. */
const LIST_BYTES = 400_000;
const OBJECT_BYTES = 1_450_000;

const statusSchema = z.object({
  observedGeneration: z.number().optional(),
  copies: z.number().default(0),
  namespaces: z.array(z.string()).default([]),
  namespacesTruncated: z.boolean().default(false),
  conflicts: z.array(copyProblemSchema).default([]),
  conflictsTruncated: z.boolean().default(false),
});
type Status = z.infer<typeof statusSchema>;

/** The status of a ReplicatedConfigMap; an empty one if it has none that we can read. */
export function storedStatus(source: KubeObject): Status {
  return statusSchema.safeParse(source.status).data ?? statusSchema.parse({});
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
  // Past the end of a cut list, only a look at every namespace can tell whether the count has moved.
  if (scope && stored.namespacesTruncated)
    return { copies: stored.copies, namespaces, namespacesTruncated: true };
  return {
    copies: all.length,
    namespaces,
    ...(namespaces.length < all.length && { namespacesTruncated: true }),
  };
}

function readiness({ problems: [first, ...rest], truncated }: CopyProblemList): {
  status: string;
  reason: string;
  message: string;
} {
  if (!first && !truncated)
    return {
      status: 'True',
      reason: 'Replicated',
      message: 'every selected namespace has an up-to-date copy',
    };
  const others = rest.length > 0 || truncated ? ' (status.conflicts has more)' : '';
  const message = first ? `${first.namespace}: ${first.message}${others}` : 'some namespaces have no copy';
  return { status: 'False', reason: first?.reason ?? 'Conflict', message };
}

function stagedReadiness({ staged }: ObservedSource): ReturnType<typeof readiness> | undefined {
  if (!staged || (staged.staging.sourceIs === 'stable' && !staged.staging.hold)) return undefined;
  return {
    status: 'False',
    reason: 'Staged',
    message: 'not every namespace has this content; see its StagedRollout',
  };
}

/** The status write for a ReplicatedConfigMap whose copies are as good as they will get. */
export function planStatus(source: KubeObject, copies: CopyStatus[], observed: ObservedSource): Patch[] {
  const { scope, rule, now } = observed;
  const { generation: observedGeneration } = source.metadata;
  const stored = storedStatus(source);
  // A look at a few namespaces cannot vouch for a new generation. The source's own event does that.
  if (scope && stored.observedGeneration !== observedGeneration) return [];
  const before = { problems: stored.conflicts, truncated: stored.conflictsTruncated };
  const list = updatedProblems(before, copies, scope, LISTED_CONFLICTS);
  const ready =
    rule instanceof InputError
      ? { status: 'False', reason: 'Invalid', message: rule.message }
      : (stagedReadiness(observed) ?? readiness(list));
  const condition = { ...ready, type: 'Ready', observedGeneration };
  const status = {
    observedGeneration,
    ...servedNamespaces(source, copies, observed),
    ...(list.problems.length > 0 && { conflicts: list.problems }),
    ...(list.truncated && { conflictsTruncated: true }),
    conditions: withCondition(conditionsOf(source), condition, now),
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
