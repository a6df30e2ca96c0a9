import { changeEvent, type Change } from '../../shared/events/change.ts';
import { changeOfAuditEvent, eventListSchema } from '../../shared/events/in/native-audit.ts';
import { BATCH_SIZE } from '../../shared/events/limits.ts';
import { addressOf, openDestination } from '../../shared/events/out/destination.ts';
import { InputError, messageOf } from '../../shared/kube/values/input-error.ts';
import {
  publishedEvent,
  type ImagePush,
  type Notification,
} from '../../shared/registries/webhooks/published.ts';
import { readRegistryWebhook } from '../../shared/registries/webhooks/self-hosted.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { concerning, touchesPauseSwitch } from '../../shared/runtime/delivery/follow.ts';
import type {
  Answer,
  Controller,
  Setup,
  WebhookFunction,
  WebhookRequest,
} from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { reporterFault, routeOf } from './sender.ts';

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
async function answerAudit(
  context: Context,
  controllers: ReadonlyMap<string, Controller>,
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
    [...controllers].map(async ([name, controller]) => {
      const share = new Set([
        ...(await concerning(context, controller, changes)),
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

function asPulled(push: ImagePush, { registryAliases }: Config): ImagePush {
  const alias = registryAliases.find(({ pushed }) => push.reference.toLowerCase().startsWith(`${pushed}/`));
  return alias ? { ...push, reference: alias.pulled + push.reference.slice(alias.pushed.length) } : push;
}

async function handOn({ config, log, signal }: Context, { pushes, ignored }: Notification): Promise<Answer> {
  for (const reason of ignored) log.debug(`ignored: ${reason}`);
  if (pushes.length > 0) {
    if (!config.deliverTo) throw new Error('there is nowhere to send a push; set deliverTo');
    const sender = { source: '//kube-ripple/ingest', token: config.token };
    const events = pushes.map((push) => publishedEvent(asPulled(push, config)));
    await openDestination(addressOf(config.deliverTo, 'bind'), sender).send(events, signal);
  }
  return { status: 200, body: { published: pushes.length, ignored } };
}

/** Answers only once the pushes are safely handed on: until then, the registry is the one that holds them. */
async function answerRegistry(context: Context, { body }: WebhookRequest): Promise<Answer> {
  try {
    return await handOn(context, readRegistryWebhook(body));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Acknowledged all the same: distribution retries any 4xx for ever, and its later pushes wait behind it.
    context.log.warn(`registry webhook refused: ${error.message}`);
    return { status: 200, body: { error: error.message } };
  }
}

type Controllers = Map<string, Controller>;

/** Turns other systems' webhooks into our events. The catalog says what each function follows. */
export function create({ config, controllers: loadControllers }: Setup): WebhookFunction {
  if (config.ingestToken !== undefined && config.ingestToken === config.token)
    throw new InputError('ingestToken: is the same as token, which can deploy', 'choose another');
  let controllers: Promise<Controllers> | undefined;
  return {
    senderFault: reporterFault,
    async answer(context, request) {
      const { webhook } = routeOf(request.path);
      if (webhook === 'registry') return answerRegistry(context, request);
      if (webhook === 'audit')
        return answerAudit(context, await (controllers ??= loadControllers()), request.body);
      return { status: 404, body: { error: 'the webhooks of ingest are /audit and /registry' } };
    },
  };
}
