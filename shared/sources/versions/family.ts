import { sameContent } from '../../kube/objects/content.ts';
import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD } from '../../kube/objects/metadata.ts';
import { schemeOf } from './opt-in.ts';
import { reusable } from './scheme.ts';
import { readVersion, type Version } from './version.ts';

/** A source and its versions. Either may be missing. */
export interface Family {
  key: Key;
  source?: KubeObject;
  /** Highest sequence first. */
  versions: Version[];
}

/** Our versions among whole objects, highest sequence first. */
export function versionsAmong(objects: KubeObject[]): Version[] {
  return objects
    .flatMap((object) => (object.immutable === true ? (readVersion(object) ?? []) : []))
    .sort((one, other) => other.sequence - one.sequence || other.number - one.number);
}

/** The name of the version that `kube-ripple rollback` holds the source at. */
export function heldAt({ source }: Family): string | undefined {
  return (source && annotation(source, HOLD)) || undefined;
}

/** The existing version that ought to be current: the held one, or one with the source's content. */
export function wantedVersion(family: Family): Version | undefined {
  const { source, versions } = family;
  const scheme = schemeOf(source);
  if (!source || !scheme) return undefined;
  const held = heldAt(family);
  if (held) return versions.find(({ name }) => name === held);
  return reusable(versions, scheme).find(({ object }) => sameContent(object, source));
}

/** The version that workloads follow. Undefined while `version` is behind, so a stale or forged one never is. */
export function currentVersion(family: Family): Version | undefined {
  const wanted = wantedVersion(family);
  const leads =
    wanted && family.versions.every((other) => other === wanted || other.sequence < wanted.sequence);
  return leads && wanted.supersededAt === undefined ? wanted : undefined;
}
