import type { RequestListener } from 'node:http';
import type { Forwarder } from './forwarder.ts';
import type { Metrics } from './metrics.ts';

/** `/healthz` says that the process answers; `/readyz`, that no change is being missed or held up. */
export function healthRoutes(forwarder: Forwarder | undefined, { registry }: Metrics): RequestListener {
  return (request, response) => {
    const answer = (status: number, text: string, type = 'text/plain; charset=utf-8'): void =>
      void response.writeHead(status, { 'content-type': type }).end(text);
    const path = request.url?.split('?')[0];
    if (path === '/metrics') {
      return void registry.metrics().then(
        (page) => answer(200, page, registry.contentType),
        () => answer(500, 'the metrics cannot be read\n'),
      );
    }
    if (path !== '/healthz' && path !== '/readyz') return answer(404, 'not found\n');
    const faults = path === '/readyz' ? (forwarder?.faults ?? []) : [];
    answer(faults.length > 0 ? 503 : 200, `${faults.join('\n') || 'ok'}\n`);
  };
}
