import type { RequestListener } from 'node:http';
import type { Forwarder } from './forwarder.ts';

/** `/healthz` says that the process answers; `/readyz`, that no change is being missed. */
export function healthRoutes(forwarder: () => Forwarder | undefined): RequestListener {
  return (request, response) => {
    const path = request.url?.split('?')[0];
    if (path !== '/healthz' && path !== '/readyz') return void response.writeHead(404).end('not found\n');
    const faults = path === '/readyz' ? (forwarder()?.faults ?? []) : [];
    response.writeHead(faults.length > 0 ? 503 : 200, { 'content-type': 'text/plain' });
    response.end(`${faults.join('\n') || 'ok'}\n`);
  };
}
