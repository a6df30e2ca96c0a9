import type { KubeObject } from '../kube/objects/kube-object.ts';
import { earliest } from '../runtime/plan.ts';
import { stopOn, type Fight, type Stop } from '../runtime/stops/stop-plan.ts';

const FIGHT_LIMIT = { rounds: 5, windowMs: 5 * 60_000, backOffMs: 30 * 60_000 };

/** One object of a namespace, and what is planned for it. */
export interface RollRequest {
  object: KubeObject;
  /** Whether a write is planned that changes its pod template. */
  rolls: boolean;
  /** It takes a bad change back, which waits for no wave. */
  isRollback?: boolean;
  /** Set if the write would put back what another writer has changed: its announcement, and whom to blame. */
  contested?: Pick<Fight, 'notice' | 'fault'>;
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

export interface Wait extends Omit<Stop, 'reason'> {
  reason: Stop['reason'] | 'AwaitingWave';
}

/**
 * May these workloads roll now? For each, undefined means go. A wave is filled in the order of the requests, so
 * racing invocations that read the same namespace choose the same workloads.
 */
export function gate(requests: RollRequest[], facts: GateFacts): (Wait | undefined)[] {
  const { namespace, events = [], graceMs = 0, rolloutIntervalMs, now } = facts;
  const busyUntil = facts.startedAt
    .map((time) => time + rolloutIntervalMs)
    // A time far ahead is a wrong clock or a forgery, and must not stop rollouts for ever.
    .filter((time) => time > now && time <= now + 2 * rolloutIntervalMs);
  const nextWave = earliest([now + rolloutIntervalMs, ...busyUntil]);
  let free = facts.maxRollouts - busyUntil.length;
  return requests.map(({ object, rolls, isRollback, contested }) => {
    const fight = contested && { ...contested, events, limit: FIGHT_LIMIT };
    const stop = namespace && stopOn({ objects: [object], namespace, graceMs, now, fight });
    if (stop) return stop;
    if (!rolls || isRollback || free-- > 0) return undefined;
    return {
      state: 'behind',
      reason: 'AwaitingWave',
      message: 'it waits for the next wave of rollouts',
      until: nextWave,
    };
  });
}
