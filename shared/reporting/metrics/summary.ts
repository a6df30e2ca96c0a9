import type { Log } from '../../runtime/log.ts';
import { earliest } from '../../runtime/plan.ts';
import type { Entry } from './store.ts';

/** Somebody asked for these, or the rollout's own alert tells of them. The chart's rules name the same. */
export const QUIET_WHEN_BLOCKED = ['Paused', 'Waiting', 'RolledBack', 'RolloutHalted'];
/** These wait for a staged rollout or a restore, which may rightly take hours. */
export const QUIET_WHEN_BEHIND = ['Waiting', 'AwaitingAdmission', 'Restoring', 'Staged'];

/** What alerts go by, where there is a log and no Prometheus. */
export interface Census {
  blocked: number;
  behindSeconds: number;
  halted: number;
  rolledBack: number;
  /** The age of the oldest notification that a receiver is still owed. */
  unnotifiedSeconds: number;
}

export function censusOf(entries: Entry[], owedSince: number | undefined, now: number): Census {
  const count = (test: (entry: Entry) => boolean): number => entries.filter(test).length;
  const secondsSince = (time = now): number => Math.round((now - time) / 1000);
  const since = earliest(
    entries.map(({ reason, behindSince }) => (QUIET_WHEN_BEHIND.includes(reason) ? undefined : behindSince)),
  );
  return {
    blocked: count(({ state, reason }) => state === 'blocked' && !QUIET_WHEN_BLOCKED.includes(reason)),
    behindSeconds: secondsSince(since),
    halted: count(({ phase }) => phase === 'Halted'),
    rolledBack: count(({ phase, state }) => phase === 'RolledBack' && state === 'blocked'),
    unnotifiedSeconds: secondsSince(owedSince),
  };
}

/** Nothing while all is well. */
export function logCensus(log: Log, census: Census): void {
  const { blocked, behindSeconds, halted, rolledBack } = census;
  if (Object.values(census).some((figure) => figure > 0))
    log.info(
      { census },
      `after the sweep: ${blocked} blocked, ${halted} halted, ${rolledBack} rolled back, behind for up to ${behindSeconds}s`,
    );
}
