import { Agent, type OutgoingHttpHeaders } from 'node:http';
import { Agent as TlsAgent, type AgentOptions, type RequestOptions } from 'node:https';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { checkServerIdentity, createSecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { proxyFor } from '../../../outbound/proxy.ts';
import type { Credentials } from './credentials.ts';

const REFRESH_MS = 30_000;

export interface Authorized {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth?: string | null;
}

async function agentFor({ server, proxyUrl }: Credentials, tls: AgentOptions): Promise<Agent> {
  const proxy = proxyUrl ?? proxyFor(new URL(server));
  const isPlain = server.startsWith('http:');
  const options = {
    keepAlive: true,
    ...Object.fromEntries(Object.entries(tls).filter(([, value]) => value !== undefined)),
  };
  if (!proxy) return isPlain ? new Agent(options) : new TlsAgent(options);
  if (proxy.startsWith('socks')) {
    // On demand, since few need it and it would lengthen every cold start.
    const { default: socks } = await import('socks-proxy-agent');
    // That agent would check the certificate of a server that has only an IP address against "localhost".
    const name = tls.servername ?? urlToHttpOptions(new URL(server)).hostname ?? '';
    const checked: AgentOptions = {
      ...options,
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    };
    return new socks.SocksProxyAgent(proxy, checked);
  }
  return new (isPlain ? HttpProxyAgent : HttpsProxyAgent)({ ...options, proxy });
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

  private async adopt({
    headers,
    auth,
    ca,
    cert,
    key,
    servername,
    rejectUnauthorized,
  }: RequestOptions): Promise<Authorized> {
    const identity = [ca, cert, key];
    if (!this.pool || !isDeepStrictEqual(this.pool.identity, identity)) {
      this.dropIdleConnections();
      // With a context, the certificates are not parsed for each connection, nor made into a pool key for each request.
      const tls = { secureContext: createSecureContext({ ca, cert, key }), servername, rejectUnauthorized };
      this.pool = { agent: await agentFor(this.credentials, tls), identity };
    }
    return { agent: this.pool.agent, headers: Object.fromEntries(Object.entries(headers ?? {})), auth };
  }
}
