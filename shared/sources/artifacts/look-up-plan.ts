import { conditionsOf, withCondition } from '../../kube/objects/conditions.ts';
import { isTerminating } from '../../kube/objects/kube-object.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { listed } from '../../kube/values/text.ts';
import type { LookUpFault } from '../../registries/client/address.ts';
import type { Choice } from '../../registries/client/choice.ts';
import {
  describeRule,
  ordersTags,
  versionOf,
  whyPassedOver,
  type TagRule,
} from '../../registries/tag-rule.ts';
import { earliest, nextRetry, nothingToDo, problem, type Plan } from '../../runtime/plan.ts';
import { formatImage, parseImage } from '../../workloads/references/image.ts';
import {
  LOOKED_UP,
  lookUpCondition,
  tagToResolve,
  withStatus,
  type Artifact,
  type ArtifactStatus,
  type NotedPush,
} from './artifact.ts';
import { ripeAt, withPush } from './push-plan.ts';

/** What one look-up in the registry found for one Artifact. */
export interface Finding extends Choice {
  tags?: { askedAt: number; value: string[] };
}

export interface ObservedLookUp {
  artifact?: Artifact;
  /** Undefined: nothing was asked, and what the status says of the last look-up stays. */
  finding?: Finding;
  /** Whether the Artifact is looked up at all. */
  applies: boolean;
  nextPoll?: number;
  now: number;
}

/** Whether its author has asked for look-ups, and so must be warned if there are none. */
function asksForLookUps({ poll, pullSecret, resolveDigest }: Artifact): boolean {
  return Boolean(poll) || pullSecret !== undefined || resolveDigest === true;
}

/** An installation that allows no registry has only the look-ups that Artifacts ask for, which are refused. */
export function isLookedUp(artifact: Artifact, registryHosts: readonly string[]): boolean {
  if (isTerminating(artifact.object)) return false;
  if (artifact.pin) return tagToResolve(artifact) !== undefined;
  return artifact.rule !== undefined && (registryHosts.length > 0 || asksForLookUps(artifact));
}

/** A list of tags has no times. */
export function whyNotPolled(rule: TagRule): LookUpFault | undefined {
  if (rule.by === 'tag' || ordersTags(rule)) return undefined;
  return {
    reason: 'CannotPoll',
    message: `a registry does not say which tag is newest, so only webhooks move ${describeRule(rule)}`,
    fix: 'to poll, follow a tag, semver, or a regexp with an order',
  };
}

export function noMatchingTag(rule: TagRule, tags: string[]): LookUpFault {
  const sample = tags.findLast((tag) => versionOf(tag)) ?? tags.at(-1);
  return {
    reason: 'NotFound',
    message: `no tag matches ${describeRule(rule)}${sample ? ` (${sample}: ${whyPassedOver(rule, sample) ?? ''})` : ''}`,
    fix: 'push one, or correct spec.follow',
  };
}

/** When we last heard of a tag. Only what the registry said after that may overrule it. */
export function lastHeardOf({ status }: Artifact, tag: string): number {
  return Math.max(
    0,
    ...status.pushes.filter((push) => push.tag === tag).map(({ seen }) => Date.parse(seen ?? '') || 0),
  );
}

/** `minAge` is there so that a bad release can be deleted before it runs. */
function withoutDeleted(artifact: Artifact, { tags }: Finding, now: number): NotedPush[] {
  return artifact.status.pushes.filter(
    (push) =>
      !tags ||
      ripeAt(artifact, push) <= now ||
      lastHeardOf(artifact, push.tag) > tags.askedAt ||
      tags.value.includes(push.tag),
  );
}

function noted(artifact: Artifact, finding: Finding, now: number): Partial<ArtifactStatus> {
  const { name = '', pin, status } = artifact;
  const { image } = finding;
  if (pin) return image ? { resolved: `${pin}@${image.digest}` } : {};
  const pushes = withoutDeleted(artifact, finding, now);
  const known = pushes.find(({ tag }) => tag === image?.tag);
  if (!image || parseImage(known?.reference ?? '')?.digest === image.digest) return { pushes };
  const { tag, digest, askedAt } = image;
  // The registry's word is the last, even if a sender's clock was ahead.
  const after = [known?.time, status.ignorePushesUntil].map((time) => (time ? Date.parse(time) + 1 : 0));
  const push = { reference: formatImage({ name, tag, digest }), tag, pushedAt: Math.max(askedAt, ...after) };
  return { pushes: withPush({ ...artifact, status: { ...status, pushes } }, push, askedAt) ?? pushes };
}

function statusAfter(artifact: Artifact, finding: Finding, now: number): Record<string, unknown> {
  const { object } = artifact;
  const { fault } = finding;
  const condition = {
    type: LOOKED_UP,
    status: fault ? 'False' : 'True',
    reason: fault?.reason ?? 'Answered',
    message: fault ? sentence(fault) : 'the registry has answered',
    observedGeneration: object.metadata.generation,
  };
  return {
    ...noted(artifact, finding, now),
    retryAfter: fault?.retryAt && new Date(fault.retryAt).toISOString(),
    conditions: withCondition(conditionsOf(object), condition, now),
  };
}

function outcomeOf(
  artifact: Artifact,
  finding: Finding,
  nextPoll: number | undefined,
  now: number,
): Pick<Plan, 'statuses' | 'requeueAt'> {
  const { object } = artifact;
  const { fault } = finding;
  const passedOver = {
    message: `a better tag is passed over: ${listed(finding.passedOver ?? [])}`,
    fix: 'push it again, or pin it',
  };
  if (!fault)
    return {
      statuses: finding.passedOver?.length ? [problem(object, 'LookUpFailed', passedOver)] : [],
      requeueAt: nextPoll,
    };
  // Only an edit or a new setting mends these two, and webhooks may be all that was wanted.
  const isLasting = fault.reason === 'HostNotAllowed' || fault.reason === 'CannotPoll';
  return {
    statuses: isLasting && !asksForLookUps(artifact) ? [] : [problem(object, 'LookUpFailed', fault)],
    // No event says that a pull secret was mended.
    requeueAt: isLasting ? nextPoll : (fault.retryAt ?? earliest([nextPoll, nextRetry(now)])),
  };
}

/** A look-up is one more way to hear of a push. One that fails, or finds nothing new, moves nothing. */
export function planLookUp({ artifact, finding, applies, nextPoll, now }: ObservedLookUp): Plan {
  if (!artifact) return nothingToDo();
  const { object } = artifact;
  const patch = (fields: Record<string, unknown>): Patch[] =>
    patchIfChanged({
      resource: ARTIFACTS,
      subresource: 'status',
      object,
      desired: withStatus(object, fields),
      summary: 'note what the registry says',
    });
  if (!applies) {
    const conditions = conditionsOf(object).filter(({ type }) => type !== LOOKED_UP);
    return {
      writes: lookUpCondition(object) ? patch({ conditions, retryAfter: undefined }) : [],
      statuses: [],
    };
  }
  if (!finding) {
    const { status, message = '' } = lookUpCondition(object) ?? {};
    const statuses = status === 'False' ? [problem(object, 'LookUpFailed', { message })] : [];
    return { writes: [], statuses, requeueAt: nextPoll };
  }
  return {
    writes: patch(statusAfter(artifact, finding, now)),
    ...outcomeOf(artifact, finding, nextPoll, now),
  };
}
