// What a person decides about a staged rollout. Each is one guarded write to its record.
import { setTimeout as sleep } from 'node:timers/promises';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { describeObject, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { annotation, asksForStages, HOLD, ROLLOUT } from '../../shared/kube/objects/metadata.ts';
import { stringAt } from '../../shared/kube/values/fields.ts';
import { InputError, sentence } from '../../shared/kube/values/input-error.ts';
import type { ObservedRollout, ObservedStaged } from '../../shared/rollouts/observation.ts';
import { observeRollout } from '../../shared/rollouts/observe.ts';
import { policyOf } from '../../shared/rollouts/plans/batches.ts';
import { planRollout } from '../../shared/rollouts/plans/rollout.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { mustWrite } from '../../shared/runtime/loop/converge.ts';
import { commandFor, resumeCommand } from '../../shared/runtime/plan.ts';
import { storeSpec } from '../../shared/sources/stages/record.ts';
import { approvalOf, describeValue, type RolloutSpec, type Value } from '../../shared/sources/stages/spec.ts';
import { completed } from '../../shared/sources/stages/transitions.ts';
import { parseVersionName } from '../../shared/sources/versions/scheme.ts';
import type { ObjectArgument } from './object-argument.ts';

const POLL_MS = 200;
/** How long `version` and `bind` get to catch up with an edit or the end of a hold. */
const CATCH_UP_MS = 30_000;

/** Changes the record as `decide` says. False if that is how it was. */
function steer(
  context: Context,
  target: ObjectArgument,
  decide: (observed: ObservedStaged) => RolloutSpec,
  withTargets = false,
): Promise<boolean> {
  return mustWrite(context, async () => {
    const observed = await observeRollout(context, target.key, withTargets ? 'targets' : 'record');
    const { source, staging, record, recordKey } = observed;
    if (!source || !staging)
      throw new InputError(`${target.label} is not staged`, `annotate it with ${ROLLOUT}=canary`);
    return storeSpec(recordKey, record, decide({ ...observed, source, staging }), {
      summary: `steer the rollout of ${target.label}`,
    })[0];
  });
}

/** Returns the stage that was approved. */
export async function approve(
  context: Context,
  target: ObjectArgument,
  named: string | undefined,
): Promise<{ stage: string; changed: boolean }> {
  let [stage, run] = [named ?? '', -1];
  const changed = await steer(
    context,
    target,
    (observed) => {
      const { spec, sourceIs } = observed.staging;
      // An approval is for the change that its author saw, so not for one that has come since.
      if (sourceIs !== 'candidate' || (run >= 0 && run !== spec.run))
        throw new InputError(
          `no rollout of the present content of ${target.label} is running`,
          `see: ${commandFor('status', observed.source)}`,
        );
      run = spec.run;
      const { reason, stage: awaited = '', message } = planRollout(observed).step ?? {};
      if (named === undefined && reason !== 'AwaitingApproval')
        throw new InputError(
          `${target.label} is not waiting for approval: ${message ?? ''}`,
          'to approve a stage ahead of time, pass --stage',
        );
      stage = named ?? awaited;
      const gated =
        policyOf(spec)
          ?.stages.filter(({ approval }) => approval)
          .map(({ name }) => name) ?? [];
      if (!gated.includes(stage))
        throw new InputError(
          `--stage: ${stage} needs no approval`,
          `those that do are: ${gated.join(', ') || 'none'}`,
        );
      return { ...spec, approvals: [...new Set([...spec.approvals, approvalOf(spec, stage)])] };
    },
    named === undefined,
  );
  return { stage, changed };
}

/** Takes the source's content off the rejected list, or judges a halted rollout afresh. */
export function retry(context: Context, target: ObjectArgument): Promise<boolean> {
  return steer(context, target, ({ staging: { spec, sourceValue }, now }) => {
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
    !source || !staging || (latest !== undefined && latest.image === stringAt(source, ['status', 'latest']));
  while (!hasCaughtUp(await observeRollout(context, target.key, 'record')) && Date.now() < giveUpAt)
    await sleep(POLL_MS);
  return steer(context, target, (observed) => {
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

/** Where a first `rollback` of a staged source goes: to stable, or if the source is there, to the value that was before. */
export async function stagedValueToHold(
  context: Context,
  { key }: ObjectArgument,
  source: KubeObject,
): Promise<string | undefined> {
  if (!asksForStages(source) || annotation(source, HOLD) !== undefined) return undefined;
  const { staging, earlier = [] } = await observeRollout(context, key, 'record');
  const { stable, history = [] } = staging?.spec ?? {};
  if (!stable || staging?.sourceIs !== 'stable') return stable && describeValue(stable);
  const exists = new Set(earlier.map(describeValue));
  const failed = new Set(
    [stable, ...history.filter(({ result }) => result !== 'Complete').map(({ value }) => value)].map(
      describeValue,
    ),
  );
  const before = history
    .filter(({ result }) => result === 'Complete')
    .map(({ value }) => describeValue(value));
  // What was stable at opt-in never had a run of its own. Versions after stable's are edits back to it.
  const older = earlier.filter((value) => orderOf(value) < orderOf(stable)).map(describeValue);
  const found = [...before, ...older].find((name) => exists.has(name) && !failed.has(name));
  if (found === undefined)
    throw new InputError(
      `${describeObject(source)} has no earlier value that was stable`,
      'name one with --to',
    );
  return found;
}

function orderOf({ version = '', sequence }: Value): number {
  return sequence ?? parseVersionName(version)?.number ?? 0;
}
