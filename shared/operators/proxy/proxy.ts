import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { InputError, messageOf } from '../../kube/values/input-error.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { senderFault } from '../../runtime/delivery/receive.ts';
import { Refusal, Relay } from './relay.ts';
import type { SeenSecrets } from './seen-secrets.ts';
import { declineUpgrade } from './tunnel.ts';
import type { UserMetrics } from './user-metrics.ts';

const METRICS_PATH = '/kube-ripple/metrics';

export interface RunProxy {
  /** The text of a kubeconfig that leads here. */
  kubeconfig: string;
  /** Where `osdk_metric` posts. */
  metricsUrl: string;
  secrets: SeenSecrets;
  seen: Pick<Relay, 'owned' | 'forbidden'>;
  stop(): void;
}

/** In the API server's own form, so that clients show the message. */
function statusOf(error: unknown): { code: number; body: string } {
  const code = error instanceof Refusal ? error.code : error instanceof InputError ? 400 : 502;
  const message = `kube-ripple: ${messageOf(error)}`;
  return {
    code,
    body: JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message }),
  };
}

/** Over plain HTTP, kubectl and Helm send no token. They do send the password in the server's URL. */
function asBearer(authorization = ''): string {
  const basic = /^Basic (.*)$/.exec(authorization)?.[1];
  return basic ? `Bearer ${Buffer.from(basic, 'base64').toString().replace(/^run:/, '')}` : authorization;
}

function kubeconfigFor(server: string, token: string, namespace: string | undefined): string {
  const name = 'kube-ripple';
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  });
}

/** Listens on loopback for one run, with a token that only this run has. It marks what the run creates. */
export async function startProxy(
  context: Context,
  owner: KubeObject,
  metrics?: UserMetrics,
): Promise<RunProxy> {
  const token = randomBytes(32).toString('hex');
  const relay = new Relay(context, owner);
  const withToken = async ({ headers }: IncomingMessage, serve: () => Promise<void>): Promise<void> => {
    if (senderFault({ token, trustPlatform: false }, asBearer(headers.authorization)))
      throw new Refusal(401, "use the run's own kubeconfig, which KUBECONFIG names");
    return serve();
  };
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    if (!metrics || request.url !== METRICS_PATH) return relay.pass(request, response);
    metrics.take(parseJson(await text(request)));
    response.end();
  };
  const server = createServer((request, response) => {
    withToken(request, () => answer(request, response)).catch((error: unknown) => {
      const { code, body } = statusOf(error);
      if (response.headersSent) response.destroy();
      else response.writeHead(code, { 'content-type': 'application/json' }).end(body);
    });
  });
  // The server lets go of a connection that is upgraded.
  const upgraded = new Set<Socket>();
  server.on('upgrade', (request: IncomingMessage, client: Socket, early: Buffer) => {
    upgraded.add(client);
    client.on('error', () => undefined).on('close', () => upgraded.delete(client));
    client.unshift(early);
    withToken(request, () => relay.upgrade(request, client)).catch((error: unknown) => {
      const { code, body } = statusOf(error);
      declineUpgrade(client, code, body);
    });
  });
  server.keepAliveTimeout = context.config.playbookTimeout;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  const url = `http://run:${token}@127.0.0.1:${typeof address === 'object' ? (address?.port ?? 0) : 0}`;
  return {
    kubeconfig: kubeconfigFor(url, token, owner.metadata.namespace),
    metricsUrl: url + METRICS_PATH,
    secrets: relay.secrets,
    seen: relay,
    stop() {
      server.close();
      server.closeAllConnections();
      for (const client of upgraded) client.destroy();
    },
  };
}
