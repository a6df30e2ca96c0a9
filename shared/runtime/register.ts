import { cloudEvent, http, type Request } from '@google-cloud/functions-framework';
import { parseJson } from '../cluster/transport.ts';
import { messageOf } from '../objects/input-error.ts';
import { withContext, type Context, type Runtime } from './context.ts';
import { receive } from './receive.ts';
import type { Answer, RippleFunction, WebhookFunction } from './ripple-function.ts';
import { senderFault } from './sender.ts';

/** The framework parses only two JSON media types; senders use more. */
function bodyOf(request: Request): unknown {
  const body: unknown = request.body;
  return Buffer.isBuffer(body) || typeof body === 'string' ? parseJson(body.toString()) : body;
}

/** The event of a request, as the framework gives it to a CloudEvent function. */
function eventOf(request: Request): unknown {
  if (!request.headers['ce-type']) return bodyOf(request);
  const attributes = Object.entries(request.headers).filter(([header]) => header.startsWith('ce-'));
  const data: unknown = request.body;
  return { ...Object.fromEntries(attributes.map(([header, value]) => [header.slice(3), value])), data };
}

async function answerWebhook(context: Context, webhook: WebhookFunction, request: Request): Promise<Answer> {
  const fault = webhook.needsSender ? senderFault(context.config, request.headers.authorization) : undefined;
  if (!fault)
    return webhook.answer(context, { path: request.path, headers: request.headers, body: bodyOf(request) });
  context.log.warn(`refused: ${fault}`);
  return { status: 401, body: { error: fault } };
}

/**
 * Registers with the Functions Framework. One that takes commands is an HTTP function even though events
 * trigger it: a CloudEvent handler can neither see the Authorization header nor answer 401.
 */
export function register(runtime: Runtime, name: string, definition: RippleFunction): void {
  const log = runtime.log.child({ function: name });
  const invoke = (work: (context: Context) => Promise<Answer>): Promise<Answer> =>
    withContext({ ...runtime, log }, work).catch((error: unknown) => {
      log.error(`failed, and asks for redelivery: ${messageOf(error)}`);
      return { status: 500, body: { error: messageOf(error) } };
    });

  if (!('answer' in definition) && !definition.commands) {
    cloudEvent(name, async (received: unknown) => {
      const { status, body } = await invoke((context) => receive(context, name, definition, { received }));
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
