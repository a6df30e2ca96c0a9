import type { CheckResult } from '../../sources/stages/spec.ts';

/** What one answer shows, before it is known for how long that has been so. */
export interface Reading {
  /** `breached` is `pending` at first, and `failed` once it has lasted. */
  state: Exclude<CheckResult['state'], 'watching'> | 'breached';
  target?: string;
  /** Tells it from the other readings of one check and target. */
  id?: string;
  /** Set if the answer says when it began. */
  since?: number;
  doubt?: string;
  describe: (since: number) => string;
}
