import { once } from 'node:events';
import type { IncomingMessage, RequestListener, Server } from 'node:http';
import { getTestServer } from '@google-cloud/functions-framework/testing';
import { MAX_BODY_BYTES, TOO_LARGE } from '../../shared/events/limits.ts';
import { InputError } from '../../shared/objects/input-error.ts';
import type { Log } from '../../shared/runtime/log.ts';

export interface RouteHooks {
  log?: Log;
  onAnswer?: (name: string, status: number) => void;
}

/** Undefined as soon as the body is known to be over the limit. */
function readWithinLimit(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    request.on('error', reject);
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return resolve(undefined);
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) return void chunks.push(chunk);
      chunks.length = 0;
      resolve(undefined);
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
  });
}

/**
 * Serves registered functions at `/NAME`. The framework's own command serves one function, on every
 * interface; `getTestServer` is its only export that gives the same app without listening.
 */
export function routeToFunctions(
  names: Iterable<string>,
  otherwise: RequestListener,
  { log, onAnswer }: RouteHooks = {},
): RequestListener {
  const apps = new Map([...names].map((name) => [name, getTestServer(name)]));
  return (request, response) => {
    const [, name = '', rest = ''] = /^\/([^/?]*)\/?(.*)$/.exec(request.url ?? '') ?? [];
    const app = apps.get(name);
    if (!app) return otherwise(request, response);
    if (request.method !== 'POST') return void response.writeHead(405, { allow: 'POST' }).end();
    response.on('finish', () => onAnswer?.(name, response.statusCode));
    // The framework would take a gigabyte, and answers junk with an error that makes it come again. It
    // leaves alone a body that has been read, so the function gets the bytes and judges them itself.
    const handOver = (body: Buffer | undefined): void => {
      if (body)
        return void app.emit(
          'request',
          Object.assign(request, { url: `/${rest}`, body, rawBody: body }),
          response,
        );
      log?.warn({ function: name }, `refused: ${TOO_LARGE}`);
      response
        .writeHead(413, { 'content-type': 'application/json' })
        .end(JSON.stringify({ error: TOO_LARGE }));
    };
    readWithinLimit(request)
      .then(handOver)
      .catch(() => response.destroy());
  };
}

/** The URL at which this process reaches its own listener. */
export function ownUrl(host: string, port: number): string {
  const reachableAt = ['0.0.0.0', '::'].includes(host) ? '127.0.0.1' : host;
  return `http://${reachableAt.includes(':') ? `[${reachableAt}]` : reachableAt}:${port}`;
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
