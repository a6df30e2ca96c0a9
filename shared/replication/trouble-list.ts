import * as z from 'zod';
import { isTrouble, TROUBLES, type Standing, type Trouble } from './standing.ts';

/** The bounded record of troubles that a source carries. */
export interface TroubleList {
  troubles: Trouble[];
  truncated: boolean;
}

export const troubleSchema = z.object({
  namespace: z.string(),
  reason: z.enum(TROUBLES),
  message: z.string(),
});

const MORE = 'and more: see kube-ripple status';

function byUrgency(one: Trouble, other: Trouble): number {
  return (
    TROUBLES.indexOf(one.reason) - TROUBLES.indexOf(other.reason) ||
    (one.namespace < other.namespace ? -1 : 1)
  );
}

/** What was found in `scope`, with what the stored list says of the other namespaces. */
export function updatedTroubles(
  stored: TroubleList,
  standings: Standing[],
  scope: ReadonlySet<string> | undefined,
  limit: number,
): TroubleList {
  const kept = scope ? stored.troubles.filter(({ namespace }) => !scope.has(namespace)) : [];
  const found = standings
    .filter(isTrouble)
    .map(({ namespace, reason, message }) => ({ namespace, reason, message }));
  const all = [...kept, ...found].sort(byUrgency);
  return {
    troubles: all.slice(0, limit),
    truncated: all.length > limit || (scope !== undefined && stored.truncated),
  };
}

/** One `namespace: Reason: message` to a line; undefined if all is well. */
export function formatTroubles({ troubles, truncated }: TroubleList): string | undefined {
  const lines = troubles.map(({ namespace, reason, message }) => `${namespace}: ${reason}: ${message}`);
  return [...lines, ...(truncated ? [MORE] : [])].join('\n') || undefined;
}

export function parseTroubles(text = ''): TroubleList {
  const lines = text.split('\n');
  const troubles = lines.flatMap((line) => {
    const [namespace, reason, ...rest] = line.split(': ');
    return troubleSchema.safeParse({ namespace, reason, message: rest.join(': ') }).data ?? [];
  });
  return { troubles, truncated: lines.includes(MORE) };
}
