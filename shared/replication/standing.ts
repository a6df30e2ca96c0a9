import type { Write } from '../objects/write.ts';

/** Why a target has no up-to-date copy. Where a list must be cut short, the later ones go first. */
export const TROUBLES = [
  'Conflict',
  'Rejected',
  'Retrying',
  'InvalidConsent',
  'Paused',
  'NotAccepted',
] as const;

export interface Trouble {
  namespace: string;
  reason: (typeof TROUBLES)[number];
  /** Says why, and the fix. The same for the same cause, so that repeating it writes nothing. */
  message: string;
}

/** Where one namespace stands with one source. */
export interface Standing {
  namespace: string;
  /** `Outdated`: the copy is missing or differs. `Orphaned`: it waits out `grace`. `Withdrawn`: it goes. */
  reason: Trouble['reason'] | 'InSync' | 'Outdated' | 'Orphaned' | 'Withdrawn';
  message: string;
  write?: Write;
  /** When to look again, in epoch milliseconds. */
  dueAt?: number;
}

export function isTrouble(standing: Standing): standing is Standing & Trouble {
  return TROUBLES.some((reason) => reason === standing.reason);
}
