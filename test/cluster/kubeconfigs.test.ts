// The bundle loads the libraries behind these kinds of kubeconfig only when one is used.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { pipeline } from 'node:stream';
import { generate } from 'selfsigned';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { ApiProxy } from '../support/api-proxy.ts';
import { scratchFile } from '../support/commands.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false });

/** Runs a command that reads the cluster, with the admin's kubeconfig as `edit` changes it. */
async function statusWith(edit, env = {}) {
  const config = parse(readFileSync(cluster.kubeconfig, 'utf8'));
  await edit({
    cluster: config.clusters[0].cluster,
    entry: config.users[0],
    token: config.users[0].user.token,
  });
  return cluster.cli(`status -n default --kubeconfig=${scratchFile('kubeconfig', config)}`, { env });
}

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

const WORKED = { code: 0, stderr: expect.stringContaining('Nothing is replicated') };

test('an empty file is named as such', async () => {
  const { code, stderr } = await cluster.cli(`status --kubeconfig=${scratchFile('kubeconfig', '')}`);
  expect([code, stderr]).toEqual([2, expect.stringContaining('kubeconfig: it is empty')]);
});

test('an exec plugin supplies the token', async () => {
  const result = await statusWith(({ entry, token }) => {
    const apiVersion = 'client.authentication.k8s.io/v1';
    const credential = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token } });
    entry.user = { exec: { apiVersion, command: 'cat', args: [scratchFile('credential', credential)] } };
  });
  expect(result).toMatchObject(WORKED);
});

test('an expired OIDC token is refreshed at its issuer', async () => {
  const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'issuer' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions,
  });
  const jwt = (claims) =>
    [{ alg: 'RS256' }, claims, 'signature']
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
  let fresh;
  const issuer = `https://${await listening(
    createTlsServer({ cert, key }, (request, response) => {
      fresh ??= jwt({ iss: issuer, aud: 'kubectl', sub: 'ada', iat: 1, exp: 2 ** 32 });
      const tokens = {
        access_token: 'unused',
        token_type: 'bearer',
        id_token: fresh,
        refresh_token: 'next',
        expires_in: 600,
      };
      const body = request.method === 'POST' ? tokens : { issuer, token_endpoint: `${issuer}/token` };
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    }),
  )}`;
  const proxy = await ApiProxy.start(cluster);
  onTestFinished(() => proxy.stop());
  const config = {
    'client-id': 'kubectl',
    'client-secret': 'none',
    'idp-issuer-url': issuer,
    'refresh-token': 'old',
    'id-token': jwt({ exp: 1 }),
  };
  const edit = ({ cluster: target, entry }) => {
    target.server = proxy.url;
    entry.user = { 'auth-provider': { name: 'oidc', config } };
  };
  expect(await statusWith(edit, { NODE_EXTRA_CA_CERTS: scratchFile('ca.pem', cert) })).toMatchObject(WORKED);
  expect(proxy.calls[0].headers.authorization).toBe(`Bearer ${fresh}`);
});

test('requests go through the proxy-url', async () => {
  const tunnels = [];
  const apiServer = new URL(cluster.plane.server);
  const proxy = createServer().on('connect', (request, client) => {
    tunnels.push(request.url);
    const upstream = connect(Number(apiServer.port), '127.0.0.1', () =>
      client.write('HTTP/1.1 200 OK\r\n\r\n'),
    );
    pipeline(client, upstream, client, () => {});
  });
  const address = await listening(proxy);
  expect(
    await statusWith(({ cluster: target }) => (target['proxy-url'] = `http://${address}`)),
  ).toMatchObject(WORKED);
  expect(tunnels).toContain(apiServer.host);
});

test('requests go through a SOCKS proxy', async () => {
  const ports = [];
  const [NO_AUTHENTICATION, CONNECTED] = [Buffer.from([5, 0]), Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0])];
  const proxy = createTcpServer(async (client) => {
    await once(client, 'data');
    client.write(NO_AUTHENTICATION);
    const [request] = await once(client, 'data');
    ports.push(String(request.readUInt16BE(request.length - 2)));
    const upstream = connect(Number(new URL(cluster.plane.server).port), '127.0.0.1', () =>
      client.write(CONNECTED),
    );
    pipeline(client, upstream, client, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const url = `socks5://127.0.0.1:${proxy.address().port}`;
  expect(await statusWith(({ cluster: target }) => (target['proxy-url'] = url))).toMatchObject(WORKED);
  expect(ports).toContain(new URL(cluster.plane.server).port);
});
