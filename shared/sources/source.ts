import type { Content } from '../kube/objects/content.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { ARTIFACTS } from '../kube/objects/resources.ts';
import { readArtifact } from './artifacts/artifact.ts';
import { artifactValues } from './artifacts/values.ts';
import type { RolloutRecord } from './stages/record.ts';
import { isStaged, type Offer, offerTo, type Staging, stagingOf } from './stages/staging.ts';
import type { Values } from './values.ts';
import type { Family } from './versions/family.ts';
import { asRecorded } from './versions/recorded.ts';
import { configValues } from './versions/values.ts';
import type { Version } from './versions/version.ts';

/** Something that others follow: a ConfigMap, a Secret, a ReplicatedConfigMap or an Artifact. */
export interface Source extends Values {
  object: KubeObject;
  /** The newest first. Read only if it is staged or held. An Artifact has none. */
  versions: Version[];
  /** Set if it is staged or held. Then ask `offerTo` what a target may have. */
  staging?: Staging;
}

/** `family`: its versions, where they were read. */
export function toSource(object: KubeObject, record?: RolloutRecord, read?: Family): Source {
  const family = read && asRecorded(object, read, record?.spec.digests);
  const isUnderRollout = isStaged(object, record);
  const own =
    object.kind === ARTIFACTS.kind
      ? artifactValues(readArtifact(object))
      : configValues(object, family, isUnderRollout, record?.spec);
  // A group is held as a whole, in its record.
  const values =
    isUnderRollout && record?.group
      ? { ...own, hold: record.spec.held ? { value: record.spec.stable } : undefined }
      : own;
  const staging =
    isUnderRollout || values.hold
      ? stagingOf(object, isUnderRollout ? record : undefined, values)
      : undefined;
  return { ...values, object, versions: family?.versions ?? [], staging };
}

/** The content for one namespace; undefined if what is there must stay. `isIntact`: it holds something that we wrote. */
export function contentFor(
  source: Source,
  staging: Staging,
  namespace: string,
  isIntact: boolean,
): Offer & { content?: Content } {
  const offer = offerTo(staging, [namespace]);
  return { ...offer, content: source.contentOf(offer.value ?? (isIntact ? undefined : offer.stable)) };
}
