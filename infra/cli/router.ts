import { once } from 'node:events';
import type { RequestListener, Server } from 'node:http';
import { getTestServer } from '@google-cloud/functions-framework/testing';
import { InputError } from '../../shared/objects/input-error.ts';

/**
 * Serves registered functions at `/NAME`. The framework's own command serves one function, on every
 * interface; `getTestServer` is its only export that gives the same app without listening.
 */
export function routeToFunctions(names: Iterable<string>, otherwise: RequestListener): RequestListener {
  const apps = new Map([...names].map((name) => [name, getTestServer(name)]));
  return (request, response) => {
    const [, name = '', rest = ''] = /^\/([^/?]*)\/?(.*)$/.exec(request.url ?? '') ?? [];
    const app = apps.get(name);
    if (!app) return otherwise(request, response);
    if (request.method !== 'POST') return void response.writeHead(405, { allow: 'POST' }).end();
    request.url = `/${rest}`;
    app.emit('request', request, response);
  };
}

export async function listen(server: Server, host: string, port: number): Promise<number> {
  // Longer than any sender keeps an idle connection, so that we never close one under a request.
  server.keepAliveTimeout = 120_000;
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new InputError(`cannot listen on ${host}:${port} (${String(error)}); choose another with --port`);
  });
  const address = server.address();
  return typeof address === 'object' && address ? address.port : port;
}

/** Waits for the requests in flight. */
export async function close(server: Server): Promise<void> {
  const idle = setInterval(() => server.closeIdleConnections(), 50);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(idle);
}
