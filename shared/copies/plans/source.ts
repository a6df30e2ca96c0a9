import { REPLICATION_TOOLS, toolPushing } from '../../compat/replicators.ts';
import { timestamp } from '../../kube/objects/conditions.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { label, REPLICATE_TO, REPLICATE_TO_MATCHING } from '../../kube/objects/metadata.ts';
import type { FailedWrite, Write } from '../../kube/objects/write.ts';
import { InputError } from '../../kube/values/input-error.ts';
import {
  CURRENT,
  earliest,
  nextRetry,
  nothingToDo,
  type Plan,
  problem,
  type Problem,
  sourceGone,
  type Status,
} from '../../runtime/plan.ts';
import { CLUSTER_HOME, homeOf, SOURCE } from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import { consentOf } from '../policy.ts';
import type { CopyStatus } from '../problems.ts';
import { planAnchor } from './anchor.ts';
import { mixedPairProblems } from './group-wait.ts';
import { copyStatuses, missingSource } from './namespace.ts';
import { LISTED_PROBLEMS, planSourceLabel, planSourceMarks } from './source-marks.ts';
import { planStatus, storedStatus } from './source-status.ts';
import { unmatchedProblems } from './unmatched.ts';

/** The loop reports refused writes itself, and a pause is nobody's fault. */
const WARNED_OF = ['Conflict', 'InvalidConsent', 'NotAccepted', 'StillRead'] as const;

function problemsOf(source: KubeObject, copies: CopyStatus[], observed: ObservedSource): Problem[] {
  const { namespaces, occupants, dryRun } = observed;

  // Each problem is an Event, so they are bounded. A dry run writes none, and is there to show them all.
  const limit = dryRun ? Infinity : LISTED_PROBLEMS;
  const warnings = WARNED_OF.flatMap((reason) =>
    copies
      .filter((copy) => copy.reason === reason)
      .sort((one, other) => (one.namespace < other.namespace ? -1 : 1))
      .map((copy) => ({ ...copy, reason })),
  );
  return warnings.slice(0, limit).map(({ namespace, reason, message, fix }) => {
    const object =
      reason === 'InvalidConsent' && namespaces.find(({ metadata }) => metadata.name === namespace);
    const consent = object && consentOf(object, observed);
    const warning =
      object && consent instanceof InputError
        ? problem(object, reason, consent.fault)
        : problem(source, reason, {
            message: `${occupants.has(namespace) ? 'in' : 'no copy in'} ${namespace}: ${message}`,
            fix,
          });
    return { ...warning, isEcho: true };
  });
}

/** Switching `compat` off before the annotations are rewritten must not take the copies away. */
function forgottenCompat({ source, rule, key, occupants }: ObservedSource): Problem | undefined {
  const tool = source && !rule && toolPushing(source.object, REPLICATION_TOOLS);
  if (!tool || ![...occupants.values()].some(({ origin }) => origin === homeOf(key))) return undefined;
  const message = `its copies are no longer updated, because compat does not list ${tool}`;
  return problem(source.object, 'InvalidReplication', {
    message,
    fix: "list it, or replace that tool's annotations with ours",
  });
}

/** Its tenant must know too, and the source may be gone. */
function stillReadProblems(copies: CopyStatus[], { occupants, source }: ObservedSource): Problem[] {
  return copies
    .filter(({ reason }) => reason === 'StillRead')
    .slice(0, LISTED_PROBLEMS)
    .map((copy) => ({
      ...problem(occupants.get(copy.namespace)?.object ?? copy.object, 'StillRead', copy),
      isEcho: true,
      // The source's own Warning tells chat of it.
      isInNews: source ? true : undefined,
    }));
}

function lostAnnotations(source: KubeObject, copies: CopyStatus[]): Problem[] {
  const until = earliest(
    copies.map(({ reason, requeueAt }) => (reason === 'Orphaned' ? requeueAt : undefined)),
  );
  if (until === undefined) return [];
  const message = `it was replaced or made again without its replication annotations, so the copies that nothing reads go at ${timestamp(until)}`;
  return [
    problem(source, 'CopiesOrphaned', {
      message,
      fix: `put ${REPLICATE_TO} or ${REPLICATE_TO_MATCHING} back to keep them`,
    }),
  ];
}

function requeueTime(copies: CopyStatus[], { source, scope, now }: ObservedSource): number | undefined {
  // A cut list can be refilled only by a reconcile of every namespace.
  const stored = scope && source?.object.kind === CLUSTER_HOME ? storedStatus(source.object) : undefined;
  const isCut = stored?.namespacesTruncated === true || stored?.conflictsTruncated === true;
  return earliest([isCut ? nextRetry(now) : undefined, ...copies.map(({ requeueAt }) => requeueAt)]);
}

/** None for an object that neither asks for copies nor has any. */
function sourceStatus(observed: ObservedSource, copies: CopyStatus[]): Status[] {
  const { key, source, rule, pause } = observed;
  if (!rule && copies.length === 0) return [];
  if (!source)
    return [{ object: missingSource(observed), role: 'source', ...sourceGone(key.name), isEcho: true }];
  const { object } = source;
  const invalid = rule instanceof InputError && problem(object, 'InvalidReplication', rule.fault);
  return [{ object, role: 'source', ...(pause ?? (invalid || CURRENT)) }];
}

function planSource(source: KubeObject, copies: CopyStatus[], observed: ObservedSource): Write[] {
  const busy = copies.some(({ write }) => write);
  if (source.kind === CLUSTER_HOME) return busy ? [] : planStatus(source, copies, observed);
  return busy ? planSourceLabel(source, observed) : planSourceMarks(source, copies, observed);
}

export interface CopiesPlan extends Plan {
  /** Also among `statuses`. */
  copies: CopyStatus[];
}

/** The hub's own reconcile tells how the source stands. */
function planInMember(observed: ObservedSource, copies: CopyStatus[]): CopiesPlan {
  const source = observed.source?.object;
  if (observed.pause) return { writes: [], statuses: copies, copies };
  return {
    writes: copyWrites(copies),
    statuses: [
      ...copies,
      ...stillReadProblems(copies, observed),
      ...mixedPairProblems(copies, observed),
      ...(source ? problemsOf(source, copies, observed) : []),
    ],
    copies,
    requeueAt: earliest(copies.map(({ requeueAt }) => requeueAt)),
  };
}

const copyWrites = (copies: CopyStatus[]): Write[] =>
  copies.flatMap(({ write, moreWrites = [] }) => (write ? [write, ...moreWrites] : []));

/** Copies first. What the source says about them is written once they stand still, so it is never ahead. */
export function planCopies(observed: ObservedSource, failedWrites: readonly FailedWrite[] = []): CopiesPlan {
  return observed.remote
    ? planInMember(observed, copyStatuses(observed, failedWrites))
    : planInHub(observed, failedWrites);
}

function planInHub(observed: ObservedSource, failedWrites: readonly FailedWrite[]): CopiesPlan {
  const { key, scope, pause, now } = observed;
  const source = observed.source?.object;
  const forgotten = pause ? undefined : forgottenCompat(observed);
  if (forgotten) return { ...nothingToDo({ ...forgotten, role: 'source' }), copies: [] };
  const copies = copyStatuses(observed, failedWrites);
  const idle: CopiesPlan = {
    ...nothingToDo(),
    statuses: [...sourceStatus(observed, copies), ...copies],
    copies,
    covers: scope && (({ namespace }) => namespace === key.namespace || scope.has(namespace ?? '')),
  };
  // Without its label, the event that ends its Namespace's pause would not find this source.
  const isUnlisted = key.namespace !== undefined && (!source || label(source, SOURCE) === undefined);
  if (pause) return { ...idle, requeueAt: isUnlisted ? nextRetry(now) : undefined };
  // The garbage collector is deleting or releasing the copies.
  if (source?.kind === CLUSTER_HOME && isTerminating(source)) return idle;
  const writes = [...planAnchor(observed, copies.length > 0), ...copyWrites(copies)];
  const requeueAt = requeueTime(copies, observed);
  const statuses = [...idle.statuses, ...stillReadProblems(copies, observed)];
  if (!source) return { ...idle, writes, statuses, requeueAt };
  return {
    ...idle,
    writes: [...planSource(source, copies, observed), ...writes],
    statuses: [
      ...statuses,
      ...problemsOf(source, copies, observed),
      ...(observed.rule ? unmatchedProblems(observed, copies) : lostAnnotations(source, copies)),
    ],
    requeueAt,
  };
}
