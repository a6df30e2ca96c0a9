// What `functions-framework --target=NAME` and Cloud Run functions load.
import { Server } from 'node:http';
import { cloudEvent, http } from '@google-cloud/functions-framework';
import { InputError } from '../shared/kube/values/input-error.ts';
import { createRuntime, type Runtime } from '../shared/runtime/context.ts';
import { createLog } from '../shared/runtime/log.ts';
import type { RippleFunction } from '../shared/runtime/module.ts';
import { keepHeapSmall } from '../shared/runtime/small-heap.ts';
import { createFunctions, FUNCTION_NAMES, loadConfig } from './catalog.ts';
import { Invoker } from './invoker.ts';
import { TARGET } from './target.ts';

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
function register(runtime: Runtime, name: string, definition: RippleFunction): void {
  const invoker = new Invoker(runtime, name, definition);
  if (!('answer' in definition) && !definition.commands) {
    cloudEvent(name, async (received: unknown) => {
      leaveDomain();
      const { status, body } = await invoker.deliver(definition, { received });
      // Only a throw makes the framework answer 500. It prints the stack, and the reason is logged already.
      if (status >= 500)
        throw Object.assign(new Error(`${name} failed`), { stack: `${name} asks for redelivery` });
      return body;
    });
    return;
  }
  http(name, async (request, response) => {
    if (request.method !== 'POST') return void response.status(405).set('Allow', 'POST').end();
    leaveDomain();
    const { path, headers, rawBody = Buffer.alloc(0) } = request;
    const { status, body } = await invoker.call({ path, headers, body: rawBody });
    response.status(status).send(body);
  });
}

/** The framework has no such option, and would listen on every interface. Its server is the next to listen. */
function listenOn(host: string): void {
  const prototype: { listen?: (this: Server, port: number, ready: () => void) => Server } = Server.prototype;
  prototype.listen = function (port, ready) {
    delete prototype.listen;
    return this.listen(port, host, ready);
  };
}

try {
  const runtime = createRuntime(loadConfig());
  const isHosted = process.env.K_SERVICE ?? process.env.KUBERNETES_SERVICE_HOST;
  const host = runtime.config.listenOn ?? (isHosted ? undefined : '127.0.0.1');
  const functions = await createFunctions(
    runtime,
    FUNCTION_NAMES.includes(TARGET) ? [TARGET] : FUNCTION_NAMES,
  );
  for (const [name, definition] of functions) register(runtime, name, definition);
  if (host) listenOn(host);
  // Last, since Node.js compiles its own modules anew once a flag has changed.
  keepHeapSmall();
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  createLog({ logLevel: 'error', logFormat: 'auto' }).error(`cannot start: ${error.message}`);
  process.exit(2);
}
