import { conditionsOf, timestamp, withCondition } from '../objects/conditions.ts';
import { isTerminating } from '../objects/kube-object.ts';
import type { Plan } from '../objects/plan.ts';
import { ARTIFACTS } from '../objects/resources.ts';
import { patchIfChanged, type Patch } from '../objects/write.ts';
import { isImageOf, withStatus, type Artifact, type ArtifactStatus } from './artifact.ts';
import { follows } from './push-plan.ts';
import {
  FAULTS,
  standingOf,
  type ObservedArtifacts,
  type Standing,
  type WorkloadImages,
} from './standing.ts';

const LISTED_WORKLOADS = 100;

function moved(
  { status }: Artifact,
  { reference, cause }: Standing,
  { now, historyLimit }: ObservedArtifacts,
): Partial<ArtifactStatus> {
  if (reference === status.reference) return {};
  const sequence = status.sequence + 1;
  const entry = reference === undefined ? [] : [{ sequence, reference, cause, since: timestamp(now) }];
  return { reference, sequence, history: [...entry, ...status.history].slice(0, historyLimit) };
}

/** Pushes go unnoted while the spec does not follow them, so the noted ones would be stale if it did again. */
function withoutUnfollowedPushes(artifact: Artifact): Partial<ArtifactStatus> {
  const { pushes, ignorePushesUntil } = artifact.status;
  const dropped = artifact.fault ? [] : pushes.filter((push) => !follows(artifact, push));
  if (dropped.length === 0) return {};
  const times = [...dropped.map(({ time }) => time), ignorePushesUntil ?? ''];
  return { pushes: pushes.filter((push) => !dropped.includes(push)), ignorePushesUntil: times.sort().at(-1) };
}

function boundWorkloads(
  { repository }: Artifact,
  { reference, state }: Standing,
  all: WorkloadImages[],
): { workloads: string[]; bound: string | undefined } {
  if (state === 'Duplicate') return { workloads: [], bound: undefined };
  const users = all
    .map(({ name, images }) => ({ name, images: images.filter((image) => isImageOf(repository, image)) }))
    .filter(({ images }) => images.length > 0);
  const names = users
    .filter(({ images }) => images.every((image) => image === reference))
    .map(({ name }) => name);
  return { workloads: names.sort().slice(0, LISTED_WORKLOADS), bound: `${names.length}/${users.length}` };
}

function statusPatch(artifact: Artifact, standing: Standing, observed: ObservedArtifacts): Patch[] {
  const { object } = artifact;
  const { state, message, latest } = standing;
  const observedGeneration = object.metadata.generation;
  const ready = FAULTS.includes(state) || standing.reference === undefined ? 'False' : 'True';
  const condition = { type: 'Ready', status: ready, reason: state, message, observedGeneration };
  const move = moved(artifact, standing, observed);
  const desired = withStatus(object, {
    observedGeneration,
    latest,
    ...move,
    ...withoutUnfollowedPushes(artifact),
    ...boundWorkloads(artifact, standing, observed.workloads),
    conditions: withCondition(conditionsOf(object), condition, observed.now),
  });
  const news = move.reference && `now ${move.reference}`;
  return patchIfChanged({
    resource: ARTIFACTS,
    subresource: 'status',
    object,
    desired,
    summary: news ?? 'bring the status up to date',
    announce: news ? { object, reason: standing.cause, message: news } : undefined,
  });
}

/** The status of every Artifact of one namespace. */
export function planArtifacts(observed: ObservedArtifacts): Plan {
  const standings = observed.artifacts
    .filter(({ object }) => !isTerminating(object))
    .map((artifact) => ({ artifact, standing: standingOf(artifact, observed) }));
  return {
    writes: standings.flatMap(({ artifact, standing }) => statusPatch(artifact, standing, observed)),
    problems: standings
      .filter(({ standing }) => FAULTS.includes(standing.state))
      .map(({ artifact: { object }, standing: { state, message } }) => ({ object, reason: state, message })),
  };
}
