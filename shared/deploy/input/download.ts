import { formatDuration } from '../../kube/values/duration.ts';
import { InputError, messageOf } from '../../kube/values/input-error.ts';

const MAX_REDIRECTS = 5;

export interface Download {
  url: URL;
  /** For messages. */
  name: string;
  accept?: string;
  /** Sent to the origin of `url`, and to no other. */
  token?: string;
}

export interface Limits {
  /** Asked about each other origin that a redirect leads to. */
  allowsOrigin(origin: string): boolean;
  timeoutMs: number;
  /** Told of each piece of the body, after decompression. Throws when it is too much. */
  spend(bytes: number): void;
}

/** Without the query, which may be a signature. */
export function shownUrl(url: URL): string {
  return url.origin + url.pathname;
}

function redirectTarget(wanted: Download, from: URL, location: string, limits: Limits): URL {
  const to = URL.canParse(location, from.href) ? new URL(location, from) : undefined;
  if (!to || to.username || to.password || !['https:', from.protocol].includes(to.protocol))
    throw new InputError(`${wanted.name}: redirects to an address that is malformed or less secure`);
  if (to.origin !== wanted.url.origin && !limits.allowsOrigin(to.origin))
    throw new InputError(
      `${wanted.name}: redirects to ${to.origin}, which is not in the deployHosts setting`,
    );
  return to;
}

function refusal({ name }: Download, { status, headers }: Response): Error {
  const limited = headers.has('retry-after') || headers.get('x-ratelimit-remaining') === '0';
  if (status >= 500 || [408, 429].includes(status) || limited) return new Error(`answered ${status}`);
  return new InputError(`${name}: answered ${status}; check that it exists and that we may read it`);
}

async function follow(wanted: Download, limits: Limits, signal: AbortSignal): Promise<Buffer> {
  let { url } = wanted;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const token = url.origin === wanted.url.origin && wanted.token;
    const headers = {
      'user-agent': 'kube-ripple',
      accept: wanted.accept ?? '*/*',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const response = await fetch(url, { headers, signal, redirect: 'manual' });
    if (response.ok) {
      const chunks: Uint8Array[] = [];
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        limits.spend(chunk.length);
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    }
    await response.body?.cancel();
    const location = response.status < 400 && response.headers.get('location');
    if (!location) throw refusal(wanted, response);
    url = redirectTarget(wanted, url, location, limits);
  }
  throw new InputError(`${wanted.name}: redirects more than ${MAX_REDIRECTS} times`);
}

/** Throws an InputError for what will not get better, and any other error for what may. */
export async function download(wanted: Download, limits: Limits): Promise<Buffer> {
  const signal = AbortSignal.timeout(limits.timeoutMs);
  try {
    return await follow(wanted, limits, signal);
  } catch (error) {
    if (error instanceof InputError) throw error;
    const why = signal.aborted
      ? `not done within ${formatDuration(limits.timeoutMs)}`
      : messageOf((error instanceof Error && error.cause) || error);
    throw new Error(`${wanted.name}: ${why}`, { cause: error });
  }
}
