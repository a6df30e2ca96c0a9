import type { Change } from '../../events/change.ts';
import { type Reply, SWEEP, type Sweep } from '../../events/event.ts';
import type { Delivery } from '../../events/in/decode.ts';
import { addressOf, isTopic, openDestination } from '../../events/out/destination.ts';
import { formatKey, sameResource } from '../../kube/objects/key.ts';
import { groupOf } from '../../kube/objects/kube-object.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import { isOurState, type Context } from '../context.ts';
import { emptyReport, mergeReports, type Progress, runSweep, runTasks, type Task } from '../loop/task.ts';
import type { Controller } from '../module.ts';
import { PAUSE_SWITCH } from '../stops/pause-switch.ts';
import { replyWith } from './timers.ts';

/** Events that came during a pause were dropped, so every function sweeps when it ends. */
export function touchesPauseSwitch(change: Change): boolean {
  return formatKey(change) === formatKey(PAUSE_SWITCH);
}

/** The changes to kinds that the controller watches, in namespaces where we may act. */
export async function concerning(
  context: Context,
  controller: Controller,
  changes: Change[],
): Promise<Change[]> {
  const allowed = changes.filter(
    (change) =>
      context.allows(sameResource(change, NAMESPACES) ? change.name : change.namespace) ||
      isOurState(context.config, change),
  );
  const groups = new Set(allowed.map(({ group }) => group));
  // A kind whose CRD is missing is looked up anew each time, so only when a change could be about it.
  const watched = await Promise.all(
    controller.predicates().map(async ({ resource }) => {
      if ('resource' in resource) return resource;
      return groups.has(groupOf(resource.apiVersion)) ? context.cluster.resolve(resource) : undefined;
    }),
  );
  watched.push(...(controller.unwatched ?? []));
  return allowed.filter((change) => watched.some((resource) => resource && sameResource(resource, change)));
}

/** The same, with the kinds that the controller has learned of. Those are read only if a change could be about one. */
async function concerningLearned(
  context: Context,
  controller: Controller,
  changes: Change[],
): Promise<Change[]> {
  const { learned } = controller;
  const known = await concerning(context, controller, changes);
  if (!learned || known.length === changes.length) return known;
  const more = (await learned.kinds(context)).flatMap((kind) => learned.predicates(kind));
  return concerning(
    context,
    { ...controller, predicates: () => [...controller.predicates(), ...more] },
    changes,
  );
}

/** Read after the work, which may have added a kind. Every answer lists all kinds, so a lost answer loses none. */
async function kindsForForwarder(context: Context, { learned }: Controller): Promise<Reply['kinds']> {
  const kinds = context.forwarded ? await learned?.kinds(context).catch(() => undefined) : undefined;
  return kinds?.length ? kinds : undefined;
}

/** Pub/Sub drops our answer, so there the function itself asks for the next slice. */
async function continueSweep(context: Context, name: string, next: Sweep): Promise<string | undefined> {
  const { deliverTo } = context.config;
  context.log.info(
    { resumeAfter: next.after },
    `the sweep ran out of time and resumes after ${next.after ?? ''}`,
  );
  if (!deliverTo || !isTopic(deliverTo)) return next.after;
  const topic = openDestination(addressOf(deliverTo, name), { source: `//kube-ripple/${name}` });
  // With a time limit of its own, since the deadline may be what ended this slice.
  await topic.send([{ type: SWEEP, data: next }], AbortSignal.timeout(context.config.requestTimeout));
  return undefined;
}

function withFailuresLogged({ log }: Context, progress: Progress): Progress {
  for (const failure of progress.failures.slice(0, 10)) log.error(failure);
  return { ...progress, failures: [] };
}

/** Pub/Sub would redeliver each failed sweep for a day while the schedule adds more, and slow real changes down. */
function leftToTheNext(context: Context, sweep: Promise<Progress>): Promise<Progress> {
  return sweep.then((progress) => withFailuresLogged(context, progress), emptyReport);
}

const startedControllers = (): Set<Controller> => new Set();

async function startUp(context: Context, controller: Controller): Promise<void> {
  const started = context.member.cache(startedControllers);
  if (!controller.onFirstSweep || started.has(controller) || context.config.dryRun) return;
  try {
    if (await context.paused()) return;
    await controller.onFirstSweep(context);
    started.add(controller);
  } catch (error) {
    context.log.warn(messageOf(error));
  }
}

async function sweepOnce(
  context: Context,
  name: string,
  controller: Controller,
  sweep: Sweep,
): Promise<Progress> {
  try {
    await controller.mayAct?.(context, true);
    await startUp(context, controller);
    const run = (within: Context): Promise<Progress> => runSweep(within, controller, sweep);
    const progress = await (context.reporter?.sweeping(context, sweep, run) ?? run(context));
    const { resumeAfter: after, failures, written } = progress;
    const level = failures.length > 0 ? 'error' : written.length > 0 ? 'info' : 'debug';
    const outcome = failures.length > 0 ? 'failed' : 'done';
    context.log[level](
      { sweep: outcome },
      `sweep ${outcome}: ${written.length} writes, ${failures.length} failures`,
    );
    if (after === undefined) return progress;
    // A redelivery would repeat this slice and never reach the later ones. The next sweep retries what failed.
    return {
      ...withFailuresLogged(context, progress),
      resumeAfter: await continueSweep(context, name, { ...sweep, after }),
    };
  } catch (error) {
    context.log.error({ sweep: 'failed' }, `sweep failed: ${messageOf(error)}`);
    throw error;
  }
}

/** A task that sees no timer sleeps through its short waits, and still returns the long ones. */
function forTasks(context: Context): Context {
  return context.timer?.mayWakeAnother ? { ...context, timer: undefined } : context;
}

async function tasksAfter(context: Context, controller: Controller, changes: Change[]): Promise<Task[]> {
  if (changes.length === 0) return [];
  await controller.mayAct?.(context, false);
  return controller.tasksFor(context, changes);
}

/** Does the work that the changes and sweeps of a delivery mean. Throws if the event must come again. */
export async function follow(
  context: Context,
  name: string,
  controller: Controller,
  delivery: Delivery,
): Promise<Reply> {
  const changes = await concerningLearned(context, controller, delivery.changes);
  context.reporter?.changed(changes);
  const switched = delivery.changes.some(touchesPauseSwitch);
  const sweeps = switched ? [{}] : delivery.sweeps;
  const [first] = delivery.changes;
  if (first && changes.length === 0 && !switched)
    context.log.info(`ignored: ${formatKey(first)} does not concern ${name}`);
  const tasks = await tasksAfter(context, controller, changes);
  // Asked alongside the first reads, so that the first write need not wait for the answer.
  if (tasks.length > 0) context.paused().catch(() => undefined);
  const working = forTasks(context);
  const results = [await runTasks(working, tasks, controller)];
  for (const sweep of sweeps) {
    const progress = sweepOnce(working, name, controller, sweep);
    results.push(await (delivery.byPubSub ? leftToTheNext(context, progress) : progress));
  }
  const { failures, requeues } = mergeReports(results);
  if (requeues.length > 0) await context.timer?.(name, requeues, context.signal);
  if (failures.length > 0) {
    const more = failures.length > 3 ? ` (and ${failures.length - 3} more)` : '';
    throw new Error(failures.slice(0, 3).join('; ') + more);
  }
  const kinds = await kindsForForwarder(context, controller);
  return { ...replyWith(requeues), kinds, resumeAfter: results.at(-1)?.resumeAfter };
}
