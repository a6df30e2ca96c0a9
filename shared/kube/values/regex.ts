import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';

const compiled = new LRUCache<string, RE2JS>({ max: 200, memoMethod: (pattern) => RE2JS.compile(pattern) });

/** Tenants write these patterns, so they run on a linear-time engine. Undefined for one that is not RE2. */
export function compileRegex(pattern: string): RE2JS | undefined {
  try {
    return compiled.memo(pattern);
  } catch {
    return undefined;
  }
}
