import { earliest, lastOf } from '../../runtime/plan.ts';
import { rolledAtOf } from '../../workloads/marks.ts';
import { isPodReady, type PodHealth } from '../../workloads/pods.ts';
import type { ObservedStaged } from '../observation.ts';
import { RELOAD_MS } from '../plans/finding.ts';
import type { RolloutPolicy } from '../policy.ts';
import type { Reader, Target } from '../targets/target.ts';

/** A target that has the candidate, as checks see it. */
export interface Subject {
  target: Target;
  /** Those that run the candidate, and their ready new Pods. */
  readers: Reader[];
  pods: string[];
  /** When it got the candidate. */
  changedAt: number;
  /** Since when each reader has had a ready Pod on it. Undefined if there is none. */
  readyAt?: number;
  /** Its batch has passed. It can still fail, and is not waited for. */
  isPast: boolean;
}

export function subjectsOf(
  { staging, targets, now }: ObservedStaged,
  { deadline }: RolloutPolicy,
): Subject[] {
  const { admitted, progress } = staging.spec;
  const batch = new Set(admitted.slice(progress?.passed));
  const startedAt = Date.parse(progress?.startedAt ?? '');
  return targets
    .filter(({ name, isWritten }) => isWritten && staging.admitted.has(name))
    .map((target) => {
      const readers = target.readers.filter(({ isAffected, hasCandidate }) => isAffected && hasCandidate);
      const readyPodsOf = ({ replicas }: Reader): PodHealth[] => replicas?.updated.filter(isPodReady) ?? [];
      const readySince = (reader: Reader): number | undefined => {
        const first = earliest(readyPodsOf(reader).map(({ since }) => since));
        return first && Math.max(first, (reader.reloadsAt ?? -Infinity) + Math.min(RELOAD_MS, deadline / 2));
      };
      const arrivals = readers.map(({ reloadsAt, object }) => reloadsAt ?? (rolledAtOf(object) || 0));
      return {
        target,
        readers,
        pods: readers
          .flatMap(readyPodsOf)
          .map(({ name }) => name)
          .sort(),
        changedAt: Math.min(now, Math.max(startedAt, earliest(arrivals) ?? 0)),
        readyAt: lastOf(readers.map(readySince)),
        isPast: !batch.has(target.name),
      };
    });
}

/** Which of a policy's checks apply. Whoever takes a change back waits for none, so a dead Prometheus delays no rollback. */
export function checksFor(
  { staging, settings }: ObservedStaged,
  policy: RolloutPolicy,
): Pick<RolloutPolicy, 'alerts' | 'checks'> {
  if (staging.isReturn) return { alerts: undefined, checks: [] };
  return { alerts: settings.judgeByAlerts ? policy.alerts : undefined, checks: policy.checks };
}
