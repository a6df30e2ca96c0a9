import { STATUS_CODES, type IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';

/** What a WebSocket or SPDY handshake needs. */
export const UPGRADE_HEADERS = /^(connection|upgrade|sec-websocket-.*|x-stream-protocol-version)$/;

function head(code: number, rawHeaders: string[]): string {
  const fields = rawHeaders.map((part, index) => (index % 2 === 0 ? `${part}: ` : `${part}\r\n`));
  return `HTTP/1.1 ${code} ${STATUS_CODES[code] ?? ''}\r\n${fields.join('')}\r\n`;
}

/** Answers a request for an upgrade with an ordinary response. */
export function declineUpgrade(client: Duplex, code: number, body: string): void {
  const length = String(Buffer.byteLength(body));
  client.end(
    head(code, ['content-type', 'application/json', 'content-length', length, 'connection', 'close']) + body,
  );
}

/** Joins a client to the connection that the API server has upgraded. The bytes pass unread. */
export function joinUpgraded(client: Duplex, answer: IncomingMessage): void {
  const server = answer.socket;
  if (client.destroyed) return void server.destroy();
  client.write(head(101, answer.rawHeaders));
  for (const [from, to] of [
    [client, server],
    [server, client],
  ] as const) {
    // Ended, not destroyed: k8s_cp hangs up right after its last byte, which must still arrive.
    from.on('error', () => undefined).on('close', () => to.resume().end());
    from.pipe(to);
  }
}
