import type { KubeObject } from '../kube/objects/kube-object.ts';
import { isPaused, PAUSED } from '../kube/objects/metadata.ts';
import { backOffUntil, type Notice } from '../kube/objects/notice.ts';
import { restoreOf } from '../kube/objects/restore.ts';
import type { Fault } from '../kube/values/input-error.ts';
import { earliest } from '../runtime/plan.ts';

const FIGHT_LIMIT = { rounds: 5, windowMs: 5 * 60_000, backOffMs: 30 * 60_000 };

/** One object of a namespace, and what is planned for it. */
export interface RollRequest {
  object: KubeObject;
  /** Whether a write is planned that changes its pod template. */
  rolls: boolean;
  /** It takes a bad change back, which waits for no wave. */
  isRollback?: boolean;
  /** Set if the write would put back what another writer has changed: its announcement, and whom to blame. */
  contested?: { notice: Notice; fault: Fault };
}

export interface GateFacts {
  /** Undefined if pauses do not count. */
  namespace?: KubeObject;
  /** Our earlier announcements, by which a fight is counted. */
  events?: KubeObject[];
  /** When rollouts of other workloads were started, in epoch milliseconds. */
  startedAt: number[];
  graceMs?: number;
  maxRollouts: number;
  rolloutIntervalMs: number;
  now: number;
}

/** Why a write must wait. With no `until`, an event will tell when it may go. */
export interface Wait extends Fault {
  reason: 'Paused' | 'Restoring' | 'BindingContested' | 'AwaitingWave';
  until?: number;
}

/** The part of the gate that also stops `admit` and `deploy`, which make a user's own writes. */
export function pauseOn(object: KubeObject | undefined, namespace: KubeObject | undefined): Wait | undefined {
  if (isPaused(namespace))
    return { reason: 'Paused', message: 'its namespace is paused', fix: `remove ${PAUSED} from it` };
  return isPaused(object)
    ? { reason: 'Paused', message: 'it is paused', fix: `remove ${PAUSED}` }
    : undefined;
}

/**
 * May these workloads roll now? For each, undefined means go. A wave is filled in the order of the requests, so
 * racing invocations that read the same namespace choose the same workloads.
 */
export function gate(requests: RollRequest[], facts: GateFacts): (Wait | undefined)[] {
  const { namespace, events = [], rolloutIntervalMs, now } = facts;
  const busyUntil = facts.startedAt
    .map((time) => time + rolloutIntervalMs)
    // A time far ahead is a wrong clock or a forgery, and must not stop rollouts for ever.
    .filter((time) => time > now && time <= now + 2 * rolloutIntervalMs);
  const nextWave = earliest([now + rolloutIntervalMs, ...busyUntil]);
  let free = facts.maxRollouts - busyUntil.length;
  return requests.map(({ object, rolls, isRollback, contested }) => {
    const pause = namespace && (pauseOn(object, namespace) ?? restoreOf(namespace, facts.graceMs ?? 0, now));
    if (pause) return pause;
    const until = contested && backOffUntil(contested.notice, events, FIGHT_LIMIT, now);
    if (contested && until !== undefined) return { reason: 'BindingContested', ...contested.fault, until };
    if (!rolls || isRollback || free-- > 0) return undefined;
    return { reason: 'AwaitingWave', message: 'it waits for the next wave of rollouts', until: nextWave };
  });
}
