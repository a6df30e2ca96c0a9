import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll } from 'vitest';

/** Stands for a CloudEvents receiver, a Slack webhook and Pub/Sub, by the path. `answer` may give a status, or hang. */
export function useReceiver() {
  const server = createServer(async (request, response) => {
    const { url: path, headers } = request;
    const post = { path, headers, body: JSON.parse(Buffer.concat(await request.toArray()).toString()) };
    receiver.tried.push(post);
    const status = (await receiver.answer?.(post)) ?? 200;
    if (status < 300) receiver.taken.push(post);
    response.writeHead(status).end('ok');
  });
  const receiver = { url: '', tried: [], taken: [], answer: undefined };
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    receiver.url = `http://127.0.0.1:${server.address().port}`;
  });
  afterAll(() => void (server.closeAllConnections(), server.close()));
  return receiver;
}

/** The samples of one metric that have these labels, as `{ ...labels, value }`. */
export function samplesIn(page, name, wanted = {}) {
  return [...page.matchAll(new RegExp(`^kube_ripple_${name}\\{(.*)\\} (\\S+)$`, 'gm'))]
    .map(([, labels, value]) => ({
      ...Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1))),
      value: Number(value),
    }))
    .filter((sample) => Object.entries(wanted).every(([label, value]) => sample[label] === value));
}
