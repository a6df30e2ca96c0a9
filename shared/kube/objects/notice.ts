import { digest } from '../values/digest.ts';
import type { KubeObject } from './kube-object.ts';
import { SECRETS } from './resources.ts';

/** The reasons of our Kubernetes Events. Users alert on them, so docs/reference.md lists each. */
export const EVENT_REASONS = [
  'VersionCreated', // New content has become a version.
  'VersionRestored', // An earlier version is current again.
  'VersionPruned', // A version that nothing used was deleted.
  'RolloutStarted', // Its pod template has changed.
  'Bound', // A reference has moved, and no pods roll.
  // It has a new reference, for that cause.
  'Pinned',
  'Pushed',
  'Held',
  // A staged change goes to more targets, or has reached all.
  'BatchAdmitted',
  'RolloutComplete',
  'PodReplaced', // A Pod had started on the source itself while `admit` did not answer.
  'Exposed', // A rollback does not reach its pods. It says what to revert.
  'StuckPodDeleted', // An unready Pod of a revision that we have replaced was deleted.
  // A staged change has failed, or no value is known to be stable.
  'RolledBack',
  'RolloutHalted',
  'InvalidPolicy', // Its RolloutPolicy is missing or cannot be read.
  'InvalidGroup', // The sources of its group disagree, or one is gone.
  'NotStaged', // It has lost its annotation, or cannot be staged.
  'MissingKey', // A staged change lacks a key that a workload requires.
  'Unshielded', // It mounts a staged source by its own name, so its running Pods would see an edit at once.
  'CopyDeleted', // It was deleted, and why.
  'CopyReleased', // It has become an ordinary object, and why.
  'StillRead', // The copy is no longer wanted, and stays because something names it.
  'NoSuchNamespace', // It reaches no namespace, or an item of `replicate-to` looks like a slip.
  'MixedPair', // A member's copies of a group stay as they are, since a Pod there could start between their writes.
  'NoSuchMember', // Its `replicate-to-clusters` selects no member.
  // It does not answer, refuses our credential, has a bad Secret, or fails requests.
  'MemberUnreachable',
  'MemberForbidden',
  'MemberInvalid',
  'MemberFailing',
  'CopiesOrphaned', // It was replaced without its annotations, so its unread copies go after `grace`.
  'WriteUndone', // A write has no lasting effect, so it is tried only now and then.
  'Unreadable', // One kind cannot be listed, so pruning and that kind wait.
  'Overridden', // `admit` replaced the image that was written, or gave a new image held config.
  'Reinstated', // A replace dropped its hold or pause, which is put back.
  // It has over 5,000 references, or names over 1,000 objects, and is not bound. `admit` lets it pass.
  'TooManyReferences',
  'RolledTwice', // A re-apply undid its binding, so it rolled twice.
  'Deployed', // A deploy has finished.
  'BadAnnotation', // An annotation of ours is misspelt or misplaced, or cannot be read.
  'InvalidReplication', // What it asks for is malformed or not allowed.
  'NotAccepted', // A target has not consented.
  'InvalidConsent', // Its `accept-from` is malformed.
  'Conflict', // A copy's name is taken.
  'CopyRepaired', // Somebody else changed its data, and it was put back.
  'CopyReplaced', // A copy had to be deleted and made again.
  'PullRefused', // Its source is missing, or does not allow it.
  'NotBound', // It has an owner, so it does not follow.
  'BindingContested', // Another writer keeps undoing the binding.
  // An older one has its repository, or its spec or hold cannot be used.
  'Duplicate',
  'InvalidSpec',
  'InvalidHold',
  'LookUpFailed', // A registry gave no usable answer.
  'NotHonoured', // It asks for something of Keel's or Reloader's that we do not do.
  'WriteRefused', // A quota, webhook or policy refused a write.
  'DeployRefused', // A deploy request cannot be carried out.
  'DeployFailed', // What a deploy wrote has failed, or was not ready in time.
  'ReconcileSlowed', // It was woken more than `wakeLimit` times in a row.
  'InvalidReconcilePeriod', // Its period annotation is not a duration.
  'LeaseShared', // Two installations take each other's wakes.
  'PlaybookFailed', // A run has failed.
  'DependentNotWatched', // Its playbook made a kind that the feed or RBAC cannot follow.
  'StatusNotWritten', // The result of a run cannot be put in its status.
] as const;
export type EventReason = (typeof EVENT_REASONS)[number];

/** Something to tell the user on an object, as a Kubernetes Event. Never holds a Secret value. */
export interface Notice {
  object: KubeObject;
  reason: EventReason;
  message: string;
  /** The write that it is about, as `describeWrite` names it. */
  action?: string;
  /** For an announcement: record it as a Warning. */
  warning?: boolean;
}

/** A Secret's uid salts digests of its values, and Events are read by people who may not read Secrets. */
export function uidInEvents({ kind, metadata: { uid } }: KubeObject): string | undefined {
  return kind === SECRETS.kind && uid ? digest(uid, 32) : uid;
}
