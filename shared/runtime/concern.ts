import type { Key } from '../objects/key.ts';
import type { Plan } from '../objects/plan.ts';
import type { Setback } from '../objects/write.ts';
import type { Context } from './context.ts';

/** One job, split so that the deciding half is pure. `reconcile` runs them all. */
export interface Concern<Observed, Subject = Key> {
  /** Reads outputs before inputs. Everything that the plan needs goes in the result, time and settings too. */
  observe(context: Context, subject: Subject, hadConflict?: boolean): Promise<Observed>;
  /** `setbacks`: this reconcile's writes that were refused or failed. They are not tried again. */
  plan(observed: Observed, setbacks: readonly Setback[]): Plan;
}
