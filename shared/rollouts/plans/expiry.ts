import { timestamp } from '../../kube/objects/conditions.ts';
import { asksForStages, policyNameOf } from '../../kube/objects/metadata.ts';
import { nothingToDo, type Plan } from '../../runtime/plan.ts';
import { storeSpec } from '../../sources/stages/record.ts';
import { EMPTY_SPEC } from '../../sources/stages/spec.ts';
import type { ObservedRollout } from '../observation.ts';

/** Empty while the source asks for stages. */
export interface Expiry {
  orphanedAt?: string;
  expiresAt?: number;
}

/** The record outlives its source, and its annotation, by `grace`: a replace or a restore may bring them back. */
export function expiryOf({ source, record, settings, now }: ObservedRollout): Expiry {
  if (asksForStages(source)) return {};
  const orphanedAt = record?.spec.orphanedAt ?? timestamp(now + 999);
  return {
    orphanedAt,
    expiresAt:
      policyNameOf(source) === false || settings.grace === 0 ? 0 : Date.parse(orphanedAt) + settings.grace,
  };
}

/** Whether there is no record to keep any longer. */
export function isOver({ record, now }: ObservedRollout, { expiresAt }: Expiry): boolean {
  return expiresAt !== undefined && (!record || expiresAt <= now);
}

/** For a record with no staged source: it notes since when, and goes when its time is up. */
export function planOrphan(observed: ObservedRollout, expiry: Expiry): Plan {
  const { recordKey, record } = observed;
  if (!isOver(observed, expiry)) {
    const spec = { ...(record?.spec ?? EMPTY_SPEC), orphanedAt: expiry.orphanedAt };
    const writes = storeSpec(recordKey, record, spec, { summary: 'its source is gone' });
    return { writes, statuses: [], requeueAt: expiry.expiresAt };
  }
  if (!record) return nothingToDo();
  const summary = 'its source is not staged';
  return { writes: [{ verb: 'delete', resource: recordKey, object: record.object, summary }], statuses: [] };
}
