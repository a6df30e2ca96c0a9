import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Daemon, freePorts } from '../../infra/local/process.ts';
import { cleanEnv, ROOT } from './commands.ts';

export async function isListening(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}

/** The `functions-framework` command in `cwd`, on loopback. */
export async function startFramework({ cwd = ROOT, args = [], env = {} }) {
  const [port] = await freePorts(1);
  const preload = `--require=${join(ROOT, 'test/support/loopback-only.cjs')}`;
  const daemon = new Daemon(process.execPath, [preload, 'node_modules/.bin/functions-framework', ...args], {
    cwd,
    env: cleanEnv({ PORT: String(port), RIPPLE_MANAGED_BY: 'test', ...env }),
  });
  const url = `http://127.0.0.1:${port}`;
  const logs = [];
  daemon.child.stderr.on('data', (chunk) => logs.push(String(chunk)));
  await daemon.ready(() => isListening(port));
  return {
    pid: daemon.child.pid,
    stop: () => daemon.stop(),
    logs: () => logs.join(''),
    /** Posts JSON; with a `type`, as a binary-mode CloudEvent. */
    async post(data, { type, path = '/', headers = {} } = {}) {
      const event = type && { 'ce-specversion': '1.0', 'ce-id': '1', 'ce-source': '//test', 'ce-type': type };
      const response = await fetch(url + path, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...event, ...headers },
        body: JSON.stringify(data),
      });
      return { status: response.status, text: await response.text() };
    },
  };
}
