import type { Family } from './family.ts';
import { retentionOf, schemeOf } from './source.ts';
import type { Version } from './version.ts';

/** The superseded versions beyond the number to keep, each with what is left of its grace. */
export function surplusVersions(
  family: Family,
  now: number,
  graceMs: number,
): { version: Version; waitMs: number }[] {
  const { source, versions } = family;
  const scheme = schemeOf(source);
  const keep = source && scheme ? retentionOf(source, scheme).keep : 0;
  // The highest number stays with its source, so that no name is ever given to other content.
  const numbers = versions.filter((version) => version.scheme === scheme).map(({ number }) => number);
  const isHighest = (version: Version): boolean =>
    version.scheme === scheme && numbers.every((number) => number <= version.number);
  return versions
    .slice(keep)
    .filter((version) => !isHighest(version))
    .flatMap((version) =>
      version.supersededAt === undefined
        ? []
        : { version, waitMs: Math.max(0, version.supersededAt + graceMs - now) },
    );
}
