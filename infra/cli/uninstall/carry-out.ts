import { setTimeout as sleep } from 'node:timers/promises';
import { MODULES } from '../../../functions/catalog.ts';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import { formatKey, type Key } from '../../../shared/kube/objects/key.ts';
import { describeObject } from '../../../shared/kube/objects/kube-object.ts';
import { PAUSED, withMetadata, type Entries } from '../../../shared/kube/objects/metadata.ts';
import { describeWrite, patchIfChanged } from '../../../shared/kube/objects/write.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { mustWrite } from '../../../shared/runtime/loop/converge.ts';
import { reconcile } from '../../../shared/runtime/loop/reconcile.ts';
import { emptyReport, mergeReports, type Report } from '../../../shared/runtime/loop/task.ts';
import type { Cleanup, UninstallChoices } from '../../../shared/runtime/module.ts';
import { PAUSE_SWITCH, UNINSTALLED, UNINSTALLED_ON } from '../../../shared/runtime/stops/pause-switch.ts';
import { remark } from '../terminal.ts';

/** An invocation remembers for two seconds that it is not paused. */
export const PAUSE_TAKES_MS = 3000;
/** A write that was in flight at the pause, or an apply, may call for another pass. */
const MOST_PASSES = 3;

function annotate(context: Context, key: Key, annotations: Entries): Promise<boolean> {
  return mustWrite(context, async () => {
    const object = await context.cluster.getMetadata(key);
    if (!object) return undefined;
    const summary = `stop the functions through ${formatKey(key)}`;
    return patchIfChanged({
      resource: key,
      object,
      desired: withMetadata(object, { annotations }),
      summary,
    })[0];
  });
}

export async function stopFunctions(context: Context): Promise<void> {
  remark('Stopping the functions');
  await annotate(context, UNINSTALLED_ON, { [UNINSTALLED]: timestamp(Date.now()) });
  await annotate(context, PAUSE_SWITCH, { [PAUSED]: 'true' });
  await sleep(PAUSE_TAKES_MS, undefined, { signal: context.signal });
}

/** Reads what is left to undo of one kind of work. */
export type Step = (context: Context, choices: UninstallChoices) => Promise<Cleanup>;

export const UNINSTALLING: Step[] = MODULES.toReversed().flatMap(
  (module) => module.uninstall?.bind(module) ?? [],
);

/** All that is left to do, in the order that it is done. */
export async function takeInventory(
  context: Context,
  steps: Step[],
  choices: UninstallChoices,
): Promise<Cleanup[]> {
  const cleanups: Cleanup[] = [];
  for (const step of steps) cleanups.push(await step(context, choices));
  return cleanups;
}

export const obstaclesOf = (cleanups: Cleanup[]): string[] =>
  cleanups.flatMap(({ obstacles = [] }) => obstacles);

export const blockersOf = (cleanups: Cleanup[]): string[] =>
  cleanups.flatMap(({ blockers = [] }) => blockers);

async function cleanUp(context: Context, step: Step, choices: UninstallChoices): Promise<Report> {
  const observe = (): Promise<Cleanup> => step(context, choices);
  const cleanup = await observe();
  if (cleanup.writes.length === 0) return emptyReport();
  return (
    cleanup.run?.() ??
    reconcile(context, { observe, plan: ({ writes }) => ({ writes, statuses: [] }) }, undefined)
  );
}

/** Does all that comes before the CRDs, and returns what failed. With no failure, a fresh read found nothing left. */
export async function letGo(context: Context, steps: Step[], choices: UninstallChoices): Promise<string[]> {
  for (let passes = 0; ; passes++) {
    const cleanups = await takeInventory(context, steps, choices);
    if (blockersOf(cleanups).length > 0) return blockersOf(cleanups);
    const open = cleanups.flatMap(({ writes }) => writes);
    if (open.length === 0) return obstaclesOf(cleanups);
    if (passes === MOST_PASSES)
      return open.map((write) => `${describeWrite(write)}: something keeps undoing it`);
    remark('Letting go of workloads and copies');
    const reports: Report[] = [];
    for (const step of steps) reports.push(await cleanUp(context, step, choices));
    const { failures, problems } = mergeReports(reports);
    const refusals = problems.map(({ object, message }) => `${describeObject(object)}: ${message}`);
    if (failures.length + refusals.length > 0) return [...failures, ...refusals];
  }
}
