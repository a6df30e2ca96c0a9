import type { Sweep } from '../events/event.ts';
import type { Context } from './context.ts';
import type { Follower } from './ripple-function.ts';
import { runTasks, type Progress } from './task.ts';

/** The rest of the time is for the tasks that have started. */
const SHARE_FOR_STARTING = 0.6;

/** One slice of a sweep. If time runs out, the result says where the next slice starts. */
export async function runSweep(
  context: Context,
  follower: Follower,
  { after, namespace }: Sweep,
): Promise<Progress> {
  const stopAt = Date.now() + (context.deadline - Date.now()) * SHARE_FOR_STARTING;
  const tasks = await follower.sweep(context, namespace);
  return runTasks(
    context,
    tasks.filter(({ id }) => after === undefined || id > after),
    stopAt,
  );
}
