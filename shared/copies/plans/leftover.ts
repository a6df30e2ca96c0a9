import { timestamp } from '../../kube/objects/conditions.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label, withMetadata } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { graceAfterCreation } from '../../kube/objects/restore.ts';
import { slipsOn } from '../../kube/objects/slips.ts';
import { patchIfChanged, type Write } from '../../kube/objects/write.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { VERSION_FROM } from '../../sources/versions/version.ts';
import {
  ADOPT_FROM,
  belongsElsewhere,
  homeIn,
  homeLabel,
  isOurOwner,
  ORPHANED_AT,
  released,
  REVOKE_FROM,
  SOURCE,
  SOURCE_UID,
  wasAdopted,
  WITHDRAWN,
} from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import type { CopyPlan } from '../problems.ts';
import { wasLetGo } from './anchor.ts';
import { unmatchedTarget } from './unmatched.ts';

/** How far another instance's clock may be ahead of ours. A later time was not written by us. */
const CLOCK_SKEW_MS = 60_000;

/** Set for `grace` after a copy was restored: its source, or its Namespace's labels and consent, may be still to come. */
function afterRestore(copy: KubeObject, { occupants, policy, now }: ObservedSource): CopyPlan | undefined {
  const restored = occupants.get(copy.metadata.namespace ?? '')?.isRestored;
  const until = restored ? graceAfterCreation(copy, policy.graceMs, now) : undefined;
  if (until === undefined) return undefined;
  const message = `the copy comes from a backup, so it is kept until ${timestamp(until)}`;
  return { reason: 'Waiting', state: 'behind', message, requeueAt: until };
}

function going(why: string, write: Write | undefined): CopyPlan {
  return { state: 'behind', reason: 'Withdrawn', message: `it is due to go: ${why}`, write };
}

/** It keeps its content, and no longer follows. */
function letGo(copy: KubeObject, { resource }: ObservedSource, why: string): CopyPlan {
  const message = `${why}, so it stays as an ordinary object, with the content that it has`;
  const announce: Notice = { object: copy, reason: 'CopyReleased', message };
  return going(
    why,
    patchIfChanged({ resource, object: copy, desired: released(copy), summary: message, announce })[0],
  );
}

function keep(copy: KubeObject, { resource, source, unreadable }: ObservedSource, why: string): CopyPlan {
  const since =
    unreadable === undefined
      ? 'a Pod, workload or old revision there names it or a version of it'
      : 'what reads it cannot be listed';
  const fault = {
    message: `${why}, but the copy stays as it is, since ${since}`,
    fix: `undo that change, stop reading the copy, or take it away now with ${REVOKE_FROM}=${copy.metadata.namespace ?? ''} on its source`,
  };
  // If the source comes back, its rollout must count this namespace from the start.
  const desired = source ? withMetadata(copy, { labels: { [WITHDRAWN]: 'true' } }) : copy;
  const [write] = patchIfChanged({ resource, object: copy, desired, summary: fault.message });
  return { state: 'blocked', reason: 'StillRead', ...fault, write };
}

function deletion(object: KubeObject, { resource, source }: ObservedSource, why: string): Write {
  const announce: Notice = { object, reason: 'CopyDeleted', message: `deleted, since ${why}` };
  return { verb: 'delete', resource, object, summary: why, announce, onBehalfOf: source?.object };
}

/** The one way in which a copy that is no longer wanted goes. */
function withdraw(copy: KubeObject, observed: ObservedSource, why: string): CopyPlan {
  const waiting = afterRestore(copy, observed);
  if (waiting) return waiting;
  if (wasAdopted(copy)) return letGo(copy, observed, `${why}, and it was adopted`);
  const isUnread = observed.unread?.has(copy.metadata.namespace ?? '');
  return isUnread ? going(why, deletion(copy, observed, why)) : keep(copy, observed, why);
}

/** For a cause that may be an accident. */
function withdrawAfterGrace(copy: KubeObject, observed: ObservedSource, why: string): CopyPlan {
  const { resource, policy, now } = observed;
  const since = Date.parse(annotation(copy, ORPHANED_AT) ?? '');
  const known = since <= now + CLOCK_SKEW_MS;
  // Rounded up, since the annotation holds whole seconds and the wait must not be shorter than promised.
  const start = known ? since : Math.ceil(now / 1000) * 1000;
  const requeueAt = start + policy.graceMs;
  if (policy.graceMs === 0 || requeueAt <= now) return withdraw(copy, observed, why);
  const fault = {
    message: why,
    fix: `it is kept until ${timestamp(requeueAt)} in case that is undone, and then while something names it`,
  };
  const desired = known ? copy : withMetadata(copy, { annotations: { [ORPHANED_AT]: timestamp(start) } });
  const [write] = patchIfChanged({ resource, object: copy, desired, summary: sentence(fault) });
  return { state: 'blocked', reason: 'Orphaned', ...fault, write, requeueAt };
}

/** What becomes of our copy in a namespace that does not consent. With no annotation at all, it may have been replaced. */
export function planUnaccepted(copy: KubeObject, namespace: KubeObject, observed: ObservedSource): CopyPlan {
  const isPlain = annotation(namespace, observed.policy.consent) !== undefined;
  return (isPlain ? withdraw : withdrawAfterGrace)(copy, observed, 'its namespace does not accept it');
}

function mayBeSlip(observed: ObservedSource): boolean {
  // One wrong label on a cluster's Secret would take all of its copies.
  if (observed.remote) return true;
  const slips = observed.source ? slipsOn(observed.source.object) : [];
  return unmatchedTarget(observed) !== undefined || slips.some(({ mayLimitCopies }) => mayLimitCopies);
}

/** What becomes of our copy in a namespace that its source does not target. */
export function planLeftover(copy: KubeObject, observed: ObservedSource): CopyPlan {
  const { rule } = observed;
  const source = observed.source?.object;
  // Removing an annotation leaves our label. An object that was replaced whole, or made again, has neither: that is doubt.
  const isOnPurpose =
    source && label(source, SOURCE) !== undefined && source.metadata.uid === annotation(copy, SOURCE_UID);
  if (rule ?? isOnPurpose)
    return (mayBeSlip(observed) ? withdrawAfterGrace : withdraw)(
      copy,
      observed,
      'its namespace is no longer a target',
    );
  return planOrphan(copy, observed);
}

function planOrphan(copy: KubeObject, observed: ObservedSource): CopyPlan {
  const { key, occupants } = observed;
  const hasOwner = copy.metadata.ownerReferences?.some((owner) => isOurOwner(owner, copy));
  // A restore drops owners, and may bring the source at any time.
  if (
    observed.remote ||
    key.namespace !== undefined ||
    (!hasOwner && occupants.get(copy.metadata.namespace ?? '')?.isRestored)
  )
    return withdrawAfterGrace(copy, observed, 'its source is gone');
  return hasOwner && !wasLetGo(observed)
    ? withdraw(copy, observed, 'its source is gone')
    : letGo(copy, observed, 'its source was deleted with --cascade=orphan');
}

/** The copy and its versions go now. Only what came from this source goes, since the namespace may never have agreed. */
export function planRevoked(namespace: string, observed: ObservedSource): CopyPlan | undefined {
  const home = homeIn(observed);
  const { object, origin } = observed.occupants.get(namespace) ?? {};
  const isOurs =
    object &&
    (origin === home || (!origin && !belongsElsewhere(object) && annotation(object, ADOPT_FROM) === home));
  const versions = observed.revokedVersions?.get(namespace) ?? [];
  const from = (wanted?: string): KubeObject[] =>
    versions.filter((one) => annotation(one, VERSION_FROM) === wanted);
  // Stored format: a version that does not say where it came from is known only while its copy is there.
  const unmarked = isOurs ? from(undefined).filter((one) => !isTerminating(one)) : [];
  const due = unmarked.length > 0 ? unmarked : [...(isOurs ? [object] : []), ...from(homeLabel(home))];
  const why = 'its source revokes it';
  const [write, ...moreWrites] = due
    .filter((one) => !isTerminating(one))
    .map((one) => deletion(one, observed, why));
  if (write) return { ...going(why, write), moreWrites };
  const fault = {
    message: `${why}, but a finalizer holds ${due[0]?.metadata.name ?? ''}`,
    fix: 'remove that finalizer',
  };
  return due.length > 0 ? { state: 'blocked', reason: 'Conflict', ...fault } : undefined;
}
