import * as z from 'zod';
import type { Write } from '../kube/objects/write.ts';
import { sentence } from '../kube/values/input-error.ts';
import type { Assessment, Status } from '../runtime/plan.ts';
import type { WaitReason } from '../sources/stages/group.ts';

/** Why a target has no up-to-date copy. Where a list must be cut short, the later ones go first. */
export const COPY_PROBLEMS = [
  'Conflict',
  'Rejected',
  'Retrying',
  'InvalidConsent',
  'Paused',
  'NotAccepted',
  'StillRead',
] as const;

export interface CopyProblem {
  namespace: string;
  reason: (typeof COPY_PROBLEMS)[number];
  /** Says why, and the fix. The same for the same cause, so that repeating it writes nothing. */
  message: string;
}

/** What is to become of one namespace's copy. `Outdated`: it is missing or differs. `Withdrawn`: it goes. */
export interface CopyPlan extends Assessment {
  /** `Waiting`: a rollout, a hold or a restore keeps the source's content from the copy. */
  reason: CopyProblem['reason'] | 'InSync' | 'Outdated' | 'Orphaned' | 'Withdrawn' | 'Waiting' | WaitReason;
  message: string;
  /** The version of the source that the copy holds, if that is staged or held. */
  value?: string;
  write?: Write;
  /** Further writes, which go along with that one. */
  moreWrites?: Write[];
  requeueAt?: number;
}

export type CopyStatus = Status & CopyPlan & { namespace: string };

/** The bounded record of problems that a source carries. */
export interface CopyProblemList {
  problems: CopyProblem[];
  truncated: boolean;
}

export const copyProblemSchema = z.object({
  namespace: z.string(),
  reason: z.enum(COPY_PROBLEMS),
  message: z.string(),
});

const MORE = 'and more: see kube-ripple status';

function byUrgency(one: CopyProblem, other: CopyProblem): number {
  return (
    COPY_PROBLEMS.indexOf(one.reason) - COPY_PROBLEMS.indexOf(other.reason) ||
    (one.namespace < other.namespace ? -1 : 1)
  );
}

/** What was found in `scope`, with what the stored list says of the other namespaces. */
export function updatedProblems(
  stored: CopyProblemList,
  copies: CopyStatus[],
  scope: ReadonlySet<string> | undefined,
  limit: number,
): CopyProblemList {
  const kept = scope ? stored.problems.filter(({ namespace }) => !scope.has(namespace)) : [];
  const found = copies.flatMap(({ namespace, reason: given, message, fix }) => {
    const reason = COPY_PROBLEMS.find((one) => one === given);
    return reason ? { namespace, reason, message: sentence({ message, fix }) } : [];
  });
  const all = [...kept, ...found].sort(byUrgency);
  return {
    problems: all.slice(0, limit),
    truncated: all.length > limit || (scope !== undefined && stored.truncated),
  };
}

/** One `namespace: Reason: message` to a line; undefined if all is well. */
export function formatProblems({ problems, truncated }: CopyProblemList): string | undefined {
  const lines = problems.map(({ namespace, reason, message }) => `${namespace}: ${reason}: ${message}`);
  return [...lines, ...(truncated ? [MORE] : [])].join('\n') || undefined;
}

export function parseProblems(text = ''): CopyProblemList {
  const lines = text.split('\n');
  const problems = lines.flatMap((line) => {
    const [namespace, reason, ...rest] = line.split(': ');
    return copyProblemSchema.safeParse({ namespace, reason, message: rest.join(': ') }).data ?? [];
  });
  return { problems, truncated: lines.includes(MORE) };
}
