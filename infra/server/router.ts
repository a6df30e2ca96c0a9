import { once } from 'node:events';
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import type { Invoker } from '../../functions/invoker.ts';
import { MAX_BODY_BYTES, TOO_LARGE } from '../../shared/events/limits.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import type { Log } from '../../shared/runtime/log.ts';
import type { Answer } from '../../shared/runtime/module.ts';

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

function send(response: ServerResponse, { status, body }: Answer): void {
  response
    .writeHead(status, body && { 'content-type': 'application/json; charset=utf-8' })
    .end(body && JSON.stringify(body));
}

/** Serves functions at `/NAME`. The framework's own server takes one function, and listens on every interface. */
export function routeToFunctions(
  invokers: Invoker[],
  otherwise: RequestListener,
  { log, onAnswer }: RouteHooks = {},
): RequestListener {
  return (request, response) => {
    const [, name = '', rest = ''] = /^\/([^/?]*)\/?([^?]*)/.exec(request.url ?? '') ?? [];
    const invoker = invokers.find((one) => one.name === name);
    if (!invoker) return otherwise(request, response);
    if (request.method !== 'POST') return void response.writeHead(405, { allow: 'POST' }).end();
    response.on('finish', () => onAnswer?.(name, response.statusCode));
    const answer = async (body: Buffer | undefined): Promise<Answer> => {
      if (body) return invoker.call({ path: `/${rest}`, headers: request.headers, body });
      log?.warn({ function: name }, `refused: ${TOO_LARGE}`);
      return { status: 413, body: { error: TOO_LARGE } };
    };
    readWithinLimit(request)
      .then(answer)
      .then((answered) => send(response, answered))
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
