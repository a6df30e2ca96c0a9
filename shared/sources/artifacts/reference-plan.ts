import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD } from '../../kube/objects/metadata.ts';
import { sentence, type Fault } from '../../kube/values/input-error.ts';
import {
  compareTags,
  describeRule,
  matchesRule,
  ordersTags,
  type TagRule,
} from '../../registries/tag-rule.ts';
import { earliest, holdAdvice, resumeCommand } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { parseImage } from '../../workloads/references/image.ts';
import {
  isImageOf,
  lookUpCondition,
  resolvedPin,
  winnerFor,
  type Artifact,
  type ReferenceEntry,
} from './artifact.ts';
import { follows, ranked, ripeAt, stillPassedOver } from './push-plan.ts';
import { referenceFault } from './spec.ts';

export interface WorkloadImages {
  /** `Deployment/web` */
  name: string;
  images: string[];
  /** By the name of each Artifact, those of its repository that do not follow it. */
  unclaimed?: Map<string, string[]>;
}

/** The images of a workload that follow an Artifact. */
export function imagesFor({ object, repository }: Artifact, { images, unclaimed }: WorkloadImages): string[] {
  const left = unclaimed?.get(object.metadata.name) ?? [];
  return images.filter((image) => isImageOf(repository, image) && !left.includes(image));
}

/** The Artifacts of one namespace, and what they depend on. */
export interface ObservedArtifacts {
  artifacts: Artifact[];
  namespace?: KubeObject;
  workloads: WorkloadImages[];
  historyLimit: number;
  now: number;
}

/** What an Artifact stands for, and why. */
export interface Resolution extends Fault {
  reason:
    | 'Pinned'
    | 'Following'
    | 'Held'
    | 'Paused'
    | 'AwaitingPush'
    | 'AwaitingDigest'
    | 'AwaitingMinAge'
    | (typeof FAULTS)[number];
  /** What workloads should run now. */
  reference?: string;
  /** What they would run with no hold and no pause. */
  latest?: string;
  cause: ReferenceEntry['cause'];
  /** When a better push has waited out `minAge`. */
  until?: number;
}

export const FAULTS = ['Duplicate', 'InvalidSpec', 'InvalidHold'] as const;

function tagInRange(artifact: Artifact, rule: TagRule, reference: string | undefined): string[] {
  const tag = parseImage(reference ?? '')?.tag;
  return tag && isImageOf(artifact.repository, reference) && matchesRule(rule, tag) ? [tag] : [];
}

/** The first push that we hear of may be a patch of an old line, below what is running already. */
function isDowngrade(artifact: Artifact, rule: TagRule, tag: string, workloads: WorkloadImages[]): boolean {
  if (!ordersTags(rule)) return false;
  const { latest, pushes } = artifact.status;
  if (pushes.some((push) => push.reference === latest && follows(artifact, push))) return false;
  const own = tagInRange(artifact, rule, latest);
  const running = workloads.flatMap((workload) =>
    imagesFor(artifact, workload).flatMap((image) => tagInRange(artifact, rule, image)),
  );
  return (own.length > 0 ? own : running).some((other) => compareTags(rule, tag, other) < 0);
}

function ofRepository({ repository }: Artifact, reference: string | undefined): string | undefined {
  return isImageOf(repository, reference) ? reference : undefined;
}

type Specified = Omit<Resolution, 'reference' | 'cause'>;

/** Why the registry has not given what is awaited, if it was asked. */
function lookUpFailure({ object }: Artifact): string | undefined {
  const condition = lookUpCondition(object);
  return condition?.status === 'False' ? condition.message : undefined;
}

function asFollowed(artifact: Artifact, rule: TagRule, { workloads, now }: ObservedArtifacts): Specified {
  const pushes = ranked(
    rule,
    artifact.status.pushes.filter((push) => follows(artifact, push)),
  );
  const usable = pushes.filter(({ tag }) => !isDowngrade(artifact, rule, tag, workloads));
  const best = usable.find((push) => ripeAt(artifact, push) <= now);
  const young = best ? usable.slice(0, usable.indexOf(best)) : usable;
  const until = earliest(young.map((push) => ripeAt(artifact, push)));
  const waiting =
    young[0] && `${young[0].tag} waits for minAge until ${timestamp(ripeAt(artifact, young[0]))}`;
  if (best) {
    const message = sentence({ message: `follows ${describeRule(rule)}`, fix: waiting });
    return { reason: 'Following', message, latest: best.reference, until };
  }
  if (waiting) return { reason: 'AwaitingMinAge', message: waiting, until };
  if (pushes[0]) {
    const message = `${pushes[0].tag} was pushed, but a higher version is running`;
    return { reason: 'AwaitingPush', message, fix: 'to go down, pin it with spec.reference' };
  }
  const [left] = stillPassedOver(artifact);
  return {
    reason: 'AwaitingPush',
    message: `no push that matches ${describeRule(rule)} has arrived yet${left ? ` (${left.tag}: ${left.why})` : ''}`,
    fix:
      lookUpFailure(artifact) ??
      'push one, and check that the registry reports to kube-ripple or is in its registryHosts',
  };
}

/** What the spec alone asks for. Until it asks for something else, what it last asked for stays. */
function asSpecified(artifact: Artifact, observed: ObservedArtifacts): Specified {
  const { pin, rule, fault = { message: '' }, status } = artifact;
  const latest = ofRepository(artifact, status.latest);
  const pinned = resolvedPin(artifact);
  if (pinned) return { reason: 'Pinned', message: `pinned to ${pinned}`, latest: pinned };
  if (pin)
    return {
      reason: 'AwaitingDigest',
      message: `the digest of ${pin} is not known yet`,
      fix: lookUpFailure(artifact),
      latest,
    };
  return { latest, ...(rule ? asFollowed(artifact, rule, observed) : { reason: 'InvalidSpec', ...fault }) };
}

function withHoldAndPause(artifact: Artifact, observed: ObservedArtifacts): Resolution {
  const { object, repository, status } = artifact;
  const specified = asSpecified(artifact, observed);
  const free: Resolution = {
    ...specified,
    reference: specified.latest,
    cause: artifact.pin ? 'Pinned' : 'Pushed',
  };
  const frozen = { ...free, reference: ofRepository(artifact, status.reference) };
  const pause = pauseOn(object, observed.namespace);
  if (pause) return { ...frozen, reason: 'Paused', message: 'paused', fix: pause.fix };
  const hold = annotation(object, HOLD);
  if (hold === undefined || repository === undefined) return free;
  // Whoever wrote a hold wanted things to stop, so a bad one does not let pushes through.
  const fault = referenceFault(`annotation ${HOLD}`, hold, repository);
  if (fault)
    return {
      ...frozen,
      reason: 'InvalidHold',
      ...fault,
      fix: `${fault.fix ?? ''}, or run: ${resumeCommand(object)}`,
    };
  const held = { ...free, reference: hold, cause: 'Held' } as const;
  return artifact.fault
    ? held
    : { ...held, reason: 'Held', message: `held at ${hold}`, fix: holdAdvice(object) };
}

export function resolveArtifact(artifact: Artifact, observed: ObservedArtifacts): Resolution {
  const resolution = withHoldAndPause(artifact, observed);
  const winner = winnerFor(artifact.repository, observed.artifacts, artifact.match) ?? artifact;
  if (winner === artifact) return resolution;
  const message = `spec.name: workloads follow the older Artifact ${winner.object.metadata.name}, which names the same repository`;
  return {
    ...resolution,
    reason: 'Duplicate',
    message,
    fix: 'delete one of the two, or tell them apart with spec.match',
  };
}
