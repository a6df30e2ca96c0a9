import { createHash, timingSafeEqual } from 'node:crypto';
import type { Config } from './config.ts';

function hash(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** Why a caller may not give commands, or undefined if it may. The comparison takes constant time. */
export function senderFault(
  config: Pick<Config, 'token' | 'trustPlatform'>,
  authorization: string | undefined,
): string | undefined {
  if (config.trustPlatform) return undefined;
  if (!config.token) return 'no token is configured, so commands and webhooks are refused; set RIPPLE_TOKEN';
  const presented = /^Bearer +(.*)$/i.exec(authorization ?? '')?.[1] ?? '';
  return timingSafeEqual(hash(presented), hash(config.token))
    ? undefined
    : 'the token is missing or wrong; send "Authorization: Bearer <token>"';
}
