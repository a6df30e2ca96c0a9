import pLimit from 'p-limit';
import type { Sweep } from '../../events/event.ts';
import type { EventReason, Notice } from '../../kube/objects/notice.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Context } from '../context.ts';
import type { Requeue } from '../delivery/timers.ts';

export interface Written {
  write: string;
  summary: string;
  /** Of the Event that announced it. */
  reason?: EventReason;
}

/** What a reconcile, or many, came to. */
export interface Report {
  /** Each write that was made, or that a dry run would make. */
  written: Written[];
  problems: Notice[];
  /** Transient failures: the event must come again. */
  failures: string[];
  requeues: Requeue[];
}

export function emptyReport(): Report {
  return { written: [], problems: [], failures: [], requeues: [] };
}

export function mergeReports(reports: Report[]): Report {
  return {
    written: reports.flatMap((report) => report.written),
    problems: reports.flatMap((report) => report.problems),
    failures: reports.flatMap((report) => report.failures),
    requeues: reports.flatMap((report) => report.requeues),
  };
}

/** Higher than the limit on requests, since a task that waits for `settle` makes none. */
const TASKS_AT_ONCE = 64;

/** One unit of work. Tasks with one id are the same task; a sweep resumes in the order of ids. */
export interface Task {
  id: string;
  run(context: Context): Promise<Report>;
}

export interface Progress extends Report {
  /** Set if time ran out: every task up to this id has been run. */
  resumeAfter?: string;
}

/** Runs each distinct task once, in the order of ids, and starts none after `stopAt`. */
export async function runTasks(
  context: Context,
  tasks: Task[],
  { concurrency = TASKS_AT_ONCE, stopAt = Infinity }: { concurrency?: number; stopAt?: number } = {},
): Promise<Progress> {
  const distinct = [...new Map(tasks.map((task) => [task.id, task])).values()];
  distinct.sort((one, other) => (one.id < other.id ? -1 : 1));
  const reports: Report[] = [];
  let firstUnfinished = distinct.length;
  await pLimit(concurrency).map(distinct, async (task, index) => {
    const isLate = index > 0 && Date.now() > stopAt;
    const report = isLate
      ? emptyReport()
      : await task
          .run(context)
          .catch((error: unknown) => ({ ...emptyReport(), failures: [messageOf(error)] }));
    reports.push({ ...report, failures: report.failures.map((failure) => `${task.id}: ${failure}`) });
    // A task that the deadline cut off starts the next slice. The first never does, so a sweep always gets further.
    const wasCutOff = index > 0 && stopAt < Infinity && context.signal.aborted && report.failures.length > 0;
    if (isLate || wasCutOff) firstUnfinished = Math.min(firstUnfinished, index);
  });
  return {
    ...mergeReports(reports),
    resumeAfter: firstUnfinished < distinct.length ? distinct[firstUnfinished - 1]?.id : undefined,
  };
}

/** The rest of the time is for the tasks that have started. */
const SHARE_FOR_STARTING = 0.6;

export interface Sweepable {
  /** How many tasks of one delivery run at once. */
  concurrency?: number;
  /** All work there could be, orphans included; in one namespace, if given. */
  sweep(context: Context, namespace?: string): Promise<Task[]>;
}

/** One slice of a sweep. If time runs out, the result says where the next slice starts. */
export async function runSweep(
  context: Context,
  controller: Sweepable,
  { after, namespace }: Sweep,
): Promise<Progress> {
  const stopAt = Date.now() + (context.deadline - Date.now()) * SHARE_FOR_STARTING;
  const tasks = await controller.sweep(context, namespace);
  return runTasks(
    context,
    tasks.filter(({ id }) => after === undefined || id > after),
    { concurrency: controller.concurrency, stopAt },
  );
}
