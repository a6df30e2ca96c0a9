import pLimit from 'p-limit';
import { messageOf } from '../objects/input-error.ts';
import type { Concern } from './concern.ts';
import type { Context } from './context.ts';
import { reconcile } from './reconcile.ts';
import { emptyReport, mergeReports, type Report } from './report.ts';

/** Higher than the limit on requests, since a task that waits for `settle` makes none. */
const TASKS_AT_ONCE = 64;

/** One unit of work. Tasks with one id are the same task; a sweep resumes in the order of ids. */
export interface Task {
  id: string;
  run(context: Context): Promise<Report>;
}

export function reconcileTask<Observed, Subject>(
  id: string,
  concern: Concern<Observed, Subject>,
  subject: Subject,
): Task {
  return { id, run: (context) => reconcile(context, concern, subject) };
}

export interface Progress extends Report {
  /** Set if time ran out: every task up to this id has been run. */
  resumeAfter?: string;
}

/** Runs each distinct task once, in the order of ids, and starts none after `stopAt`. */
export async function runTasks(context: Context, tasks: Task[], stopAt = Infinity): Promise<Progress> {
  const distinct = [...new Map(tasks.map((task) => [task.id, task])).values()];
  distinct.sort((one, other) => (one.id < other.id ? -1 : 1));
  const reports: Report[] = [];
  let started = 0;
  await pLimit(TASKS_AT_ONCE).map(distinct, async (task, index) => {
    // The first always runs, so that a resumed sweep always gets further.
    if (index > 0 && (index > started || Date.now() > stopAt)) return;
    started++;
    const report = await task
      .run(context)
      .catch((error: unknown) => ({ ...emptyReport(), failures: [messageOf(error)] }));
    reports.push({ ...report, failures: report.failures.map((failure) => `${task.id}: ${failure}`) });
  });
  return {
    ...mergeReports(reports),
    resumeAfter: started < distinct.length ? distinct[started - 1]?.id : undefined,
  };
}
