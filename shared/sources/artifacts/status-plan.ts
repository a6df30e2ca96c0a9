import { conditionsOf, timestamp, withCondition } from '../../kube/objects/conditions.ts';
import { authorName, lastAuthor } from '../../kube/objects/history.ts';
import { isTerminating } from '../../kube/objects/kube-object.ts';
import { asksForCopies, asksForStages, HOLD, withMetadata } from '../../kube/objects/metadata.ts';
import type { EventReason } from '../../kube/objects/notice.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { asCondition, earliest, problem, type Plan, type Status } from '../../runtime/plan.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { planKept } from '../keep-plan.ts';
import { resolvedPin, withStatus, type Artifact, type ArtifactStatus } from './artifact.ts';
import { follows, stillPassedOver } from './push-plan.ts';
import {
  FAULTS,
  imagesFor,
  resolveArtifact,
  type ObservedArtifacts,
  type Resolution,
  type WorkloadImages,
} from './reference-plan.ts';

const LISTED_WORKLOADS = 100;
/** On a staged or copied Artifact. GKE may not log a status write, so this one tells other functions of a new reference. */
const OFFERED = 'kube-ripple.dev/offered';

/** The one image of the repository that workloads run, as a hold can name it. */
function soleImage(artifact: Artifact, workloads: WorkloadImages[]): string | undefined {
  const [image, other] = new Set(workloads.flatMap((workload) => imagesFor(artifact, workload)));
  const { tag, digest } = parseImage(image ?? '') ?? {};
  if (image === undefined || other !== undefined) return undefined;
  return (tag ?? digest) ? image : `${image}:latest`;
}

function moved(
  artifact: Artifact,
  { reference, cause }: Resolution,
  { now, historyLimit, workloads }: ObservedArtifacts,
): Partial<ArtifactStatus> {
  const { status } = artifact;
  if (reference === status.reference) return {};
  const sequence = status.sequence + 1;
  const field = cause === 'Held' ? ['metadata', 'annotations', HOLD] : ['spec', 'reference'];
  const by = authorName(lastAuthor(artifact.object, cause === 'Pushed' ? [] : [field])?.by);
  const entry =
    reference === undefined ? [] : [{ sequence, reference, cause, since: timestamp(now), ...(by && { by }) }];
  const before = sequence === 1 ? soleImage(artifact, workloads) : status.ranBefore;
  const ranBefore = sequence === 1 && before === reference ? undefined : before;
  return { reference, sequence, ranBefore, history: [...entry, ...status.history].slice(0, historyLimit) };
}

/** Pushes go unnoted while the spec does not follow them, so the noted ones would be stale if it did again. */
function withoutUnfollowedPushes(artifact: Artifact): Partial<ArtifactStatus> {
  const { pushes, ignorePushesUntil } = artifact.status;
  const dropped = artifact.fault ? [] : pushes.filter((push) => !follows(artifact, push));
  if (dropped.length === 0) return {};
  const times = [...dropped.map(({ time }) => time), ignorePushesUntil ?? ''];
  return { pushes: pushes.filter((push) => !dropped.includes(push)), ignorePushesUntil: times.sort().at(-1) };
}

/** What was noted for an earlier spec, and is not true of this one. */
function withoutStaleNotes(artifact: Artifact): Partial<ArtifactStatus> {
  const { fault, status } = artifact;
  if (fault) return {};
  return {
    passedOver: stillPassedOver(artifact),
    resolved: resolvedPin(artifact) === status.resolved ? status.resolved : undefined,
  };
}

function boundWorkloads(
  artifact: Artifact,
  { reference, reason }: Resolution,
  all: WorkloadImages[],
): { workloads: string[]; bound: string | undefined } {
  if (reason === 'Duplicate') return { workloads: [], bound: undefined };
  const users = all
    .map((workload) => ({ name: workload.name, images: imagesFor(artifact, workload) }))
    .filter(({ images }) => images.length > 0);
  const names = users
    .filter(({ images }) => images.every((image) => image === reference))
    .map(({ name }) => name);
  return { workloads: names.sort().slice(0, LISTED_WORKLOADS), bound: `${names.length}/${users.length}` };
}

function statusPatch(artifact: Artifact, resolution: Resolution, observed: ObservedArtifacts): Patch[] {
  const { object } = artifact;
  const { reason, latest, fix = '' } = resolution;
  const message =
    reason === 'Paused' || reason === 'Held' ? `${resolution.message} until: ${fix}` : sentence(resolution);
  const isReady = !faultOf(resolution) && resolution.reference !== undefined;
  const condition = asCondition('Ready', isReady, { reason, message }, object);
  const move = moved(artifact, resolution, observed);
  const desired = withStatus(object, {
    observedGeneration: object.metadata.generation,
    latest,
    ...move,
    ...withoutUnfollowedPushes(artifact),
    ...withoutStaleNotes(artifact),
    ...boundWorkloads(artifact, resolution, observed.workloads),
    conditions: withCondition(conditionsOf(object), condition, observed.now).sort(
      (one, other) => Number(other.type === 'Ready') - Number(one.type === 'Ready'),
    ),
  });
  const news = move.reference && `now ${move.reference}`;
  return patchIfChanged({
    resource: ARTIFACTS,
    subresource: 'status',
    object,
    desired,
    summary: news ?? 'bring the status up to date',
    announce: news ? { object, reason: resolution.cause, message: news } : undefined,
  });
}

function offerPatch({ object, status }: Artifact): Patch[] {
  if (status.reference === undefined || !(asksForStages(object) || asksForCopies(object))) return [];
  const desired = withMetadata(object, { annotations: { [OFFERED]: String(status.sequence) } });
  return patchIfChanged({
    resource: ARTIFACTS,
    object,
    desired,
    summary: 'offer its reference to its rollout and copies',
  });
}

function faultOf({ reason }: Resolution): EventReason | undefined {
  return FAULTS.find((fault) => fault === reason);
}

function statusOf({ object, status }: Artifact, resolution: Resolution): Status {
  const { reason, message, fix, reference } = resolution;
  const fault = faultOf(resolution);
  if (fault) return problem(object, fault, resolution);
  if (reason === 'AwaitingMinAge') return { object, state: 'held', reason, message };
  if (reason === 'Paused' || reason === 'AwaitingDigest' || reference === undefined)
    return { object, state: 'blocked', reason, message, fix };
  if (reference !== status.reference)
    return { object, state: 'behind', reason, message: `it is due to become ${reference}` };
  if (reason === 'Held') return { object, state: 'held', reason, message, fix };
  // `spec.reference` is what its author asks for, so an Artifact that has it is as current as it can be.
  return {
    object,
    state: 'current',
    reason,
    message: reason === 'Pinned' ? undefined : sentence(resolution),
  };
}

/** The status of every Artifact of one namespace. */
export function planArtifacts(observed: ObservedArtifacts): Plan {
  const resolved = observed.artifacts
    .filter(({ object }) => !isTerminating(object))
    .map((artifact) => ({ artifact, resolution: resolveArtifact(artifact, observed) }));
  return {
    writes: resolved.flatMap(({ artifact, resolution }) =>
      [
        ...planKept(ARTIFACTS, artifact.object),
        ...statusPatch(artifact, resolution, observed),
        ...offerPatch(artifact),
      ].slice(0, 1),
    ),
    statuses: resolved.map(({ artifact, resolution }) => ({
      ...statusOf(artifact, resolution),
      role: 'source',
      value: artifact.status.reference,
    })),
    requeueAt: earliest(resolved.map(({ resolution }) => resolution.until)),
  };
}
