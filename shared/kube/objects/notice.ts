import { stringAt } from '../values/fields.ts';
import type { KubeObject } from './kube-object.ts';

/** The reasons of our Kubernetes Events. Users alert on them, and docs/reference.md explains each. */
export const EVENT_REASONS = [
  ...(['InvalidReplication', 'NotAccepted', 'InvalidConsent', 'Conflict'] as const),
  ...(['CopyRepaired', 'CopyReplaced', 'PullRefused'] as const),
  ...(['VersionCreated', 'VersionRestored', 'VersionPruned', 'BadAnnotation'] as const),
  ...(['RolloutStarted', 'Bound', 'NotBound', 'BindingContested', 'WriteRefused'] as const),
  ...(['Pinned', 'Pushed', 'Held', 'Duplicate', 'InvalidSpec', 'InvalidHold'] as const),
  ...(['BatchAdmitted', 'RolloutComplete', 'RolledBack', 'RolloutHalted', 'InvalidPolicy'] as const),
  ...(['NotStaged', 'Unshielded', 'MissingKey', 'HoldNotCopied', 'StuckPodDeleted'] as const),
  ...(['TooManyReferences', 'LookUpFailed', 'NotHonoured'] as const),
  ...(['CopyDeleted', 'CopiesOrphaned', 'WriteUndone', 'Unreadable', 'Overridden', 'RolledTwice'] as const),
  'Reinstated' as const,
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

/** So many `rounds` within `windowMs` are a fight, which we then sit out for `backOffMs`. */
export interface FightLimit {
  rounds: number;
  windowMs: number;
  backOffMs: number;
}

/**
 * Until when to hold back a write that keeps being undone; undefined if it may go ahead. The Events that announced
 * it are the count: they survive a writer that replaces the whole object. A write that says something else goes through.
 */
export function backOffUntil(
  said: Notice,
  events: KubeObject[],
  limit: FightLimit,
  now: number,
): number | undefined {
  const times = events
    .filter(
      (event) =>
        event.message === said.message &&
        stringAt(event, ['involvedObject', 'uid']) === said.object.metadata.uid,
    )
    .map((event) => Date.parse(stringAt(event, ['firstTimestamp']) ?? ''))
    .sort((one, other) => one - other);
  const last = times.findLast(
    (time, index) => time - (times[index - limit.rounds + 1] ?? -Infinity) <= limit.windowMs,
  );
  return last !== undefined && last + limit.backOffMs > now ? last + limit.backOffMs : undefined;
}
