import { isDeepStrictEqual } from 'node:util';
import { contentOf } from '../../kube/objects/content.ts';
import { isTerminating, placeholder, type KubeObject } from '../../kube/objects/kube-object.ts';
import { isPaused, PAUSED, readAnnotation } from '../../kube/objects/metadata.ts';
import { parseGlobs } from '../../kube/objects/name-patterns.ts';
import { backOffUntil, type Notice } from '../../kube/objects/notice.ts';
import { configKind } from '../../kube/objects/resources.ts';
import { firstNameOf, restoreOf } from '../../kube/objects/restore.ts';
import { describeWrite, type FailedWrite, type Write } from '../../kube/objects/write.ts';
import { InputError, orFault, sentence } from '../../kube/values/input-error.ts';
import type { State } from '../../runtime/plan.ts';
import { NO_VERSION } from '../../sources/stages/staging.ts';
import { ACCEPT_FROM, ADOPT_FROM, belongsElsewhere, homeOf, wasCopyIn } from '../marks.ts';
import type { ObservedSource, Occupant } from '../observation.ts';
import type { CopyPlan, CopyStatus } from '../problems.ts';
import type { Rule } from '../rule.ts';
import { contentFor, stagedRule, type StagedContent } from '../staged-copies.ts';
import { mayAdopt } from './adoption.ts';
import { planCopy } from './copy.ts';
import { planLeftover, withdraw } from './leftover.ts';

/** Whether the namespace takes copies from this source. Only a cluster's admin can write a cluster-scoped one. */
export function consentOf(namespace: KubeObject, { key, policy }: ObservedSource): boolean | InputError {
  if (key.namespace === undefined || policy.trusts(key.namespace)) return true;
  const accepts = orFault(() => readAnnotation(namespace, ACCEPT_FROM, parseGlobs));
  return accepts instanceof InputError ? accepts : (accepts?.(key.namespace) ?? false);
}

export const COPY_REPAIRED = 'CopyRepaired';

/** More than a person at a keyboard: another controller. */
const FIGHT_LIMIT = { rounds: 10, windowMs: 60_000, backOffMs: 5 * 60_000 };

/** Whether somebody else has written data that is not the source's. */
export function wasEdited({ object, editor }: Occupant, rule: Rule): boolean {
  return editor !== undefined && !isDeepStrictEqual(contentOf(object), rule.content);
}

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
  const requeueAt = backOffUntil(announce, observed.repairs ?? [], FIGHT_LIMIT, observed.now);
  if (requeueAt === undefined)
    return { reason: 'Outdated', message: 'the copy differs', write: { announce, ...write } };
  const message = `${editor} keeps changing the copy's data, so it is left alone for 5 minutes at a time`;
  return { reason: 'Conflict', message, fix: 'stop that writer', requeueAt };
}

function conflict({ object, origin }: Occupant, home: string): CopyPlan {
  const holder =
    origin === undefined ? `a ${object.kind} that is not our copy` : 'the copy of another source';
  const offer = belongsElsewhere(object)
    ? ''
    : `, or annotate it with ${ADOPT_FROM}=${home} to have it overwritten`;
  return {
    reason: 'Conflict',
    message: `the name is taken by ${holder}`,
    fix: `rename one of the two${offer}`,
  };
}

function planAccepted(place: KubeObject, rule: Rule, observed: ObservedSource): CopyPlan {
  const namespace = place.metadata.name;
  const occupant = observed.occupants.get(namespace);
  const home = homeOf(observed.key);
  if (
    occupant &&
    occupant.origin !== home &&
    !wasCopyIn(firstNameOf(place), occupant.object, home) &&
    !mayAdopt(occupant, rule, observed)
  )
    return conflict(occupant, home);
  if (occupant && isTerminating(occupant.object))
    return {
      reason: 'Conflict',
      message: 'the copy is being deleted',
      fix: 'it comes back once its finalizers are gone',
    };
  return observed.staged
    ? planStaged(namespace, rule, observed, observed.staged)
    : planContent(namespace, rule, observed);
}

function planStaged(
  namespace: string,
  rule: Rule,
  observed: ObservedSource,
  staged: StagedContent,
): CopyPlan {
  const copy = ownCopy(namespace, observed);
  const isIntact = copy !== undefined && observed.occupants.get(namespace)?.editor === undefined;
  const { content, isRollback, lag } = contentFor(staged, namespace, isIntact);
  const plan = content && planContent(namespace, stagedRule(rule, content, copy, isRollback), observed);
  if (plan && (plan.reason !== 'InSync' || !lag)) return plan;
  return { ...(lag ?? NO_VERSION), reason: 'Waiting' };
}

function planContent(namespace: string, rule: Rule, observed: ObservedSource): CopyPlan {
  const [occupant, home] = [observed.occupants.get(namespace), homeOf(observed.key)];
  const write = planCopy(namespace, occupant?.object, rule, observed);
  if (!write) return { reason: 'InSync', message: 'the copy is up to date' };
  if (occupant && wasEdited(occupant, rule)) return planRepair(write, occupant, observed);
  if (occupant && occupant.origin !== home) write.summary = `adopt it and ${write.summary}`;
  return { reason: 'Outdated', message: occupant ? 'the copy differs' : 'the copy is missing', write };
}

function ownCopy(namespace: string, { occupants, key }: ObservedSource): KubeObject | undefined {
  const occupant = occupants.get(namespace);
  return occupant?.origin === homeOf(key) && !isTerminating(occupant.object) ? occupant.object : undefined;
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
  if (consent === false) {
    const { write, requeueAt } = copy ? withdraw(copy, observed, 'its namespace does not accept it') : {};
    const message = `it does not accept copies from ${homeOf(observed.key)}`;
    const fix = `add that to ${ACCEPT_FROM} on the Namespace`;
    return { reason: wanted ? 'NotAccepted' : 'Withdrawn', message, fix, write, requeueAt };
  }
  if (!wanted) return copy && planLeftover(copy, observed);
  // The annotation's text is not quoted: the source's author may have no right to read it.
  if (consent instanceof InputError)
    return {
      reason: 'InvalidConsent',
      message: `${ACCEPT_FROM} on the Namespace is malformed`,
      fix: 'see its Events',
    };
  return planAccepted(namespace, wanted, observed);
}

/** Undefined if the source and the namespace have nothing to do with each other. */
function planTarget(
  namespace: KubeObject,
  rule: Rule | undefined,
  observed: ObservedSource,
): CopyPlan | undefined {
  // Its own controller empties a terminating namespace, and nothing can be made there.
  const plan = isTerminating(namespace) ? undefined : planNamespace(namespace, rule, observed);
  const restore = plan?.write && restoreOf(namespace, observed.policy.graceMs, observed.now);
  if (restore) return { ...restore, reason: 'Waiting', state: 'behind', requeueAt: restore.until };
  const paused = plan?.write && [namespace, ownCopy(namespace.metadata.name, observed)].find(isPaused);
  return paused
    ? { reason: 'Paused', message: `the ${paused.kind} is paused`, fix: `remove ${PAUSED} from it` }
    : plan;
}

/** The steady part of a refusal. The rest may differ each time, and must not keep the status moving. */
const CAUSE = /exceeded quota: [\w.-]+|webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'/;

function afterFailure({ result, reason, message }: FailedWrite): CopyPlan {
  const cause = CAUSE.exec(message)?.[0] ?? reason;
  return result === 'failed'
    ? { reason: 'Retrying', message: `the write failed (${cause}) and is tried again` }
    : {
        reason: 'Rejected',
        message: `the API server refused the write (${cause})`,
        fix: "the source's Events have its answer",
      };
}

function assess(plan: CopyPlan, sourcePaused: boolean): CopyPlan & { state: State } {
  if (plan.state) return { ...plan, state: plan.state };
  if (plan.reason === 'InSync') return { ...plan, state: 'current' };
  if (plan.reason !== 'Outdated' && plan.reason !== 'Withdrawn') return { ...plan, state: 'blocked' };
  const why = plan.reason === 'Withdrawn' ? `it is due to go: ${sentence(plan)}` : plan.message;
  return {
    ...plan,
    state: sourcePaused ? 'blocked' : 'behind',
    message: sourcePaused ? `${why}, and its source is paused` : why,
    fix: undefined,
  };
}

/** Where each namespace stands that is a target or holds a copy. None while the source's request is invalid. */
export function copyStatuses(
  observed: ObservedSource,
  failedWrites: readonly FailedWrite[] = [],
): CopyStatus[] {
  const { key, resource, rule, namespaces, paused } = observed;
  const kind = configKind(resource);
  if (rule instanceof InputError) return [];
  const failures = new Map(failedWrites.map((failed) => [describeWrite(failed.write), failed]));
  return namespaces.flatMap((target) => {
    const plan = planTarget(target, rule, observed);
    if (!plan) return [];
    const failed = plan.write && failures.size > 0 ? failures.get(describeWrite(plan.write)) : undefined;
    const namespace = target.metadata.name;
    const object = placeholder(kind, { namespace, name: key.name });
    return { namespace, object, ...assess(failed ? afterFailure(failed) : plan, paused !== undefined) };
  });
}
