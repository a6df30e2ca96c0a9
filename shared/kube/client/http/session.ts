import { Agent, type OutgoingHttpHeaders } from 'node:http';
import { Agent as TlsAgent, type RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Credentials } from './credentials.ts';

const REFRESH_MS = 30_000;

export interface Authorized {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth?: string | null;
}

/** Keeps credentials fresh and connections open. client-node alone would shake hands for every request. */
export class Session {
  private current?: Promise<Authorized>;
  private refreshAt = 0;
  private pool?: { agent: Agent; identity: unknown };

  constructor(private readonly credentials: Credentials) {}

  authorized(): Promise<Authorized> {
    if (!this.current || Date.now() > this.refreshAt) {
      this.refreshAt = Date.now() + REFRESH_MS;
      this.current = this.credentials.authorize().then((options) => this.adopt(options));
      this.current.catch(() => this.expire());
    }
    return this.current;
  }

  expire(): void {
    this.current = undefined;
  }

  /** When one connection has died in silence, the idle ones beside it are suspect too. */
  dropIdleConnections(): void {
    for (const socket of Object.values(this.pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  private adopt({ agent, headers, auth, ca, cert, key }: RequestOptions): Authorized {
    if (!(agent instanceof Agent)) throw new Error('the kubeconfig gave no usable connection settings');
    const identity = [ca, cert, key];
    if (!this.pool || !isDeepStrictEqual(this.pool.identity, identity)) {
      this.dropIdleConnections();
      // Else the certificates are parsed for each connection, and made into a pool key for each request.
      if (agent instanceof TlsAgent) {
        const secureContext = createSecureContext(agent.options);
        Object.assign(agent.options, { secureContext, ca: undefined, cert: undefined, key: undefined });
      }
      this.pool = { agent: Object.assign(agent, { keepAlive: true }), identity };
    }
    return { agent: this.pool.agent, headers: Object.fromEntries(Object.entries(headers ?? {})), auth };
  }
}
