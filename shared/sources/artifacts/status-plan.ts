import { conditionsOf, timestamp, withCondition } from '../../kube/objects/conditions.ts';
import { authorName, lastAuthor } from '../../kube/objects/history.ts';
import { isTerminating } from '../../kube/objects/kube-object.ts';
import { asksForStages, COPY_FROM, HOLD, label, withMetadata } from '../../kube/objects/metadata.ts';
import type { EventReason } from '../../kube/objects/notice.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { type Patch, patchIfChanged } from '../../kube/objects/write.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { asCondition, earliest, type Plan, problem, slipProblems, type Status } from '../../runtime/plan.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { planKept } from '../keep-plan.ts';
import { type Artifact, type ArtifactStatus, KNOWN, resolvedPin, withStatus } from './artifact.ts';
import { follows, stillPassedOver } from './push-plan.ts';
import {
  FAULTS,
  imagesFor,
  type ObservedArtifacts,
  type Resolution,
  resolveArtifact,
  type WorkloadImages,
} from './reference-plan.ts';

const LISTED_WORKLOADS = 100;
const KNOWN_HISTORY = 20;
const AWAITING_IMAGE = 'AwaitingImage';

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
  // Helm and Flux wait while `Ready` is false. Awaiting a first image is no fault, so then there is no such condition.
  const isAwaiting = !faultOf(resolution) && resolution.reference === undefined;
  const [type, other] = isAwaiting ? [AWAITING_IMAGE, 'Ready'] : ['Ready', AWAITING_IMAGE];
  const condition = asCondition(type, !faultOf(resolution), { reason, message }, object);
  const conditions = conditionsOf(object).filter((one) => one.type !== other);
  const move = moved(artifact, resolution, observed);
  const desired = withStatus(object, {
    observedGeneration: object.metadata.generation,
    latest,
    ...move,
    ...withoutUnfollowedPushes(artifact),
    ...withoutStaleNotes(artifact),
    ...boundWorkloads(artifact, resolution, observed.workloads),
    conditions: withCondition(conditions, condition, observed.now).sort(
      (one, next) => Number(next.type === type) - Number(one.type === type),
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

/** A copy needs none, since its spec says it all, unless it is staged itself. */
function knownPatch({ object, status }: Artifact): Patch[] {
  const { reference, sequence, latest, ranBefore, history, pushes, ignorePushesUntil, resolved } = status;
  if (sequence + pushes.length === 0 || (label(object, COPY_FROM) !== undefined && !asksForStages(object)))
    return [];
  const known = {
    reference,
    sequence,
    latest,
    ranBefore,
    history: history.slice(0, KNOWN_HISTORY),
    pushes,
    ignorePushesUntil,
    resolved,
  };
  const annotations = { [KNOWN]: JSON.stringify(known), 'kube-ripple.dev/offered': undefined };
  const desired = withMetadata(object, { annotations });
  return patchIfChanged({
    resource: ARTIFACTS,
    object,
    desired,
    summary: 'keep what it knows for a restore',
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
        ...knownPatch(artifact),
      ].slice(0, 1),
    ),
    statuses: resolved.flatMap(({ artifact, resolution }) =>
      [...slipProblems(artifact.object), statusOf(artifact, resolution)].map((status): Status => ({
        ...status,
        role: 'source',
        value: artifact.status.reference,
      })),
    ),
    requeueAt: earliest(resolved.map(({ resolution }) => resolution.until)),
  };
}
