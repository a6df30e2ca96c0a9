import { createFunctions, FOLLOWER_NAMES, type FunctionName } from '../../functions/catalog.ts';
import { messageOf } from '../../shared/objects/input-error.ts';
import type { Problem } from '../../shared/objects/plan.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { emptyReport, type Report } from '../../shared/runtime/report.ts';
import { followerOf, type Follower } from '../../shared/runtime/ripple-function.ts';
import { runTasks } from '../../shared/runtime/task.ts';

/** A chain of copy, version and binding takes two or three. More means that something undoes our writes. */
const MOST_PASSES = 10;
/** It sends requests on every sweep and so is never quiet: it runs once, when the others are done. */
const LAST: FunctionName = 'requeue';

export interface SweepScope {
  /** Default: the whole cluster. */
  namespace?: string;
  /** Default: every function that follows the cluster. */
  functions?: readonly FunctionName[];
  /** Called when one function has been through everything once. */
  onStep?(step: { name: FunctionName; pass: number; checked: number; report: Report }): void;
}

type ByFunction<Item> = (Item & { function: FunctionName })[];

export interface SweepResult {
  /** In order. Under `dryRun`, the context's DryRunCluster holds the writes themselves. */
  written: ByFunction<Report['written'][number]>;
  /** What still stood when each function last looked. */
  problems: ByFunction<Problem>;
  failures: ByFunction<{ message: string }>;
}

async function runOnce(
  context: Context,
  follower: Follower,
  namespace: string | undefined,
): Promise<{ checked: number; report: Report }> {
  try {
    const tasks = await follower.sweep(context, namespace);
    return { checked: new Set(tasks.map(({ id }) => id)).size, report: await runTasks(context, tasks) };
  } catch (error) {
    return { checked: 0, report: { ...emptyReport(), failures: [messageOf(error)] } };
  }
}

/**
 * Runs the functions' sweeps in this process, in the order that a change ripples, until none has anything
 * left to write. They share the context, so in a dry run each sees what the others would have written.
 */
export async function sweepCluster(context: Context, scope: SweepScope = {}): Promise<SweepResult> {
  const followers = [...(await createFunctions(context, scope.functions ?? FOLLOWER_NAMES))].flatMap(
    ([name, definition]) => {
      const follower = followerOf(definition);
      return follower && follower.interests.length > 0 ? [{ name, follower, passes: 0 }] : [];
    },
  );
  const written: SweepResult['written'] = [];
  const latest = new Map<FunctionName, Report>();
  const step = async (one: (typeof followers)[number]): Promise<Report> => {
    const { name } = one;
    const log = context.log.child({ function: name });
    const { checked, report } = await runOnce({ ...context, log }, one.follower, scope.namespace);
    for (const write of report.written) written.push({ function: name, ...write });
    latest.set(name, report);
    scope.onStep?.({ name, pass: ++one.passes, checked, report });
    return report;
  };

  const chain = followers.filter(({ name }) => name !== LAST);
  for (let turn = 0, quiet = 0; quiet < chain.length && !context.signal.aborted; turn++) {
    const one = chain[turn % chain.length];
    if (!one) break;
    const report = await step(one);
    quiet = report.written.length > 0 ? 0 : quiet + 1;
    if (quiet > 0 || one.passes < MOST_PASSES) continue;
    report.failures.push(`still writing after ${MOST_PASSES} passes: something keeps changing these objects`);
    break;
  }
  for (const one of followers) if (one.name === LAST) await step(one);

  const reports = [...latest];
  return {
    written,
    problems: reports.flatMap(([name, { problems }]) => problems.map((one) => ({ function: name, ...one }))),
    failures: reports.flatMap(([name, { failures }]) =>
      failures.map((message) => ({ function: name, message })),
    ),
  };
}
