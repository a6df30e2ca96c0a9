import { contentOf } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { configKind, identifies, PODS } from '../../kube/objects/resources.ts';
import { earliest, lastWrittenAt } from '../../runtime/plan.ts';
import { GROUP_VALUE } from '../../sources/stages/group.ts';
import { kindAndName, stableOf } from '../../sources/stages/staging.ts';
import { type Family, heldAt } from '../../sources/versions/family.ts';
import type { Version } from '../../sources/versions/version.ts';
import { readStamp, sourceId } from '../../workloads/marks.ts';
import { missingKey, type Reference } from '../../workloads/references/references.ts';
import { type BindingInputs, type Decision, moves } from './decision.ts';

/** Whether Pods must not simply read what the source has now: it is staged, or held. */
export function isGated(family: Family, inputs: BindingInputs): boolean {
  return (
    heldAt(family) !== undefined ||
    (family.source !== undefined && inputs.stagings?.has(kindAndName(family.source)) === true)
  );
}

export function familyOf(id: string, { families }: BindingInputs): Family | undefined {
  return families.find(({ key }) => id.endsWith(key.name) && sourceId(configKind(key), key.name) === id);
}

/** The workload that a Pod comes from, and what the binder says of it. A bare Pod is its own. */
export interface Origin {
  object: KubeObject;
  decisions: Decision[];
}

/** A version is marked as superseded a moment after its copy is written. */
const MARKED_WITHIN_MS = 5000;

const groupOf = ({ source }: Family): string | undefined =>
  source && annotation(source, GROUP_VALUE)?.split(' ')[0];

/**
 * The copies of a group change one by one, and a template that names no version of one is older than that. So its Pods get
 * what was current as their workload was made, or if that was between two writes, when the copies last agreed.
 */
function versionBeside(
  { metadata }: KubeObject,
  family: Family,
  { families }: BindingInputs,
): string | undefined {
  const together = families.filter((one) => groupOf(one) === groupOf(family));
  const agreedAt = earliest(together.map(({ source }) => lastWrittenAt([source]))) ?? Infinity;
  const at = Math.min(Date.parse(metadata.creationTimestamp ?? ''), agreedAt + MARKED_WITHIN_MS);
  return family.versions.findLast(({ supersededAt = Infinity }) => supersededAt > at)?.name;
}

function stableVersion({ source }: Family, { stagings }: BindingInputs): string | undefined {
  const staging = source && stagings?.get(kindAndName(source));
  return staging && stableOf(staging)?.version;
}

/** For a Pod whose template names no version. An old ReplicaSet has such Pods while a new one tries the candidate. */
function unstampedVersion(
  id: string,
  family: Family,
  { object, decisions }: Origin,
  inputs: BindingInputs,
): string | undefined {
  const decision = decisions.find((one) => one.id === id);
  // A bare Pod starts once, so it gets whatever is due now.
  if (identifies(object, PODS)) return decision?.target;
  if (decision && !heldAt(family) && groupOf(family)) return versionBeside(object, family, inputs);
  if (!isGated(family, inputs) || decision?.reason === 'HoldNotFollowed') return undefined;
  if (decision?.target !== undefined && !moves(decision) && readStamp(object)[id] === undefined)
    return decision.target;
  return heldAt(family) ?? stableVersion(family, inputs);
}

/** The version that a Pod should read through the fields that name the source `id`. Undefined: the source itself. */
export function versionForPod(
  pod: KubeObject,
  [id, fields]: [string, Reference[]],
  origin: Origin,
  inputs: BindingInputs,
): Version | undefined {
  const family = familyOf(id, inputs);
  if (!family) return undefined;
  const named = (name: string | undefined): Version | undefined =>
    family.versions.find((one) => one.name === name);
  const version = named(readStamp(pod)[id]) ?? named(unstampedVersion(id, family, origin, inputs));
  // Without a key that it requires, the Pod could never start.
  return version && missingKey(fields, contentOf(version.object)) === undefined ? version : undefined;
}
