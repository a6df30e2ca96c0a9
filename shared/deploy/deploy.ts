import { isDeepStrictEqual } from 'node:util';
import { formatKey } from '../kube/objects/key.ts';
import { digest } from '../kube/values/digest.ts';
import { InputError } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import { recordWhenFree } from './app/lock.ts';
import { progressOf, readAppRecord, type AppRecord, type AppState } from './app/record.ts';
import type { Bundle } from './input/read.ts';
import { DEFAULT_TIMEOUT_MS, resultOf, type DeployRequest, type DeployResult } from './request.ts';
import type { Run } from './run/carry-out.ts';
import { abandon, commit } from './run/commit.ts';
import { NotReady, Pass } from './run/pass.ts';
import { bundleOf, prepare, type Prepared } from './run/prepare.ts';
import { isWrite } from './step.ts';

/** Sees each plan before it is carried out, and throws to stop it. */
export type Review = (plan: Prepared) => Promise<void>;

/** The answer to a request that must not be carried out: one that is done already, or older than the newest. */
function answerFromRecord(request: DeployRequest, state: AppState | undefined): DeployResult | undefined {
  const id = digest(request.id);
  if (state?.request === id) {
    if (state.verdict) throw new NotReady(state.verdict);
    const done = state.phase === 'deployed' || state.phase === 'deleted';
    return done && state.outputs ? resultOf(request, 'duplicate', state.outputs) : undefined;
  }
  if (request.resumes) return resultOf(request, 'superseded');
  if (request.sentAt === undefined) {
    if (state ?? request.sources) return undefined;
    throw new InputError(`there is no app ${request.app.name} in the namespace ${request.app.namespace}`);
  }
  return state && (request.sentAt < state.sentAt || state.events.includes(id))
    ? resultOf(request, 'superseded')
    : undefined;
}

/** A command that changes nothing writes nothing, unless it must outrank events that may still come. */
function isSettled(request: DeployRequest, plan: Prepared, state: AppState | undefined): boolean {
  if (request.sentAt !== undefined || plan.steps.some((step) => isWrite(step) || step.isOrphaned))
    return false;
  if (!state) return false;
  const sameScopes = isDeepStrictEqual(state.scopes.map(formatKey), plan.scopes.map(formatKey));
  return (
    request.sources !== undefined && state.phase === 'deployed' && state.events.length === 0 && sameScopes
  );
}

/** False if the record has changed since the plan was made. The lock is taken only if there is something to record. */
async function carryOut(
  run: Run,
  plan: Prepared,
  record: AppRecord | undefined,
): Promise<DeployResult | false> {
  const { context, request } = run;
  const progress = progressOf(request, record?.state);
  const until = Date.now() + (request.timeout ?? DEFAULT_TIMEOUT_MS);
  const pass = new Pass(context, request, plan, progress ?? { until, written: [], ready: [] });
  const settled = isSettled(request, plan, record?.state);
  const waits = progress !== undefined && record?.state.phase === 'waiting';
  if (settled || waits) await pass.checkReadiness();
  const needsNoLock = settled ? pass.isDone : waits && pass.isIdle;
  if (!needsNoLock && !(await commit(run, plan, pass, record))) return false;
  if (!pass.isDone) return { ...resultOf(request, 'waiting', plan), waitingFor: pass.waitingFor };
  return resultOf(request, request.sources ? 'deployed' : 'deleted', plan);
}

/** Told before anything can fail, since an ignored annotation may be why it does. */
function tellIgnored(request: DeployRequest, { warnings }: Bundle): void {
  for (const warning of warnings) request.onWarning?.(warning);
  if (request.strict && warnings.length > 0)
    throw new InputError(
      `a strict deploy stops at what it would ignore (${warnings.length} found)`,
      'remove what the warnings name, or deploy without --strict',
    );
}

/**
 * One pass of a deploy. If it answers `waiting`, call it again later with `resumes`.
 *
 * Plans without the lock, then takes it only if the app's record is as it was: so a plan is carried out only on
 * the app that it was made for, and a person who reads it holds nobody up.
 */
export async function deploy(
  context: Context,
  request: DeployRequest,
  review: Review,
): Promise<DeployResult> {
  const { dryRun } = context.config;
  let bundle: Bundle | undefined;
  for (;;) {
    const record = await (dryRun
      ? readAppRecord(context.cluster, request.app)
      : recordWhenFree(context, request.app));
    const answer = answerFromRecord(request, record?.state);
    if (answer) return answer;
    if (!bundle) tellIgnored(request, (bundle = await bundleOf(request)));
    const plan = await prepare(context, request, bundle, record?.state).catch((error: unknown) =>
      abandon({ context, request }, record, error),
    );
    await review(plan);
    if (dryRun) return resultOf(request, 'dry-run', plan);
    const result = await carryOut({ context, request }, plan, record);
    if (result) return result;
  }
}
