import type { SemVer } from 'semver';
import parse from 'semver/functions/parse.js';
import satisfies from 'semver/functions/satisfies.js';
import validRange from 'semver/ranges/valid.js';
import { matchesGlob } from '../kube/values/globs.ts';
import type { Fault } from '../kube/values/input-error.ts';
import { compileRegex } from '../kube/values/regex.ts';
import { isTag } from '../workloads/references/image.ts';

export const RULE_KINDS = ['tag', 'semver', 'pattern', 'regexp'] as const;
export const ORDERS = ['numerical', 'alphabetical'] as const;

/** `spec.follow`: which tags an Artifact takes. */
export interface TagRule {
  by: (typeof RULE_KINDS)[number];
  value: string;
  /** For `semver`: what follows the version in every tag. */
  suffix?: string;
  /** For `regexp`. Without it, the newest push wins. */
  order?: (typeof ORDERS)[number];
}

/** Signatures, attestations and SBOMs are pushed beside an image, under a tag made from its digest. */
export function isAttachment(tag: string): boolean {
  return /^sha256-[0-9a-f]{64}(\.\w+)?$/.test(tag);
}

/** A tag cannot hold `+`, so Helm and others write build metadata after `_`. */
const VERSION = /^[vV]?(\d+\.\d+)(\.\d+)?((?:\.\d+)*)(-[a-zA-Z\d.-]+)?(_[\w.-]+)?$/;

function withoutLeadingZeros(text: string): string {
  return text.replace(/(?<![a-uw-z\d])0+(?=\d+(?![a-z\d]))/gi, '');
}

/** As people read it: `1.6`, `24.04` and `1.2.3.4` count. A lone number does not: it is as likely a date or a commit. */
export function versionOf(tag: string): SemVer | undefined {
  const [, start, patch = '.0', more = '', prerelease = '', build = ''] = VERSION.exec(tag) ?? [];
  if (start === undefined) return undefined;
  const rest = (more + build.replaceAll('_', '.')).slice(1);
  return parse(withoutLeadingZeros(start + patch + prerelease) + (rest && `+${rest}`)) ?? undefined;
}

/** What a tag is ordered by: its group `compare`, or else all of it. Undefined if it does not match. */
export function comparedPart(source: string, tag: string): string | undefined {
  const expression = compileRegex(source);
  const matcher = expression?.matcher(tag);
  if (!expression || !matcher?.find()) return undefined;
  return 'compare' in expression.namedGroups() ? (matcher.group('compare') ?? '') : tag;
}

function versionUnder({ suffix = '' }: TagRule, tag: string): SemVer | undefined {
  return tag.endsWith(suffix) ? versionOf(tag.slice(0, tag.length - suffix.length)) : undefined;
}

/** Flux and Argo CD Image Updater also join conditions with commas, leave versions out with `!=`, and turn `>=` round. */
function alternativesIn(text: string): { range: string; except: string[] }[] {
  const EXCEPT = /!=\s*([^\s,]+)/g;
  return withoutLeadingZeros(text)
    .split('||')
    .map((one) => ({
      range: one
        .replace(EXCEPT, '')
        .replaceAll(',', ' ')
        .replace(/=([<>])/g, '$1='),
      except: [...one.matchAll(EXCEPT)].map(([, version = '']) => version),
    }));
}

/** As in those tools, a bound that ends in `-0` lets every prerelease in. */
function isInRange(version: SemVer | string, text: string): boolean {
  return alternativesIn(text).some(({ range, except }) => {
    const options = { includePrerelease: /-0(\s|$)/.test(range.replace(/<=?\s*\S+/g, '')) };
    return satisfies(version, range, options) && !except.some((one) => satisfies(version, one, options));
  });
}

/** `-alpine` in a range would be read as a prerelease, so that the plain image of each version beat it. */
function variantIn(range: string): string | undefined {
  return /\d(-(?!\d|(a|b|m|alpha|beta|rc|pre|preview|dev|next|canary|nightly|snapshot)(?![a-z]))[a-z][\w.-]*)/i.exec(
    range,
  )?.[1];
}

function whyNotInRange(rule: TagRule, tag: string): string | undefined {
  const { value, suffix = '' } = rule;
  if (!tag.endsWith(suffix)) return `it does not end in ${suffix}`;
  const version = versionUnder(rule, tag);
  if (!version) return 'it is not a version of two or more numbers';
  if (isInRange(version, value)) return undefined;
  return isInRange(`${version.major}.${version.minor}.${version.patch}`, value)
    ? `-${version.prerelease.join('.')} makes it a prerelease; for a variant, set spec.follow.suffix`
    : `it is outside ${value}`;
}

/** Undefined if the rule takes the tag. */
export function whyPassedOver(rule: TagRule, tag: string): string | undefined {
  const { by, value, order } = rule;
  if (by === 'tag') return tag === value ? undefined : `it is not ${value}`;
  if (isAttachment(tag)) return 'it is a signature or an attestation';
  if (by === 'semver') return whyNotInRange(rule, tag);
  const part = by === 'regexp' ? comparedPart(value, tag) : matchesGlob(value, tag) ? tag : undefined;
  if (part === undefined) return `it does not match ${value}`;
  return order === 'numerical' && !/^\d+(\.\d+)*$/.test(part) ? `"${part}" is not a number` : undefined;
}

export function matchesRule(rule: TagRule, tag: string): boolean {
  return whyPassedOver(rule, tag) === undefined;
}

/** Whether the tags alone say which is best. Otherwise the time of the push does. */
export function ordersTags({ by, order }: TagRule): boolean {
  return by === 'semver' || order !== undefined;
}

export function compareText(one: string, other: string): number {
  return Number(one > other) - Number(one < other);
}

/** Above 0 if `one` is the higher of two tags that the rule takes. */
export function compareTags(rule: TagRule, one: string, other: string): number {
  if (rule.by === 'semver') {
    const [first, second] = [versionUnder(rule, one), versionUnder(rule, other)];
    return first && second ? first.compare(second) || first.compareBuild(second) : 0;
  }
  if (!rule.order) return 0;
  // Padded, since a timestamp may be too long for a number.
  const keyOfTag = (tag: string): string => {
    const part = comparedPart(rule.value, tag) ?? '';
    return rule.order === 'numerical' ? part.replace(/\d+/g, (digits) => digits.padStart(128, '0')) : part;
  };
  return compareText(keyOfTag(one), keyOfTag(other));
}

/** Of two spellings of one version the longer wins, since `1.6` moves on and `1.6.0` does not. */
export function highestTag(rule: TagRule, tags: readonly string[]): string | undefined {
  const beats = (tag: string, best: string): boolean =>
    (compareTags(rule, tag, best) || tag.length - best.length || compareText(tag, best)) > 0;
  return tags
    .filter((tag) => matchesRule(rule, tag))
    .reduce<string | undefined>(
      (best, tag) => (best === undefined || beats(tag, best) ? tag : best),
      undefined,
    );
}

export function describeRule({ by, value, suffix, order }: TagRule): string {
  return `${by} ${value}${suffix ? ` with suffix ${suffix}` : ''}${order ? ` in ${order} order` : ''}`;
}

export function isTagPattern(text: string): boolean {
  return /^[\w.*?-]+$/.test(text);
}

const CHECKS: Record<TagRule['by'], { passes(value: string): unknown; is: string; fix: string }> = {
  tag: { passes: isTag, is: 'a tag', fix: 'for wildcards, use spec.follow.pattern' },
  semver: {
    passes: (value) =>
      alternativesIn(value).every(({ range, except }) => [range, ...except].every((one) => validRange(one))),
    is: 'a range',
    fix: 'write one like ^1.4 or ">=1.4 <2"',
  },
  pattern: {
    passes: isTagPattern,
    is: 'a pattern',
    fix: 'write the characters of a tag, with * and ? as wildcards',
  },
  regexp: {
    passes: compileRegex,
    is: 'a regular expression',
    fix: String.raw`write one in RE2's syntax, like ^main-(?P<compare>\d+)$`,
  },
};

/** Why the rule can match nothing, if so. */
export function ruleFault({ by, value, suffix }: TagRule): Fault | undefined {
  const check = CHECKS[by];
  if (!value || !check.passes(value))
    return { message: `spec.follow.${by}: "${value}" is not ${check.is}`, fix: check.fix };
  const variant = by === 'semver' ? variantIn(value) : undefined;
  if (variant)
    return {
      message: `spec.follow.semver: "${value}" would take tags without ${variant} too`,
      fix: `write "${value.replaceAll(variant, '')}", and set spec.follow.suffix to ${variant}`,
    };
  return suffix === undefined || /^[\w.-]+$/.test(suffix)
    ? undefined
    : { message: `spec.follow.suffix: "${suffix}" is not the end of a tag`, fix: 'write one like -alpine' };
}

/** The version that a tag starts with, as in `17-alpine`. A lone number of over three digits is more likely a date or a commit. */
function leadingVersion(tag: string): SemVer | undefined {
  const [, start] = /^v?(\d+(?:\.\d+)+|\d{1,3})(?![a-z\d])/i.exec(tag) ?? [];
  return start === undefined ? undefined : versionOf(start.includes('.') ? start : `${start}.0`);
}

/** Whether going from `tag` to `other` is known to be going down. Where the rule takes both, only its own order counts. */
export function isAbove(rule: TagRule | undefined, tag: string, other: string): boolean {
  if (rule && matchesRule(rule, tag) && matchesRule(rule, other)) return compareTags(rule, tag, other) > 0;
  const [first, second] = [leadingVersion(tag), leadingVersion(other)];
  return first !== undefined && second !== undefined && first.compare(second) > 0;
}
