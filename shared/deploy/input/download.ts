import { InputError } from '../../kube/values/input-error.ts';
import { Exchange, type Limits, NoAnswer } from '../../outbound/exchange.ts';

export interface Download {
  url: URL;
  /** For messages. */
  name: string;
  accept?: string;
  /** Sent to the origin of `url`, and to no other. */
  token?: string;
}

/** Without the query, which may be a signature. */
export function shownUrl(url: URL): string {
  return url.origin + url.pathname;
}

function explained(name: string, { kind, message, to }: NoAnswer): Error {
  if (kind === 'unreachable') return new Error(`${name}: ${message}`);
  if (to)
    return new InputError(`${name}: redirects to ${to.origin}, which is not in the deployHosts setting`);
  return new InputError(
    `${name}: ${kind === 'too-large' ? 'the manifests are larger than deployMaxBytes' : message}`,
  );
}

/** Throws an InputError for what will not get better, and any other error for what may. */
export async function download({ url, name, accept, token }: Download, limits: Limits): Promise<Buffer> {
  const { ok, status, headers, body, retryAt } = await new Exchange(limits)
    .send({ url, headers: { accept, authorization: token && `Bearer ${token}` } })
    .catch((error: unknown) => {
      throw error instanceof NoAnswer ? explained(name, error) : error;
    });
  if (ok) return body;
  const isLimited = retryAt !== undefined || headers.get('x-ratelimit-remaining') === '0';
  if (status >= 500 || [408, 429].includes(status) || isLimited)
    throw new Error(`${name}: answered ${status}`);
  throw new InputError(`${name}: answered ${status}; check that it exists and that we may read it`);
}
