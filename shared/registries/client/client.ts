import { createHash } from 'node:crypto';
import * as z from 'zod';
import { valueAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { isTag } from '../../workloads/references/image.ts';
import { Exchange, LookUpError, registryFailed, type Arrival, type RegistryRequest } from './http.ts';
import type { Login } from './logins.ts';

/** The most that ECR takes. */
const PAGE_SIZE = 1000;
const MAX_PAGES = 200;
const MAX_BYTES = 8 * 2 ** 20;
/** Without the index types, a registry answers with the digest of one platform. */
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const pageSchema = z.object({ tags: z.array(z.string()).nullable() });
const tokenSchema = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });

function parameterOf(challenge: string, name: string): string | undefined {
  const [, quoted, bare] = new RegExp(`[ ,]${name}=(?:"([^"]*)"|([^ ,]+))`, 'i').exec(challenge) ?? [];
  return quoted ?? bare;
}

/** The three requests of the OCI distribution API that a look-up needs, for one repository and one login. */
export class RegistryClient {
  /** Kept until the registry refuses it, which also tells us when a token has run out. */
  private authorization?: string;

  constructor(
    private readonly base: URL,
    private readonly login: Login | undefined,
    private readonly settings: Config,
  ) {}

  /** All of them or none, since part of a list may lack the best. */
  async tags(): Promise<string[]> {
    const exchange = new Exchange(this.settings, MAX_BYTES);
    const pages: string[][] = [];
    let url = new URL(`tags/list?n=${PAGE_SIZE}`, this.base);
    while (pages.length < MAX_PAGES) {
      const arrival = await this.ask(exchange, { url }, 'repository');
      const page = pageSchema.safeParse(parseJson(String(await exchange.body(arrival)))).data;
      if (!page) throw registryFailed(`${url.host} did not answer with a list of tags`);
      pages.push(page.tags?.filter(isTag) ?? []);
      const [, next] = /<([^<>]*)>[^,<]*rel="?next/i.exec(arrival.response.headers.get('link') ?? '') ?? [];
      if (next === undefined) return pages.flat();
      url = exchange.onward(arrival.url, next);
    }
    throw registryFailed(`the tags fill more than ${MAX_PAGES} pages`, 'delete old tags, or use a webhook');
  }

  /** By HEAD, which Docker Hub does not count as a pull. */
  async digest(tag: string): Promise<string> {
    const exchange = new Exchange(this.settings, MAX_BYTES);
    const request = { url: new URL(`manifests/${tag}`, this.base), accept: MANIFEST_TYPES };
    const { response } = await this.ask(exchange, { ...request, method: 'HEAD' }, `tag ${tag}`);
    const told = response.headers.get('docker-content-digest') ?? '';
    if (/^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/.test(told)) return told;
    const manifest = await exchange.body(await this.ask(exchange, request, `tag ${tag}`));
    if (valueAt(parseJson(String(manifest)), ['schemaVersion']) !== 2)
      throw registryFailed(`${this.base.host} did not answer with a manifest`);
    return `sha256:${createHash('sha256').update(manifest).digest('hex')}`;
  }

  private async ask(exchange: Exchange, request: RegistryRequest, what: string): Promise<Arrival> {
    const isHome = ({ origin }: URL): boolean => origin === this.base.origin;
    const send = (): Promise<Arrival> =>
      exchange.send({ ...request, authorization: isHome(request.url) ? this.authorization : undefined });
    const hadLogin = this.authorization !== undefined;
    let arrival = await send();
    // ECR answers 403 to a token that has run out, and names no realm then.
    if (arrival.response.status === 403 && hadLogin) {
      this.authorization = undefined;
      arrival = await send();
    }
    // Only the registry itself may say where its login goes, not a host that it redirects to.
    if (arrival.response.status === 401 && isHome(arrival.url)) {
      this.authorization = await this.answer(
        exchange,
        arrival.response.headers.get('www-authenticate') ?? '',
      );
      if (this.authorization) arrival = await send();
    }
    if (arrival.response.ok) return arrival;
    if (arrival.response.status !== 404) throw this.refusal(arrival);
    const fix = 'push it, or correct the name';
    throw new LookUpError({ reason: 'NotFound', message: `${this.base.host} has no such ${what}`, fix });
  }

  /** The Authorization header that meets a challenge. */
  private async answer(exchange: Exchange, challenge: string): Promise<string | undefined> {
    const basic = this.login && `Basic ${Buffer.from(await this.login.userAndPassword()).toString('base64')}`;
    const [bearer] = /\bBearer .*/i.exec(challenge) ?? [];
    if (!bearer) return basic;
    const url = exchange.onward(this.base, parameterOf(bearer, 'realm') ?? '');
    const service = parameterOf(bearer, 'service');
    if (service) url.searchParams.set('service', service);
    url.searchParams.set('scope', `repository:${this.base.pathname.slice('/v2/'.length, -1)}:pull`);
    const arrival = await exchange.send({ url, authorization: basic });
    if (!arrival.response.ok) throw this.refusal(arrival);
    const given = tokenSchema.safeParse(parseJson(String(await exchange.body(arrival)))).data;
    const token = given?.token || given?.access_token;
    if (!token) throw registryFailed(`${url.host} did not answer with a token`);
    return `Bearer ${token}`;
  }

  private refusal({ url, response: { status } }: Arrival): LookUpError {
    if (status !== 401 && status !== 403) return registryFailed(`${url.host} answered ${status}`);
    const { login, base } = this;
    return new LookUpError({
      reason: 'LoginRefused',
      message: login
        ? `${url.host} refuses ${login.name}`
        : `${url.host} wants a login, or has no such repository`,
      fix: login
        ? 'renew it, or let it read the repository'
        : `name a pull secret that has an entry for ${base.host}`,
    });
  }
}
