import { isDeepStrictEqual } from 'node:util';
import { contentOf, hasContent } from '../../kube/objects/content.ts';
import { identify, isTerminating, type KubeObject, placeholder } from '../../kube/objects/kube-object.ts';
import { quote } from '../../kube/objects/name-patterns.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { firstNameOf } from '../../kube/objects/restore.ts';
import { describeWrite, type FailedWrite, type Write } from '../../kube/objects/write.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { lastWrittenAt } from '../../runtime/plan.ts';
import { stopOn } from '../../runtime/stops/stop-plan.ts';
import { contentFor, type Source } from '../../sources/source.ts';
import { GROUP_VALUE } from '../../sources/stages/group.ts';
import { NO_VERSION, targetName } from '../../sources/stages/staging.ts';
import {
  ADOPT_FROM,
  belongsElsewhere,
  CLUSTER_HOME,
  HAD_KEYS,
  homeIn,
  otherHubOf,
  wasCopyIn,
} from '../marks.ts';
import type { ObservedSource, Occupant } from '../observation.ts';
import { consentOf } from '../policy.ts';
import type { CopyPlan, CopyStatus } from '../problems.ts';
import { type CopyRule, type Rule, stagedRule } from '../rule.ts';
import { mayAdopt } from './adoption.ts';
import { planCopy } from './copy.ts';
import { planWait } from './group-wait.ts';
import { planLeftover, planRevoked, planUnaccepted } from './leftover.ts';
import { withoutWithdrawnKeys } from './withdrawn-keys.ts';

export const COPY_REPAIRED = 'CopyRepaired';

/** More than a person at a keyboard: another controller. */
const FIGHT_LIMIT = { rounds: 10, windowMs: 60_000, backOffMs: 5 * 60_000 };

/** Whether somebody else has written data that is not the source's. */
export function wasEdited({ object, editor }: Occupant, rule: Rule): boolean {
  return editor !== undefined && !isDeepStrictEqual(contentOf(object), rule.content);
}

const outdated = (message: string, write: Write): CopyPlan => ({
  state: 'behind',
  reason: 'Outdated',
  message,
  write,
});

const blocked = (reason: CopyPlan['reason'], message: string, fix?: string): CopyPlan => ({
  state: 'blocked',
  reason,
  message,
  fix,
});

/** A repair is announced on the copy, and those Events tell when its editor will not stop. */
export function planRepair(
  write: Write,
  { object, editor = '' }: Occupant,
  observed: ObservedSource,
): CopyPlan {
  const announce: Notice = {
    object,
    reason: COPY_REPAIRED,
    message: `${editor} changed its data; it has its source's again`,
  };
  const fault = {
    message: `${editor} keeps changing the copy's data, so it is left alone for 5 minutes at a time`,
    fix: 'stop that writer',
  };
  const fight = { notice: announce, events: observed.repairs ?? [], limit: FIGHT_LIMIT, fault };
  const stop = stopOn({ fight, graceMs: observed.policy.graceMs, now: observed.now });
  return stop
    ? { ...stop, reason: 'Conflict', requeueAt: stop.until }
    : outdated('the copy differs', { announce, ...write });
}

function conflict({ object, origin }: Occupant, observed: ObservedSource): CopyPlan {
  const [home, otherHub] = [homeIn(observed), otherHubOf(object, observed.remote)];
  if (otherHub !== undefined)
    return blocked(
      'Conflict',
      'another hub keeps this copy',
      `if this hub has taken its place, set hubId to ${quote(otherHub)}`,
    );
  const holder =
    origin === undefined
      ? `${object.kind === ARTIFACTS.kind ? 'an' : 'a'} ${object.kind} that is not our copy`
      : 'the copy of another source';
  const offer = belongsElsewhere(object)
    ? ''
    : `, or annotate it with ${ADOPT_FROM}=${home} to have it overwritten`;
  return blocked('Conflict', `the name is taken by ${holder}`, `rename one of the two${offer}`);
}

function planAccepted(place: KubeObject, rule: Rule, observed: ObservedSource): CopyPlan {
  const namespace = place.metadata.name;
  const occupant = observed.occupants.get(namespace);
  const home = homeIn(observed);
  if (
    occupant &&
    occupant.origin !== home &&
    (otherHubOf(occupant.object, observed.remote) ?? !wasCopyIn(firstNameOf(place), occupant.object, home)) &&
    !mayAdopt(occupant, rule, observed)
  )
    return conflict(occupant, observed);
  if (occupant && isTerminating(occupant.object))
    return blocked('Conflict', 'the copy is being deleted', 'it comes back once its finalizers are gone');
  return planWait(place, ownCopy(namespace, observed), rule, observed) ?? planOffered(place, rule, observed);
}

function versionHeldBy(copy: KubeObject | undefined, source: Source): string | undefined {
  return [source.latest, ...source.earlier].find(
    (one) => copy && hasContent(copy, source.contentOf(one), undefined),
  )?.version;
}

/** The copy gets what its source has, or what a rollout or a hold offers its namespace. */
function planOffered(place: KubeObject, rule: Rule, observed: ObservedSource): CopyPlan {
  const { source } = observed;
  const namespace = place.metadata.name;
  if (!source?.staging)
    return rule.content
      ? planContent(place, { ...rule, content: rule.content }, observed)
      : blocked('Waiting', 'its source has no image yet');
  const copy = ownCopy(namespace, observed);
  const isIntact = copy !== undefined && observed.occupants.get(namespace)?.editor === undefined;
  const offer = contentFor(
    source,
    source.staging,
    targetName(source.staging.spec, observed.remote, namespace),
    isIntact,
  );
  const { lag, mark } = offer;
  const { content, hadKeys } = withoutWithdrawnKeys(source, offer, copy);
  const annotations = {
    ...rule.annotations,
    ...(hadKeys && { [HAD_KEYS]: hadKeys }),
    ...(mark && { [GROUP_VALUE]: mark }),
  };
  const plan =
    content && planContent(place, stagedRule({ ...rule, annotations, content }, copy, offer), observed);
  if (plan && plan.reason !== 'InSync') return plan;
  const value = offer.value ? offer.value.version : versionHeldBy(copy, source);
  return plan && !lag ? { ...plan, value } : { ...(lag ?? NO_VERSION), reason: 'Waiting', value };
}

function planContent(place: KubeObject, rule: CopyRule, observed: ObservedSource): CopyPlan {
  const [occupant, home] = [observed.occupants.get(place.metadata.name), homeIn(observed)];
  const write = planCopy(place, occupant?.object, rule, observed);
  if (!write) return { state: 'current', reason: 'InSync', message: 'the copy is up to date' };
  if (occupant && wasEdited(occupant, rule)) return planRepair(write, occupant, observed);
  if (occupant && occupant.origin !== home) write.summary = `adopt it and ${write.summary}`;
  return outdated(occupant ? 'the copy differs' : 'the copy is missing', write);
}

function ownCopy(namespace: string, observed: ObservedSource): KubeObject | undefined {
  const occupant = observed.occupants.get(namespace);
  return occupant?.origin === homeIn(observed) && !isTerminating(occupant.object)
    ? occupant.object
    : undefined;
}

/** Those with a copy of ours that the source, or the namespace, no longer wants. */
export function leftoverNamespaces(observed: ObservedSource): string[] {
  const { rule, namespaces } = observed;
  if (rule instanceof InputError) return [];
  return namespaces.flatMap((namespace) => {
    const { name } = namespace.metadata;
    if (!ownCopy(name, observed) || isTerminating(namespace) || rule?.revokes?.(name)) return [];
    return rule?.targets(namespace) && consentOf(namespace, observed) !== false ? [] : name;
  });
}

/** A wildcard is meant for the namespaces that run apps. It is no fault that Kubernetes' own, and ours, have not agreed. */
function isMatchedInPassing(
  namespace: KubeObject,
  rule: Rule,
  { policy, occupants }: ObservedSource,
): boolean {
  const { metadata } = namespace;
  const isSystem = [
    'default',
    'kube-system',
    'kube-public',
    'kube-node-lease',
    policy.stateNamespace,
  ].includes(metadata.name);
  return (
    isSystem &&
    !occupants.has(metadata.name) &&
    rule.targets({ ...namespace, metadata: { name: 'any-other-name' } })
  );
}

/** For a namespace that does not accept copies from the source. */
function planRefusing(
  namespace: KubeObject,
  wanted: Rule | undefined,
  observed: ObservedSource,
): CopyPlan | undefined {
  const { key, policy, occupants } = observed;
  const copy = ownCopy(namespace.metadata.name, observed);
  const leaving = copy && planUnaccepted(copy, namespace, observed);
  if (!wanted || isMatchedInPassing(namespace, wanted, observed)) return leaving;
  const stays =
    leaving?.reason === 'StillRead'
      ? ', and the one that it has stays as it is, since something there names it'
      : '';
  const theirs =
    !copy && occupants.has(namespace.metadata.name) ? `, so its ${key.name} is not kept up to date` : '';
  const message = `it does not accept copies from ${homeIn(observed)}${stays}${theirs}`;
  const forAll = observed.remote ? '' : `, or for all namespaces to the setting ${policy.trustSetting}`;
  const fix = `add that to ${policy.consent} on the Namespace${forAll}`;
  return { ...leaving, ...blocked('NotAccepted', message, fix) };
}

function planNamespace(
  namespace: KubeObject,
  rule: Rule | undefined,
  observed: ObservedSource,
): CopyPlan | undefined {
  const { name } = namespace.metadata;
  const copy = ownCopy(name, observed);
  const wanted = rule?.targets(namespace) ? rule : undefined;
  if (!wanted && !copy) return undefined;
  const consent = consentOf(namespace, observed);
  const { consent: consentAnnotation } = observed.policy;
  if (consent === false) return planRefusing(namespace, wanted, observed);
  if (!wanted) return copy && planLeftover(copy, observed);
  // The annotation's text is not quoted: the source's author may have no right to read it.
  if (consent instanceof InputError)
    return blocked('InvalidConsent', `${consentAnnotation} on the Namespace is malformed`, 'see its Events');
  return planAccepted(namespace, wanted, observed);
}

/** Undefined if the source and the namespace have nothing to do with each other. */
function planTarget(
  namespace: KubeObject,
  rule: Rule | undefined,
  observed: ObservedSource,
): CopyPlan | undefined {
  // It is meant for emergencies, so no pause or restore in that namespace holds it up.
  if (rule?.revokes?.(namespace.metadata.name)) return planRevoked(namespace.metadata.name, observed);
  // Its own controller empties a terminating namespace, and nothing can be made there.
  const plan = isTerminating(namespace) ? undefined : planNamespace(namespace, rule, observed);
  if (!plan?.write) return plan;
  const { policy, pause, now } = observed;
  const objects = [ownCopy(namespace.metadata.name, observed)];
  const stop = stopOn({ objects, namespace, graceMs: policy.graceMs, now });
  if (stop)
    return { ...stop, reason: stop.reason === 'Paused' ? 'Paused' : 'Waiting', requeueAt: stop.until };
  return pause && plan.state === 'behind'
    ? { ...plan, state: 'blocked', message: `${plan.message}, and its source is paused` }
    : plan;
}

/** Only the cause is told. The rest of a refusal may differ each time, and must not keep the status moving. */
function afterFailure({ result, reason, cause = reason }: FailedWrite): CopyPlan {
  return result === 'failed'
    ? blocked('Retrying', `the write failed (${cause}) and is tried again`)
    : blocked(
        'Rejected',
        `the API server refused the write (${cause})`,
        "the source's Events have its answer",
      );
}

export function missingSource({ key, resource }: ObservedSource): KubeObject {
  return placeholder(key.namespace === undefined ? CLUSTER_HOME : resource.kind, key);
}

/** The status of each namespace that is a target or holds a copy. None while the source's request is invalid. */
export function copyStatuses(
  observed: ObservedSource,
  failedWrites: readonly FailedWrite[] = [],
): CopyStatus[] {
  const { key, resource, source, rule, namespaces } = observed;
  const parent = identify(source?.object ?? missingSource(observed));
  if (rule instanceof InputError) return [];
  const failures = new Map(failedWrites.map((failed) => [describeWrite(failed.write), failed]));
  return namespaces.flatMap((target) => {
    const plan = planTarget(target, rule, observed);
    if (!plan) return [];
    const failed = plan.write && failures.size > 0 ? failures.get(describeWrite(plan.write)) : undefined;
    const namespace = target.metadata.name;
    const object = placeholder(resource.kind, { namespace, name: key.name });
    const own = failed ? afterFailure(failed) : plan;
    const changedAt = own.state === 'behind' ? lastWrittenAt([source?.object, target]) : undefined;
    return { namespace, object, role: 'copy', parent, changedAt, ...own };
  });
}
