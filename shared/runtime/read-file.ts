import { readFileSync } from 'node:fs';
import { stringAt } from '../objects/fields.ts';
import { InputError, messageOf } from '../objects/input-error.ts';
import { decodeText } from '../objects/text.ts';

const FAULTS: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a folder, not a file',
  EACCES: 'permission denied',
};

/** A file that a user wrote, in whichever encoding their editor chose. */
export function readUserFile(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new InputError(`${path}: ${FAULTS[stringAt(error, ['code']) ?? ''] ?? messageOf(error)}`);
  }
}
