import { lastWrittenAt, standingOf, worstOf, type Tally } from '../../reporting/metrics/tally.ts';
import { isProblem, type Plan } from '../../runtime/plan.ts';
import { asksForVersions } from './opt-in.ts';
import type { ObservedFamily } from './plan.ts';

/** A source that asks for versions stands as the worse of itself and the version that it is due to have. */
export function tallyVersions({ statuses }: Plan, { source }: ObservedFamily): Tally {
  const worst = worstOf(statuses);
  const counts = source && worst && (asksForVersions(source) || statuses.some(isProblem));
  return {
    concern: 'versioning',
    standings: counts ? [{ ...standingOf(source, worst), changedAt: lastWrittenAt([source]) }] : [],
  };
}
