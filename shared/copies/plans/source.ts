import { PEERS } from '../../compat/replicators.ts';
import { timestamp } from '../../kube/objects/conditions.ts';
import { isTerminating, placeholder, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, label } from '../../kube/objects/metadata.ts';
import { configKind } from '../../kube/objects/resources.ts';
import type { FailedWrite, Write } from '../../kube/objects/write.ts';
import { InputError } from '../../kube/values/input-error.ts';
import {
  commandFor,
  CURRENT,
  earliest,
  nextRetry,
  nothingToDo,
  pausedBy,
  problem,
  sourceGone,
  type Plan,
  type Problem,
  type Status,
} from '../../runtime/plan.ts';
import { schemeOf } from '../../sources/versions/opt-in.ts';
import { parseVersionName } from '../../sources/versions/scheme.ts';
import { CLUSTER_HOME, homeOf, REPLICATE_TO, REPLICATE_TO_MATCHING, SOURCE } from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import type { CopyStatus } from '../problems.ts';
import { consentOf, copyStatuses } from './namespace.ts';
import { LISTED_PROBLEMS, planSourceLabel, planSourceMarks } from './source-marks.ts';
import { planStatus, storedStatus } from './source-status.ts';

/** The loop reports refused writes itself, and a pause is nobody's fault. */
const WARNED_OF = ['Conflict', 'InvalidConsent', 'NotAccepted'] as const;

function problemsOf(source: KubeObject, copies: CopyStatus[], observed: ObservedSource): Problem[] {
  const { rule, namespaces, dryRun } = observed;
  if (rule instanceof InputError) return [problem(source, 'InvalidReplication', rule.fault)];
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
    return object && consent instanceof InputError
      ? problem(object, reason, consent.fault)
      : problem(source, reason, { message: `no copy in ${namespace}: ${message}`, fix });
  });
}

/** Switching `compat` off before the annotations are rewritten must not take the copies away. */
function forgottenCompat({ source, rule, key, occupants }: ObservedSource): Problem | undefined {
  const peer = source && !rule && PEERS.find((one) => one.pushes(source));
  if (!peer || ![...occupants.values()].some(({ origin }) => origin === homeOf(key))) return undefined;
  const message = `its copies are no longer updated, because compat does not list ${peer.name}`;
  return problem(source, 'InvalidReplication', {
    message,
    fix: "list it, or replace that tool's annotations with ours",
  });
}

function lostAnnotations(source: KubeObject, copies: CopyStatus[]): Problem[] {
  const until = earliest(
    copies.map(({ reason, requeueAt }) => (reason === 'Orphaned' ? requeueAt : undefined)),
  );
  if (until === undefined) return [];
  const message = `it was replaced or made again without its replication annotations, so its copies go at ${timestamp(until)}`;
  return [
    problem(source, 'CopiesOrphaned', {
      message,
      fix: `put ${REPLICATE_TO} or ${REPLICATE_TO_MATCHING} back to keep them`,
    }),
  ];
}

/** Following such a hold unasked would roll pods at an upgrade. */
function oldHold(source: KubeObject, copies: CopyStatus[], { staged }: ObservedSource): Problem[] {
  if (staged || copies.length === 0 || !annotation(source, HOLD) || !schemeOf(source)) return [];
  const number = parseVersionName(annotation(source, HOLD) ?? '')?.number ?? '';
  const command = commandFor('rollback', source);
  return [
    problem(source, 'HoldNotCopied', {
      message: 'its hold does not reach its copies',
      fix: `run: ${command} --to ${number}`,
    }),
  ];
}

function requeueTime(copies: CopyStatus[], { source, scope, now }: ObservedSource): number | undefined {
  // A cut list can be refilled only by a look at every namespace.
  const stored = scope && source?.kind === CLUSTER_HOME ? storedStatus(source) : undefined;
  const isCut = stored?.namespacesTruncated === true || stored?.conflictsTruncated === true;
  return earliest([isCut ? nextRetry(now) : undefined, ...copies.map(({ requeueAt }) => requeueAt)]);
}

function sourceStatus({ key, resource, source, rule, paused }: ObservedSource): Status {
  if (!source)
    return {
      object: placeholder(key.namespace === undefined ? CLUSTER_HOME : configKind(resource), key),
      ...sourceGone(key.name),
    };
  if (rule instanceof InputError)
    return { object: source, state: 'blocked', reason: 'InvalidReplication', ...rule.fault };
  return { object: source, ...(paused ? pausedBy(paused) : CURRENT) };
}

function planSource(source: KubeObject, copies: CopyStatus[], observed: ObservedSource): Write[] {
  const busy = copies.some(({ write }) => write);
  if (source.kind === CLUSTER_HOME) return busy ? [] : planStatus(source, copies, observed);
  return busy ? planSourceLabel(source, observed) : planSourceMarks(source, copies, observed);
}

export interface CopiesPlan extends Plan {
  /** Parts of `statuses`, for those who draw a tree. */
  source: Status;
  copies: CopyStatus[];
}

/** Copies first. What the source says about them is written once they stand still, so it is never ahead. */
export function planCopies(observed: ObservedSource, failedWrites: readonly FailedWrite[] = []): CopiesPlan {
  const { key, source, paused, now } = observed;
  const forgotten = paused ? undefined : forgottenCompat(observed);
  if (forgotten) return { ...nothingToDo(forgotten), source: forgotten, copies: [] };
  const [own, copies] = [sourceStatus(observed), copyStatuses(observed, failedWrites)];
  const idle = { writes: [], statuses: [own, ...copies], source: own, copies };
  if (paused) {
    // Without its label, the event that ends its Namespace's pause would not find this source.
    const unlisted = key.namespace !== undefined && (!source || label(source, SOURCE) === undefined);
    return { ...idle, requeueAt: unlisted ? nextRetry(now) : undefined };
  }
  // The garbage collector is deleting or releasing the copies.
  if (source?.kind === CLUSTER_HOME && isTerminating(source)) return idle;
  const writes = copies.flatMap(({ write }) => write ?? []);
  return {
    ...idle,
    writes: source ? [...planSource(source, copies, observed), ...writes] : writes,
    statuses: source
      ? [
          ...idle.statuses,
          ...problemsOf(source, copies, observed),
          ...oldHold(source, copies, observed),
          ...lostAnnotations(source, copies),
        ]
      : idle.statuses,
    requeueAt: requeueTime(copies, observed),
  };
}
