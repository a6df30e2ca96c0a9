import { describeObject, groupOf, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import type { ApiResource, KindId } from '../../kube/objects/resources.ts';
import { formatDuration } from '../../kube/values/duration.ts';
import { messageOf, orFault } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { keepArtifacts, pruneArtifacts } from '../ansible/artifacts.ts';
import { extraVars, extraVarsFile } from '../ansible/extra-vars.ts';
import { PlaybookNeeds } from '../ansible/needs.ts';
import { runAnsible } from '../ansible/process.ts';
import type { Project } from '../ansible/project.ts';
import { resultOfPlay, type PlayResult } from '../ansible/recap.ts';
import { findAnsible, missingAnsible, type Scripts } from '../ansible/scripts.ts';
import type { Watched } from '../owners/finder.ts';
import type { Cause } from '../owners/request.ts';
import { isHeld, isSelected, readOwner } from '../owners/state.ts';
import { forbiddenAdvice, OWN_POD_ADVICE } from '../proxy/advice.ts';
import { startProxy, type RunProxy } from '../proxy/proxy.ts';
import type { UserMetrics } from '../proxy/user-metrics.ts';
import { unnamedKinds } from '../watches/dependent-kinds.ts';
import { learn } from '../watches/learned-kinds.ts';
import { countAnnotation, periodProblem } from '../watches/period.ts';
import { OwnerEdits } from './owner-edits.ts';

/** After a run that made a new kind. What was deleted before its watch began, only another run can find. */
const CATCH_UP_MS = 5000;

export interface Job extends Watched {
  resource: ApiResource;
  scripts: Scripts;
  project: Project;
  args: string[];
  verbosity: number;
  metrics: UserMetrics;
  feedLearns?: boolean;
}

export interface RunOutcome {
  /** `postponed`: the run is still owed. */
  result: 'succeeded' | 'failed' | 'skipped' | 'postponed';
  message?: string;
  /** The playbook asked to be run again. */
  againInMs?: number;
}

interface RunOptions {
  cause?: Cause;
  timeoutMs: number;
  signal: AbortSignal;
}

export async function reasonToSkip(
  context: Context,
  { watch, key }: Job,
  owner: KubeObject | undefined,
): Promise<RunOutcome | undefined> {
  if (!owner) return { result: 'skipped', message: 'the owner is gone' };
  if (!isSelected(watch, owner)) return { result: 'skipped', message: "the watch's selector leaves it out" };
  if (isTerminating(owner) && !owner.metadata.finalizers?.some((name) => name === watch.finalizer?.name))
    return { result: 'skipped', message: 'the owner is being deleted' };
  return (await isHeld(context, key, owner)) ? { result: 'postponed', message: 'it is paused' } : undefined;
}

/** Stores the kinds that the run made, for requeue to watch. True if the feed is about to watch a new one. */
async function noteKinds(context: Context, job: Job, owner: KubeObject, owned: KindId[]): Promise<boolean> {
  const made = unnamedKinds(job.watch, owned);
  if (made.length === 0) return false;
  const isNew = await learn(context, job.watch, made);
  if (job.feedLearns) return isNew;
  const kinds = made.map(({ apiVersion, kind }) => `${kind} (${apiVersion})`).sort();
  const entries = made
    .map(
      ({ apiVersion, kind }) =>
        `{group: '${groupOf(apiVersion)}', version: ${apiVersion.replace(/.*\//, '')}, kind: ${kind}}`,
    )
    .sort();
  await new OwnerEdits(context, job, owner).tell(
    'DependentNotWatched',
    `its playbook makes ${kinds.join(', ')}, which this feed cannot take up by itself, so their changes wait for a sweep; add ${entries.join(', ')} to the watch's dependents, and the kinds to the feed (operator.dependents of the chart or the Terraform module)`,
  );
  return false;
}

function adviceFor({ project, scripts }: Job, { seen }: RunProxy): string[] {
  const lacksPod =
    !process.env.POD_NAME &&
    orFault(() => new PlaybookNeeds(project, [scripts.main, scripts.finalizer]).looksForOwnPod) === true;
  return [seen.forbidden ? forbiddenAdvice(seen.forbidden) : [], lacksPod ? OWN_POD_ADVICE : []].flat();
}

async function play(
  context: Context,
  job: Job,
  owner: KubeObject,
  run: RunOptions & { program: string },
): Promise<PlayResult> {
  const { watch, scripts } = job;
  const proxy = await startProxy(context, owner, job.metrics);
  try {
    const ended = await runAnsible({
      ...run,
      project: job.project,
      args: job.args,
      env: {
        KUBE_RIPPLE_METRICS: proxy.metricsUrl,
        WATCH_NAMESPACE: context.config.watchNamespace.join(','),
      },
      script: isTerminating(owner) ? scripts.finalizer : scripts.main,
      extraVars: extraVarsFile(extraVars(watch, owner, run.cause)),
      kubeconfig: proxy.kubeconfig,
      verbosity: countAnnotation(owner, 'verbosity') || job.verbosity,
    });
    const played = resultOfPlay(
      ended,
      (text) => proxy.secrets.redact(text),
      () => adviceFor(job, proxy),
    );
    const limit = countAnnotation(owner, 'max-runner-artifacts') || watch.maxRunnerArtifacts;
    const files = {
      stdout: proxy.secrets.redact(ended.output),
      'result.json': JSON.stringify(played.state),
    };
    await keepArtifacts(context.config, job.key, files, limit)
      .then(() => pruneArtifacts(context, job.resource))
      .catch((error: unknown) =>
        context.log.warn(`the output of a run was not kept, or old output not removed: ${messageOf(error)}`),
      );
    if (isTerminating(owner) || run.signal.aborted) return played;
    const catchesUp = await noteKinds(context, job, owner, [...proxy.seen.owned.values()]);
    return catchesUp ? { ...played, againInMs: Math.min(played.againInMs ?? Infinity, CATCH_UP_MS) } : played;
  } finally {
    proxy.stop();
  }
}

/** One run for the owner as it is now, with its finalizer and its status. The caller holds the Lease. */
export async function runOnce(context: Context, job: Job, options: RunOptions): Promise<RunOutcome> {
  const { finalizer, manageStatus } = job.watch;
  const owner = await readOwner(context, job);
  const skip = await reasonToSkip(context, job, owner);
  if (skip || !owner) return skip ?? { result: 'skipped' };
  const edits = new OwnerEdits(context, job, owner);
  const problem = periodProblem(owner);
  if (problem) {
    await edits.show({ phase: 'failed', message: problem.message });
    await edits.tell(problem.reason, problem.message);
    return { result: 'failed', message: problem.message };
  }
  const program = findAnsible(context.config);
  if (program && finalizer && !isTerminating(owner)) await edits.setFinalizer(finalizer.name, true);
  if (program && manageStatus) await edits.show({ phase: 'running' });
  const started = Date.now();
  const { state, againInMs }: PlayResult = program
    ? await play(context, job, owner, { ...options, program })
    : { state: { phase: 'failed', message: missingAnsible(context.config) } };
  options.signal.throwIfAborted();
  if (manageStatus) await edits.show(state);
  return conclude(
    context,
    { owner, edits, finalizer: finalizer?.name, tookMs: Date.now() - started },
    { state, againInMs },
  );
}

async function conclude(
  { log }: Context,
  {
    owner,
    edits,
    finalizer,
    tookMs,
  }: { owner: KubeObject; edits: OwnerEdits; finalizer?: string; tookMs: number },
  { state, againInMs }: PlayResult,
): Promise<RunOutcome> {
  const object = describeObject(owner);
  const changed = state.ansibleResult ? `, ${state.ansibleResult.changed} changed` : '';
  log.info(
    { object, run: state.phase },
    `the playbook of ${object} ${state.phase} in ${formatDuration(tookMs)}${changed}`,
  );
  if (state.phase === 'failed') {
    await edits.tell('PlaybookFailed', state.message);
    return { result: 'failed', message: state.message };
  }
  // A finalizer's playbook that asks to run again has not finished cleaning up.
  if (finalizer && isTerminating(owner) && againInMs === undefined)
    await edits.setFinalizer(finalizer, false);
  return { result: 'succeeded', againInMs };
}
