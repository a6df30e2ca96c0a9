import type { Key } from '../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, HOLD, isPaused, readAnnotation, withMetadata } from '../kube/objects/metadata.ts';
import { parseGlobs, type NamespaceTest } from '../kube/objects/name-patterns.ts';
import { ARTIFACTS } from '../kube/objects/resources.ts';
import { firstNameOf, restoreOf } from '../kube/objects/restore.ts';
import { patchIfChanged, replacement, type Write } from '../kube/objects/write.ts';
import { setAt, stringAt } from '../kube/values/fields.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import { DOCKER_IMAGE } from '../registries/spinnaker-artifact.ts';
import { earliest, nothingToDo, problem, type Plan, type Problem } from '../runtime/plan.ts';
import { isImageOf, readArtifact, type Artifact } from '../sources/artifacts/artifact.ts';
import { COPIED_RULE } from '../sources/artifacts/claims.ts';
import { offerTo, ROLLED_BACK_COPY, type Staging } from '../sources/stages/staging.ts';
import { copyMarks, homeOf, originOf, ORPHANED_AT, SOURCE_UID, wasCopyIn } from './marks.ts';
import { planLeftover, withdraw } from './plans/leftover.ts';
import type { Policy } from './policy.ts';
import { asksToPush, targetsOf, whyUnshareable } from './rule.ts';

/** On a Namespace. Its own consent, since an image changes what the namespace runs. */
export const ACCEPT_IMAGES_FROM = 'kube-ripple.dev/accept-images-from';
/** On a staged Artifact. GKE may not log a status write, so this one tells `rollout` of a new reference. */
const OFFERED = 'kube-ripple.dev/offered';
const NAMED_NAMESPACES = 5;

export interface ObservedCopies {
  key: Key;
  source?: KubeObject;
  staging?: Staging;
  /** Every Artifact with the source's name, by namespace. */
  namesakes: Map<string | undefined, KubeObject>;
  namespaces: KubeObject[];
  /** Its `trusts` is that of `trustedImageSources`. */
  policy: Policy;
  now: number;
}

interface Placement {
  write?: Write;
  requeueAt?: number;
  trouble?: keyof typeof TROUBLES;
}

const TROUBLES = {
  NotAccepted: {
    because: 'images from this namespace are not accepted',
    fix: `add it to ${ACCEPT_IMAGES_FROM} on the Namespace`,
  },
  InvalidConsent: {
    because: `${ACCEPT_IMAGES_FROM} is malformed`,
    fix: 'write a comma list of namespaces or globs',
  },
  Conflict: { because: 'an Artifact of this name is not its copy', fix: 'delete that one' },
};

function consentOf(
  namespace: KubeObject,
  { key: { namespace: home = '' }, policy }: ObservedCopies,
): boolean | InputError {
  return (
    policy.trusts(home) ||
    orFault(() => readAnnotation(namespace, ACCEPT_IMAGES_FROM, parseGlobs)?.(home) ?? false)
  );
}

/** The image for one namespace; undefined if its copy must stay. */
function imageFor(
  source: Artifact,
  staging: Staging | undefined,
  namespace: string,
  copy: KubeObject | undefined,
): { image?: string; isRollback: boolean } {
  if (!staging)
    return { image: source.status.reference, isRollback: annotation(source.object, HOLD) !== undefined };
  const { value, stable, isRollback } = offerTo(staging, [namespace]);
  const pin = copy && readArtifact(copy).pin;
  const isOurs = [stable?.image, ...source.status.history.map(({ reference }) => reference)].includes(pin);
  return { image: value?.image ?? (pin !== undefined && isOurs ? pin : stable?.image), isRollback };
}

function planCopy(
  source: Artifact,
  namespace: string,
  copy: KubeObject | undefined,
  { key, staging }: ObservedCopies,
): Write | undefined {
  const { object, name, repository, match, rule, fault } = source;
  const { image, isRollback } = imageFor(source, staging, namespace, copy);
  if (fault || !isImageOf(repository, image)) return undefined;
  const { apiVersion, kind } = ARTIFACTS;
  const { labels, annotations } = copyMarks(key, namespace);
  const moves = copy !== undefined && stringAt(copy, ['spec', 'reference']) !== image;
  const desired = withMetadata(copy ?? { apiVersion, kind, metadata: { namespace, name: key.name } }, {
    labels,
    annotations: {
      ...annotations,
      [SOURCE_UID]: object.metadata.uid,
      [ORPHANED_AT]: undefined,
      [COPIED_RULE]: rule && JSON.stringify(rule),
      ...(moves && { [ROLLED_BACK_COPY]: isRollback ? 'true' : undefined }),
    },
  });
  setAt(desired, ['spec'], { type: DOCKER_IMAGE, name, reference: image, ...(match && { match }) });
  return replacement(
    { resource: ARTIFACTS, summary: `pin ${image ?? ''}`, onBehalfOf: object },
    copy,
    desired,
  );
}

function placeAccepted(namespace: KubeObject, source: Artifact, observed: ObservedCopies): Placement {
  const { key, namesakes } = observed;
  const occupant = namesakes.get(namespace.metadata.name);
  const isTaken =
    occupant &&
    originOf(occupant) !== key.namespace &&
    !wasCopyIn(firstNameOf(namespace), occupant, homeOf(key));
  return isTaken
    ? { trouble: 'Conflict' }
    : { write: planCopy(source, namespace.metadata.name, occupant, observed) };
}

function place(
  namespace: KubeObject,
  source: Artifact | undefined,
  targets: NamespaceTest | undefined,
  observed: ObservedCopies,
): Placement {
  const { key, namesakes, policy, now } = observed;
  const occupant = namesakes.get(namespace.metadata.name);
  const copy = occupant && originOf(occupant) === key.namespace ? occupant : undefined;
  const restore = restoreOf(namespace, policy.graceMs, now);
  if (restore) return { requeueAt: restore.until };
  if (isPaused(copy) || (copy && isTerminating(copy))) return {};
  const facts = { ...observed, resource: ARTIFACTS, rule: targets };
  const consent = consentOf(namespace, observed);
  const isWanted = source !== undefined && targets?.(namespace) === true;
  if (consent === false)
    return {
      ...(copy && withdraw(copy, facts, 'its namespace does not accept it')),
      trouble: isWanted ? 'NotAccepted' : undefined,
    };
  if (!isWanted) return copy ? planLeftover(copy, facts) : {};
  return consent === true ? placeAccepted(namespace, source, observed) : { trouble: 'InvalidConsent' };
}

function problemsOf(source: KubeObject, placements: (Placement & { name: string })[]): Problem[] {
  return (['NotAccepted', 'InvalidConsent', 'Conflict'] as const).flatMap((reason) => {
    const names = placements
      .filter(({ trouble }) => trouble === reason)
      .map(({ name }) => name)
      .sort();
    const more = names.length > NAMED_NAMESPACES ? ' and others' : '';
    const { because, fix } = TROUBLES[reason];
    const message = `not copied to ${names.slice(0, NAMED_NAMESPACES).join(', ')}${more}, where ${because}`;
    return names.length > 0 ? problem(source, reason, { message, fix }) : [];
  });
}

/** Undefined if it asks for no copies. */
function readTargets(source: KubeObject | undefined, policy: Policy): NamespaceTest | InputError | undefined {
  if (!source || !asksToPush(source, [])) return undefined;
  return whyUnshareable(source, policy) ?? orFault(() => targetsOf(source, policy));
}

function offerToRollout({ object, status }: Artifact, staging: Staging | undefined): Write[] {
  if (!staging || status.reference === undefined) return [];
  const desired = withMetadata(object, { annotations: { [OFFERED]: String(status.sequence) } });
  return patchIfChanged({
    resource: ARTIFACTS,
    object,
    desired,
    summary: 'offer its reference to the rollout',
  });
}

/** A copy is an Artifact pinned to what its source stands at, or to what the rollout offers its namespace. */
export function planArtifactCopies(observed: ObservedCopies): Plan {
  const { key, source: object, staging, namespaces, policy } = observed;
  if ([object, namespaces.find(({ metadata }) => metadata.name === key.namespace)].some(isPaused))
    return nothingToDo();
  const source = object && readArtifact(object);
  const offer = source ? offerToRollout(source, staging) : [];
  const targets = readTargets(object, policy);
  if (targets instanceof InputError)
    return { writes: offer, statuses: object ? [problem(object, 'InvalidReplication', targets.fault)] : [] };
  const placements = namespaces
    .filter((namespace) => !isTerminating(namespace) && !isPaused(namespace))
    .map((namespace) => ({ name: namespace.metadata.name, ...place(namespace, source, targets, observed) }));
  return {
    writes: [...offer, ...placements.flatMap(({ write }) => write ?? [])],
    statuses: object ? problemsOf(object, placements) : [],
    requeueAt: earliest(placements.map(({ requeueAt }) => requeueAt)),
  };
}
