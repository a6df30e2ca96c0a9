import type { PastDeploy } from '../../../shared/deploy/app/record.ts';
import { type Action, actionsOn, mergeActions } from '../../../shared/kube/objects/actions.ts';
import type { HistoryEntry } from '../../../shared/kube/objects/history.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { digest } from '../../../shared/kube/values/digest.ts';
import { stringAt } from '../../../shared/kube/values/fields.ts';
import type { Records, RolloutRecord } from '../../../shared/sources/stages/record.ts';
import {
  describeEvidence,
  describeValue,
  type Evidence,
  type RolloutSpec,
} from '../../../shared/sources/stages/spec.ts';

/** One line of a history. It holds names and never content, so all of it may be printed. */
export interface PastChange
  extends Omit<HistoryEntry, 'n'>, Partial<Pick<PastDeploy, 'objects' | 'moreObjects'>> {
  /** What `diff` takes. Of a source, also what `rollback --to` takes. */
  number: number;
  /** What the source calls `to`, if a copy has another name for it. */
  shownAs?: string;
  outcome: string;
  /** What the last verdict of its rollout rested on. */
  evidence?: string;
}

export interface Timeline {
  /** The oldest first. */
  changes: PastChange[];
  /** What people did with commands, the oldest first. */
  actions?: Action[];
  /** What the reader must know to judge them. */
  notes: string[];
}

export function actionsAbout(object: KubeObject | undefined, { own, group }: Records = {}): Action[] {
  return [...actionsOn(object), ...mergeActions(group?.spec.actions, own?.spec.actions)]
    .reverse()
    .sort((one, other) => one.at.localeCompare(other.at));
}

export function describeAction({ verb, stage, run, value = '' }: Action): string {
  return {
    approve: `approved ${value} (run ${run ?? 0}) for the stage ${stage ?? ''}`,
    retry: `tried ${value} again`,
    expedite: `sent ${value} everywhere, skipping its stages`,
    rollback: `rolled back to ${value}`,
    pause: 'paused',
    resume: 'resumed',
  }[verb];
}

function endingOf(
  run: RolloutSpec['history'][number] | undefined,
  next: Pick<PastChange, 'cause'> | undefined,
  isRejected: boolean,
): string {
  if (run?.result === 'RolledBack') return `rolled back: ${run.message}`;
  // Its run is in another record, from before it joined a group or left one.
  if (!run && isRejected) return 'rolled back';
  if (!next) return 'current';
  if (next.cause === 'rollback') return 'rolled back';
  return run?.result === 'Complete' ? 'completed' : 'superseded';
}

/** Each of a source's changes, with how it ended. Only a staged rollout records that; else the next change tells. */
export function withOutcomes(
  changes: Omit<PastChange, 'outcome'>[],
  rollout: RolloutRecord | undefined,
): PastChange[] {
  const { stable, candidate, progress, history = [], rejected = [] } = rollout?.spec ?? {};
  // A value may have had several runs, so they are dealt out from the newest.
  // A group's run that failed says nothing of a member that it did not change.
  const isOwn = ({ result, value }: (typeof history)[number]): boolean =>
    !rollout?.group || result === 'Complete' || digest(value) !== digest(stable);
  const runs = history.filter(isOwn);
  const stableAt = changes.findLastIndex(({ to }) => stable && describeValue(stable) === to);
  const outcomeOf = ({ to, cause }: Omit<PastChange, 'outcome'>, index: number): [string, Evidence?] => {
    const next = changes[index + 1];
    if (!next && candidate && describeValue(candidate) === to)
      return [
        `rolling out: ${stringAt(rollout?.object, ['status', 'message']) ?? 'it has just begun'}`,
        progress?.evidence,
      ];
    if (!next && cause === 'rollback') return ['held'];
    const at = cause === 'rollback' ? -1 : runs.findIndex(({ value }) => describeValue(value) === to);
    const [run] = at < 0 ? [] : runs.splice(at, 1);
    const isRejected = rejected.some((value) => describeValue(value) === to);
    return [next && index === stableAt ? 'stable' : endingOf(run, next, isRejected), run?.evidence];
  };
  return [...changes.entries()]
    .reverse()
    .map(([index, change]) => {
      const [outcome, evidence] = outcomeOf(change, index);
      return { ...change, outcome, ...(evidence && { evidence: describeEvidence(evidence) }) };
    })
    .reverse();
}
