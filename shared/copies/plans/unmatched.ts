import type { KubeObject } from '../../kube/objects/kube-object.ts';
import {
  annotation,
  asksForCopies,
  asksForMembers,
  REPLICATE_TO,
  REPLICATE_TO_MATCHING,
} from '../../kube/objects/metadata.ts';
import { ALPHABETS, quote } from '../../kube/objects/name-patterns.ts';
import { matchesGlob } from '../../kube/values/globs.ts';
import { type Fault, InputError } from '../../kube/values/input-error.ts';
import { nearestName } from '../../kube/values/nearest.ts';
import { parseList } from '../../kube/values/text.ts';
import { type Problem, problem } from '../../runtime/plan.ts';
import type { ObservedSource } from '../observation.ts';
import type { CopyStatus } from '../problems.ts';

export interface Unmatched extends Fault {
  /** It is no pattern, so it was hardly meant for namespaces to come. */
  isName: boolean;
}

function findUnmatched({ source, allNamespaces = [] }: ObservedSource): Unmatched | undefined {
  const written = source && annotation(source.object, REPLICATE_TO);
  const names = allNamespaces.map(({ metadata }) => metadata.name);
  const known = new Set(names);
  const isName = (item: string): boolean => ALPHABETS.namespace.plain.test(item);
  const item = parseList(written ?? '').find((one) =>
    isName(one) ? !known.has(one) : !names.some((name) => matchesGlob(one, name)),
  );
  if (item === undefined || names.length === 0) return undefined;
  const meant = ['all', 'any', 'true'].includes(item) ? '*' : nearestName(item, names);
  return {
    message: `${REPLICATE_TO}: ${quote(item)} matches no namespace`,
    fix: meant ? `did you mean "${meant}"?` : 'correct it, or create that namespace',
    isName: isName(item),
  };
}

const found = new WeakMap<ObservedSource, Unmatched | undefined>();

/** An item of `replicate-to` that may be a slip. Each copy that is left over asks, so it is worked out once. */
export function unmatchedTarget(observed: ObservedSource): Unmatched | undefined {
  if (!found.has(observed)) found.set(observed, findUnmatched(observed));
  return found.get(observed);
}

/** Namespaces may be listed before they exist. That is worth a Warning only if it reaches none, or has cost one its place. */
export function unmatchedProblems(observed: ObservedSource, copies: CopyStatus[]): Problem[] {
  const { key, source, rule, allNamespaces } = observed;
  if (!source || !rule || rule instanceof InputError || !allNamespaces || !asksForCopies(source.object))
    return [];
  const isTarget = (namespace: KubeObject): boolean =>
    namespace.metadata.name !== key.namespace && rule.targets(namespace);
  const reachesNone = !rule.revokes && !asksForMembers(source.object) && !allNamespaces.some(isTarget);
  return warningsOf(observed, source.object, copies, reachesNone);
}

function warningsOf(
  observed: ObservedSource,
  source: KubeObject,
  copies: CopyStatus[],
  reachesNone: boolean,
): Problem[] {
  const hasLost = copies.some(({ reason }) => reason === 'Orphaned' || reason === 'StillRead');
  const unmatched = hasLost || reachesNone ? unmatchedTarget(observed) : undefined;
  if (!unmatched && !reachesNone) return [];
  const fault = unmatched ?? {
    message: 'it asks for copies, but no other namespace matches',
    fix: `check ${REPLICATE_TO} and ${REPLICATE_TO_MATCHING}`,
  };
  const warning = problem(source, 'NoSuchNamespace', fault);
  return [
    unmatched && (unmatched.isName || hasLost)
      ? { ...warning, role: 'source' }
      : { ...warning, isEcho: true },
  ];
}
