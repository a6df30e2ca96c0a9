// Why a workload has rolled, recorded in the write that rolls it. None of it is on the pod template, so it rolls nothing.
import { timestamp } from '../../kube/objects/conditions.ts';
import { contentOf, sameContent } from '../../kube/objects/content.ts';
import { FIELD_MANAGER } from '../../kube/objects/field-owners.ts';
import {
  authorName,
  differingKeys,
  HISTORY,
  historyAnnotation,
  type HistoryEntry,
  historyOn,
  keyChanges,
  keyFields,
  lastAuthor,
} from '../../kube/objects/history.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { configKind } from '../../kube/objects/resources.ts';
import { printable } from '../../kube/values/text.ts';
import type { Family } from '../../sources/versions/family.ts';
import { kindOf, sameTemplate } from '../../workloads/kinds.ts';
import { CHANGE_CAUSE, readStamp, ROLLED_AT, sourceId } from '../../workloads/marks.ts';
import { type BindingInputs, type Decision, moves } from '../decisions/decision.ts';
import { trackedBy } from '../mode.ts';

const OUR_CAUSE = /(^| \| )kube-ripple: .*$/s;
const LONGEST_CAUSE = 300;

type Facts = Omit<HistoryEntry, 'n' | 'at'>;

function configFacts({ source, versions }: Family, from: string | undefined, to: string | undefined): Facts {
  const named = (name: string | undefined): KubeObject | undefined =>
    versions.find((version) => version.name === name)?.object;
  const [before, after] = [named(from), named(to)];
  const [made] = historyOn(after);
  return {
    by: made?.by,
    ...(made?.cause === 'rollback' && { cause: made.cause }),
    ...(before && keyChanges(contentOf(before), contentOf(after ?? source ?? before))),
  };
}

/** The pods get the live source, whose version may not have been made yet. */
function restartFacts({ source, versions: [newest] }: Family): Facts {
  if (!source) return {};
  if (newest && sameContent(newest.object, source)) {
    const [made] = historyOn(newest.object);
    return { to: newest.name, by: made?.by, keys: made?.keys, moreKeys: made?.moreKeys };
  }
  const keys = differingKeys(newest && contentOf(newest.object), contentOf(source));
  return {
    by: authorName(lastAuthor(source, keyFields(keys))?.by),
    ...(newest && keyChanges(contentOf(newest.object), contentOf(source))),
  };
}

function factsOf(decision: Decision, bound: string | undefined, inputs: BindingInputs): Facts[] {
  const { id: source, target: to, value, artifact, seen, isRollback } = decision;
  const family = inputs.families.find(({ key }) => sourceId(configKind(key), key.name) === source);
  if (!moves(decision))
    return seen?.changed ? [{ source, cause: 'restart', ...(family && restartFacts(family)) }] : [];
  // A re-apply has undone the binding, and gets the same again.
  if (bound === to) return [];
  const from = bound ?? value;
  const image = inputs.artifacts
    .find(({ object }) => object.metadata.name === artifact)
    ?.status.history.find(({ reference }) => reference === to);
  const facts = family ? configFacts(family, from, to) : { by: image?.by };
  const goesBack = isRollback === true || image?.cause === 'Held';
  return [{ source, from, to, ...facts, ...(goesBack && { cause: 'rollback' }) }];
}

/** The annotation without what we have added to it. */
export function usersCause(object: KubeObject): string | undefined {
  const written = object.metadata.annotations?.[CHANGE_CAUSE];
  return written === '' ? written : written?.replace(OUR_CAUSE, '') || undefined;
}

/** Kubernetes repeats a cause in each later revision that sets none, so ours is worded to stay true there. */
function changeCause(object: KubeObject, facts: Facts[], at: string): string {
  const clauses = facts.map(({ source = '', to, by }) =>
    [source, to && `at ${to}`, by && by !== FIELD_MANAGER && `by ${by}`].filter(Boolean).join(' '),
  );
  const ours = `kube-ripple: since ${at}, ${printable(clauses.join('; '))}`.slice(0, LONGEST_CAUSE);
  return [usersCause(object), ours].filter(Boolean).join(' | ');
}

/** Whether adding to the cause leaves the tool that applies the workload in peace. */
function mayAddCause(object: KubeObject, decisions: Decision[]): boolean {
  // To a GitOps tool, a cause that differs from the manifest's is drift.
  if (trackedBy(object)) return usersCause(object) === undefined;
  // Only after a re-point are fields handed back. After a restart we would own it, and an apply could conflict.
  return (
    decisions.some((one) => moves(one) && !one.plainName) ||
    !object.metadata.managedFields?.some(({ operation }) => operation === 'Apply')
  );
}

export interface Occasion {
  /** The workload as it is stored, if it is. */
  stored: KubeObject | undefined;
  decisions: Decision[];
  inputs: BindingInputs;
  now: number;
  /** Who writes the workload, where `admit` binds it. */
  user?: string;
}

/** `desired` with a record of each source that moves it. */
export function withHistory(
  desired: KubeObject,
  { stored, decisions, inputs, now, user }: Occasion,
): KubeObject {
  const stamp = stored ? readStamp(stored) : {};
  const facts = decisions
    .flatMap((decision) => factsOf(decision, stamp[decision.id], inputs))
    .map((one) => ({ ...one, by: authorName(user) ?? one.by }));
  if (facts.length === 0 || kindOf(desired)?.binding !== 'rolling') return desired;
  const [earlier, at] = [historyOn(stored), timestamp(now)];
  const n = (earlier[0]?.n ?? 0) + 1;
  return withMetadata(desired, {
    annotations: {
      ...historyAnnotation([...facts.map((one) => ({ n, at, ...one })), ...earlier]),
      ...(mayAddCause(desired, decisions) && { [CHANGE_CAUSE]: changeCause(desired, facts, at) }),
    },
  });
}

/** In a user's own write: a replace keeps the history, and their rollout does not inherit our last cause. */
export function admittedWithHistory(admitted: KubeObject, occasion: Occasion): KubeObject {
  const { stored } = occasion;
  const kept = withMetadata(admitted, {
    annotations: { [HISTORY]: annotation(admitted, HISTORY) ?? (stored && annotation(stored, HISTORY)) },
  });
  if (stored && sameTemplate(admitted, stored)) return kept;
  const isInherited = stored && annotation(stored, CHANGE_CAUSE) === annotation(admitted, CHANGE_CAUSE);
  // A new binding is our rollout too, after which `bind` replaces the Pods that a StatefulSet leaves stuck.
  const rebinds =
    stored && occasion.decisions.some((one) => moves(one) && readStamp(stored)[one.id] !== one.target);
  const annotations = {
    ...(isInherited && { [CHANGE_CAUSE]: usersCause(admitted) }),
    ...(rebinds && { [ROLLED_AT]: new Date(occasion.now).toISOString() }),
  };
  return withHistory(withMetadata(kept, { annotations }), occasion);
}
