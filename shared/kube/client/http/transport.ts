import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { urlToHttpOptions } from 'node:url';
import pLimit from 'p-limit';
import { messageOf } from '../../values/input-error.ts';
import { parseJson } from '../../values/text.ts';
import { ApiError, hasStatus, UnreachableError } from './api-error.ts';
import { readBody, TooLargeError } from './body.ts';
import type { Credentials } from './credentials.ts';
import { Lanes, StalledError } from './lanes.ts';
import { Session } from './session.ts';

const ATTEMPTS = 4;
const LONGEST_PAUSE_MS = 10_000;
const MAX_IN_FLIGHT = 32;
const LARGE_IN_FLIGHT = 4;
const LARGE_ANSWERS = 2;
/** How many writes of one kind to one namespace may be in flight. An admission webhook can make them all hang. */
const LANE_WIDTH = 16;
/** A write that takes longer is waiting for somebody's webhook, and no longer counts against the others. */
const HOLDS_SLOT_MS = 1000;
/** A TLS handshake costs as much as several reads, so a cold start shares few connections at first. */
const SLOW_START = { inFlight: 2, forMs: 150 };

export interface ApiRequest {
  method?: string;
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  /** Sent as JSON, or as it is if it is a Buffer. */
  body?: unknown;
  signal?: AbortSignal;
  /** How long the connection may stay silent. */
  timeoutMs?: number;
  /** A longer answer is cut off with a TooLargeError. */
  maxBytes?: number;
  /** For a write: whose trouble it is if it hangs. */
  lane?: string;
  /** For a write: its body is held in memory several times over while it is in flight. */
  isLarge?: boolean;
}

interface Received {
  body: unknown;
  /** Of its JSON. */
  size: number;
}

function queryString(query: ApiRequest['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

const isUnanswered = (error: unknown): boolean => !(error instanceof ApiError) || error.status >= 500;

/** Undefined if the same request would fail again. */
function retryPause(error: unknown, attempt: number): number | undefined {
  if (error instanceof TooLargeError || error instanceof StalledError) return undefined;
  if (!isUnanswered(error) && !hasStatus(error, 401, 429)) return undefined;
  const pause =
    (error instanceof ApiError ? error.retryAfterMs : undefined) ?? 25 * 2 ** attempt * (1 + Math.random());
  return pause > LONGEST_PAUSE_MS ? undefined : pause;
}

/** Raw JSON to and from the API server: nothing is renamed, converted or dropped on the way. */
export class Transport {
  readonly lanes = new Lanes(LANE_WIDTH, isUnanswered);
  private readonly session: Session;
  private readonly url: URL;
  private readonly limit = pLimit(SLOW_START.inFlight);
  private readonly largeLimit = pLimit(LARGE_IN_FLIGHT);
  private readonly largeAnswers = pLimit(LARGE_ANSWERS);
  private slowStart?: NodeJS.Timeout;

  constructor(
    readonly credentials: Credentials,
    private readonly timeoutMs = 30_000,
  ) {
    this.session = new Session(credentials);
    this.url = new URL(credentials.server);
  }

  /** One attempt, whatever the status. For streams and proxies. After a 101, the answer's socket is the caller's. */
  async open(request: ApiRequest): Promise<IncomingMessage> {
    const { method, signal, body, timeoutMs = this.timeoutMs } = request;
    const { agent, auth, headers: identity } = await this.session.authorized();
    const path = this.url.pathname.replace(/\/$/, '') + request.path + queryString(request.query);
    const payload = body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const headers = {
      // Without a length, Node.js sends a DELETE's body unframed and the server never sees its preconditions.
      ...(payload && { 'content-length': Buffer.byteLength(payload) }),
      'user-agent': 'kube-ripple',
      'content-type': 'application/json',
      ...request.headers,
      ...identity,
    };
    const send = this.url.protocol === 'http:' ? httpRequest : httpsRequest;
    return new Promise((resolve, reject) => {
      const options = {
        ...urlToHttpOptions(this.url),
        method,
        path,
        headers,
        agent,
        auth,
        signal,
        timeout: timeoutMs,
      };
      const outgoing = send(options, resolve).on('error', reject);
      outgoing.on('upgrade', (response, socket, early) => {
        socket.setTimeout(0).unshift(early);
        resolve(response);
      });
      outgoing.on('timeout', () => {
        this.session.dropIdleConnections();
        outgoing.destroy(new Error(`silent for ${timeoutMs} ms`));
      });
      outgoing.end(payload);
    });
  }

  /** The error that a response other than 2xx stands for. */
  async errorOf(request: ApiRequest, response: IncomingMessage): Promise<ApiError> {
    const status = response.statusCode ?? 500;
    if (status === 401) this.session.expire();
    const aboutSecret = request.body !== undefined && /\/secrets(\/|$)/.test(request.path);
    const retryAfterMs = Number(response.headers['retry-after']) * 1000 || undefined;
    return new ApiError(status, parseJson(await readBody(response)), { aboutSecret }, retryAfterMs);
  }

  async send(request: ApiRequest): Promise<unknown> {
    return (await this.exchange(request)).body;
  }

  /** Retries briefly on what may pass. Safe for writes too, since ours are guarded. */
  async exchange(request: ApiRequest): Promise<Received> {
    const { lane, signal } = request;
    this.slowStart ??= setTimeout(() => (this.limit.concurrency = MAX_IN_FLIGHT), SLOW_START.forMs).unref();
    for (let attempt = 1; ; attempt++) {
      try {
        return await (lane === undefined
          ? this.limit(() => this.attempt(request))
          : this.lanes.run(lane, (timeoutMs) => this.attemptWrite({ ...request, timeoutMs })));
      } catch (error) {
        const pause = retryPause(error, attempt);
        const hangs = lane !== undefined && this.lanes.slow.includes(lane);
        if (pause === undefined || attempt === ATTEMPTS || hangs || signal?.aborted) throw error;
        await sleep(pause, undefined, { signal });
      }
    }
  }

  private attemptWrite(request: ApiRequest): Promise<Received> {
    return new Promise((resolve, reject) => {
      const untilDoneOrSlow = (release: () => void): void => {
        const timer = setTimeout(release, HOLDS_SLOT_MS);
        void this.attempt(request)
          .then(resolve, reject)
          .then(() => {
            clearTimeout(timer);
            release();
          });
      };
      void (request.isLarge ? this.largeLimit : this.limit)(() => new Promise<void>(untilDoneOrSlow));
    });
  }

  private async attempt(request: ApiRequest): Promise<Received> {
    try {
      const response = await this.open(request);
      if ((response.statusCode ?? 500) >= 300) throw await this.errorOf(request, response);
      const text = await readBody(response, request.maxBytes, this.largeAnswers);
      const body = parseJson(text);
      if (body === undefined) throw new Error('its answer is not JSON');
      return { body, size: text.length };
    } catch (error) {
      if (error instanceof ApiError || error instanceof TooLargeError) throw error;
      const cause = request.signal?.aborted ? 'the deadline has passed' : messageOf(error);
      throw new UnreachableError(`no answer from the API server at ${this.url.origin}: ${cause}`);
    }
  }
}
