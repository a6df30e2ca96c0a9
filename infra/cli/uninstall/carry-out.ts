import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { observeNamespace } from '../../../shared/binding/observe.ts';
import { timestamp } from '../../../shared/objects/conditions.ts';
import { formatKey, keyOf, type Key } from '../../../shared/objects/key.ts';
import { describeObject } from '../../../shared/objects/kube-object.ts';
import { PAUSED, withMetadata, type Entries } from '../../../shared/objects/metadata.ts';
import type { Plan } from '../../../shared/objects/plan.ts';
import { describeWrite, patchIfChanged, targetOf, type Write } from '../../../shared/objects/write.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { PAUSE_SWITCH } from '../../../shared/runtime/pause.ts';
import { reconcile } from '../../../shared/runtime/reconcile.ts';
import { mergeReports, type Report } from '../../../shared/runtime/report.ts';
import { UNINSTALLED, UNINSTALLED_ON } from '../../../shared/runtime/uninstalled.ts';
import { writeOnce } from '../edit.ts';
import { progress, remark } from '../terminal.ts';
import { obstaclesOf } from './describe.ts';
import { leaseRemovals, openWrites, releases, takeInventory, webhookRemovals } from './inventory.ts';
import { planDeparture, type Choices, type Departure } from './namespace-plan.ts';

/** An invocation remembers for two seconds that it is not paused. */
const PAUSE_TAKES_MS = 3000;
/** A write that was in flight at the pause, or an apply, may call for another pass. */
const MOST_PASSES = 3;

function annotate(context: Context, key: Key, annotations: Entries): Promise<boolean> {
  return writeOnce(context, async () => {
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

function writeAll(context: Context, find: (context: Context) => Promise<Write[]>): Promise<Report> {
  return reconcile(context, { observe: find, plan: (writes) => ({ writes, problems: [] }) }, undefined);
}

/** Rollouts start in waves, as those of `bind` do. */
async function depart(
  context: Context,
  { namespace, unbindings }: Departure,
  choices: Choices,
): Promise<Report> {
  const { maxRollouts, rolloutInterval } = context.config;
  const rolling = unbindings
    .filter(({ rolls }) => rolls)
    .map(({ resource, object }) => formatKey(keyOf(resource, object.metadata)));
  const reports: Report[] = [];
  for (let started = maxRollouts; ; started += maxRollouts) {
    const later = new Set(rolling.slice(started));
    const plan = ({ writes }: Departure): Plan => ({
      writes: writes.filter((write) => !later.has(formatKey(targetOf(write)))),
      problems: [],
    });
    const observe = async (): Promise<Departure> =>
      planDeparture(await observeNamespace(context, { namespace }), choices);
    reports.push(await reconcile(context, { observe, plan }, undefined));
    if (later.size === 0) return mergeReports(reports);
    remark(`${namespace}: ${later.size} more to roll in the next waves`);
    await sleep(rolloutInterval, undefined, { signal: context.signal });
  }
}

async function pass(context: Context, departures: Departure[], choices: Choices): Promise<Report> {
  const due = departures.filter(({ writes }) => writes.length > 0);
  const done = progress('Unbinding namespaces', due.length);
  return mergeReports([
    await writeAll(context, webhookRemovals),
    ...(await pLimit(context.config.concurrency).map(due, (one) =>
      depart(context, one, choices).finally(done),
    )),
    await writeAll(context, () => releases(context, choices)),
    await writeAll(context, leaseRemovals),
  ]);
}

/** Does all that comes before the CRDs, and returns what failed. With no failure, a fresh look found nothing left. */
export async function letGo(context: Context, choices: Choices): Promise<string[]> {
  for (let passes = 0; ; passes++) {
    const inventory = await takeInventory(context, choices);
    const open = openWrites(inventory);
    if (open.length === 0) return obstaclesOf(inventory);
    if (passes === MOST_PASSES)
      return open.map((write) => `${describeWrite(write)}: something keeps undoing it`);
    remark('Letting go of workloads and copies');
    const { failures, problems } = await pass(context, inventory.departures, choices);
    const refusals = problems.map(({ object, message }) => `${describeObject(object)}: ${message}`);
    if (failures.length + refusals.length > 0) return [...failures, ...refusals];
  }
}
