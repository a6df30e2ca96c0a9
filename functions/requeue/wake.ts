import { setTimeout as sleep } from 'node:timers/promises';
import { formatKey } from '../../shared/objects/key.ts';
import type { Revisit } from '../../shared/objects/plan.ts';
import { swapLease, untilWon } from '../../shared/ownership/lease-store.ts';
import { emptyLease, holderOf, expiryOf, leaseKey } from '../../shared/ownership/leases.ts';
import { isHeld, isSelected, referenceOf } from '../../shared/ownership/owner-state.ts';
import { answered, returned } from '../../shared/ownership/pace-plan.ts';
import { describeCause } from '../../shared/ownership/request.ts';
import { planWake, type WakePlan } from '../../shared/ownership/wake-plan.ts';
import { recordIn, withRecord } from '../../shared/ownership/wake-record.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { warn } from '../../shared/runtime/notices.ts';
import { emptyReport, type Report } from '../../shared/runtime/report.ts';
import { observe, type Look } from './observe.ts';
import { sendRequest } from './send.ts';
import type { Wake } from './wakes.ts';

/** A longer hold is left to a revisit or the next sweep, since a waiting invocation costs money. */
const LONGEST_WAIT_MS = 4000;

/** Tells a sink that the owner is gone, and then forgets it. A playbook has had its finalizer for that. */
async function partWith(context: Context, wake: Wake, { lease, runLease }: Look): Promise<boolean> {
  const { watch, deletion } = wake;
  const unrecorded = deletion && !watch.selector ? { ...referenceOf(wake), ...deletion } : undefined;
  const owner = recordIn(lease)?.owner ?? unrecorded;
  if (owner && watch.sink)
    await sendRequest(context, wake, { owner, cause: { reason: 'owner', verb: 'delete' } });
  const abandoned = runLease && (!holderOf(runLease) || expiryOf(runLease) < Date.now());
  if (abandoned) await swapLease(context, runLease, undefined);
  return swapLease(context, lease, undefined);
}

/** Looks, plans and stores the record. Undefined if there is nothing to plan for. */
function decide(context: Context, wake: Wake): Promise<WakePlan | undefined> {
  const { config } = context;
  const { watch, occasions } = wake;
  return untilWon(context, async () => {
    const look = await observe(context, wake);
    const { lease, owner } = look;
    // The record stays as it was, so what happens during a pause is found when it ends.
    if (await isHeld(context, wake.key, owner)) return undefined;
    if (!owner) return (await partWith(context, wake, look)) && undefined;
    if (!isSelected(watch, owner)) return (await swapLease(context, lease, undefined)) && undefined;
    const plan = planWake({
      ...look,
      owner,
      watch,
      occasions,
      record: recordIn(lease),
      settings: config,
      now: Date.now(),
    });
    const base = lease ?? emptyLease('wake', leaseKey('wake', referenceOf(wake), config.leaseNamespace));
    return (await swapLease(context, lease, withRecord(base, plan.record))) && plan;
  });
}

async function deliver(context: Context, wake: Wake, plan: WakePlan): Promise<Revisit[]> {
  if (!plan.request) return [];
  const conclude = (outcome: typeof answered): Promise<true> =>
    untilWon(context, async () => {
      if (!plan.isClaim) return true;
      const lease = await context.cluster.get(
        leaseKey('wake', referenceOf(wake), context.config.leaseNamespace),
      );
      const record = recordIn(lease);
      if (!lease || !record) return true;
      return swapLease(context, lease, withRecord(lease, outcome(record, plan.record, Date.now())));
    });
  const revisits = await sendRequest(context, wake, plan.request).catch(async (error: unknown) => {
    // If this fails too, the request stays unanswered in the record, and a sweep sends it again.
    await conclude(returned).catch(() => undefined);
    throw error;
  });
  await conclude(answered);
  return revisits;
}

/** A cause is stored before its request is sent and cleared after the answer: at least once, whatever dies. */
export async function wakeOwner(context: Context, wake: Wake, onDecided: () => void): Promise<Report> {
  let plan = await decide(context, wake);
  onDecided();
  if (plan?.heldForMs !== undefined && !plan.request && plan.heldForMs <= LONGEST_WAIT_MS) {
    const { requestedAt } = plan.record;
    const again: Wake = { ...wake, hints: new Map(), occasions: new Set() };
    // Once anyone has claimed a request it holds our causes, and later ones have an invocation of their own.
    while (
      plan?.heldForMs !== undefined &&
      plan.heldForMs <= LONGEST_WAIT_MS &&
      plan.record.requestedAt === requestedAt
    ) {
      await sleep(plan.heldForMs, undefined, { signal: context.signal });
      plan = await decide(context, again);
    }
  }
  if (!plan) return emptyReport();
  const { problems, heldForMs, runOwedInMs } = plan;
  const later = [heldForMs ?? [], runOwedInMs ?? []].flat().map((afterMs) => ({ key: wake.key, afterMs }));
  // A Warning that cannot be written, as in a terminating namespace, must not cost the request.
  const [revisits] = await Promise.all([
    deliver(context, wake, plan),
    Promise.allSettled(problems.map((problem) => warn(context, problem))),
  ]);
  const cause = plan.request?.cause;
  const written = cause ? [{ write: `wake ${formatKey(wake.key)}`, summary: describeCause(cause) }] : [];
  return { ...emptyReport(), written, problems, revisits: [...later, ...revisits] };
}
