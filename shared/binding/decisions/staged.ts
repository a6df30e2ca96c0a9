import { contentOf, sameContent } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { CRON_JOBS } from '../../kube/objects/resources.ts';
import { isRestored } from '../../kube/objects/restore.ts';
import { type Assessment, CURRENT } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { imageId } from '../../sources/artifacts/claims.ts';
import { wasRolledBack } from '../../sources/stages/spec.ts';
import {
  AWAITS_ADMISSION,
  kindAndName,
  NO_VERSION,
  type Offer,
  offerTo,
  ROLLED_BACK_COPY,
  stableOf,
  type Staging,
  versionOfValue,
} from '../../sources/stages/staging.ts';
import { currentVersion, type Family } from '../../sources/versions/family.ts';
import { followsGap } from '../../sources/versions/numbering.ts';
import type { Version } from '../../sources/versions/version.ts';
import { kindOf, podTemplatePath } from '../../workloads/kinds.ts';
import { readBinding, readStamp, rolledAtOf } from '../../workloads/marks.ts';
import { isMounted } from '../../workloads/references/read-by-pods.ts';
import { missingKey, type Reference } from '../../workloads/references/references.ts';
import { revertAdvice } from '../mode.ts';
import { decideConfig, type Use } from './config.ts';
import { behindIfMoving, type BindingInputs, type Decision, keysReadBy, moves, readAs } from './decision.ts';
import { decideImages } from './image.ts';
import { containersDueBy, releasedVersion, releaseLabels } from './release.ts';

// Where a source is staged, a workload follows what the rollout offers it, and not the newest version or image.

const AWAITS_FIRST_BINDING = { message: 'it is first bound with the next change', ...CURRENT };
const AWAITS_RESTORE = {
  state: 'behind',
  reason: 'AwaitingVersion',
  message: 'it comes from a backup and was rolled back, and the versions of that backup have yet to come',
  fix: 'restore them, or name a version in its manifest',
} as const;

export function offerFor(workload: KubeObject, staging: Staging): Offer & { awaitsFirstBinding: boolean } {
  const names = [workload.metadata.namespace ?? '', kindAndName(workload)];
  const isAdmitted = names.some((name) => staging.admitted.has(name));
  const awaitsFirstBinding =
    !isAdmitted && !staging.hold && staging.spec.unbound.includes(kindAndName(workload));
  return { ...offerTo(staging, names), awaitsFirstBinding };
}

/** Leaves the fields, except that a re-apply gets back what was bound. */
function staying(decision: Decision, bound: string | undefined, why: Assessment): Decision {
  const { id, fields, value, artifact } = decision;
  return behindIfMoving({ id, fields, value, artifact, ...why, target: bound });
}

function withOffer(decision: Decision, { lag, isRollback }: Offer): Decision {
  return { ...decision, isRollback, ...(decision.state === 'current' && lag) };
}

/** The marks that `replicate` leaves on the copies of a staged source. */
function asCopy(decision: Decision, { source }: Family, use: Use): Decision {
  const has = (mark: string): boolean => source !== undefined && annotation(source, mark) !== undefined;
  if (use.last.stamped !== undefined) return { ...decision, isRollback: has(ROLLED_BACK_COPY) };
  return has(AWAITS_ADMISSION) && moves(decision)
    ? staying(decision, undefined, AWAITS_FIRST_BINDING)
    : decision;
}

export function stagingFor({ source }: Family, inputs: BindingInputs): Staging | undefined {
  return source && !pauseOn(source) ? inputs.stagings?.get(kindAndName(source)) : undefined;
}

/** A workload that is being created beside its source's first content has nothing else that it could get. */
function firstContent(workload: KubeObject, family: Family, { spec }: Staging): Version | undefined {
  return !spec.stable && !workload.metadata.uid && family.versions.length === 1
    ? currentVersion(family)
    : undefined;
}

/** A restored workload that was rolled back, while what it went from or to may be still to come from the same backup. */
function awaitsRestore(workload: KubeObject, family: Family, { last }: Use, recentSince = Infinity): boolean {
  const madeAt = Date.parse(workload.metadata.creationTimestamp ?? '');
  if (!last.rolledBack || !(madeAt > rolledAtOf(workload))) return false;
  const names = family.versions.map(({ name }) => name);
  const isWhole =
    names.some((name) => last.wasLastBound(name)) && (!last.stamped || names.includes(last.stamped));
  const current = currentVersion(family);
  const wasEdited = current && !followsGap(current) && !isRestored(current.object);
  return !isWhole && (madeAt > recentSince || !wasEdited);
}

/** A running Pod sees an edit of what it mounts at once, so it cannot wait for its turn on the source's own name. */
export function mustLeavePlainName(fields: Reference[], staging: Staging | undefined): boolean {
  return staging?.spec.bindsMounts === true && fields.some(isMounted);
}

function decideOffered(workload: KubeObject, family: Family, use: Use, staging: Staging): Decision {
  const unstaged = decideConfig(family, use);
  const offer = offerFor(workload, staging);
  const bound = family.versions.find(({ name }) => name === use.last.stamped)?.name;
  const value = offer.value ?? (bound ? undefined : offer.stable);
  const version = versionOfValue(family.versions, value) ?? firstContent(workload, family, staging);
  if (!version) return staying(unstaged, bound, offer.lag ?? NO_VERSION);
  const key = missingKey(use.fields, contentOf(version.object));
  if (key !== undefined) {
    const fault = {
      message: `${version.name} lacks the key ${key}, which it requires`,
      fix: 'add the key, or stop reading it',
    };
    return staying(unstaged, bound, { state: 'blocked', reason: 'MissingKey', ...fault });
  }
  if (bound || !offer.awaitsFirstBinding || mustLeavePlainName(use.fields, staging))
    return withOffer(decideConfig(family, use, version), offer);
  // Opting in rolls nothing. Its new Pods get stable from `admit`, and its template does when it next changes.
  const fields = readAs(use.fields, family.key.name, version.name);
  const decision = decideConfig(family, { ...use, fields }, version);
  return { ...decision, value: unstaged.value, ...(offer.lag ?? AWAITS_FIRST_BINDING) };
}

/** Undefined if the rollout has something newer for it than the version that it was released with. */
function decideReleased(
  workload: KubeObject,
  family: Family,
  use: Use,
  staging: Staging,
): Decision | undefined {
  const released = releasedVersion(workload, use.id, family.versions);
  if (!released) return undefined;
  const { value } = offerFor(workload, staging);
  const offered = versionOfValue(family.versions, value);
  const isAdmitted = !staging.hold && value !== undefined && value !== stableOf(staging);
  const isSame = offered && sameContent(offered.object, released.object, keysReadBy(use.fields));
  if (isAdmitted || isSame || (!value && released !== currentVersion(family))) return undefined;
  const decision = decideConfig(family, use, released);
  if (moves(decision)) return { ...decision, reason: 'Released' };
  if (decision.reason === 'RolledBack') return decision;
  const message = `it keeps ${released.name}, which was applied together with its containers`;
  if (staging.sourceIs === 'stable')
    return {
      ...decision,
      state: 'behind',
      reason: 'AwaitingContainers',
      message,
      until: containersDueBy(workload, family),
    };
  return staging.hold || wasRolledBack(staging.spec)
    ? { ...decision, state: 'blocked', reason: 'Exposed', message, fix: revertAdvice(staging.source) }
    : { ...decision, ...CURRENT, message };
}

/** An upgrade rolls no pod, so under the record of an earlier release such a workload is only named. */
function isUnshielded(workload: KubeObject, { last, fields }: Use, { reason }: Decision): boolean {
  const runs = kindOf(workload)?.binding === 'rolling' && workload.kind !== CRON_JOBS.kind;
  return runs && reason === CURRENT.reason && last.stamped === undefined && fields.some(isMounted);
}

/** Which version of a source the workload's Pods should read. */
export function decideStagedConfig(
  workload: KubeObject,
  family: Family,
  use: Use,
  inputs: BindingInputs,
): Decision {
  const unstaged = decideConfig(family, use);
  if (use.fields.length > 0 && awaitsRestore(workload, family, use, inputs.recentSince))
    return staying(unstaged, undefined, AWAITS_RESTORE);
  const staging = stagingFor(family, inputs);
  if (!staging || use.fields.length === 0) return asCopy(unstaged, family, use);
  const labels = podTemplatePath(workload) && releaseLabels(workload, family, staging, inputs);
  const released = decideReleased(withMetadata(workload, { labels }), family, use, staging);
  const decision = { ...(released ?? decideOffered(workload, family, use, staging)), releaseLabels: labels };
  return isUnshielded(workload, use, decision) && staging.spec.stable
    ? {
        ...decision,
        reason: 'Unshielded',
        message: `it mounts ${use.id} itself, so its running Pods would see an edit at once`,
        fix: `kubectl rollout restart ${kindAndName(workload).toLowerCase()} -n ${family.key.namespace ?? ''}`,
      }
    : decision;
}

export function decideStagedImages(workload: KubeObject, inputs: BindingInputs): Decision[] {
  const offers = new Map<string | undefined, Offer & { stays: boolean }>();
  const artifacts = inputs.artifacts.map((artifact) => {
    const { object, status } = artifact;
    const staging = pauseOn(object) ? undefined : inputs.stagings?.get(kindAndName(object));
    if (!staging) return artifact;
    const offer = offerFor(workload, staging);
    const isBound = readBinding(workload, imageId(artifact)).sequence !== undefined;
    const { image, sequence = 0 } = offer.value ?? (isBound ? undefined : offer.stable) ?? {};
    offers.set(object.metadata.name, { ...offer, stays: image === undefined });
    return image === undefined
      ? artifact
      : { ...artifact, status: { ...status, reference: image, sequence } };
  });
  return decideImages(workload, artifacts).map((decision) => {
    const offer = offers.get(decision.artifact);
    if (!offer?.stays) return offer ? withOffer(decision, offer) : decision;
    return decision.state === 'blocked'
      ? decision
      : staying(decision, readStamp(workload)[decision.id], offer.lag ?? NO_VERSION);
  });
}
