import { createHmac } from 'node:crypto';
import { isSameSecret, senderFault } from '../../shared/runtime/delivery/receive.ts';
import type { SignedRequest } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';

/** The webhook's name, and what follows it. Read from the end, since a platform may put the function's name in front. */
export function routeOf(path: string): { webhook?: string; secret?: string } {
  const [last, before] = path.split('/').filter(Boolean).reverse();
  return before === 'registry' ? { webhook: before, secret: last } : { webhook: last };
}

function presentedIn(authorization = ''): string {
  const [, scheme = '', value = ''] = /^(Bearer|Basic) +(.*)$/i.exec(authorization) ?? [];
  return scheme.toLowerCase() === 'basic'
    ? Buffer.from(value, 'base64')
        .toString()
        .replace(/^[^:]*:/, '')
    : value;
}

/**
 * Why a caller may not report, or undefined if it may. Only `ingestToken` is taken from a URL or as a signing key,
 * so that no registry need hold the token that can deploy.
 */
export function reporterFault(config: Config, { path, headers, body }: SignedRequest): string | undefined {
  const { ingestToken, token } = config;
  const { secret } = routeOf(path);
  const signature = headers['x-hub-signature-256'];
  if (ingestToken === undefined) {
    const fault = senderFault(config, headers.authorization);
    return fault && (secret ?? signature)
      ? 'signatures and secret URLs need a token of their own; set RIPPLE_INGEST_TOKEN'
      : fault;
  }
  // Whoever sets this token means to let registries in, so the platform no longer vouches for callers.
  const proofs = [
    [presentedIn(headers.authorization), ingestToken],
    [presentedIn(headers.authorization), token],
    [secret, ingestToken],
    [secret, encodeURIComponent(ingestToken)],
    [signature, `sha256=${createHmac('sha256', ingestToken).update(body).digest('hex')}`],
  ];
  return proofs.some(
    ([given, wanted]) =>
      typeof given === 'string' && typeof wanted === 'string' && isSameSecret(given, wanted),
  )
    ? undefined
    : 'the token or signature is missing or wrong; send "Authorization: Bearer <ingestToken>"';
}
