import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll } from 'vitest';

/** A user's sink on loopback, for the length of the test file. Call `start` before reading `url`. */
export function useSink() {
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const event = { headers: request.headers, text, ...JSON.parse(text) };
    const status = (await sink.answer?.(event)) ?? 204;
    if (status < 300) sink.requests.push(event);
    response.writeHead(status).end();
  });
  const sink = {
    url: '',
    /** Every accepted request: its data, with `headers` and the raw `text`. */
    requests: [],
    /** Called with each request; may return the status to answer with. */
    answer: undefined,
    async start() {
      await once(server.listen(0, '127.0.0.1'), 'listening');
      return (sink.url = `http://127.0.0.1:${server.address().port}/`);
    },
    requestsFor: ({ metadata }) => sink.requests.filter(({ owner }) => owner.uid === metadata.uid),
    /** The causes that an owner was told of, as `update Service web` or `create owner`. */
    causesFor: (owner) =>
      sink
        .requestsFor(owner)
        .flatMap(({ cause, earlierCauses = [] }) => [...earlierCauses, cause])
        .map(({ reason, verb, dependent }) =>
          [verb, dependent ? `${dependent.kind} ${dependent.name}` : reason].filter(Boolean).join(' '),
        ),
  };
  afterAll(() => void (server.closeAllConnections(), server.close()));
  return sink;
}

/** `object` with an ownerReference to `owner`. */
export function ownedBy({ apiVersion, kind, metadata: { name, uid } }, object) {
  return { ...object, metadata: { ...object.metadata, ownerReferences: [{ apiVersion, kind, name, uid }] } };
}

export function service(namespace, name, port = 80) {
  return { apiVersion: 'v1', kind: 'Service', metadata: { namespace, name }, spec: { ports: [{ port }] } };
}
