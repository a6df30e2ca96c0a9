import { createServer } from 'node:http';
import { CONTROLLER_NAMES, createFunctions } from '../../functions/catalog.ts';
import { Invoker } from '../../functions/invoker.ts';
import type { Runtime } from '../../shared/runtime/context.ts';
import type { Timer } from '../../shared/runtime/delivery/timers.ts';
import { controllersAmong } from '../../shared/runtime/module.ts';
import { keepHeapSmall } from '../../shared/runtime/small-heap.ts';
import { Forwarder } from '../forwarder/forwarder.ts';
import { openOutbox } from '../forwarder/outbox.ts';
import { healthRoutes, Metrics } from './metrics.ts';
import { exposeOutcomes } from './outcome-metrics.ts';
import { close, listen, ownUrl, routeToFunctions } from './router.ts';

export interface ServeOptions {
  host: string;
  port: number;
  forward: boolean;
  /** Default: all. */
  functions?: string[];
}

export interface Serving {
  url: string;
  invokers: Invoker[];
  stop(): Promise<void>;
}

/** The functions on one port, with the forwarder that feeds them and their timers. `prepare` runs before its first sweep. */
export async function serve(
  base: Runtime,
  options: ServeOptions,
  prepare?: (invokers: Invoker[]) => Promise<void>,
): Promise<Serving> {
  keepHeapSmall();
  const server = createServer();
  const port = await listen(server, options.host, options.port);
  const url = ownUrl(options.host, port);
  const deliverTo = base.config.deliverTo ?? `${url}/{function}`;
  const runtime = { ...base, config: { ...base.config, deliverTo } };

  // A caller that comes while the functions load waits for them.
  const loading = createFunctions(runtime, options.functions).then((functions) => {
    const log = runtime.log.child({ function: 'forwarder' });
    const controllers = controllersAmong(functions);
    const forwarder = options.forward
      ? new Forwarder({ ...runtime, log }, controllers, deliverTo)
      : undefined;
    // A function that the forwarder does not feed still needs a way for its timers.
    const outboxes = new Map(forwarder?.outboxes);
    for (const [name, one] of functions)
      if (!('answer' in one) && one.controller && !outboxes.has(name))
        outboxes.set(name, openOutbox({ ...runtime, log }, `${url}/{function}`, name, one.controller));
    const ownTimer: Timer = (name, requeues) =>
      requeues.forEach((one) => outboxes.get(name)?.requeues.set(one));
    const timer = runtime.timer ?? (runtime.config.timers ? ownTimer : undefined);
    const invokers = [...functions].map(
      ([name, definition]) => new Invoker({ ...runtime, timer }, name, definition),
    );
    const metrics = new Metrics(forwarder, [...functions.values()], runtime.member.live.transport.lanes);
    exposeOutcomes(metrics.registry, invokers);
    const hooks = { log: runtime.log, onAnswer: metrics.countInvocation };
    return {
      forwarder,
      outboxes,
      invokers,
      route: routeToFunctions(invokers, healthRoutes(forwarder, metrics), hooks),
    };
  });
  server.on('request', (request, response) => {
    loading.then(({ route }) => route(request, response)).catch(() => response.destroy());
  });
  const { forwarder, outboxes, invokers } = await loading
    .then(async (loaded) => {
      await prepare?.(loaded.invokers);
      return loaded;
    })
    .catch(async (error: unknown) => {
      await close(server);
      throw error;
    });
  await forwarder?.start();
  return {
    url,
    invokers,
    async stop() {
      await forwarder?.stop();
      for (const outbox of outboxes.values()) outbox.stop();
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
  keepHeapSmall();
  const functions = await createFunctions(runtime, options.functions ?? CONTROLLER_NAMES);
  const log = runtime.log.child({ function: 'forwarder' });
  const forwarder = new Forwarder({ ...runtime, log }, controllersAmong(functions), deliverTo);
  const server = createServer(healthRoutes(forwarder, new Metrics(forwarder)));
  const url = ownUrl(options.host, await listen(server, options.host, options.port));
  void forwarder.start();
  return { url, invokers: [], stop: () => forwarder.stop().then(() => close(server)) };
}
