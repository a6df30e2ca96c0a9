import pLimit from 'p-limit';
import { identityOf } from '../../../shared/deploy/input/manifest.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { describeObject, placeholder } from '../../../shared/kube/objects/kube-object.ts';
import type { Notice } from '../../../shared/kube/objects/notice.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { warningsIn } from '../../../shared/runtime/plan.ts';
import type { Applier } from './apply.ts';
import { lacksOf, NOT_MADE_YET, wholeReadNotes } from './missing-keys.ts';
import { inOrder, remarkOn, type Preview, type Remarked, type Sides } from './report.ts';
import { existingProblems, type Simulation } from './simulate.ts';
import { fieldsNaming, type Comparison } from './workloads.ts';

/** The Warning Events that would come. A workload's own are compared with those that it has already. */
function problemsAmong(problems: Notice[], comparisons: Comparison[]): Remarked[] {
  const referrers = new Set(comparisons.map(({ after }) => identityOf(after.object)));
  const fresh = comparisons.flatMap(({ before, after }) =>
    warningsIn(
      after.problems.filter(
        ({ reason, message }) =>
          reason !== 'MissingKey' && !before?.problems.some((one) => one.message === message),
      ),
    ),
  );
  return [...problems.filter(({ object }) => !referrers.has(identityOf(object))), ...fresh].map(
    ({ object, reason, message }) => remarkOn(object, reason, message),
  );
}

const isConcerned = ({ applied, moved, after, rules }: Comparison): boolean =>
  applied !== undefined || moved.some(({ object }) => fieldsNaming(after.object, object, rules).length > 0);

export async function lacksAmong(contexts: Sides<Context>, comparisons: Comparison[]): Promise<Remarked[]> {
  return (
    await pLimit(contexts.after.config.concurrency).map(comparisons.filter(isConcerned), (one) =>
      lacksOf(contexts, one),
    )
  ).flat();
}

/** What would go wrong, and what is only worth knowing. */
export async function troublesFound(
  contexts: Sides<Context>,
  applier: Applier,
  simulation: Simulation,
  comparisons: Comparison[],
): Promise<Pick<Preview, 'warnings' | 'notes'>> {
  const concerned = comparisons.filter(isConcerned);
  const lacks = await lacksAmong(contexts, comparisons);
  const problems = problemsAmong(simulation.problems, comparisons);
  const earlier =
    problems.length > 0 ? await existingProblems(contexts.before, [...applier.applied.values()]) : [];
  const existing = new Set(problemsAmong(earlier, []).map((one) => JSON.stringify(one)));
  const isWarning = (one: Remarked): boolean =>
    one.reason !== NOT_MADE_YET && !existing.has(JSON.stringify(one));
  const remarks = inOrder([...applier.warnings, ...lacks, ...problems]);
  const waits = [...simulation.started.values()].flatMap(({ source, step }) =>
    step?.reason === 'AwaitingWindow' ? remarkOn(source, step.reason, step.message) : [],
  );
  const isAllPaused = await contexts.before.paused().catch(unlessForbidden);
  const notes = [
    ...(isAllPaused ? ['Everything is paused, so nothing follows until: kube-ripple resume --all'] : []),
    ...applier.notes,
    ...[...remarks.filter((one) => !isWarning(one)), ...waits].map(
      (one) => `${describeObject(placeholder(one.kind, one))}: ${one.message}`,
    ),
    ...new Set(concerned.flatMap(wholeReadNotes)),
  ];
  return { warnings: remarks.filter(isWarning), notes };
}
