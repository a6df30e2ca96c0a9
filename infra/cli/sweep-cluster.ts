import { CONTROLLER_NAMES, createFunctions, functionsWhere } from '../../functions/catalog.ts';
import type { Notice } from '../../shared/kube/objects/notice.ts';
import { messageOf } from '../../shared/kube/values/input-error.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { emptyReport, runTasks, type Report } from '../../shared/runtime/loop/task.ts';
import { controllersAmong, type Controller } from '../../shared/runtime/module.ts';

/** A chain of copy, version and binding takes two or three. More means that something undoes our writes. */
const MOST_PASSES = 10;

/** These send requests on every sweep and so are never quiet: they run once, when the others are done. */
const LAST = functionsWhere(({ follows }) => follows === 'with-watches');

export interface SweepScope {
  /** Default: the whole cluster. */
  namespace?: string;
  /** Default: every function that follows the cluster. */
  functions?: readonly string[];
  /** Called when one function has been through everything once. */
  onStep?(step: { name: string; pass: number; checked: number; report: Report }): void;
}

type ByFunction<Item> = (Item & { function: string })[];

export interface SweepResult {
  /** In order. Under `dryRun`, the context's DryRunCluster holds the writes themselves. */
  written: ByFunction<Report['written'][number]>;
  /** The problems that were left at each function's last reconcile. */
  problems: ByFunction<Notice>;
  failures: ByFunction<{ message: string }>;
}

async function runOnce(
  context: Context,
  controller: Controller,
  namespace: string | undefined,
): Promise<{ checked: number; report: Report }> {
  try {
    const tasks = await controller.sweep(context, namespace);
    return {
      checked: new Set(tasks.map(({ id }) => id)).size,
      report: await runTasks(context, tasks, controller),
    };
  } catch (error) {
    return { checked: 0, report: { ...emptyReport(), failures: [messageOf(error)] } };
  }
}

/**
 * Runs the functions' sweeps in this process, in the order that a change ripples, until none has anything
 * left to write. They share the context, so in a dry run each sees what the others would have written.
 */
export async function sweepCluster(context: Context, scope: SweepScope = {}): Promise<SweepResult> {
  const functions = await createFunctions(context, scope.functions ?? CONTROLLER_NAMES);
  const controllers = [...controllersAmong(functions)].map(([name, controller]) => ({
    name,
    controller,
    passes: 0,
  }));
  const written: SweepResult['written'] = [];
  const latest = new Map<string, Report>();
  const step = async (one: (typeof controllers)[number]): Promise<Report> => {
    const { name } = one;
    const log = context.log.child({ function: name });
    const { checked, report } = await runOnce({ ...context, log }, one.controller, scope.namespace);
    for (const write of report.written) written.push({ function: name, ...write });
    latest.set(name, report);
    scope.onStep?.({ name, pass: ++one.passes, checked, report });
    return report;
  };

  const chain = controllers.filter(({ name }) => !LAST.includes(name));
  for (let turn = 0, quiet = 0; quiet < chain.length && !context.signal.aborted; turn++) {
    const one = chain[turn % chain.length];
    if (!one) break;
    const report = await step(one);
    quiet = report.written.length > 0 ? 0 : quiet + 1;
    if (quiet > 0 || one.passes < MOST_PASSES) continue;
    report.failures.push(`still writing after ${MOST_PASSES} passes: something keeps changing these objects`);
    break;
  }
  for (const one of controllers) if (LAST.includes(one.name)) await step(one);

  const reports = [...latest];
  return {
    written,
    problems: reports.flatMap(([name, { problems }]) => problems.map((one) => ({ function: name, ...one }))),
    failures: reports.flatMap(([name, { failures }]) =>
      failures.map((message) => ({ function: name, message })),
    ),
  };
}
