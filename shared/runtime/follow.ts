import type { Delivery } from '../events/decode.ts';
import { addressOf, isTopic, openDestination } from '../events/destination.ts';
import { SWEEP, type Sweep } from '../events/event.ts';
import type { Reply } from '../events/reply.ts';
import { formatKey } from '../objects/key.ts';
import type { Context } from './context.ts';
import { messageOf } from '../objects/input-error.ts';
import { mergeReports } from './report.ts';
import type { Follower } from './ripple-function.ts';
import { concerning, touchesPauseSwitch } from './routing.ts';
import { runSweep } from './sweep.ts';
import { runTasks, type Progress } from './task.ts';

/** Pub/Sub drops our answer, so there the function itself asks for the next slice. */
async function continueSweep(context: Context, name: string, next: Sweep): Promise<string | undefined> {
  const { deliverTo } = context.config;
  context.log.info(
    { resumeAfter: next.after },
    `the sweep ran out of time and resumes after ${next.after ?? ''}`,
  );
  if (!deliverTo || !isTopic(deliverTo)) return next.after;
  const topic = openDestination(addressOf(deliverTo, name), { source: `//kube-ripple/${name}` });
  await topic.send([{ type: SWEEP, data: next }], context.signal);
  return undefined;
}

async function sweepOnce(
  context: Context,
  name: string,
  follower: Follower,
  sweep: Sweep,
): Promise<Progress> {
  try {
    const progress = await runSweep(context, follower, sweep);
    const { resumeAfter: after, failures, written } = progress;
    const level = failures.length > 0 ? 'error' : written.length > 0 ? 'info' : 'debug';
    const outcome = failures.length > 0 ? 'failed' : 'done';
    context.log[level](
      { sweep: outcome },
      `sweep ${outcome}: ${written.length} writes, ${failures.length} failures`,
    );
    if (after === undefined) return progress;
    // Coming again would repeat this slice and starve the rest. The next sweep retries what failed.
    for (const failure of failures.slice(0, 10)) context.log.error(failure);
    return {
      ...progress,
      failures: [],
      resumeAfter: await continueSweep(context, name, { ...sweep, after }),
    };
  } catch (error) {
    context.log.error({ sweep: 'failed' }, `sweep failed: ${messageOf(error)}`);
    throw error;
  }
}

/** Does the work that the changes and sweeps of a delivery mean. Throws if the event must come again. */
export async function follow(
  context: Context,
  name: string,
  follower: Follower,
  delivery: Delivery,
): Promise<Reply> {
  const changes = await concerning(context, follower, delivery.changes);
  const switched = delivery.changes.some(touchesPauseSwitch);
  const sweeps = switched ? [{}] : delivery.sweeps;
  const [first] = delivery.changes;
  if (first && changes.length === 0 && !switched)
    context.log.info(`ignored: ${formatKey(first)} does not concern ${name}`);
  const tasks = changes.length > 0 ? await follower.tasksFor(context, changes) : [];
  // Asked alongside the first reads, so that the first write need not wait for the answer.
  if (tasks.length > 0) context.paused().catch(() => undefined);
  const results = [await runTasks(context, tasks)];
  for (const sweep of sweeps) results.push(await sweepOnce(context, name, follower, sweep));
  const { failures, revisits } = mergeReports(results);
  if (failures.length > 0) {
    const more = failures.length > 3 ? ` (and ${failures.length - 3} more)` : '';
    throw new Error(failures.slice(0, 3).join('; ') + more);
  }
  return { revisits: revisits.length > 0 ? revisits : undefined, resumeAfter: results.at(-1)?.resumeAfter };
}
