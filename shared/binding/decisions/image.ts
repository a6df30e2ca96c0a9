import { managersOf } from '../../kube/objects/field-owners.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, isPaused } from '../../kube/objects/metadata.ts';
import { isImageOf, type Artifact } from '../../sources/artifacts/artifact.ts';
import { claimsOn } from '../../sources/artifacts/claims.ts';
import { ROLLED_BACK_COPY } from '../../sources/stages/staging.ts';
import { readRecord } from '../../workloads/marks.ts';
import type { Reference } from '../../workloads/references/references.ts';
import { behindIfMoving, ROLLED_BACK, type Choice, type Decision } from './decision.ts';

/** A person who sets an image with these means it; a re-apply only repeats the manifest. */
const BY_HAND = ['kubectl-set', 'kubectl-edit'];

function follow(
  workload: KubeObject,
  id: string,
  fields: Reference[],
  { object: artifact, repository, status }: Artifact,
): Choice {
  const { reference, sequence } = status;
  const { name } = artifact.metadata;
  if (isPaused(artifact))
    return {
      state: 'blocked',
      reason: 'Paused',
      message: 'its Artifact is paused',
      fix: `resume artifact/${name}`,
    };
  if (!isImageOf(repository, reference))
    return { state: 'blocked', reason: 'AwaitingPush', message: `Artifact ${name} has no reference yet` };
  const record = readRecord(workload, id);
  // An Artifact that was made again or restored counts from 1, so the sequence alone does not say what is new.
  if (sequence <= (record.sequence ?? -1) && record.wasLastBound(reference)) {
    const setByHand = ({ path, value }: Reference): boolean =>
      value !== record.stamped && managersOf(workload, path).some((manager) => BY_HAND.includes(manager));
    if (fields.some(setByHand))
      return { ...ROLLED_BACK, reason: 'SetByHand', message: 'its image was set by hand' };
    if (record.rolledBack) return { ...ROLLED_BACK, target: record.stamped };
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
  return claimsOn(workload, artifacts).map(({ artifact, id, fields }) =>
    behindIfMoving({
      id,
      artifact: artifact.object.metadata.name,
      isRollback: annotation(artifact.object, ROLLED_BACK_COPY) !== undefined,
      fields,
      value: fields[0]?.value ?? '',
      ...follow(workload, id, fields, artifact),
    }),
  );
}
