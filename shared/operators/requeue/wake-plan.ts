import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { problem, type Problem } from '../../runtime/plan.ts';
import { ownerFingerprint } from '../owners/fingerprint.ts';
import { destinationOf, expiryOf, failedAt, type WakeRecord } from '../owners/leases.ts';
import { describeCause, type Cause, type ObjectRef, type ReconcileRequest } from '../owners/request.ts';
import { periodOf, periodProblem } from '../watches/period.ts';
import type { Watch } from '../watches/watches.ts';
import { noteDependents, type DependentState } from './cause-plan.ts';
import { claimed, emptyRecord, GAP_MS, gapOf, requestOf, withCauses } from './pace-plan.ts';

/** No scheduler sweeps more often, so a period this short is up at every sweep and needs no record. */
const SHORT_PERIOD_MS = 60_000;

/** `dependents`: an event about those alone. `owner`: one about the owner, or a revisit. */
export type Occasion = 'dependents' | 'owner' | 'tick' | 'sweep';

export interface ObservedOwner {
  watch: Watch;
  owner: KubeObject;
  record?: WakeRecord;
  runLease?: KubeObject;
  dependents: DependentState[];
  occasions: ReadonlySet<Occasion>;
  settings: { reconcilePeriod: number; wakeLimit: number };
  now: number;
  /** When this instance started. */
  startedAt?: number;
}

export interface WakePlan {
  /** To be stored before the request is sent. */
  record: WakeRecord;
  request?: ReconcileRequest;
  /** Whether the record holds the request as unanswered. */
  isClaim: boolean;
  /** Causes wait for this long. */
  heldForMs?: number;
  /** When a playbook's run will be owed, unless it ends well first. */
  runOwedInMs?: number;
  problems: Problem[];
}

export function referenceTo({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid };
}

function ownerCauses({ owner, watch }: ObservedOwner, record: WakeRecord): Cause[] {
  if (record.fingerprint === ownerFingerprint(owner, watch)) return [];
  if (owner.metadata.deletionTimestamp) return [{ reason: 'owner', verb: 'delete' }];
  return [{ reason: 'owner', verb: record.fingerprint ? 'update' : 'create' }];
}

/** What a process that died, or a run that failed, has left undone. */
function owedCauses({ occasions, runLease, now, startedAt = 0 }: ObservedOwner, record: WakeRecord): Cause[] {
  const unanswered = occasions.has('sweep') ? record.sending : [];
  // A restart may have brought the fix, so a backoff from before it is not waited out.
  const mayBeMended = occasions.has('sweep') && failedAt(runLease) < startedAt;
  return runLease && (expiryOf(runLease) <= now || mayBeMended)
    ? [...unanswered, { reason: 'retry' }]
    : unanswered;
}

function duePeriod(observed: ObservedOwner, record: WakeRecord): 'short' | 'long' | undefined {
  const { owner, watch, settings, occasions, now } = observed;
  const period = periodOf(owner, watch, settings.reconcilePeriod);
  if (period === 0 || !(occasions.has('tick') || occasions.has('sweep'))) return undefined;
  if (period <= SHORT_PERIOD_MS) return 'short';
  return occasions.has('tick') || now - record.requestedAt >= period ? 'long' : undefined;
}

/** Says the same for as long as the same thing is the cause, so that it is reported once. */
function slowedProblem(owner: KubeObject, record: WakeRecord, wakeLimit: number): Problem | undefined {
  const cause = record.pending.findLast(({ verb, unconfirmed }) => verb && !unconfirmed);
  if (!cause || gapOf(record, wakeLimit) === GAP_MS) return undefined;
  const fix = cause.dependent
    ? "make the reconcile leave it unchanged, or add the field to the watch's ignorePaths"
    : 'make the reconcile leave the owner unchanged, but for its status';
  const message = `woken ${wakeLimit} times without coming to rest, so its requests are slowed. The cause: ${describeCause(cause)}. If that is its own doing, ${fix}`;
  return problem(owner, 'ReconcileSlowed', { message });
}

function unreadableProblem({ owner, watch: { unreadable = [] } }: ObservedOwner): Problem[] {
  const kinds = unreadable.join(', ');
  const message = `playbooks of its kind make ${kinds}, which requeue may not read, so their changes wake nobody`;
  const fix = `add ${kinds} to operator.dependents of the chart or the Terraform module, or allow get, list and watch in your own role`;
  return kinds ? [problem(owner, 'DependentNotWatched', { message, fix })] : [];
}

/** One change of destination is an edit of the watch. A change back means that two installations take turns. */
function sharedProblem({ owner, watch }: ObservedOwner, { sentTo = [] }: WakeRecord): Problem[] {
  const message =
    'another installation seems to watch it with the same Leases, so each gets only some of its wakes';
  const fix = 'give each its own name with the installation setting';
  return sentTo.length > 1 && sentTo[0] === destinationOf(watch)
    ? [problem(owner, 'LeaseShared', { message, fix })]
    : [];
}

function sentBy(watch: Watch, record: WakeRecord): WakeRecord {
  const others = record.sentTo?.filter((one) => one !== destinationOf(watch)) ?? [];
  return { ...record, sentTo: [...others.slice(-1), destinationOf(watch)] };
}

/** Whether one owner gets a request now, later or not at all. */
export function planWake(observed: ObservedOwner): WakePlan {
  const { watch, owner, dependents, runLease, settings, now } = observed;
  const reference = referenceTo(owner);
  const before =
    observed.record && observed.record.owner.uid === reference.uid ? observed.record : emptyRecord(reference);
  const noted = noteDependents(before, dependents, watch.ignorePaths);
  const period = duePeriod(observed, before);
  const causes = [...owedCauses(observed, before), ...ownerCauses(observed, before), ...noted.causes];
  if (period === 'long' && causes.length === 0) causes.push({ reason: 'period' });
  const record = withCauses({ ...noted.record, fingerprint: ownerFingerprint(owner, watch) }, causes, now);
  const heldForMs = record.requestedAt + gapOf(record, settings.wakeLimit) - now;
  const plan: WakePlan = {
    record,
    isClaim: false,
    runOwedInMs: runLease && expiryOf(runLease) > now ? expiryOf(runLease) - now : undefined,
    problems: [
      periodProblem(owner) ?? [],
      slowedProblem(owner, record, settings.wakeLimit) ?? [],
      unreadableProblem(observed),
    ].flat(),
  };
  if (record.pending.length > 0 && heldForMs <= 0)
    return {
      ...plan,
      record: sentBy(watch, claimed(record, now)),
      problems: [...plan.problems, ...sharedProblem(observed, record)],
      request: requestOf(reference, record.pending),
      isClaim: true,
    };
  return {
    ...plan,
    request: period === 'short' ? requestOf(reference, [{ reason: 'period' }]) : undefined,
    heldForMs: record.pending.length > 0 ? heldForMs : undefined,
  };
}
