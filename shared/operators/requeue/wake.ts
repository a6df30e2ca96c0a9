import { RECONCILE_REQUESTED, type Draft } from '../../events/event.ts';
import { addressOf, isTopic, openDestination } from '../../events/out/destination.ts';
import { describeUrl } from '../../events/out/http-sender.ts';
import { UnreachableError } from '../../kube/client/http/api-error.ts';
import { Lanes } from '../../kube/client/http/lanes.ts';
import { formatKey, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { Write } from '../../kube/objects/write.ts';
import type { Context } from '../../runtime/context.ts';
import { requeuesIn, type Requeue } from '../../runtime/delivery/timers.ts';
import { mustWrite } from '../../runtime/loop/converge.ts';
import { reconcile, type Concern } from '../../runtime/loop/reconcile.ts';
import { emptyReport, type Report } from '../../runtime/loop/task.ts';
import { earliest, nothingToDo, type Plan } from '../../runtime/plan.ts';
import type { Watched } from '../owners/finder.ts';
import {
  emptyLease,
  expiryOf,
  holderOf,
  leaseKey,
  leaseWrites,
  recordIn,
  withRecord,
  type WakeRecord,
} from '../owners/leases.ts';
import { describeCause, describeReference, type ReconcileRequest } from '../owners/request.ts';
import { isHeld, isSelected, referenceOf } from '../owners/state.ts';
import { observe, type OwnerState } from './observe.ts';
import { answered, returned, withCauses } from './pace-plan.ts';
import { planWake, type WakePlan } from './wake-plan.ts';
import type { Wake } from './wakes.ts';

const SOURCE = '//kube-ripple/requeue';

/** Half of the tasks of one delivery, so that the owners of other sinks get through. */
export const sinkLanes = new Lanes(32, (error) => error instanceof UnreachableError);

function sendToSink({ signal }: Context, sink: string, events: Draft[]): Promise<unknown> {
  return sinkLanes.run(`the sink ${isTopic(sink) ? sink : describeUrl(new URL(sink))}`, (limitMs) =>
    openDestination(sink, { source: SOURCE }).send(events, limitMs ? AbortSignal.timeout(limitMs) : signal),
  );
}

/** Resolves once the request is accepted. A user's sink never sees our token, and its answer steers nothing. */
export async function sendRequest(
  context: Context,
  { watch, key }: Watched,
  request: ReconcileRequest,
): Promise<Requeue[]> {
  const { config, log, signal, forwarded } = context;
  const { dryRun, deliverTo, token } = config;
  const { owner, cause } = request;
  const about = describeReference(owner);
  log[cause?.reason === 'period' ? 'debug' : 'info'](
    { object: about, cause, dryRun: dryRun || undefined },
    `${dryRun ? 'would wake' : 'wakes'} ${about}${cause ? `: ${describeCause(cause)}` : ''}`,
  );
  if (dryRun) return [];
  const data = watch.sink ? request : { ...request, feedLearns: forwarded };
  const events = [{ type: RECONCILE_REQUESTED, subject: formatKey(key), data }];
  if (watch.sink) {
    await sendToSink(context, watch.sink, events);
    return [];
  }
  if (!deliverTo)
    throw new Error(`${watch.origin}: set deliverTo, so that requeue can reach the playbook function`);
  const reply = await openDestination(addressOf(deliverTo, 'playbook'), { source: SOURCE, token }).send(
    events,
    signal,
  );
  return requeuesIn(reply);
}

/** A longer hold is left to a timer or the next sweep, since a waiting invocation costs money. */
const LONGEST_WAIT_MS = 4000;

interface OwnerPlan extends Plan {
  wake?: WakePlan;
  /** Set if the owner is gone: the Lease of what it was last told. */
  gone?: { lease?: KubeObject };
}

function wakeLeaseKey({ config }: Context, owner: Watched): Key {
  return leaseKey('wake', referenceOf(owner), config);
}

/** The record to go on from. A run that an inherited Lease owes becomes a cause, since that Lease goes. */
function recordOf({ lease, inherited, now }: OwnerState & { now: number }): WakeRecord | undefined {
  const record = recordIn(lease ?? inherited?.lease);
  return record && inherited?.runLease ? withCauses(record, [{ reason: 'retry' }], now) : record;
}

/** Nothing is lost if these land and our own Lease does not: an owner with no record is woken. */
function inheritedDeletes({ inherited }: OwnerState): Write[] {
  const owed = holderOf(inherited?.runLease) ? undefined : inherited?.runLease;
  return [inherited?.lease, owed].flatMap((one) => leaseWrites(one, undefined));
}

function planOwner(context: Context, wake: Wake, state: OwnerState & { now: number }): OwnerPlan {
  const { lease, owner, now } = state;
  if (!owner) return { ...nothingToDo(), gone: { lease: lease ?? state.inherited?.lease } };
  if (!isSelected(wake.watch, owner))
    return {
      writes: [...leaseWrites(lease, undefined), ...inheritedDeletes(state)],
      statuses: [],
      final: true,
    };
  const plan = planWake({
    ...wake,
    ...state,
    owner,
    record: recordOf(state),
    settings: context.config,
    startedAt: performance.timeOrigin,
  });
  const { heldForMs = Infinity, runOwedInMs = Infinity } = plan;
  return {
    wake: plan,
    writes: [
      ...leaseWrites(
        lease,
        withRecord(lease ?? emptyLease('wake', wakeLeaseKey(context, wake)), plan.record),
      ),
      ...inheritedDeletes(state),
    ],
    statuses: plan.problems,
    requeueAt: earliest([now + heldForMs, now + runOwedInMs]),
    holdsWrites: !plan.request && heldForMs <= LONGEST_WAIT_MS,
    final: true,
  };
}

/** Tells a sink that the owner is gone, and then removes its Leases. A playbook has had its finalizer for that. */
async function forgetOwner(context: Context, wake: Wake, lease: KubeObject | undefined): Promise<Report> {
  const { watch, deletion } = wake;
  const unrecorded = deletion && !watch.selector ? { ...referenceOf(wake), ...deletion } : undefined;
  const owner = recordIn(lease)?.owner ?? unrecorded;
  if (owner && watch.sink)
    await sendRequest(context, wake, { owner, cause: { reason: 'owner', verb: 'delete' } });
  const plan = (state: OwnerState): Plan => {
    const { lease: wakeLease, runLease, owner: again } = state;
    const abandoned =
      runLease && (!holderOf(runLease) || expiryOf(runLease) < Date.now()) ? runLease : undefined;
    return {
      writes: again
        ? []
        : [
            ...[abandoned, wakeLease].flatMap((one) => leaseWrites(one, undefined)),
            ...inheritedDeletes(state),
          ],
      statuses: [],
      final: true,
    };
  };
  return lease || !watch.sink
    ? reconcile(context, { observe, plan }, { ...wake, hints: new Map() })
    : emptyReport();
}

async function deliver(
  context: Context,
  wake: Wake,
  { request, isClaim, record: claim }: WakePlan,
): Promise<Report> {
  if (!request) return emptyReport();
  const conclude = (outcome: typeof answered): Promise<boolean> =>
    mustWrite(context, async () => {
      const lease = isClaim ? await context.cluster.get(wakeLeaseKey(context, wake)) : undefined;
      const record = recordIn(lease);
      return lease && record && leaseWrites(lease, withRecord(lease, outcome(record, claim, Date.now())))[0];
    });
  const requeues = await sendRequest(context, wake, request).catch(async (error: unknown) => {
    // If this fails too, the request stays unanswered in the record, and a sweep sends it again.
    await conclude(returned).catch(() => undefined);
    throw error;
  });
  await conclude(answered);
  const written = request.cause
    ? [{ write: `wake ${formatKey(wake.key)}`, summary: describeCause(request.cause) }]
    : [];
  return { ...emptyReport(), written, requeues };
}

/** A cause is stored before its request is sent and cleared after the answer: at least once, whatever dies. */
export function wakeOwner(context: Context, given: Wake, onStored: () => void): Promise<Report> {
  let wake = given;
  let stored: WakeRecord | undefined;
  const waking: Concern<(OwnerState & { now: number }) | undefined, Key, OwnerPlan> = {
    keyOf: (key) => key,
    async observe() {
      const state = await observe(context, wake);
      // The record stays as it was, so what happens during a pause is found when it ends.
      return (await isHeld(context, wake.key, state.owner)) ? undefined : { ...state, now: Date.now() };
    },
    plan(state) {
      const plan: OwnerPlan = state ? planOwner(context, wake, state) : nothingToDo();
      // A request that another invocation has sent meanwhile held our causes. Later causes are not ours to wait for.
      const wasSent = stored && stored.requestedAt !== plan.wake?.record.requestedAt;
      return wasSent ? { ...plan, holdsWrites: false } : plan;
    },
    act(_, plan) {
      onStored();
      if (plan.gone) return forgetOwner(context, wake, plan.gone.lease);
      stored ??= plan.wake?.record;
      wake = { ...wake, hints: new Map(), occasions: new Set() };
      return plan.wake ? deliver(context, wake, plan.wake) : Promise.resolve(emptyReport());
    },
  };
  return reconcile(context, waking, given.key);
}
