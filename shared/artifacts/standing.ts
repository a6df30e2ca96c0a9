import { parseImage } from '../binding/image.ts';
import { annotation, HOLD, isPaused } from '../objects/metadata.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { isImageOf, referenceFault, winnerFor, type Artifact, type HistoryEntry } from './artifact.ts';
import { follows, ranked } from './push-plan.ts';
import { matchesRule, versionOf, type TagRule } from './tag-rule.ts';

export interface WorkloadImages {
  /** `Deployment/web` */
  name: string;
  images: string[];
}

/** The Artifacts of one namespace, and what they depend on. */
export interface ObservedArtifacts {
  artifacts: Artifact[];
  namespace?: KubeObject;
  workloads: WorkloadImages[];
  historyLimit: number;
  now: number;
}

/** Where an Artifact stands, why, and the fix. */
export interface Standing {
  state:
    'Pinned' | 'Following' | 'Held' | 'Paused' | 'AwaitingPush' | 'Duplicate' | 'InvalidSpec' | 'InvalidHold';
  message: string;
  /** What workloads should run now. */
  reference?: string;
  /** What they would run with no hold and no pause. */
  latest?: string;
  cause: HistoryEntry['cause'];
}

export const FAULTS: readonly Standing['state'][] = ['Duplicate', 'InvalidSpec', 'InvalidHold'];

function tagInRange(artifact: Artifact, rule: TagRule, reference: string | undefined): string[] {
  const tag = parseImage(reference ?? '')?.tag;
  return tag && isImageOf(artifact.repository, reference) && matchesRule(rule, tag) ? [tag] : [];
}

/** The first push that we hear of may be a patch of an old line, below what is running already. */
function isDowngrade(artifact: Artifact, rule: TagRule, tag: string, workloads: WorkloadImages[]): boolean {
  if (rule.by !== 'semver') return false;
  const { latest, pushes } = artifact.status;
  if (pushes.some((push) => push.reference === latest && follows(artifact, push))) return false;
  const own = tagInRange(artifact, rule, latest);
  const running = workloads.flatMap(({ images }) =>
    images.flatMap((image) => tagInRange(artifact, rule, image)),
  );
  return (own.length > 0 ? own : running).some(
    (other) => versionOf(tag)?.compare(versionOf(other) ?? '0.0.0') === -1,
  );
}

function ofRepository({ repository }: Artifact, reference: string | undefined): string | undefined {
  return isImageOf(repository, reference) ? reference : undefined;
}

/** What the spec alone asks for. Until it asks for something else, what it last asked for stays. */
function asSpecified(artifact: Artifact, workloads: WorkloadImages[]): Omit<Standing, 'reference' | 'cause'> {
  const { pin, rule, fault = '', status } = artifact;
  const latest = ofRepository(artifact, status.latest);
  if (pin) return { state: 'Pinned', message: `pinned to ${pin}`, latest: pin };
  if (!rule) return { state: 'InvalidSpec', message: fault, latest };
  const following = `${rule.by} ${rule.value}`;
  const [best] = ranked(
    rule,
    status.pushes.filter((push) => follows(artifact, push)),
  );
  if (best && !isDowngrade(artifact, rule, best.tag, workloads))
    return { state: 'Following', message: `follows ${following}`, latest: best.reference };
  const message = best
    ? `${best.tag} was pushed, but a higher version is running; to go down, pin it with spec.reference`
    : `no push that matches ${following} has arrived yet; push one, and check that the registry reports to kube-ripple`;
  return { state: 'AwaitingPush', message, latest };
}

function restrained(artifact: Artifact, { namespace, workloads }: ObservedArtifacts): Standing {
  const { object, repository, status } = artifact;
  const { name, namespace: place = '' } = object.metadata;
  const specified = asSpecified(artifact, workloads);
  const free: Standing = {
    ...specified,
    reference: specified.latest,
    cause: artifact.pin ? 'Pinned' : 'Pushed',
  };
  const frozen = { ...free, reference: ofRepository(artifact, status.reference) };
  const resume = `kube-ripple resume artifact/${name} -n ${place}`;
  if (isPaused(object)) return { ...frozen, state: 'Paused', message: `paused until: ${resume}` };
  if (isPaused(namespace))
    return { ...frozen, state: 'Paused', message: `paused until: kube-ripple resume namespace/${place}` };
  const hold = annotation(object, HOLD);
  if (hold === undefined || repository === undefined) return free;
  // Who wrote a hold wanted things to stop, so a bad one does not let pushes through.
  const fault = referenceFault(`annotation ${HOLD}`, hold, repository);
  if (fault) return { ...frozen, state: 'InvalidHold', message: `${fault}, or run: ${resume}` };
  const held = { ...free, reference: hold, cause: 'Held' } as const;
  return artifact.fault ? held : { ...held, state: 'Held', message: `held at ${hold} until: ${resume}` };
}

export function standingOf(artifact: Artifact, observed: ObservedArtifacts): Standing {
  const standing = restrained(artifact, observed);
  const winner = winnerFor(artifact.repository, observed.artifacts) ?? artifact;
  if (winner === artifact) return standing;
  const message = `spec.name: workloads follow the older Artifact ${winner.object.metadata.name}, which names the same repository; delete one of the two`;
  return { ...standing, state: 'Duplicate', message };
}
