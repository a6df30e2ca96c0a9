import { digest } from '../../kube/values/digest.ts';
import type { WakeRecord } from '../owners/leases.ts';
import type { Cause, ObjectRef, ReconcileRequest } from '../owners/request.ts';

/** The least time between two requests for one owner. Whatever happens in it shares the next request. */
export const GAP_MS = 1000;
const LONGEST_GAP_MS = 120_000;
/** This long without a change after an answer, and the owner has come to rest. */
const QUIET_MS = 30_000;
const MAX_CAUSES = 20;

export function emptyRecord(owner: ObjectRef): WakeRecord {
  const times = { requestedAt: 0, answeredAt: 0 };
  return {
    owner,
    dependents: {},
    deleted: [],
    pending: [],
    sending: [],
    ...times,
    streak: 0,
    ownerChanged: false,
  };
}

const isChange = ({ reason }: Cause): boolean => reason === 'owner' || reason === 'dependent';
const ownerChanged = (causes: Cause[]): boolean => causes.some(({ reason }) => reason === 'owner');

/** Each cause once, in order. If there are too many, the oldest about dependents go. */
function merged(...causes: Cause[]): Cause[] {
  const distinct = [...new Map(causes.map((cause) => [digest(cause), cause])).values()];
  return distinct.filter((cause, index) => !cause.dependent || index >= distinct.length - MAX_CAUSES);
}

export function withCauses(record: WakeRecord, causes: Cause[], now: number): WakeRecord {
  if (causes.length === 0) return record;
  const rested = record.pending.length + record.sending.length === 0 && now - record.answeredAt > QUIET_MS;
  return { ...record, pending: merged(...record.pending, ...causes), streak: rested ? 0 : record.streak };
}

/** Past the limit the gap doubles with each request. An edit of the owner skips it, unless edits are the loop. */
export function gapOf(record: WakeRecord, wakeLimit: number): number {
  const excess = record.streak - wakeLimit;
  if (excess < 0 || (ownerChanged(record.pending) && !record.ownerChanged)) return GAP_MS;
  return Math.min(GAP_MS * 2 ** (excess + 1), LONGEST_GAP_MS);
}

/** Whoever writes this sends the request. It also stands for an earlier one that was never answered. */
export function claimed(record: WakeRecord, now: number): WakeRecord {
  return {
    ...record,
    pending: [],
    sending: record.pending,
    requestedAt: now,
    streak: record.streak + (record.pending.some(isChange) ? 1 : 0),
    ownerChanged: ownerChanged(record.pending),
  };
}

export function requestOf(owner: ObjectRef, causes: Cause[]): ReconcileRequest {
  // A request that a change shares with a period must not be taken for a mere period.
  const ordered = [...causes.filter((cause) => !isChange(cause)), ...causes.filter(isChange)];
  return {
    owner,
    cause: ordered.at(-1),
    earlierCauses: ordered.length > 1 ? ordered.slice(0, -1) : undefined,
  };
}

export function answered(record: WakeRecord, claim: WakeRecord, now: number): WakeRecord {
  return {
    ...record,
    answeredAt: now,
    sending: record.requestedAt === claim.requestedAt ? [] : record.sending,
  };
}

/** The request did not arrive: its causes wait again, and it does not count against the owner. */
export function returned(record: WakeRecord, claim: WakeRecord, now: number): WakeRecord {
  return {
    ...answered(record, claim, now),
    pending: merged(...claim.sending, ...record.pending),
    streak: Math.max(0, record.streak - (claim.sending.some(isChange) ? 1 : 0)),
  };
}
