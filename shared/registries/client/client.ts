import { createHash } from 'node:crypto';
import * as z from 'zod';
import { formatDuration } from '../../kube/values/duration.ts';
import { valueAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import { type Answer, Exchange } from '../../outbound/exchange.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { isTag } from '../../workloads/references/image.ts';
import { registryFailed } from './address.ts';
import { Connection } from './connection.ts';
import type { Login } from './logins.ts';

/** The most that ECR takes. */
const PAGE_SIZE = 1000;
/** Quay's may hold as few as 50 tags. */
const MAX_PAGES = 2000;
const LIST_MS = 300_000;
const MAX_BYTES = 8 * 2 ** 20;
const FEWER_TAGS = 'delete old tags, or use a webhook';
const DIGEST = /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/;
/** Without the index types, a registry answers with the digest of one platform. */
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const pageSchema = z.object({ tags: z.array(z.string()).nullable() });
const platformSchema = z.object({ os: z.string(), architecture: z.string() });
const manifestSchema = z.object({
  manifests: z.array(z.object({ platform: z.unknown().optional() })).optional(),
  config: z.object({ digest: z.string().regex(DIGEST) }).optional(),
});

function linkIn(exchange: Exchange, { url, headers }: Answer): URL | undefined {
  const [, next] = /<([^<>]*)>[^,<]*rel="?next/i.exec(headers.get('link') ?? '') ?? [];
  if (next === undefined) return undefined;
  // Artifactory leaves the name of a virtual repository out of the link's path.
  return exchange.onward(url, headers.has('x-jfrog-version') ? next.replace(/^[^?]*/, '') : next);
}

/** What a look-up needs of the OCI distribution API, for one repository and one login. */
export class RegistryClient {
  private readonly connection: Connection;

  constructor(
    private readonly base: URL,
    login: Login | undefined,
    private readonly settings: Config,
  ) {
    this.connection = new Connection(base, login);
  }

  /** All of them or none, since part of a list may lack the best. */
  async tags(): Promise<string[]> {
    const tags = (await this.list(`?n=${PAGE_SIZE}`)) ?? (await this.list(''));
    if (tags) return tags.filter(isTag);
    throw registryFailed(`${this.base.host} lists only some of the tags, and names no next page`, FEWER_TAGS);
  }

  /** By HEAD, which Docker Hub does not count as a pull. Some proxies answer only a GET. */
  async digest(tag: string): Promise<string> {
    const head = await this.manifest(tag, 'HEAD');
    const told = head.headers.get('docker-content-digest') ?? '';
    if (head.ok && DIGEST.test(told)) return told;
    const answer = [401, 403].includes(head.status) ? head : await this.manifest(tag);
    const { body } = this.connection.require(answer, `tag ${tag}`);
    if (valueAt(parseJson(String(body)), ['schemaVersion']) !== 2)
      throw registryFailed(`${this.base.host} did not answer with a manifest`);
    return `sha256:${createHash('sha256').update(body).digest('hex')}`;
  }

  /** Each as os/architecture. None if the image does not say. */
  async platforms(digest: string): Promise<string[]> {
    const { body } = this.connection.require(await this.manifest(digest), 'image');
    const { manifests, config } = manifestSchema.safeParse(parseJson(String(body))).data ?? {};
    const described = manifests?.map(({ platform }) => platform) ?? [
      config && (await this.blob(config.digest)),
    ];
    const platforms = described.flatMap((one) => platformSchema.safeParse(one).data ?? []);
    // An attestation is listed as unknown/unknown.
    return platforms.flatMap(({ os, architecture }) => (os === 'unknown' ? [] : `${os}/${architecture}`));
  }

  private exchange(): Exchange {
    const { registryHosts, registryTimeout: timeoutMs } = this.settings;
    return new Exchange({
      timeoutMs,
      maxBytes: MAX_BYTES,
      allows: (origin) => registryHosts.includes(origin),
    });
  }

  private manifest(name: string, method?: 'HEAD'): Promise<Answer> {
    const url = new URL(`manifests/${name}`, this.base);
    return this.connection.send(this.exchange(), { url, method, headers: { accept: MANIFEST_TYPES } });
  }

  /** Undefined if it cannot be had. Most registries keep blobs on a host that we may not call. */
  private blob(digest: string): Promise<unknown> {
    return this.connection.send(this.exchange(), { url: new URL(`blobs/${digest}`, this.base) }).then(
      ({ body }) => parseJson(String(body)),
      () => undefined,
    );
  }

  private pageIn(answer: Answer): string[] {
    const page = pageSchema.safeParse(
      parseJson(String(this.connection.require(answer, 'repository').body)),
    ).data;
    if (!page) throw registryFailed(`${answer.url.host} did not answer with a list of tags`);
    return page.tags ?? [];
  }

  /** Undefined if the registry refuses this query, or cannot be shown to have listed all. */
  private async list(query: string): Promise<string[] | undefined> {
    const [exchange, giveUpAt] = [this.exchange(), Date.now() + LIST_MS];
    const visited = new Set<string>();
    const get = (url: URL): Promise<Answer> => {
      if (visited.has(url.href)) throw registryFailed(`the pages of ${url.host} go round in a circle`);
      if (visited.add(url.href).size > MAX_PAGES || Date.now() > giveUpAt)
        throw registryFailed(
          `the tags take more than ${MAX_PAGES} pages or ${formatDuration(LIST_MS)}`,
          FEWER_TAGS,
        );
      return this.connection.send(exchange, { url, headers: { accept: 'application/json' } });
    };
    const first = new URL(`tags/list${query}`, this.base);
    const answer = await get(first);
    if (answer.status === 400 && query) return undefined;
    const pages = [this.pageIn(answer)];
    let link = linkIn(exchange, answer);
    if (!link) return this.listAfter(pages.flat(), first, get);
    while (link) {
      const next = await get(link);
      pages.push(this.pageIn(next));
      link = linkIn(exchange, next);
    }
    return pages.flat();
  }

  /** Some registries cut a list short and send no link. So they are asked what follows the last tag, until nothing does. */
  private async listAfter(
    firstPage: string[],
    first: URL,
    get: (url: URL) => Promise<Answer>,
  ): Promise<string[] | undefined> {
    const tags = new Set(firstPage);
    let page = firstPage;
    while (page.length > 0 && firstPage.length <= PAGE_SIZE) {
      const url = new URL(first);
      url.searchParams.set('last', page.at(-1) ?? '');
      const answer = await get(url);
      const isRefused = [400, 404, 405].includes(answer.status);
      const listed = isRefused ? [] : this.pageIn(answer);
      page = listed.filter((tag) => !tags.has(tag));
      for (const tag of page) tags.add(tag);
      // It does not know `last`, and has filled its one page to the brim.
      if (page.length === 0 && (isRefused || listed.length > 1) && tags.size === PAGE_SIZE) return undefined;
    }
    return [...tags];
  }
}
