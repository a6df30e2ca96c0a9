import { helmReleaseOf, revertAdvice, trackedBy } from '../../binding/mode.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { EventReason } from '../../kube/objects/notice.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { type Assessment, CURRENT } from '../../runtime/plan.ts';
import type { Evidence, Phase, RolloutSpec } from '../../sources/stages/spec.ts';

/** What one reconcile of a rollout decides. */
export interface RolloutStep extends Fault {
  phase: Phase;
  reason: string;
  /** The record as it should be, if it is to change. */
  spec?: RolloutSpec;
  /** An Event on the source: once for a change of the record, else a Warning for as long as it holds. */
  event?: EventReason;
  stage?: string;
  /** What the pods say at this moment. It is not stored, since it changes with every look. */
  evidence?: Evidence;

  requeueAt?: number;
}

export const progressing = (reason: string, message: string): RolloutStep => ({
  phase: 'Progressing',
  reason,
  message,
});

export const waiting = (reason: string, fault: Fault): RolloutStep => ({
  phase: 'Waiting',
  reason,
  message: fault.message,
  fix: fault.fix,
});

const STATE_OF_PHASE = {
  Progressing: 'behind',
  Waiting: 'behind',
  Halted: 'blocked',
  RollingBack: 'behind',
  RolledBack: 'blocked',
  Complete: 'current',
} as const;

/** The reason is that of its Warning, if it has one. Alerts go by it. */
export function assessStep({ phase, reason, event, message, fix }: RolloutStep): Assessment {
  const words = { message, fix };
  if (phase === 'RollingBack') return { state: 'behind', reason: phase, ...words };
  if (reason === 'Held') return { state: 'held', reason, ...words };
  if (reason === 'Paused') return { state: 'blocked', reason, ...words };
  if (event && phase !== 'Progressing') return { state: 'blocked', reason: event, ...words };
  const state = reason === 'Reverted' ? 'current' : STATE_OF_PHASE[phase];
  return { state, reason: state === 'current' ? CURRENT.reason : 'Staged', ...words };
}

/** A rollback leaves the bad value in the source. If a tool applies that, it is to be mended there. */
export function correction(source: KubeObject): string {
  return (trackedBy(source) ?? helmReleaseOf(source)) ? revertAdvice(source) : 'correct the source';
}

const QUICKEST_MS = 1000;
/** A check of more targets costs more, and would slow the roll that it is watching. */
const TARGETS_A_SECOND = 16;
/** The next check comes after this share of the time since the last step. */
const BACKOFF = 0.2;

/** Most bad changes show in a Pod's first seconds, so checks start quick, and slow down to `healthInterval`. */
export function nextHealthCheck(
  { settings, now }: { settings: { healthInterval: number }; now: number },
  steppedAt: string | undefined,
  targets: number,
): number {
  const age = steppedAt === undefined ? Infinity : now - Date.parse(steppedAt);
  const wait = Math.max(QUICKEST_MS, age * BACKOFF, (1000 * targets) / TARGETS_A_SECOND);
  return now + Math.min(settings.healthInterval, Math.round(wait));
}
