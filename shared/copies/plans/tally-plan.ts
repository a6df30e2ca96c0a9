import { lastWrittenAt, standingOf, worstOf, type Tally } from '../../reporting/metrics/tally.ts';
import { isProblem, type Status } from '../../runtime/plan.ts';
import type { ObservedSource } from '../observation.ts';
import { COPY_PROBLEMS } from '../problems.ts';
import type { CopiesPlan } from './source.ts';

/** These are told on the source, but each is about a copy, which is counted itself. */
const isAboutCopy = ({ reason }: Status): boolean => COPY_PROBLEMS.some((one) => one === reason);

/** The source, while it asks for copies or has some, and each copy that there is or should be. */
export function tallyCopies(
  plan: CopiesPlan,
  { key, source, rule, scope, namespaces }: ObservedSource,
): Tally {
  const problems = plan.statuses.filter((status) => isProblem(status) && !isAboutCopy(status));
  const own = worstOf([plan.source, ...problems]) ?? plan.source;
  const counts = source && (rule !== undefined || plan.copies.length > 0 || problems.length > 0);
  const byName = new Map(namespaces.map((namespace) => [namespace.metadata.name, namespace]));
  const copies = plan.copies.map((copy) => ({
    ...standingOf(copy.object, copy),
    changedAt: copy.state === 'behind' ? lastWrittenAt([source, byName.get(copy.namespace)]) : undefined,
  }));
  return {
    concern: 'pushing',
    standings: counts ? [standingOf(source, own), ...copies] : copies,
    covers: scope && (({ namespace }) => namespace === key.namespace || scope.has(namespace ?? '')),
  };
}
