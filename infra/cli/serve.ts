import { createServer } from 'node:http';
import { createFunctions, FOLLOWER_NAMES, type FunctionName } from '../../functions/catalog.ts';
import type { Runtime } from '../../shared/runtime/context.ts';
import { register } from '../../shared/runtime/register.ts';
import { Forwarder } from '../forwarder/forwarder.ts';
import { healthRoutes } from '../forwarder/health.ts';
import { Metrics } from '../forwarder/metrics.ts';
import { close, listen, ownUrl, routeToFunctions } from './router.ts';

export interface ServeOptions {
  host: string;
  port: number;
  forward: boolean;
  /** Default: all. */
  functions?: FunctionName[];
}

export interface Serving {
  url: string;
  stop(): Promise<void>;
}

/** The functions under the framework on one port, and the forwarder that feeds them. */
export async function serve(base: Runtime, options: ServeOptions): Promise<Serving> {
  const server = createServer();
  const port = await listen(server, options.host, options.port);
  const url = ownUrl(options.host, port);
  const deliverTo = base.config.deliverTo ?? `${url}/{function}`;
  const runtime = { ...base, config: { ...base.config, deliverTo } };

  // A caller that comes while the functions load waits for them.
  const loading = createFunctions(runtime, options.functions).then((functions) => {
    for (const [name, definition] of functions) register(runtime, name, definition);
    const log = runtime.log.child({ function: 'forwarder' });
    const forwarder = options.forward ? new Forwarder({ ...runtime, log }, functions, deliverTo) : undefined;
    const metrics = new Metrics(forwarder);
    const hooks = { log: runtime.log, onAnswer: metrics.countInvocation };
    return { forwarder, route: routeToFunctions(functions.keys(), healthRoutes(forwarder, metrics), hooks) };
  });
  server.on('request', (request, response) => {
    loading.then(({ route }) => route(request, response)).catch(() => response.destroy());
  });
  const { forwarder } = await loading.catch(async (error: unknown) => {
    await close(server);
    throw error;
  });
  await forwarder?.start();
  return {
    url,
    async stop() {
      await forwarder?.stop();
      await close(server);
    },
  };
}

/** The forwarder alone, with its health and metrics on a port. The functions run elsewhere. */
export async function serveForwarder(
  runtime: Runtime,
  deliverTo: string,
  options: Omit<ServeOptions, 'forward'>,
): Promise<Serving> {
  const functions = await createFunctions(runtime, options.functions ?? FOLLOWER_NAMES);
  const log = runtime.log.child({ function: 'forwarder' });
  const forwarder = new Forwarder({ ...runtime, log }, functions, deliverTo);
  const server = createServer(healthRoutes(forwarder, new Metrics(forwarder)));
  const url = ownUrl(options.host, await listen(server, options.host, options.port));
  void forwarder.start();
  return { url, stop: () => forwarder.stop().then(() => close(server)) };
}
