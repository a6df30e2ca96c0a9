import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * The network between the hub and a member, on loopback. It passes TLS through, so the member's own RBAC applies.
 * `frozen` takes bytes and passes none, `cut` refuses them, and `slow` holds each request for `delayMs`.
 */
export class Wire {
  state = 'open';
  delayMs = 0;
  url: string;
  private readonly sockets = new Set();
  private readonly server = createServer((near) => this.relay(near));

  constructor(readonly target: URL) {}

  static async to(server) {
    const wire = new Wire(new URL(server));
    await once(wire.server.listen(0, '127.0.0.1'), 'listening');
    wire.url = `https://127.0.0.1:${wire.server.address().port}`;
    return wire;
  }

  set(state, delayMs = 0) {
    // What was lost while it was frozen has broken those connections.
    if (state === 'cut' || this.state === 'frozen') for (const socket of this.sockets) socket.destroy();
    Object.assign(this, { state, delayMs });
  }

  stop() {
    this.set('cut');
    this.server.close();
  }

  private relay(near) {
    if (this.state === 'cut') return near.destroy();
    const far = connect(Number(this.target.port), this.target.hostname);
    let sent = Promise.resolve();
    near.on('data', (bytes) => {
      const due = this.delayMs > 0 ? sleep(this.delayMs) : undefined;
      if (this.state !== 'frozen') sent = Promise.all([sent, due]).then(() => void far.write(bytes));
    });
    far.on('data', (bytes) => this.state === 'frozen' || near.write(bytes));
    for (const socket of [near, far]) {
      this.sockets.add(socket.setNoDelay());
      socket
        .on('error', () => {})
        .on('close', () => (this.sockets.delete(socket), near.destroy(), far.destroy()));
    }
  }
}
