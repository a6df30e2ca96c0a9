import { isDeepStrictEqual } from 'node:util';
import { contentOf } from '../objects/content.ts';
import { backOffUntil } from '../objects/fight.ts';
import type { Write } from '../objects/write.ts';
import type { ObservedPush, Occupant } from './observation.ts';
import type { Rule } from './rule.ts';
import type { Standing } from './standing.ts';

export const COPY_REPAIRED = 'CopyRepaired';

/** More than a person at a keyboard: another controller. */
const PATIENCE = { rounds: 10, windowMs: 60_000, backOffMs: 5 * 60_000 };

/** Whether somebody else has written data that is not the source's. */
export function wasEdited({ object, editor }: Occupant, rule: Rule): boolean {
  return editor !== undefined && !isDeepStrictEqual(contentOf(object), rule.content);
}

/** A repair is announced on the copy, and those Events tell when its editor will not stop. */
export function planRepair(
  write: Write,
  { object, editor = '' }: Occupant,
  observed: ObservedPush,
): Omit<Standing, 'namespace'> {
  const announce = {
    object,
    reason: COPY_REPAIRED,
    message: `${editor} changed its data; it has its source's again`,
  };
  const dueAt = backOffUntil(announce, observed.repairs ?? [], PATIENCE, observed.now);
  if (dueAt === undefined)
    return { reason: 'Outdated', message: 'the copy differs', write: { announce, ...write } };
  const message = `${editor} keeps changing the copy's data, so it is left alone for 5 minutes at a time; stop that writer`;
  return { reason: 'Conflict', message, dueAt };
}
