import { cloudEvent, http, type Request } from '@google-cloud/functions-framework';
import { readJson } from '../events/limits.ts';
import { attributesIn } from '../events/pubsub-message.ts';
import { messageOf } from '../objects/input-error.ts';
import { withContext, type Context, type Runtime } from './context.ts';
import { receive } from './receive.ts';
import type { Answer, RippleFunction, WebhookFunction } from './ripple-function.ts';
import { senderFault } from './sender.ts';

/** The bytes, since the framework parses only two JSON media types and senders use more. */
function bodyOf(request: Request): Buffer {
  return request.rawBody ?? Buffer.alloc(0);
}

/** The event of a request, in the form that the framework gives to a CloudEvent function. */
function eventOf(request: Request): unknown {
  const data = bodyOf(request);
  return request.headers['ce-type'] ? { ...attributesIn(request.headers), data } : data;
}

async function answerWebhook(context: Context, webhook: WebhookFunction, request: Request): Promise<Answer> {
  const refuse = (status: number, error: string): Answer => {
    context.log.warn(`refused: ${error}`);
    return { status, body: { error } };
  };
  const fault = webhook.needsSender ? senderFault(context.config, request.headers.authorization) : undefined;
  if (fault) return refuse(401, fault);
  let body: unknown;
  try {
    body = readJson(bodyOf(request));
  } catch (error) {
    return refuse(413, messageOf(error));
  }
  return webhook.answer(context, { path: request.path, headers: request.headers, body });
}

/**
 * The framework runs each request in a Node.js domain, which taxes every promise and would tie our keep-alive
 * connections to the request that opened them. We catch our own errors, so we need none.
 */
function leaveDomain(): void {
  (process as { domain?: { exit(): void } | null }).domain?.exit();
}

/**
 * Registers with the Functions Framework. One that takes commands is an HTTP function even though events
 * trigger it: a CloudEvent handler can neither see the Authorization header nor answer 401.
 */
export function register(runtime: Runtime, name: string, definition: RippleFunction): void {
  const log = runtime.log.child({ function: name });
  const invoke = (work: (context: Context) => Promise<Answer>): Promise<Answer> => {
    leaveDomain();
    return withContext({ ...runtime, log }, work).catch((error: unknown) => {
      log.error(`failed, and asks for redelivery: ${messageOf(error)}`);
      return { status: 500, body: { error: messageOf(error) } };
    });
  };

  if (!('answer' in definition) && !definition.commands) {
    cloudEvent(name, async (received: unknown) => {
      const { status, body } = await invoke((context) => receive(context, name, definition, { received }));
      // Only a throw makes the framework answer 500. It prints the stack, and the reason is logged already.
      if (status >= 500)
        throw Object.assign(new Error(`${name} failed`), { stack: `${name} asks for redelivery` });
      return body;
    });
    return;
  }
  http(name, async (request, response) => {
    if (request.method !== 'POST') return void response.status(405).set('Allow', 'POST').end();
    const { status, body } = await invoke((context) =>
      'answer' in definition
        ? answerWebhook(context, definition, request)
        : receive(context, name, definition, {
            received: eventOf(request),
            authorization: request.headers.authorization,
          }),
    );
    response.status(status).send(body);
  });
}
