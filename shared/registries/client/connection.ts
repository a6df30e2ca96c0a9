import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { parseJson } from '../../kube/values/text.ts';
import { type Answer, type Call, type Exchange, NoAnswer } from '../../outbound/exchange.ts';
import { backoffMs } from '../../runtime/delivery/timers.ts';
import { LookUpError, registryFailed } from './address.ts';
import type { Login } from './logins.ts';

const DEFAULT_BACKOFF_MS = 60_000;
/** One hiccup must not waste a list of many pages. */
const RETRIES = 2;

const tokenSchema = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });

function parameterOf(challenge: string, name: string): string | undefined {
  const [, quoted, bare] = new RegExp(`[ ,]${name}=(?:"([^"]*)"|([^ ,]+))`, 'i').exec(challenge) ?? [];
  return quoted ?? bare;
}

/** Any other error is returned as it is. */
export function asLookUpError(error: unknown): unknown {
  if (!(error instanceof NoAnswer)) return error;
  const { kind, from, to } = error;
  const message = `${from.host} ${error.message}`;
  if (!to)
    return registryFailed(message, kind === 'too-large' ? 'delete old tags, or use a webhook' : undefined);
  const fix = `add ${to.origin.replace('https://', '')} to the setting registryHosts`;
  return new LookUpError({ reason: 'HostNotAllowed', message, fix });
}

async function sendPatiently(exchange: Exchange, call: Call): Promise<Answer> {
  for (let failures = 0; ; failures++) {
    const answer = await exchange.send(call);
    const { status, retryAt, url } = answer;
    if (status === 429 || (status === 503 && retryAt))
      throw new LookUpError({
        reason: 'RateLimited',
        message: `${url.host} asks us to slow down`,
        fix: 'poll less often, or use a login with a higher limit',
        retryAt: retryAt ?? Date.now() + DEFAULT_BACKOFF_MS,
      });
    if (status < 500 || failures === RETRIES) return answer;
    await sleep(backoffMs(failures + 1, Infinity));
  }
}

function addTokenQuery(url: URL, bearer: string, asked: URL): void {
  const service = parameterOf(bearer, 'service');
  if (service) url.searchParams.set('service', service);
  const [, repository = ''] = /\/v2\/(.+)\/(tags|manifests|blobs)\/[^/]+$/.exec(asked.pathname) ?? [];
  // Azure wants metadata_read for a list, and a mirror may know the repository by another name.
  const scopes = [...(parameterOf(bearer, 'scope')?.split(' ') ?? []), `repository:${repository}:pull`];
  for (const scope of new Set(scopes.filter(Boolean))) url.searchParams.append('scope', scope);
}

/** Gets requests past a registry's challenges, for one repository and one login. */
export class Connection {
  /** By origin. Each is kept until it is refused, which also tells us when a token has run out. */
  private readonly authorizations = new Map<string, string | undefined>();

  constructor(
    private readonly base: URL,
    private readonly login: Login | undefined,
  ) {}

  /** The last answer, whatever its status. */
  async send(exchange: Exchange, call: Call): Promise<Answer> {
    const sendTo = (url: URL): Promise<Answer> => {
      const headers = { ...call.headers, authorization: this.authorizations.get(url.origin) };
      return sendPatiently(exchange, { ...call, url, headers });
    };
    let answer = await sendTo(call.url);
    // A vanity host or a mirror has sent us to a registry whose token we may have already.
    if (
      answer.status === 401 &&
      answer.url.origin !== call.url.origin &&
      this.authorizations.has(answer.url.origin)
    )
      answer = await sendTo(answer.url);
    // ECR answers 403 to a token that has run out, and names no realm then.
    if (answer.status === 403 && this.authorizations.delete(answer.url.origin))
      answer = await sendTo(answer.url);
    if (answer.status !== 401) return answer;
    const authorization = await this.meetChallenge(exchange, answer);
    if (!authorization) return answer;
    this.authorizations.set(answer.url.origin, authorization);
    return sendTo(answer.url);
  }

  /** Throws unless it is a success. `what` is missing if it is a 404. */
  require(answer: Answer, what: string): Answer {
    const { url, status } = answer;
    const { login, base } = this;
    if (answer.ok) return answer;
    if (status === 404) {
      const fix = 'push it, or correct the name';
      throw new LookUpError({ reason: 'NotFound', message: `${base.host} has no such ${what}`, fix });
    }
    if (status !== 401 && status !== 403) throw registryFailed(`${url.host} answered ${status}`);
    throw new LookUpError({
      reason: 'LoginRefused',
      message: login
        ? `${url.host} refuses ${login.name}`
        : `${url.host} wants a login, or has no such repository`,
      fix: login
        ? 'renew it, or let it read the repository'
        : `name a pull secret that has an entry for ${base.host}`,
    });
  }

  /** Only the registry itself may say where its login goes. A host that it redirects to gets an anonymous request. */
  private async meetChallenge(
    exchange: Exchange,
    { url: asked, headers }: Answer,
  ): Promise<string | undefined> {
    const login = asked.origin === this.base.origin ? this.login : undefined;
    const basic = login && `Basic ${Buffer.from(await login.userAndPassword()).toString('base64')}`;
    const [bearer] = /\bBearer .*/i.exec(headers.get('www-authenticate') ?? '') ?? [];
    if (!bearer) return basic;
    const url = exchange.onward(asked, parameterOf(bearer, 'realm') ?? '');
    addTokenQuery(url, bearer, asked);
    const { body } = this.require(
      await sendPatiently(exchange, { url, headers: { authorization: basic } }),
      'repository',
    );
    const given = tokenSchema.safeParse(parseJson(String(body))).data;
    const token = given?.token || given?.access_token;
    if (!token) throw registryFailed(`${url.host} did not answer with a token`);
    return `Bearer ${token}`;
  }
}
