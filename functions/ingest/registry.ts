import { publishedEvent, type Notification } from '../../shared/artifacts/published.ts';
import type { Push } from '../../shared/artifacts/push-plan.ts';
import { readRegistryWebhook } from '../../shared/artifacts/registry-webhooks.ts';
import { addressOf, openDestination } from '../../shared/events/destination.ts';
import { InputError } from '../../shared/objects/input-error.ts';
import type { Config } from '../../shared/runtime/config.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { Answer, WebhookRequest } from '../../shared/runtime/ripple-function.ts';

function asPulled(push: Push, { registryAliases }: Config): Push {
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
export async function answerRegistry(context: Context, { body }: WebhookRequest): Promise<Answer> {
  try {
    return await handOn(context, readRegistryWebhook(body));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Acknowledged all the same: distribution retries any 4xx for ever, and its later pushes wait behind it.
    context.log.warn(`registry webhook refused: ${error.message}`);
    return { status: 200, body: { error: error.message } };
  }
}
