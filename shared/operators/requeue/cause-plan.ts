import { formatKey, type Key } from '../../kube/objects/key.ts';
import type { KindId } from '../../kube/objects/resources.ts';
import { pathFilter } from '../owners/fingerprint.ts';
import type { WakeRecord } from '../owners/leases.ts';
import type { Cause } from '../owners/request.ts';

/** Before a fingerprint that was only noted: it may already hold a change whose event is still to come. */
const UNTOLD = '~';
/** Annotations hold 256 KiB. A dependent that does not fit wakes its owner on every event instead. */
const ROOM_FOR_DEPENDENTS = 160_000;
const MAX_DELETED = 30;
const MAX_PATHS = 20;
const MAX_PATH_LENGTH = 160;

/** A reason to check one dependent. */
export interface Hint {
  key: Key;
  kind: KindId;
  /** `compare`: only a difference from the record counts. `guess`: a deletion that names no owner. */
  verb: 'compare' | 'update' | 'delete' | 'guess';
  uid?: string;
  paths?: string[];
}

export interface DependentState extends Hint {
  exists: boolean;
  /** Undefined if it is gone, or is not this owner's. */
  fingerprint?: string;
}

export function recordedFingerprint(record: WakeRecord | undefined, id: string): string | undefined {
  return record?.dependents[id]?.replace(UNTOLD, '');
}

function wakes(
  record: WakeRecord,
  { key, verb, uid, fingerprint, paths }: DependentState,
  ignorePaths: string[],
): boolean {
  const recorded = recordedFingerprint(record, formatKey(key));
  if (recorded !== undefined && recorded !== fingerprint) return true;
  if (verb === 'compare' || (verb === 'delete' && uid && record.deleted.includes(uid))) return false;
  // The event was sent for the sake of another watch, which does not ignore these.
  if (verb === 'update' && paths?.every(pathFilter(ignorePaths))) return false;
  return fingerprint === undefined || record.dependents[formatKey(key)] !== fingerprint;
}

function causeOf(record: WakeRecord, dependent: DependentState, ignorePaths: string[]): Cause {
  const { key, kind, verb, exists } = dependent;
  const deleted = !exists || verb === 'delete' || verb === 'guess';
  const isIgnored = pathFilter(ignorePaths);
  const paths = dependent.paths?.filter((path) => !isIgnored(path)).slice(0, MAX_PATHS);
  return {
    reason: 'dependent',
    verb: deleted ? 'delete' : 'update',
    dependent: { apiVersion: kind.apiVersion, kind: kind.kind, namespace: key.namespace, name: key.name },
    paths: deleted ? undefined : paths?.map((path) => path.slice(0, MAX_PATH_LENGTH)),
    unconfirmed: (verb === 'guess' && !record.dependents[formatKey(key)]) || undefined,
  };
}

/** Which of these dependents wake their owner, and the record that has taken note of them all. */
export function noteDependents(
  record: WakeRecord,
  states: DependentState[],
  ignorePaths: string[],
): { record: WakeRecord; causes: Cause[] } {
  const dependents = new Map(Object.entries(record.dependents));
  const deleted = new Set(record.deleted);
  const causes: Cause[] = [];
  let room = ROOM_FOR_DEPENDENTS - JSON.stringify(record.dependents).length;
  for (const dependent of states) {
    const { fingerprint, uid, verb } = dependent;
    const id = formatKey(dependent.key);
    const woken = wakes(record, dependent, ignorePaths);
    if (woken) causes.push(causeOf(record, dependent, ignorePaths));
    if (woken && verb === 'delete' && uid) deleted.add(uid);
    if (fingerprint === undefined) dependents.delete(id);
    else if (dependents.has(id)) {
      if (woken) dependents.set(id, fingerprint);
    } else if ((room -= id.length + 20) > 0) dependents.set(id, woken ? fingerprint : UNTOLD + fingerprint);
  }
  return {
    record: {
      ...record,
      dependents: Object.fromEntries(dependents),
      deleted: [...deleted].slice(-MAX_DELETED),
    },
    causes,
  };
}
