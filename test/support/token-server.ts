import { once } from 'node:events';
import { createServer } from 'node:http';
import { scratchFolder } from './commands.ts';

/** Stands on loopback for Google's metadata server, and hands out whatever `nextToken` returns. */
export async function startTokenServer(nextToken, { expiresIn = 3600 } = {}) {
  const scopes = [];
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    response.setHeader('metadata-flavor', 'Google');
    if (!pathname.endsWith('/service-accounts/default/token')) return void response.writeHead(404).end();
    scopes.push(searchParams.get('scopes'));
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ access_token: await nextToken(), expires_in: expiresIn }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return {
    /** The scopes of each request for a token. */
    scopes,
    /** With these, Google's auth library asks this server and finds no developer's credentials. */
    env: {
      GCE_METADATA_HOST: host,
      GCE_METADATA_IP: host,
      METADATA_SERVER_DETECTION: 'assume-present',
      HOME: scratchFolder(),
      CLOUDSDK_CONFIG: scratchFolder(),
    },
    stop: () => void server.close(),
  };
}
