import { timestamp } from '../kube/objects/conditions.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { graceAfterCreation, isRestored } from '../kube/objects/restore.ts';
import type { Stop } from '../runtime/stops/stop-plan.ts';
import { KNOWN } from './artifacts/artifact.ts';
import { NUMBERED } from './versions/numbering.ts';

/** Then what it has now may be a value that was rejected, and its record may be still to come. */
export function comesFromBackup(source: KubeObject): boolean {
  return isRestored(source, [NUMBERED, KNOWN]);
}

/** For a staged source that has no record. One that we made now would take the place of the backup's. */
export function awaitedRecord(source: KubeObject, graceMs: number, now: number): Stop | undefined {
  const until = comesFromBackup(source) ? graceAfterCreation(source, graceMs, now) : undefined;
  if (until === undefined) return undefined;
  const message = `it comes from a backup, so its StagedRollout is awaited until ${timestamp(until)}`;
  return { state: 'behind', reason: 'Restoring', until, message, fix: 'restore that too, or wait' };
}
