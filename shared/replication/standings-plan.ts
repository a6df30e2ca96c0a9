import { InputError } from '../objects/input-error.ts';
import { describeWrite, type Setback } from '../objects/write.ts';
import type { ObservedPush } from './observation.ts';
import type { Standing } from './standing.ts';
import { planTarget } from './target-plan.ts';

const RETRY_EVERY_MS = 30_000;
/** The steady part of a refusal. The rest may differ each time, and must not keep the status moving. */
const CAUSE = /exceeded quota: [\w.-]+|webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'/;

/** On a fixed beat, so that all invocations ask for the same moment and their requests merge. */
export function nextRetry(now: number): number {
  return now - (now % RETRY_EVERY_MS) + RETRY_EVERY_MS;
}

function setBack({ namespace }: Standing, { result, reason, message }: Setback, now: number): Standing {
  const cause = CAUSE.exec(message)?.[0] ?? reason;
  if (result === 'failed')
    return { namespace, reason: 'Retrying', message: `the write failed (${cause}) and is tried again` };
  const advice = `the API server refused the write (${cause}); the source's Events have its answer`;
  return { namespace, reason: 'Rejected', message: advice, dueAt: nextRetry(now) };
}

/** Where each namespace stands that is a target or holds a copy. None while the source's request is invalid. */
export function standingsOf(observed: ObservedPush, setbacks: readonly Setback[] = []): Standing[] {
  const { rule, namespaces, now } = observed;
  if (rule instanceof InputError) return [];
  const failed = new Map(setbacks.map((setback) => [describeWrite(setback.write), setback]));
  return namespaces.flatMap((namespace) => {
    const standing = planTarget(namespace, rule, observed);
    const setback =
      standing?.write && failed.size > 0 ? failed.get(describeWrite(standing.write)) : undefined;
    return standing && setback ? setBack(standing, setback, now) : (standing ?? []);
  });
}
