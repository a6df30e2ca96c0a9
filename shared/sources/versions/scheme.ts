import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { shorten } from '../../kube/values/digest.ts';
import { parseFlag } from '../../kube/values/text.ts';

export const KAPP_VERSIONED = 'kapp.k14s.io/versioned';
export const KAPP_NUM_VERSIONS = 'kapp.k14s.io/num-versions';
export const SPINNAKER_VERSIONED = 'strategy.spinnaker.io/versioned';
export const SPINNAKER_HISTORY = 'strategy.spinnaker.io/max-version-history';

/** What a replicated copy carries over from its source. */
export const VERSIONING_ANNOTATIONS = [
  KAPP_VERSIONED,
  KAPP_NUM_VERSIONS,
  SPINNAKER_VERSIONED,
  SPINNAKER_HISTORY,
];

/** On each version that `version` made: its source's name, as a label value. */
export const VERSION_OF = 'kube-ripple.dev/version-of';

export interface Scheme {
  name: 'kapp' | 'spinnaker';
  firstNumber: number;
  suffix(number: number): string;
  /** Whether content that comes back makes its old version current again. */
  reusesVersions: boolean;
  keepAnnotation: string;
  keepByDefault: number;
}

export const KAPP: Scheme = {
  name: 'kapp',
  firstNumber: 1,
  suffix: (number) => `-ver-${number}`,
  reusesVersions: false,
  keepAnnotation: KAPP_NUM_VERSIONS,
  keepByDefault: 5,
};

export const SPINNAKER: Scheme = {
  name: 'spinnaker',
  firstNumber: 0,
  suffix: (number) => `-v${String(number).padStart(3, '0')}`,
  reusesVersions: true,
  keepAnnotation: SPINNAKER_HISTORY,
  keepByDefault: Infinity,
};

/** Leaves room for any suffix, so that all versions of a long name share one stem. */
const LONGEST_STEM = 253 - '-ver-999999999'.length;

/** The scheme that an object's annotations ask for. kapp's counts whatever its value, as in kapp. */
export function requestedScheme(object: KubeObject): Scheme | undefined {
  if (annotation(object, KAPP_VERSIONED) !== undefined) return KAPP;
  return parseFlag(annotation(object, SPINNAKER_VERSIONED) ?? '') ? SPINNAKER : undefined;
}

export function stemOf(sourceName: string): string {
  return shorten(sourceName, LONGEST_STEM);
}

export function versionName(sourceName: string, scheme: Scheme, number: number): string {
  return stemOf(sourceName) + scheme.suffix(number);
}

/** Reads a name that `versionName` could have made. */
export function parseVersionName(name: string): { stem: string; scheme: Scheme; number: number } | undefined {
  const [suffix, kapp, digits] = /-v(er-)?(\d{1,9})$/.exec(name) ?? [];
  const scheme = kapp ? KAPP : SPINNAKER;
  const number = Number(digits);
  if (suffix === undefined || suffix === name || scheme.suffix(number) !== suffix) return undefined;
  return { stem: name.slice(0, -suffix.length), scheme, number };
}

/** The name of the next version: numbered above every name among `taken` that a version of this source could have. */
export function nextVersionName(sourceName: string, scheme: Scheme, taken: readonly string[]): string {
  const highest = taken
    .flatMap((name) => parseVersionName(name) ?? [])
    .filter((parsed) => parsed.scheme === scheme && parsed.stem === stemOf(sourceName))
    .reduce((number, parsed) => Math.max(number, parsed.number), scheme.firstNumber - 1);
  return versionName(sourceName, scheme, highest + 1);
}

/** The versions that content may make current again with no new number: the highest alone, or all of them. */
export function reusable<Numbered extends { scheme: Scheme; number: number }>(
  versions: Numbered[],
  scheme: Scheme,
): Numbered[] {
  const byNumber = versions
    .filter((version) => version.scheme === scheme)
    .sort((one, other) => one.number - other.number);
  return scheme.reusesVersions ? byNumber : byNumber.slice(-1);
}

/** A value is called by its source's name for it, wherever it is shown. */
export function nameInCopy(atSource: string, here: string): string {
  return atSource === here ? here : `${atSource} (here ${here})`;
}
