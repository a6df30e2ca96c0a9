import type { Dispatcher, Response } from 'undici';
import { formatDuration } from '../kube/values/duration.ts';
import { stringAt } from '../kube/values/fields.ts';
import { proxyFor } from './proxy.ts';

// The one client for hosts outside the cluster: registries, manifests, chat, Prometheus and hooks.

const MAX_REDIRECTS = 5;
const SHORTEST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 6 * 3_600_000;

/** There is no answer. The message goes after the name of whom we called, and holds no part of a URL but an origin. */
export class NoAnswer extends Error {
  constructor(
    readonly kind: 'unreachable' | 'too-large' | 'bad-redirect' | 'not-allowed',
    message: string,
    /** Who failed to answer, and where it pointed to. */
    readonly from: URL,
    readonly to?: URL,
  ) {
    super(message);
  }
}

export interface Call {
  url: URL;
  /** Default: GET, or with a body POST. A POST follows no redirect. */
  method?: 'HEAD';
  /** `authorization` goes to the origin of `url`, and to no other. */
  headers?: Record<string, string | undefined>;
  body?: string;
}

export interface Answer extends Pick<Response, 'ok' | 'status' | 'headers'> {
  /** Where it came from, after redirects. */
  url: URL;
  body: Buffer;
  /** What `Retry-After` asks for, in epoch milliseconds. */
  retryAt?: number;
}

export interface Limits {
  /** For each call, with its redirects and its body. */
  timeoutMs: number;
  /** For all answers together, after decompression. */
  maxBytes: number;
  /** Which other origins an answer may lead us to. Default: none. */
  allows?: (origin: string) => boolean;
}

/** By the address of the proxy. They keep connections open. */
const dispatchers = new Map<string | undefined, Dispatcher>();

function retryTime({ headers }: Response): number | undefined {
  const after = headers.get('retry-after')?.trim() ?? '';
  const wait = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return Date.now() + Math.min(Math.max(wait, SHORTEST_BACKOFF_MS), LONGEST_BACKOFF_MS) || undefined;
}

function headersFor(url: URL, { url: first, headers }: Call): Record<string, string> {
  const login =
    first.username && `${decodeURIComponent(first.username)}:${decodeURIComponent(first.password)}`;
  const all = { authorization: login && `Basic ${Buffer.from(login).toString('base64')}`, ...headers };
  const sent = Object.entries({ 'user-agent': 'kube-ripple', ...all }).filter(
    ([name, value]) => value && (name !== 'authorization' || url.origin === first.origin),
  );
  return Object.fromEntries(sent);
}

/** Calls that share one limit of bytes. They throw nothing but a NoAnswer. */
export class Exchange {
  private bytesLeft: number;

  constructor(private readonly limits: Limits) {
    this.bytesLeft = limits.maxBytes;
  }

  /** Where a redirect, a next page or a token realm leads, if we may go there. */
  onward(from: URL, address: string): URL {
    const to = URL.canParse(address, from.href) ? new URL(address, from) : undefined;
    if (!to || to.username || to.password || !['https:', from.protocol].includes(to.protocol))
      throw new NoAnswer('bad-redirect', 'points to an address that is malformed or less secure', from);
    if (to.origin === from.origin || this.limits.allows?.(to.origin)) return to;
    throw new NoAnswer('not-allowed', `points to ${to.origin}, which kube-ripple may not call`, from, to);
  }

  async send(call: Call): Promise<Answer> {
    const { timeoutMs } = this.limits;
    const signal = AbortSignal.timeout(timeoutMs);
    let url = Object.assign(new URL(call.url), { username: '', password: '' });
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const from = url;
      const answer = await this.sendTo(from, call, signal).catch((error: unknown) => {
        if (error instanceof NoAnswer) throw error;
        const why = signal.aborted
          ? `did not answer within ${formatDuration(timeoutMs)}`
          : `cannot be reached (${stringAt(error, ['cause', 'code']) ?? 'no connection'})`;
        throw new NoAnswer('unreachable', why, from);
      });
      const isRedirect = !answer.ok && answer.status < 400 && call.body === undefined;
      const location = isRedirect && answer.headers.get('location');
      if (!location) return answer;
      url = this.onward(url, location);
    }
    throw new NoAnswer('bad-redirect', `redirects more than ${MAX_REDIRECTS} times`, call.url);
  }

  private async sendTo(url: URL, call: Call, signal: AbortSignal): Promise<Answer> {
    // Most invocations call nobody, and should not load it.
    const { Agent, fetch, ProxyAgent } = (await import('undici')).default;
    const proxy = proxyFor(url);
    // Many proxies tunnel only to port 443.
    const dispatcher =
      dispatchers.get(proxy) ?? (proxy ? new ProxyAgent({ uri: proxy, proxyTunnel: false }) : new Agent());
    dispatchers.set(proxy, dispatcher);
    const { body, method = body === undefined ? 'GET' : 'POST' } = call;
    const headers = headersFor(url, call);
    const response = await fetch(url, { method, headers, body, signal, dispatcher, redirect: 'manual' });
    const chunks: Uint8Array[] = [];
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      if ((this.bytesLeft -= chunk.length) < 0)
        throw new NoAnswer('too-large', 'gives an answer that is too large', url);
      chunks.push(chunk);
    }
    const { ok, status } = response;
    return {
      ok,
      status,
      url,
      headers: response.headers,
      body: Buffer.concat(chunks),
      retryAt: retryTime(response),
    };
  }
}
