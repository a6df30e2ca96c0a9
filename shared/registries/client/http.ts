import { formatDuration } from '../../kube/values/duration.ts';
import { stringAt } from '../../kube/values/fields.ts';
import type { Config } from '../../runtime/settings/config.ts';
import type { LookUpFault } from './address.ts';

const MAX_REDIRECTS = 5;
const DEFAULT_BACKOFF_MS = 60_000;
const LONGEST_BACKOFF_MS = 6 * 3_600_000;

/** A look-up has no answer. It never quotes the registry, whose words may hold a token. */
export class LookUpError extends Error {
  constructor(readonly fault: LookUpFault) {
    super(fault.message);
  }
}

export function registryFailed(message: string, fix = 'it is tried again'): LookUpError {
  return new LookUpError({ reason: 'RegistryFailed', message, fix });
}

export interface RegistryRequest {
  url: URL;
  method?: 'HEAD';
  accept?: string;
  /** Sent to the origin of `url`, and to no other. */
  authorization?: string;
}

/** A response, and where it came from after redirects. */
export interface Arrival {
  url: URL;
  response: Response;
}

function retryTime({ headers }: Response): number {
  const after = headers.get('retry-after')?.trim() ?? '';
  const wait = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return (
    Date.now() + Math.min(Number.isNaN(wait) ? DEFAULT_BACKOFF_MS : Math.max(wait, 1000), LONGEST_BACKOFF_MS)
  );
}

/** The requests of one look-up, under one limit of time and one of bytes. */
export class Exchange {
  private readonly signal: AbortSignal;

  constructor(
    private readonly settings: Pick<Config, 'registryHosts' | 'registryTimeout'>,
    private bytesLeft: number,
  ) {
    this.signal = AbortSignal.timeout(settings.registryTimeout);
  }

  /** Where a redirect, a next page or a token realm leads, if we may go there. */
  onward(from: URL, address: string): URL {
    const to = URL.canParse(address, from.href) ? new URL(address, from) : undefined;
    if (!to || to.username || to.password || !['https:', from.protocol].includes(to.protocol))
      throw registryFailed(`${from.host} points to an address that is malformed or less secure`);
    if (this.settings.registryHosts.includes(to.origin)) return to;
    throw new LookUpError({
      reason: 'HostNotAllowed',
      message: `${from.host} points to ${to.host}, which kube-ripple may not call`,
      fix: `add ${to.origin.replace('https://', '')} to the setting registryHosts`,
    });
  }

  async send({
    url: first,
    method,
    accept = 'application/json',
    authorization,
  }: RegistryRequest): Promise<Arrival> {
    let url = first;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const login = url.origin === first.origin && authorization;
      const headers = { 'user-agent': 'kube-ripple', accept, ...(login && { authorization: login }) };
      const response = await this.guarded(
        url,
        fetch(url, { method, headers, signal: this.signal, redirect: 'manual' }),
      );
      if (response.ok) return { url, response };
      await this.guarded(url, Promise.resolve(response.body?.cancel()));
      const { status } = response;
      if (status === 429 || (status === 503 && response.headers.has('retry-after')))
        throw new LookUpError({
          reason: 'RateLimited',
          message: `${url.host} asks us to slow down`,
          fix: 'poll less often, or use a login with a higher limit',
          retryAt: retryTime(response),
        });
      const location = status < 400 && response.headers.get('location');
      if (!location) return { url, response };
      url = this.onward(url, location);
    }
    throw registryFailed(`${first.host} redirects more than ${MAX_REDIRECTS} times`);
  }

  body({ url, response }: Arrival): Promise<Buffer> {
    const collect = async (): Promise<Buffer> => {
      const chunks: Uint8Array[] = [];
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        if ((this.bytesLeft -= chunk.length) < 0)
          throw registryFailed(`the answer of ${url.host} is too large`, 'delete old tags, or use a webhook');
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    };
    return this.guarded(url, collect());
  }

  private async guarded<Result>({ host }: URL, work: Promise<Result>): Promise<Result> {
    try {
      return await work;
    } catch (error) {
      if (error instanceof LookUpError) throw error;
      if (this.signal.aborted)
        throw registryFailed(
          `${host} did not answer within ${formatDuration(this.settings.registryTimeout)}`,
        );
      throw registryFailed(
        `${host} cannot be reached (${stringAt(error, ['cause', 'code']) ?? 'no answer'})`,
      );
    }
  }
}
