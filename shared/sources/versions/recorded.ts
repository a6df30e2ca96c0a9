import { sameContent } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { describeValue, type RolloutSpec, type Value, versionsNamedBy } from '../stages/spec.ts';
import { type Locate, versionOfValue } from '../stages/staging.ts';
import { fingerprintOf, hasOwnContent } from './contents.ts';
import type { Family } from './family.ts';
import { followsGap } from './numbering.ts';
import type { Version } from './version.ts';

// Anybody who may write config can delete a version, or put other content under its name. So a record keeps a digest of
// each version that it names, and only that content counts.

type Digests = RolloutSpec['digests'];

const idIn = ({ kind }: KubeObject, version: string | undefined): string => `${kind}/${version ?? ''}`;

/** The family without the versions that are not what the record knew under their names. */
export function asRecorded(source: KubeObject, family: Family, digests: Digests = {}): Family {
  const isTrue = (version: Version): boolean => {
    const known = digests[idIn(source, version.name)];
    return known === undefined || known === fingerprintOf(version);
  };
  return { ...family, versions: family.versions.filter(isTrue) };
}

/** The value, under the name of a version that has its content. Undefined if there is none. */
export function locator(source: KubeObject, versions: Version[], digests: Digests = {}): Locate {
  const twins = new Map<Value, Value | undefined>();
  return (value) => {
    const known = value && digests[idIn(source, value.version)];
    if (!known || versionOfValue(versions, value)) return value;
    if (twins.has(value)) return twins.get(value);
    const twin = versions.find((version) => hasOwnContent(version) && fingerprintOf(version) === known);
    return twins.set(value, twin && { ...value, version: twin.name }).get(value);
  };
}

/** With a digest of each version that it names. One that was noted never changes. */
export function withDigests(spec: RolloutSpec, source: KubeObject, versions: Version[] = []): RolloutSpec {
  const entries = versionsNamedBy(spec).flatMap((name) => {
    const version = versionOfValue(versions, { version: name });
    const known = spec.digests?.[idIn(source, name)] ?? (version && fingerprintOf(version));
    return known ? [[idIn(source, name), known] as const] : [];
  });
  return { ...spec, digests: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}

/** A Secret's digest cannot be tested without its version, so content that was there when that was lost may be what failed. */
export function mayBeRejected(
  source: KubeObject,
  versions: Version[],
  current: Version | undefined,
  spec?: RolloutSpec,
): Fault | undefined {
  if (source.kind !== SECRETS.kind || !spec || !current || !followsGap(current)) return undefined;
  const versionOf = (value?: Value): Version | undefined => versionOfValue(versions, value);
  const isKnown = [spec.stable, spec.candidate]
    .map(versionOf)
    .some((one) => one && sameContent(one.object, current.object));
  const lost = spec.rejected.find((value) => !versionOf(value));
  return lost && !isKnown
    ? {
        message: `its content may be that of ${describeValue(lost)}, which was rejected and is gone`,
        fix: 'restore that version, or edit the source again',
      }
    : undefined;
}
