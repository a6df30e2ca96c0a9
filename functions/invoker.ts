import type { IncomingHttpHeaders } from 'node:http';
import { cameByKnative } from '../shared/events/in/knative.ts';
import { attributesIn } from '../shared/events/in/pubsub-message.ts';
import { readJson } from '../shared/events/limits.ts';
import { messageOf } from '../shared/kube/values/input-error.ts';
import { FunctionReporter } from '../shared/reporting/reporter.ts';
import { withContext, type Context, type Runtime } from '../shared/runtime/context.ts';
import { receive, type Incoming } from '../shared/runtime/delivery/receive.ts';
import type {
  Answer,
  EventFunction,
  RippleFunction,
  WebhookFunction,
  WebhookRequest,
} from '../shared/runtime/module.ts';

/** A POST to a function. The body is bytes, since the framework parses only two JSON media types and senders use more. */
export interface Call extends Omit<WebhookRequest, 'body'> {
  headers: IncomingHttpHeaders;
  body: Buffer;
}

async function answerWebhook(context: Context, webhook: WebhookFunction, request: Call): Promise<Answer> {
  const refuse = (status: number, error: string): Answer => {
    context.log.warn(`refused: ${error}`);
    return { status, body: { error } };
  };
  const fault = webhook.senderFault?.(context.config, request);
  if (fault) return refuse(401, fault);
  let body: unknown;
  try {
    body = readJson(request.body);
  } catch (error) {
    return refuse(413, messageOf(error));
  }
  return webhook.answer(context, { path: request.path, headers: request.headers, body });
}

/** One function, ready to be served by the framework or by `run`. No call rejects: a transient failure is a 500. */
export class Invoker {
  /** A webhook has none. */
  readonly reporter?: FunctionReporter;
  private readonly runtime: Runtime;

  constructor(
    runtime: Runtime,
    readonly name: string,
    private readonly definition: RippleFunction,
  ) {
    this.runtime = { ...runtime, log: runtime.log.child({ function: name }) };
    this.reporter = 'answer' in definition ? undefined : new FunctionReporter(this.runtime, name, definition);
  }

  call(request: Call): Promise<Answer> {
    const { definition } = this;
    if ('answer' in definition) return this.invoke((context) => answerWebhook(context, definition, request));
    const { headers, body: data } = request;
    const received = headers['ce-type'] ? { ...attributesIn(headers), data } : data;
    const readsEvents = /\breply\b/i.test(String(headers.prefer));
    return this.deliver(definition, { received, authorization: headers.authorization }, readsEvents);
  }

  /** `readsEvents`: the sender takes any body but a CloudEvent for a failure, as Knative's `Prefer: reply` says. */
  async deliver(definition: EventFunction, incoming: Incoming, readsEvents = false): Promise<Answer> {
    const { reporter } = this;
    const answer = await this.invoke((context) =>
      receive({ ...context, timer: this.runtime.timer, reporter }, this.name, definition, incoming),
    );
    await reporter?.beforeAnswer();
    return answer.status === 200 && (readsEvents || cameByKnative(incoming.received))
      ? { status: 204 }
      : answer;
  }

  private invoke(work: (context: Context) => Promise<Answer>): Promise<Answer> {
    return withContext(this.runtime, work).catch((error: unknown) => {
      this.runtime.log.error(`failed, and asks for redelivery: ${messageOf(error)}`);
      return { status: 500, body: { error: messageOf(error) } };
    });
  }
}
