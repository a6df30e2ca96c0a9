// "May I write here?" Every plan asks `stopOn`. The loop adds the pause switch and the limit on repeated writes.
import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { isPaused } from '../../kube/objects/metadata.ts';
import { type Notice, uidInEvents } from '../../kube/objects/notice.ts';
import { FIRST_UID, graceAfterCreation, isRestoredNamespace } from '../../kube/objects/restore.ts';
import { stringAt } from '../../kube/values/fields.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { type Assessment, resumeCommand } from '../plan.ts';

/** Why a write must wait. With no `until`, an event will tell when it may go. */
export interface Stop extends Assessment {
  reason: 'Paused' | 'Restoring' | 'Contested';
  message: string;
  until?: number;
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
function backOffUntil(
  said: Notice,
  events: KubeObject[],
  limit: FightLimit,
  now: number,
): number | undefined {
  const times = events
    .filter(
      (event) =>
        event.message === said.message &&
        stringAt(event, ['involvedObject', 'uid']) === uidInEvents(said.object),
    )
    .map((event) => Date.parse(stringAt(event, ['firstTimestamp']) ?? ''))
    .sort((one, other) => one - other);
  const last = times.findLast(
    (time, index) => time - (times[index - limit.rounds + 1] ?? -Infinity) <= limit.windowMs,
  );
  return last !== undefined && last + limit.backOffMs > now ? last + limit.backOffMs : undefined;
}

/** A write that would put back what another writer has changed. */
export interface Fight {
  /** What the write announces. */
  notice: Notice;
  /** Our earlier Events. */
  events: KubeObject[];
  limit: FightLimit;
  /** Whom to blame. */
  fault: Fault;
}

export interface Place {
  /** What is written, and what it follows. A pause on any of them stops the write. */
  objects?: (KubeObject | undefined)[];
  namespace?: KubeObject;
  graceMs: number;
  now: number;
  fight?: Fight;
}

/** The pause of the first of these that has one. It is all that stops `deploy` and playbooks, whose writes are the user's. */
export function pauseOn(...objects: (KubeObject | undefined)[]): Stop | undefined {
  const paused = objects.find(isPaused);
  if (!paused) return undefined;
  const message = `${paused.kind.toLowerCase()}/${paused.metadata.name} is paused`;
  return { state: 'blocked', reason: 'Paused', message, fix: resumeCommand(paused) };
}

/** A backup's objects arrive in any order, and one that we had made by then would take the place of the backup's. */
function restoreIn({ namespace, graceMs, now }: Place): Stop | undefined {
  const until = namespace && isRestoredNamespace(namespace) && graceAfterCreation(namespace, graceMs, now);
  if (!until) return undefined;
  const { name } = namespace.metadata;
  return {
    state: 'behind',
    reason: 'Restoring',
    until,
    message: `the namespace ${name} comes from a backup, so it is left alone until ${timestamp(until)}`,
    fix: `once the restore is done: kubectl annotate namespace ${name} ${FIRST_UID}-`,
  };
}

function backOff({ fight, now }: Place): Stop | undefined {
  if (!fight) return undefined;
  const until = backOffUntil(fight.notice, fight.events, fight.limit, now);
  return until === undefined ? undefined : { state: 'blocked', reason: 'Contested', ...fight.fault, until };
}

/** Undefined: write. */
export function stopOn(place: Place): Stop | undefined {
  return pauseOn(...(place.objects ?? []), place.namespace) ?? restoreIn(place) ?? backOff(place);
}
