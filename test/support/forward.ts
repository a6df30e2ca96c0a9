import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { Daemon } from '../../infra/local/process.ts';
import { decode } from '../../shared/events/in/decode.ts';
import { attributesIn } from '../../shared/events/in/pubsub-message.ts';
import { cleanEnv, CLI, scratchFile } from './commands.ts';

/** The built `kube-ripple forward`, for the length of one test. */
export async function startForward(kubeconfig, deliverTo, { args = [], config = {}, env = {} } = {}) {
  const flags = ['--port=0', `--deliver-to=${deliverTo}`, `--config=${scratchFile('config.yaml', config)}`];
  const daemon = new Daemon(process.execPath, [CLI, 'forward', ...flags, ...args], {
    env: cleanEnv({ KUBECONFIG: kubeconfig, ...env }),
  });
  onTestFinished(() => daemon.stop());
  const logs = [];
  createInterface(daemon.child.stderr).on('line', (line) => {
    if (process.env.TEST_LOGS) console.error(line);
    logs.push(line.startsWith('{') ? JSON.parse(line) : { message: line });
  });
  await daemon.ready(() => logs.some(({ url }) => url));
  const { url } = logs.find(({ url }) => url);
  const get = (path) => fetch(url + path).then(async (answer) => `${answer.status} ${await answer.text()}`);
  return { daemon, logs, get };
}

/** Stands where the functions would, and records what it has acknowledged. `answer()` gives the status. */
export async function startReceiver() {
  const receiver = { changes: [], sweeps: [], text: '', arrived: 0, answer: async () => 204, address: '' };
  const server = createServer(async (request, response) => {
    const data = Buffer.concat(await request.toArray());
    receiver.arrived++;
    const status = await receiver.answer();
    if (status < 300) {
      const to = request.url.slice(1);
      const received = request.headers['ce-type'] ? { ...attributesIn(request.headers), data } : data;
      const { changes, sweeps } = await decode(received, { resolve: undefined });
      receiver.text += data;
      receiver.changes.push(...changes.map((change) => ({ to, ...change })));
      receiver.sweeps.push(...sweeps.map(() => to));
    }
    response.writeHead(status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  receiver.address = `http://127.0.0.1:${server.address().port}/{function}`;
  return receiver;
}
