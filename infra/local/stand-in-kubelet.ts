import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import { PassThrough, type Readable } from 'node:stream';
import { generate } from 'selfsigned';
import { WebSocketServer, type WebSocket } from 'ws';
import type { LiveCluster } from '../../shared/kube/client/live-cluster.ts';
import { numberAt } from '../../shared/kube/values/fields.ts';
import { parseList } from '../../shared/kube/values/text.ts';
import { NODE_NAME } from './stand-in-node.ts';

/** The first byte of each message of Kubernetes' stream protocol. */
const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3, close: 255 };

/** An exec, or with no command an attach. */
export interface PodSession {
  namespace: string;
  pod: string;
  container: string;
  command: string[];
  stdin: Readable;
}

export interface Exit {
  stdout?: string;
  stderr?: string;
  code?: number;
}

function urlOf({ url = '' }: IncomingMessage): { steps: string[]; query: URLSearchParams } {
  const { pathname, searchParams } = new URL(url, 'https://127.0.0.1');
  return { steps: pathname.split('/').slice(1), query: searchParams };
}

function statusOf(code: number): object {
  const details = { causes: [{ reason: 'ExitCode', message: String(code) }] };
  return code === 0 ? { status: 'Success' } : { status: 'Failure', reason: 'NonZeroExitCode', details };
}

/**
 * The stand-in node's end of exec, attach, logs and port-forward, on loopback. It runs no command and opens no port:
 * `answer` speaks for the container, and every port echoes. It speaks WebSocket, and no SPDY.
 */
export class StandInKubelet {
  answer: (session: PodSession) => Exit | Promise<Exit> = () => ({
    stderr: 'the stand-in node runs no container\n',
    code: 126,
  });
  private readonly sockets: WebSocketServer;

  private constructor(private readonly server: Server) {
    server.on('request', (request, response) => {
      const [call, ...container] = urlOf(request).steps;
      if (call === 'containerLogs') response.end(`${container.join('/')} is a stand-in\n`);
      else response.writeHead(404).end();
    });
    this.sockets = new WebSocketServer({ server }).on('connection', (socket, request) => {
      socket.on('error', () => undefined);
      const { steps, query } = urlOf(request);
      if (steps[0] === 'portForward') this.echo(socket, query.getAll('port').flatMap(parseList).map(Number));
      else this.run(socket, steps, query.getAll('command')).catch(() => socket.terminate());
    });
  }

  /** The stand-in node must be there already. The API server checks no kubelet's certificate unless it is given a CA. */
  static async start({ transport }: LiveCluster): Promise<StandInKubelet> {
    const { cert, private: key } = await generate([{ name: 'commonName', value: NODE_NAME }], {
      keyType: 'ec',
      algorithm: 'sha256',
    });
    const server = createServer({ cert, key });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const status = {
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: numberAt(server.address(), ['port']) } },
    };
    const headers = { 'content-type': 'application/merge-patch+json' };
    await transport.send({
      method: 'PATCH',
      path: `/api/v1/nodes/${NODE_NAME}/status`,
      headers,
      body: { status },
    });
    return new StandInKubelet(server);
  }

  stop(): void {
    for (const socket of this.sockets.clients) socket.terminate();
    this.server.close();
    this.server.closeAllConnections();
  }

  private async run(
    socket: WebSocket,
    [, namespace = '', pod = '', container = '']: string[],
    command: string[],
  ): Promise<void> {
    const send = (channel: number, text = ''): void =>
      socket.send(Buffer.concat([Buffer.of(channel), Buffer.from(text)]));
    const stdin = new PassThrough();
    socket.on('close', () => stdin.end());
    socket.on('message', (message: Buffer) => {
      if (message[0] === CHANNEL.stdin) stdin.write(message.subarray(1));
      if (message[0] === CHANNEL.close) stdin.end();
    });
    const { stdout, stderr, code = 0 } = await this.answer({ namespace, pod, container, command, stdin });
    if (stdout) send(CHANNEL.stdout, stdout);
    if (stderr) send(CHANNEL.stderr, stderr);
    send(CHANNEL.status, JSON.stringify(statusOf(code)));
    socket.close(1000);
  }

  /** Each port has a channel for data and one for errors, and both start with its number. */
  private echo(socket: WebSocket, ports: number[]): void {
    for (const [index, port] of ports.entries())
      for (const channel of [2 * index, 2 * index + 1])
        socket.send(Buffer.of(channel, port % 256, port >> 8));
    socket.on('message', (message: Buffer) => socket.send(message));
  }
}
