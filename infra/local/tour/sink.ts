import { createServer } from 'node:http';
import * as z from 'zod';
import { parseJson, readBody } from '../../../shared/cluster/transport.ts';
import { close, listen } from '../../cli/router.ts';

const requestSchema = z.object({
  owner: z.object({ kind: z.string(), name: z.string() }),
  cause: z.object({
    dependent: z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string().optional() }).optional(),
    paths: z.array(z.string()).optional(),
  }),
});

export interface Sink {
  url: string;
  received: z.infer<typeof requestSchema>[];
  stop(): Promise<void>;
}

/** Stands where an operator's handler would, and keeps the latest reconcile requests. */
export async function startSink(): Promise<Sink> {
  const received: Sink['received'] = [];
  const server = createServer((request, response) => {
    void readBody(request)
      .then((body) => received.push(requestSchema.parse(parseJson(body))) > 100 && received.shift())
      .then(() => response.writeHead(204).end(), () => response.writeHead(400).end());
  });
  return { url: `http://127.0.0.1:${await listen(server, '127.0.0.1', 0)}`, received, stop: () => close(server) };
}
