import { isProblem, type Plan } from '../objects/plan.ts';
import { lastWrittenAt, standingOf, worstOf, type Tally } from '../objects/tally.ts';
import type { ObservedFamily } from './plan.ts';
import { asksForVersions } from './source.ts';

/** A source that asks for versions stands as the worse of itself and the version that it is due to have. */
export function tallyVersions({ statuses }: Plan, { source }: ObservedFamily): Tally {
  const worst = worstOf(statuses);
  const counts = source && worst && (asksForVersions(source) || statuses.some(isProblem));
  return {
    concern: 'versioning',
    standings: counts ? [{ ...standingOf(source, worst), changedAt: lastWrittenAt([source]) }] : [],
  };
}
