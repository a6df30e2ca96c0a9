import { createServer } from 'node:http';
import { readBody } from '../../../shared/kube/client/http/body.ts';
import { parseJson } from '../../../shared/kube/values/text.ts';
import { requestSchema, type ReconcileRequest } from '../../../shared/operators/owners/request.ts';
import { listen } from '../../server/router.ts';

export interface Sink {
  url: string;
  received: ReconcileRequest[];
}

/** Stands where an operator's handler would, and keeps the latest reconcile requests. */
export async function startSink(): Promise<Sink> {
  const received: Sink['received'] = [];
  const server = createServer((request, response) => {
    void readBody(request)
      .then((body) => received.push(requestSchema.parse(parseJson(body))) > 100 && received.shift())
      .then(
        () => response.writeHead(204).end(),
        () => response.writeHead(400).end(),
      );
  });
  return { url: `http://127.0.0.1:${await listen(server, '127.0.0.1', 0)}`, received };
}
