import { addressOf, openDestination } from '../../shared/events/destination.ts';
import { RECONCILE_REQUESTED } from '../../shared/events/event.ts';
import { formatKey } from '../../shared/objects/key.ts';
import type { Revisit } from '../../shared/objects/plan.ts';
import type { Watched } from '../../shared/ownership/owner-finder.ts';
import { describeCause, describeReference, type ReconcileRequest } from '../../shared/ownership/request.ts';
import type { Context } from '../../shared/runtime/context.ts';

const SOURCE = '//kube-ripple/requeue';

/** Resolves once the request is accepted. A user's sink never sees our token, and its answer steers nothing. */
export async function sendRequest(
  { config, log, signal }: Context,
  { watch, key }: Watched,
  request: ReconcileRequest,
): Promise<Revisit[]> {
  const { dryRun, deliverTo, token } = config;
  const { owner, cause } = request;
  const about = describeReference(owner);
  log[cause?.reason === 'period' ? 'debug' : 'info'](
    { object: about, cause, dryRun: dryRun || undefined },
    `${dryRun ? 'would wake' : 'wakes'} ${about}${cause ? `: ${describeCause(cause)}` : ''}`,
  );
  if (dryRun) return [];
  const events = [{ type: RECONCILE_REQUESTED, subject: formatKey(key), data: request }];
  if (watch.sink) {
    await openDestination(watch.sink, { source: SOURCE }).send(events, signal);
    return [];
  }
  if (!deliverTo)
    throw new Error(`${watch.origin}: set deliverTo, so that requeue can reach the playbook function`);
  const reply = await openDestination(addressOf(deliverTo, 'playbook'), { source: SOURCE, token }).send(
    events,
    signal,
  );
  return reply.revisits ?? [];
}
