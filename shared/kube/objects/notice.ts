import { digest } from '../values/digest.ts';
import type { KubeObject } from './kube-object.ts';
import { SECRETS } from './resources.ts';

/** The reasons of our Kubernetes Events. Users alert on them, and docs/reference.md explains each. */
export const EVENT_REASONS = [
  ...(['InvalidReplication', 'NotAccepted', 'InvalidConsent', 'Conflict'] as const),
  ...(['CopyRepaired', 'CopyReplaced', 'PullRefused'] as const),
  ...(['VersionCreated', 'VersionRestored', 'VersionPruned', 'BadAnnotation'] as const),
  ...(['RolloutStarted', 'Bound', 'NotBound', 'BindingContested', 'WriteRefused'] as const),
  ...(['Pinned', 'Pushed', 'Held', 'Duplicate', 'InvalidSpec', 'InvalidHold'] as const),
  ...(['BatchAdmitted', 'RolloutComplete', 'RolledBack', 'RolloutHalted', 'InvalidPolicy'] as const),
  ...([
    'NotStaged',
    'InvalidGroup',
    'Unshielded',
    'MissingKey',
    'StuckPodDeleted',
    'PodReplaced',
    'Exposed',
  ] as const),
  ...(['TooManyReferences', 'LookUpFailed', 'NotHonoured'] as const),
  ...(['CopyDeleted', 'CopiesOrphaned', 'WriteUndone', 'Unreadable', 'Overridden', 'RolledTwice'] as const),
  ...(['Reinstated', 'CopyReleased', 'StillRead', 'NoSuchNamespace'] as const),
  ...(['NoSuchMember', 'MemberUnreachable', 'MemberForbidden', 'MemberInvalid', 'MemberFailing'] as const),
  ...(['Deployed', 'DeployRefused', 'DeployFailed'] as const),
  ...(['ReconcileSlowed', 'InvalidReconcilePeriod', 'LeaseShared'] as const),
  ...(['PlaybookFailed', 'DependentNotWatched', 'StatusNotWritten'] as const),
];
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
