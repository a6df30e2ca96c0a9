import { contentOf } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label } from '../../kube/objects/metadata.ts';
import { isRestored } from '../../kube/objects/restore.ts';
import { type Assessment, CURRENT } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { imageId } from '../../sources/artifacts/claims.ts';
import {
  AWAITS_ADMISSION,
  kindAndName,
  NO_VERSION,
  type Offer,
  offerTo,
  ROLLED_BACK_COPY,
  type Staging,
  versionOfValue,
} from '../../sources/stages/staging.ts';
import { currentVersion, type Family } from '../../sources/versions/family.ts';
import { followsGap } from '../../sources/versions/numbering.ts';
import type { Version } from '../../sources/versions/version.ts';
import { labelFor, readBinding, readStamp, rolledAtOf, SEEN_LABEL, sourceId } from '../../workloads/marks.ts';
import { missingKey } from '../../workloads/references/references.ts';
import { decideConfig, type Use } from './config.ts';
import { behindIfMoving, type BindingInputs, type Decision, moves } from './decision.ts';
import { decideImages } from './image.ts';
import { portableLabel } from './staleness.ts';

// Where a source is staged, a workload follows what the rollout offers it, and not the newest version or image.

const AWAITS_FIRST_BINDING = { message: 'it is first bound with the next change', ...CURRENT };
const AWAITS_RESTORE = {
  state: 'behind',
  reason: 'AwaitingVersion',
  message: 'it comes from a backup and was rolled back, and the versions of that backup have yet to come',
  fix: 'restore them, or name a version in its manifest',
} as const;

function offerFor(workload: KubeObject, staging: Staging): Offer & { awaitsFirstBinding: boolean } {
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

function stagingFor({ source }: Family, inputs: BindingInputs): Staging | undefined {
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

/** Under `reference`. */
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
  const offer = offerFor(workload, staging);
  const bound = family.versions.find(({ name }) => name === use.last.stamped)?.name;
  if (!bound && offer.awaitsFirstBinding)
    return staying(unstaged, undefined, offer.lag ?? AWAITS_FIRST_BINDING);
  const value = offer.value ?? (bound ? undefined : offer.stable);
  const version = versionOfValue(family.versions, value) ?? firstContent(workload, family, staging);
  if (!version) return staying(unstaged, bound, offer.lag ?? NO_VERSION);
  const key = missingKey(use.fields, contentOf(version.object));
  if (key === undefined) return withOffer(decideConfig(family, use, version), offer);
  const fault = {
    message: `${version.name} lacks the key ${key}, which it requires`,
    fix: 'add the key, or stop reading it',
  };
  return staying(unstaged, bound, { state: 'blocked', reason: 'MissingKey', ...fault });
}

/** Under `restart` the pods read the live source, so all that can be staged is when they restart. */
export function stageRestart(workload: KubeObject, decision: Decision, inputs: BindingInputs): Decision {
  const family = inputs.families.find(
    ({ source }) => source && sourceId(source.kind, source.metadata.name) === decision.id,
  );
  if (!family?.source || decision.state !== 'behind') return decision;
  const staging = stagingFor(family, inputs);
  if (!staging) return { ...decision, isRollback: annotation(family.source, ROLLED_BACK_COPY) !== undefined };
  const { lag, isRollback } = offerFor(workload, staging);
  if (!lag) return { ...decision, isRollback };
  const before = label(workload, labelFor(SEEN_LABEL, decision.id));
  const seen =
    before === undefined
      ? undefined
      : { value: before, changed: false, portable: label(workload, portableLabel(decision.id)) };
  return { ...staying(decision, undefined, lag), seen };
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
