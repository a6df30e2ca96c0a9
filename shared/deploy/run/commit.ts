import { digest } from '../../kube/values/digest.ts';
import { InputError, messageOf } from '../../kube/values/input-error.ts';
import { announce } from '../../runtime/loop/notices.ts';
import { belongsTo } from '../app/app.ts';
import { historyWith } from '../app/history.ts';
import { appLock, releaseApp, withState } from '../app/lock.ts';
import { progressOf, readAppRecord, type AppRecord, type AppState } from '../app/record.ts';
import type { Packed } from '../app/stash.ts';
import { isHome } from '../plans/changes.ts';
import { summaryOf, type DeployRequest } from '../request.ts';
import { isWrite } from '../step.ts';
import { letGo, type Run } from './carry-out.ts';
import { lastGoodStash, packLastGood, rollBack } from './last-good.ts';
import { distinctScopes, scopeOf } from './observe.ts';
import { NotReady, type Pass } from './pass.ts';
import type { Prepared } from './prepare.ts';

const REMEMBERED_EVENTS = 100;
/** The record must stay well under the 1 MiB of a ConfigMap. */
const MAX_STORED_OUTPUTS = 500_000;
const MAX_STORED_ERROR = 2000;

function claimOf(request: DeployRequest, plan: Prepared, before: AppState | undefined): AppState {
  const id = digest(request.id);
  const events = new Set([...(before?.events ?? []), ...(request.sentAt === undefined ? [] : [id])]);
  return {
    phase: 'applying',
    request: id,
    sentAt:
      before?.request === id ? before.sentAt : Math.max(request.sentAt ?? Date.now(), before?.sentAt ?? 0),
    events: [...events].slice(-REMEMBERED_EVENTS),
    scopes: plan.scopes,
    progress: progressOf(request, before),
    kappApps: plan.kappApps.length > 0 ? plan.kappApps : before?.kappApps,
    ...historyOf(before),
  };
}

function historyOf(before: AppState | undefined): Pick<AppState, 'lastGood' | 'wasGood'> {
  return { lastGood: before?.lastGood, wasGood: before?.phase === 'deployed' || before?.wasGood };
}

function finalState(request: DeployRequest, plan: Prepared, claim: AppState): AppState | undefined {
  const staying = plan.steps.filter(({ action, isOrphaned }) => action !== 'delete' && !isOrphaned);
  const scopes = distinctScopes([...plan.offLimits, ...staying.map(scopeOf)]);
  // A deleted app leaves its record only if there is more to prune, or a late event could bring it back.
  if (!request.sources && scopes.length === 0 && claim.events.length === 0) return undefined;
  const outputs = { artifacts: plan.artifacts, boundArtifacts: plan.boundArtifacts };
  const fits = JSON.stringify(outputs).length < MAX_STORED_OUTPUTS;
  return {
    phase: request.sources ? 'deployed' : 'deleted',
    request: claim.request,
    sentAt: claim.sentAt,
    events: claim.events,
    scopes,
    outputs: fits ? outputs : undefined,
    history: claim.history,
  };
}

/** Rolls back if that was asked for, records the failure, and throws it. Until it is terminal, the request may come again. */
async function fail(
  run: Required<Run>,
  claim: AppState,
  cause: unknown,
  rules: Prepared['waitRules'] = [],
): Promise<never> {
  const { request, lock } = run;
  const isFinal = cause instanceof NotReady || (cause instanceof InputError && claim.progress !== undefined);
  let error = cause;
  if (isFinal && request.rollbackOnFailure)
    await rollBack(run, claim.lastGood, rules).then(
      (outcome) => (cause.message += `\n${outcome}`),
      (failure: unknown) =>
        (error = new Error(`${cause.message}\nThe rollback failed: ${messageOf(failure)}`)),
    );
  const text = messageOf(error).slice(0, MAX_STORED_ERROR);
  const ending = isFinal && error === cause ? { verdict: text, progress: undefined } : {};
  await releaseApp(lock, request.app, { ...claim, phase: 'failed', error: text, ...ending }).catch(
    () => undefined,
  );
  throw error;
}

/** Throws `error`. If that ends a deploy which was waiting, it first ends as any failed one does. */
export async function abandon(run: Run, record: AppRecord | undefined, error: unknown): Promise<never> {
  const { context, request } = run;
  if (
    !record ||
    !progressOf(request, record.state) ||
    !(error instanceof InputError) ||
    context.config.dryRun
  )
    throw error;
  const claim: AppState = { ...record.state, phase: 'applying' };
  const lock = appLock(context, request.app, claim);
  if (!(await lock.take(record.object, withState(request.app, claim, record.object)))) throw error;
  return fail({ ...run, lock }, claim, error);
}

/** Only an app that has been good, or that takes objects over, has something to go back to. */
async function lastGoodFor(run: Run, plan: Prepared, claim: AppState): Promise<Packed | undefined> {
  const isWanted = claim.lastGood !== undefined || run.request.wait === true;
  const hasPast =
    claim.wasGood === true || plan.steps.some(({ live }) => live && !belongsTo(run.request.app, live));
  return isWanted && (hasPast || claim.lastGood) ? packLastGood(run, plan.steps, claim.lastGood) : undefined;
}

/** Returns the seal. Who may not write Secrets can still wait, as long as no rollback depends on it. */
async function keep({ context, request }: Run, lastGood: Packed): Promise<string | undefined> {
  try {
    const record = await readAppRecord(context.cluster, request.app);
    if (record) await lastGoodStash(context, request.app).write(lastGood, record.object);
    return lastGood.seal;
  } catch (error) {
    if (request.rollbackOnFailure) throw error;
    context.log.warn(`a later deploy cannot roll this one back: ${messageOf(error)}`);
    return undefined;
  }
}

async function finish(
  { context, request, lock }: Required<Run>,
  plan: Prepared,
  claim: AppState,
): Promise<void> {
  const { app } = request;
  const homeless = plan.steps.some((step) => isHome(app, step) && step.action === 'delete');
  const state = homeless ? undefined : finalState(request, plan, claim);
  const object = await releaseApp(lock, app, state);
  if (state && !object) throw new Error(`the record of ${app.name} was changed during the deploy`);
  if (!state || !object) return;
  const message = claim.progress?.written.length ? 'all is applied and ready' : summaryOf(plan.steps);
  if (claim.progress?.written.length || plan.steps.some(isWrite))
    await announce(context, { object, reason: 'Deployed', message }, claim.request);
}

/** Runs the pass under the app's lock, and records how it ended. False if the record is no longer as it was read. */
export async function commit(given: Run, plan: Prepared, pass: Pass, record?: AppRecord): Promise<boolean> {
  const { context, request } = given;
  const { app } = request;
  const claim = claimOf(request, plan, record?.state);
  claim.history = await historyWith(request, plan.steps, record?.state);
  const lastGood = await lastGoodFor(given, plan, claim);
  // The record needs its namespace, so that one object is made outside the lock.
  const home = plan.steps.find((step) => isHome(app, step) && step.action === 'create');
  if (home) await pass.take(given, home);
  const run = { ...given, lock: appLock(context, app, claim) };
  if (!(await run.lock.take(record?.object, withState(app, claim, record?.object)))) return false;
  try {
    if (lastGood) claim.lastGood = await keep(run, lastGood);
    await pass.advance(run);
    if (pass.isDone) await letGo(run, plan.steps);
    if (pass.isDone && claim.lastGood) await lastGoodStash(context, app).remove();
  } catch (error) {
    const progress = request.wait || claim.progress ? pass.progress : undefined;
    return fail(run, { ...claim, progress }, error, plan.waitRules);
  }
  if (pass.isDone) await finish(run, plan, claim);
  else await releaseApp(run.lock, app, { ...claim, phase: 'waiting', progress: pass.progress });
  return true;
}
