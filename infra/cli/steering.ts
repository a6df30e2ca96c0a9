// What a person decides about a staged rollout. Each is one guarded write to its record.
import { setTimeout as sleep } from 'node:timers/promises';
import { unlessForbidden } from '../../shared/kube/client/http/api-error.ts';
import { type Action, withNewest } from '../../shared/kube/objects/actions.ts';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { describeObject, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { annotation, asksForStages, HOLD, ROLLOUT } from '../../shared/kube/objects/metadata.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import { stringAt } from '../../shared/kube/values/fields.ts';
import { InputError, sentence } from '../../shared/kube/values/input-error.ts';
import type { ObservedRollout, ObservedStaged } from '../../shared/rollouts/observation.ts';
import { observeRollout } from '../../shared/rollouts/observe.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { mustWrite } from '../../shared/runtime/loop/converge.ts';
import { resumeCommand } from '../../shared/runtime/plan.ts';
import { readRolloutRecord, storeSpec } from '../../shared/sources/stages/record.ts';
import { describeValue, previousOf, type RolloutSpec, type Value } from '../../shared/sources/stages/spec.ts';
import { completed, heldAt } from '../../shared/sources/stages/transitions.ts';
import { parseVersionName } from '../../shared/sources/versions/scheme.ts';
import { actionNow } from './caller.ts';
import type { ObjectArgument } from './object-argument.ts';

const POLL_MS = 200;
/** How long `version` and `bind` get to catch up with an edit or the end of a hold. */
const CATCH_UP_MS = 30_000;

/** Changes the record as `decide` says, and notes who did. False if that is how it was. */
function steer(
  context: Context,
  target: ObjectArgument,
  verb: Action['verb'],
  decide: (observed: ObservedStaged) => RolloutSpec,
): Promise<boolean> {
  return mustWrite(context, async () => {
    const observed = await observeRollout(context, target.key, 'record');
    const { source, staging, record, recordKey } = observed;
    if (!source || !staging)
      throw new InputError(`${target.label} is not staged`, `annotate it with ${ROLLOUT}=canary`);
    const next = decide({ ...observed, source, staging });
    if (digest(next) === digest(staging.spec)) return undefined;
    const value = describeValue(
      (verb === 'rollback' ? next.stable : (staging.sourceValue ?? observed.latest)) ?? {},
    );
    const actions = withNewest(await actionNow(context, verb, { run: next.run, value }), next.actions);
    return storeSpec(
      recordKey,
      record,
      { ...next, actions },
      { summary: `steer the rollout of ${target.label}` },
    )[0];
  });
}

/** The uid of the record of the source's group. Undefined if it is in none. */
export async function groupOf(context: Context, { key }: ObjectArgument): Promise<string | undefined> {
  const record = await readRolloutRecord(context, key).catch(unlessForbidden);
  return record?.group && record.object.metadata.uid;
}

/** A group goes back to what was released together: stable, or if its sources are there, what was before. */
function groupValueToHold({ staging: { spec, sourceIs } }: ObservedStaged, { label }: ObjectArgument): Value {
  const value = sourceIs === 'stable' && !spec.held ? previousOf(spec) : spec.stable;
  if (value) return value;
  throw new InputError(`the group of ${label} has no earlier value that was stable`, 'edit its sources back');
}

/** Holds the source's whole group, in one write. Returns what at; undefined if it is in none. */
export async function holdGroup(
  context: Context,
  target: ObjectArgument,
  to: number | undefined,
): Promise<string | undefined> {
  if (!(await groupOf(context, target))) return undefined;
  if (to !== undefined)
    throw new InputError(
      `--to: ${target.label} is in a rollout group, which goes back only as a whole`,
      'leave --to out',
    );
  let value: Value | undefined;
  await steer(context, target, 'rollback', (observed) => {
    const {
      staging: { spec },
      now,
    } = observed;
    // Chosen once, so that a run which completes meanwhile is not what it goes back to.
    value ??= groupValueToHold(observed, target);
    return { ...(heldAt(spec, value, now) ?? spec), held: true };
  });
  return describeValue(value ?? {});
}

export async function resumeGroup(context: Context, target: ObjectArgument): Promise<boolean> {
  return (
    (await groupOf(context, target)) !== undefined &&
    steer(context, target, 'resume', ({ staging }) => ({ ...staging.spec, held: undefined }))
  );
}

/** Takes the source's content off the rejected list, or judges a halted rollout afresh. */
export function retry(context: Context, target: ObjectArgument): Promise<boolean> {
  return steer(context, target, 'retry', ({ staging: { spec, sourceValue }, now }) => {
    const rejected = spec.rejected.filter((value) => value !== sourceValue);
    if (!spec.halted || !spec.progress) return { ...spec, rejected };
    return {
      ...spec,
      rejected,
      halted: undefined,
      checks: spec.checks?.flatMap((one) =>
        one.state !== 'failed' ? one : one.target ? { ...one, state: 'pending' } : [],
      ),
      progress: { ...spec.progress, resumedAt: timestamp(now) },
    };
  });
}

/** Makes the source's content stable at once. It needs no `rollout` function, which may be what is broken. */
export async function expedite(context: Context, target: ObjectArgument): Promise<boolean> {
  const giveUpAt = Date.now() + (context.config.dryRun ? 0 : CATCH_UP_MS);
  const hasCaughtUp = ({ source, staging, latest }: ObservedRollout): boolean =>
    !source ||
    !staging ||
    (latest !== undefined &&
      (latest.sources !== undefined || latest.image === stringAt(source, ['status', 'latest'])));
  while (!hasCaughtUp(await observeRollout(context, target.key, 'record')) && Date.now() < giveUpAt)
    await sleep(POLL_MS);
  return steer(context, target, 'expedite', (observed) => {
    const {
      source,
      staging: { spec, sourceIs, sourceValue = observed.latest },
      fault,
      now,
    } = observed;
    if (sourceIs === 'rejected')
      throw new InputError(
        `the content of ${target.label} has failed before`,
        `to send it everywhere all the same: ${resumeCommand(source)} --retry --now`,
      );
    if (!sourceValue || !hasCaughtUp(observed))
      throw new Error(
        `${target.label} has nothing to roll out: ${fault ? sentence(fault) : 'its latest change has not been taken up'}`,
      );
    if (sourceIs === 'stable' && !spec.candidate) return spec;
    return completed(
      spec,
      sourceValue,
      { reason: 'Expedited', message: `${describeValue(sourceValue)} skipped its stages` },
      now,
    );
  });
}

function orderOf({ version = '', sequence }: Value): number {
  return sequence ?? parseVersionName(version)?.number ?? 0;
}

/** The last value that was stable, has not failed, and is among those that still exist. */
function stableBefore(
  { previous, rejected, history, run }: RolloutSpec,
  stable: Value,
  existing: Value[],
): string | undefined {
  const valuesOf = (isComplete: boolean): Value[] =>
    history.flatMap(({ result, value }) => ((result === 'Complete') === isComplete ? value : []));
  const failed = new Set([stable, ...rejected, ...valuesOf(false)].map(describeValue));
  const exists = new Set(existing.map(describeValue));
  // What was stable at opt-in never had a run of its own. Versions after stable's are edits back to it.
  // If a run is not on record, as one of a group that it has left, an older value may be that run's.
  const knowsEveryRun = new Set([0, ...history.map((one) => one.run)]).size > run;
  const older = existing.filter((value) => knowsEveryRun && orderOf(value) < orderOf(stable));
  return [previous ?? [], valuesOf(true), older]
    .flat()
    .map(describeValue)
    .find((name) => exists.has(name) && !failed.has(name));
}

/** Where a first `rollback` of a staged source goes: to stable, or if the source is there, to the value that was before. */
export async function stagedValueToHold(
  context: Context,
  { key }: ObjectArgument,
  source: KubeObject,
): Promise<string | undefined> {
  if (!asksForStages(source) || annotation(source, HOLD) !== undefined) return undefined;
  const { staging, earlier = [] } = await observeRollout(context, key, 'record');
  const { stable } = staging?.spec ?? {};
  if (!stable || staging?.sourceIs !== 'stable') return stable && describeValue(stable);
  const found = stableBefore(staging.spec, stable, earlier);
  if (found === undefined)
    throw new InputError(
      `${describeObject(source)} has no earlier value that is known to have been stable`,
      'name one with --to',
    );
  return found;
}
