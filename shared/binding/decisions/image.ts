import { followedImages, imageBaseline } from '../../compat/keel/updates.ts';
import { managersOf } from '../../kube/objects/field-owners.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD } from '../../kube/objects/metadata.ts';
import { isAbove } from '../../registries/tag-rule.ts';
import { CURRENT } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { type Artifact, isImageOf } from '../../sources/artifacts/artifact.ts';
import { isAhead, matchesOn, tagOf } from '../../sources/artifacts/claims.ts';
import { ROLLED_BACK_COPY } from '../../sources/stages/staging.ts';
import { readBinding, readStamp, sourceId } from '../../workloads/marks.ts';
import { formatImage, isSameImage } from '../../workloads/references/image.ts';
import type { Reference } from '../../workloads/references/references.ts';
import {
  behindIfMoving,
  type BindingInputs,
  type Choice,
  type Decision,
  DUE_TO_RESTART,
  ROLLED_BACK,
} from './decision.ts';

/** A person who sets an image with these means it; a re-apply only repeats the manifest. */
const BY_HAND = ['kubectl-set', 'kubectl-edit'];

function aheadOf({ object, status }: Artifact): Choice {
  return {
    state: 'pinned',
    reason: 'Ahead',
    message: `it runs a higher version than ${status.reference ?? ''}, and so does not follow`,
    fix: `to take it down, set spec.reference of the Artifact ${object.metadata.name}`,
  };
}

function follow(workload: KubeObject, id: string, fields: Reference[], source: Artifact): Choice {
  const { object: artifact, repository, status } = source;
  const { reference, sequence } = status;
  const { name } = artifact.metadata;
  const pause = pauseOn(artifact);
  if (pause) return pause;
  const last = readBinding(workload, id);
  const { stamped = '' } = last;
  // An Artifact that was made again, or comes from an old backup, knows less than the workload. A re-apply must not take that down.
  if (!isImageOf(repository, reference)) {
    const isLower =
      stamped !== '' && fields.every(({ value }) => isAbove(source.rule, tagOf(stamped), tagOf(value)));
    const message = `Artifact ${name} has no reference yet`;
    return { state: 'blocked', reason: 'AwaitingPush', message, target: isLower ? stamped : undefined };
  }
  if (isAhead(source, workload, stamped)) return { ...aheadOf(source), target: stamped };
  // An Artifact that was made again or restored counts from 1, so the sequence alone does not say what is new.
  if (sequence <= (last.sequence ?? -1) && last.wasLastBound(reference)) {
    const setByHand = ({ path, value }: Reference): boolean =>
      !isSameImage(value, last.stamped) &&
      managersOf(workload, path).some((manager) => BY_HAND.includes(manager));
    if (fields.some(setByHand))
      return { ...ROLLED_BACK, reason: 'SetByHand', message: 'its image was set by hand' };
    if (last.rolledBack) return { ...ROLLED_BACK, target: last.stamped };
  }
  const held = annotation(artifact, HOLD) !== undefined;
  return {
    state: held ? 'held' : 'current',
    reason: held ? 'Held' : 'Current',
    message: held ? 'its Artifact is held' : undefined,
    target: reference,
    sequence,
  };
}

/** An image matches an Artifact by repository, whatever tag or digest it has, unless `spec.match` narrows that. */
export function decideImages(workload: KubeObject, artifacts: Artifact[]): Decision[] {
  if (artifacts.length === 0) return [];
  return matchesOn(workload, artifacts).map(({ artifact, id, fields, ahead }) => {
    const choice = fields.length > 0 ? follow(workload, id, fields, artifact) : aheadOf(artifact);
    // A policy webhook that adds the digest would do so again after each of our writes.
    const isPinned = ({ value }: Reference): boolean =>
      value.startsWith(`${choice.target ?? ''}@`) && readStamp(workload)[id] === choice.target;
    return behindIfMoving({
      id,
      artifact: artifact.object.metadata.name,
      isRollback: annotation(artifact.object, ROLLED_BACK_COPY) !== undefined,
      fields: fields.map((field) => (isPinned(field) ? { ...field, value: choice.target ?? '' } : field)),
      value: [...fields, ...ahead][0]?.value ?? '',
      ...choice,
    });
  });
}

/** For the containers that follow a policy of another tool's. They have no sequence, so nothing is stamped. */
export function decideFollowedImages(workload: KubeObject, { artifacts, compat }: BindingInputs): Decision[] {
  return followedImages(workload, artifacts, compat).map(({ field, update }) => {
    const { repository, name } = field.image;
    const source = { kind: 'Image', namespace: workload.metadata.namespace, name: repository };
    const decision = {
      id: sourceId('image', repository),
      source,
      fields: [field],
      value: field.value,
      ...CURRENT,
    };
    if (!update) return decision;
    const isRestart = update.tag === field.tag;
    const seen =
      update.content === undefined
        ? undefined
        : { ...imageBaseline(workload, field, update), changed: isRestart };
    return isRestart
      ? { ...decision, seen, ...DUE_TO_RESTART }
      : behindIfMoving({ ...decision, seen, target: formatImage({ name, tag: update.tag }) });
  });
}
