import { changeEvent, type Change } from '../../shared/events/change.ts';
import { addressOf, openDestination } from '../../shared/events/destination.ts';
import { BATCH_SIZE } from '../../shared/events/limits.ts';
import { changeOfAuditEvent, eventListSchema } from '../../shared/events/native-audit.ts';
import { InputError, messageOf } from '../../shared/objects/input-error.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { Answer, Follower } from '../../shared/runtime/ripple-function.ts';
import { concerning, touchesPauseSwitch } from '../../shared/runtime/routing.ts';

const NOT_AN_EVENT_LIST = 'the body is not an audit.k8s.io/v1 EventList';
const NOWHERE_TO_DELIVER = 'ingest does not know where the functions are; set RIPPLE_DELIVER_TO';

/** Each distinct change once. An item that cannot be read spoils no other. */
function changesIn({ log }: Context, items: unknown[]): Change[] {
  const changes = new Map<string, Change>();
  const unreadable: string[] = [];
  for (const item of items) {
    try {
      const change = changeOfAuditEvent(item);
      if (change) changes.set(JSON.stringify(change), change);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      unreadable.push(error.message);
    }
  }
  const [first] = unreadable;
  if (first) log.warn(`ignored ${unreadable.length} of ${items.length} items: ${first}`);
  return [...changes.values()];
}

/** Hands each function its share of an audit batch. Answers only when all have taken theirs. */
export async function answerAudit(
  context: Context,
  followers: ReadonlyMap<string, Follower>,
  body: unknown,
): Promise<Answer> {
  const items = eventListSchema.safeParse(body).data?.items;
  if (!items) {
    context.log.warn(`ignored: ${NOT_AN_EVENT_LIST}`);
    return { status: 200, body: { error: NOT_AN_EVENT_LIST } };
  }
  const { deliverTo } = context.config;
  if (!deliverTo) throw new Error(NOWHERE_TO_DELIVER);
  const changes = changesIn(context, items);
  const deliveries = await Promise.allSettled(
    [...followers].map(async ([name, follower]) => {
      if (follower.interests.length === 0) return;
      const share = new Set([
        ...(await concerning(context, follower, changes)),
        ...changes.filter(touchesPauseSwitch),
      ]);
      const destination = openDestination(addressOf(deliverTo, name), { source: '//kube-ripple/ingest' });
      const events = [...share].map(changeEvent);
      while (events.length > 0) await destination.send(events.splice(0, BATCH_SIZE), context.signal);
    }),
  );
  const failures = deliveries.flatMap((one) => (one.status === 'rejected' ? messageOf(one.reason) : []));
  if (failures.length > 0) throw new Error(failures.join('; '));
  return { status: 204 };
}
