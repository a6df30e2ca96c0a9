import { createHash } from 'node:crypto';
import { isPlainObject } from './fields.ts';

function withSortedKeys(_key: string, value: unknown): unknown {
  return isPlainObject(value)
    ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
    : value;
}

/** Hex SHA-256 of a JSON value, whatever its key order. Digests are stored: the recipe must not change. */
export function digest(value: unknown, length = 16): string {
  return createHash('sha256')
    .update(JSON.stringify(value ?? null, withSortedKeys))
    .digest('hex')
    .slice(0, length);
}

/** `name` if it fits in `limit` characters; else its start and a digest, which keeps it unique. */
export function shorten(name: string, limit: number): string {
  if (name.length <= limit) return name;
  return `${name.slice(0, limit - 11).replace(/[.-]+$/, '')}-${digest(name, 10)}`;
}

/** An object's name as a label value. */
export function labelValue(name: string): string {
  return shorten(name, 63);
}
