import type { SemVer } from 'semver';
import { matchesGlob } from '../../kube/values/globs.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { compileRegex } from '../../kube/values/regex.ts';
import { comparedPart, compareText, versionOf } from '../../registries/tag-rule.ts';

/** One value of `keel.sh/policy`. */
export interface KeelPolicy {
  /** Whether a push of `next` moves what runs `current`. If the two are one tag, that is a restart. */
  takes(current: string, next: string): boolean;
  /** The tag that a poll moves to, if any. Missing if the policy keeps its tag, and polls its digest. */
  choose?(current: string, tags: string[]): string | undefined;
  /** Why polling cannot serve what runs this tag. */
  cannotPoll?(current: string): string | undefined;
}

export interface KeelOptions {
  matchTag: boolean;
  matchPreRelease: boolean;
}

/** Keel's versions have one to three numbers. */
function keelVersion(tag: string): SemVer | undefined {
  if (!/^v?\d+(\.\d+){0,2}(-[a-zA-Z\d.-]+)?$/.test(tag)) return undefined;
  return versionOf(tag.replace(/^(v?\d+)(?=$|-)/, '$1.0'));
}

function highest(tags: string[], compare: (one: string, other: string) => number): string | undefined {
  return tags.reduce<string | undefined>(
    (best, tag) => (best === undefined || compare(tag, best) > 0 ? tag : best),
    undefined,
  );
}

function compareVersions(one: string, other: string): number {
  const [first, second] = [keelVersion(one), keelVersion(other)];
  return first && second ? first.compare(second) : 0;
}

function semverPolicy(level: string, { matchPreRelease }: KeelOptions): KeelPolicy {
  const isVersion = (tag: string): boolean => tag.includes('.') && keelVersion(tag) !== undefined;
  const takes = (current: string, next: string): boolean => {
    if (current === 'latest') return true;
    const [from, to] = [keelVersion(current), keelVersion(next)];
    if (!from || !to || !isVersion(next) || from.compare(to) >= 0) return false;
    if (level === 'all') return true;
    if (matchPreRelease && from.comparePre(to) !== 0) return false;
    return level === 'major' || (from.major === to.major && (level === 'minor' || from.minor === to.minor));
  };
  return {
    takes,
    choose: (current, tags) =>
      highest(
        tags.filter((tag) => isVersion(tag) && takes(current, tag)),
        compareVersions,
      ),
  };
}

const FORCE: KeelPolicy = {
  takes: (current, next) =>
    current === next || !keelVersion(current) || !keelVersion(next) || compareVersions(next, current) > 0,
  choose: (current, tags) =>
    highest(
      tags.filter((tag) => compareVersions(tag, current) > 0),
      compareVersions,
    ),
  cannotPoll: (current) =>
    keelVersion(current) ? undefined : `${current} is no version, so no tag is known to be newer`,
};

/** `partOf`: what a tag is sorted by, as text; undefined if it does not match. */
function highestAsText(partOf: (tag: string) => string | undefined): Required<KeelPolicy>['choose'] {
  const compare = (one: string, other: string): number => compareText(partOf(one) ?? '', partOf(other) ?? '');
  return (current, tags) =>
    highest(
      tags.filter((tag) => compare(tag, current) > 0),
      compare,
    );
}

/** Undefined for `never`. */
export function readKeelPolicy(text: string, options: KeelOptions): KeelPolicy | undefined {
  if (text === '' || text === 'never') return undefined;
  if (['all', 'major', 'minor', 'patch'].includes(text)) return semverPolicy(text, options);
  if (text === 'force') return options.matchTag ? { takes: (current, next) => current === next } : FORCE;
  // Keel's globs have no wildcard but the star.
  const [, glob] = /^glob:([^:?]+)$/.exec(text) ?? [];
  if (glob !== undefined) {
    const takes = (current: string, next: string): boolean => matchesGlob(glob, next) && next > current;
    return {
      takes,
      choose: (current, tags) =>
        highest(
          tags.filter((tag) => takes(current, tag)),
          compareText,
        ),
    };
  }
  const [, source] = /^regexp:(.{1,256})$/.exec(text) ?? [];
  if (source === undefined || !compileRegex(source))
    throw new InputError(
      `keel.sh/policy: "${text.slice(0, 80)}" is not a policy`,
      'write patch, minor, major, all, force, never, glob:PATTERN or regexp:PATTERN',
    );
  const partOf = (tag: string): string | undefined => comparedPart(source, tag);
  return { takes: (_, next) => partOf(next) !== undefined, choose: highestAsText(partOf) };
}
