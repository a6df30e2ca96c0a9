import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label, withMetadata } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { graceAfterCreation } from '../../kube/objects/restore.ts';
import { patchIfChanged, type Write } from '../../kube/objects/write.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { isReplicatedConfigMapReference, ORPHANED_AT, released, SOURCE, SOURCE_UID } from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import type { CopyPlan } from '../problems.ts';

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

/** The one way in which a copy that is no longer wanted goes. */
export function withdraw(copy: KubeObject, observed: ObservedSource, message: string): CopyPlan {
  const { resource, source } = observed;
  const announce: Notice = { object: copy, reason: 'CopyDeleted', message: `deleted, since ${message}` };
  const write: Write = {
    verb: 'delete',
    resource,
    object: copy,
    summary: message,
    announce,
    onBehalfOf: source?.object,
  };
  return afterRestore(copy, observed) ?? going(message, write);
}

function waitOutGrace(copy: KubeObject, observed: ObservedSource): CopyPlan {
  const { resource, policy, now } = observed;
  const since = Date.parse(annotation(copy, ORPHANED_AT) ?? '');
  const known = since <= now + CLOCK_SKEW_MS;
  // Rounded up, since the annotation holds whole seconds and the wait must not be shorter than promised.
  const start = known ? since : Math.ceil(now / 1000) * 1000;
  const requeueAt = start + policy.graceMs;
  if (policy.graceMs === 0 || requeueAt <= now) return withdraw(copy, observed, 'its source is gone');
  const fault = {
    message: 'its source is gone',
    fix: `it is kept until ${timestamp(requeueAt)} in case that comes back`,
  };
  const desired = known ? copy : withMetadata(copy, { annotations: { [ORPHANED_AT]: timestamp(start) } });
  const [write] = patchIfChanged({ resource, object: copy, desired, summary: sentence(fault) });
  return { state: 'blocked', reason: 'Orphaned', ...fault, write, requeueAt };
}

/** What becomes of our copy in a namespace that its source does not target. */
export function planLeftover(copy: KubeObject, observed: ObservedSource): CopyPlan {
  const { key, resource, rule } = observed;
  const source = observed.source?.object;
  // Removing an annotation leaves our label. An object that was replaced whole, or made again, has neither: that is doubt.
  if (
    rule ||
    (source && label(source, SOURCE) !== undefined && source.metadata.uid === annotation(copy, SOURCE_UID))
  )
    return withdraw(copy, observed, 'its namespace is no longer a target');
  if (key.namespace !== undefined) return waitOutGrace(copy, observed);
  if (copy.metadata.ownerReferences?.some((owner) => isReplicatedConfigMapReference(owner, key.name)))
    return withdraw(copy, observed, 'its source is gone');
  const message = 'its source was deleted with --cascade=orphan, so it stays as an ordinary object';
  const [write] = patchIfChanged({ resource, object: copy, desired: released(copy), summary: message });
  // A restore drops owners too.
  return afterRestore(copy, observed) ?? going(message, write);
}
