import { InputError } from '../objects/input-error.ts';
import { describeObject } from '../objects/kube-object.ts';
import { annotation, HOLD } from '../objects/metadata.ts';
import { isImageOf, refuseDuplicate, type Artifact, type HistoryEntry } from './artifact.ts';

/** During a hold, each further rollback goes one release further back, and never to the one that was fled. */
function previous({ object, status }: Artifact, history: HistoryEntry[]): string | undefined {
  const hold = annotation(object, HOLD);
  const released = [
    ...new Set(history.filter(({ cause }) => cause !== 'Held').map(({ reference }) => reference)),
  ];
  if (hold !== undefined && released.includes(hold)) return released[released.indexOf(hold) + 1];
  return history.find(({ reference }) => reference !== status.reference && reference !== hold)?.reference;
}

/** The reference of history entry `to`; by default, the one before the current. */
export function referenceToHold(artifact: Artifact, to?: number): string {
  refuseDuplicate(artifact);
  const history = artifact.status.history.filter(({ reference }) =>
    isImageOf(artifact.repository, reference),
  );
  const found =
    to === undefined
      ? previous(artifact, history)
      : history.find(({ sequence }) => sequence === to)?.reference;
  if (found !== undefined) return found;
  const lack = to === undefined ? 'no earlier reference' : `no entry ${to} in its history`;
  const choices = history.map(({ sequence, reference }) => `\n  ${sequence}  ${reference}`).join('');
  throw new InputError(
    `${describeObject(artifact.object)} has ${lack}${choices && `; --to takes one of:${choices}`}`,
  );
}
