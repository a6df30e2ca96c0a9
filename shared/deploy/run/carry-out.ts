import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { keyOf } from '../../kube/objects/key.ts';
import { describeObject, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import type { Write } from '../../kube/objects/write.ts';
import { InputError, messageOf } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { writeOnce } from '../../runtime/loop/converge.ts';
import type { Lock } from '../../runtime/loop/lock.ts';
import { belongsTo, claimFault, unmarked } from '../app/app.ts';
import { strategyOf } from '../input/annotations.ts';
import type { DeployRequest } from '../request.ts';
import type { Step } from '../step.ts';
import { DOES_NOT_FIT_SCHEMA } from './preview.ts';
import { patchOf, preparingWrite, upsertOf } from './step-writes.ts';

const SERVED_WITHIN_MS = 60_000;

export interface Run {
  context: Context;
  request: DeployRequest;
  lock?: Lock;
}

/** A kind whose CRD came in an earlier wave takes a moment to appear. */
async function untilServed(
  { cluster, signal }: Context,
  { object: { apiVersion, kind } }: Step,
): Promise<void> {
  const giveUpAt = Date.now() + SERVED_WITHIN_MS;
  while (!(await cluster.resolve({ apiVersion, kind }))) {
    if (Date.now() > giveUpAt)
      throw new Error(`${kind} in ${apiVersion} is not served; see the status of its CRD`);
    await sleep(100, undefined, { signal });
  }
}

/** Makes the write that `decide` returns for the live object. That is read again after a conflict, and if `stale`. */
export async function writeFor(
  { context, lock }: Run,
  step: Step,
  decide: (live: KubeObject | undefined) => Promise<Write | undefined> | Write | undefined,
  stale = false,
): Promise<boolean> {
  const { wrote, failed } = await writeOnce(context, async (hadConflict) => {
    if (hadConflict || stale)
      step.live = await context.cluster.get(keyOf(step.resource, step.object.metadata));
    const write = await decide(step.live);
    lock?.check();
    return write;
  });
  if (!failed) return wrote;
  const what = `cannot ${step.action} ${describeObject(step.object)}: ${failed.message}`;
  if (failed.result === 'refused' || DOES_NOT_FIT_SCHEMA.test(failed.message))
    throw new InputError(`${step.origin ? `${step.origin}: ` : ''}${what}`);
  throw new Error(what);
}

/** Deletes the very object that the plan saw, if it is still the app's. */
async function remove(run: Run, step: Step): Promise<void> {
  const uid = step.live?.metadata.uid;
  const summary = step.action === 'replace' ? 'to be created again' : 'no longer in the manifests';
  await writeFor(run, step, (live) =>
    live && live.metadata.uid === uid && !claimFault(run.request.app, live, step.adopts ?? false)
      ? { verb: 'delete', resource: step.resource, object: live, summary }
      : undefined,
  );
}

async function upsert(run: Run, step: Step): Promise<void> {
  const isNew = !step.live;
  const claim = (live: KubeObject | undefined): void => {
    const consents = step.adopts === true || (isNew && strategyOf(step.object).takesExisting);
    const fault = live && claimFault(run.request.app, live, consents);
    if (fault) throw new InputError(fault);
  };
  const prepared = await writeFor(run, step, (live) => {
    claim(live);
    return live && preparingWrite(step, live);
  });
  const decide = (live: KubeObject | undefined): Promise<Write> | undefined => {
    claim(live);
    return live || !step.marksOnly ? upsertOf(run.context, step, live) : undefined;
  };
  await writeFor(run, step, decide, prepared);
}

/** An orphan is no longer the app's, so another app may adopt it. */
export async function letGo(run: Run, steps: Step[]): Promise<void> {
  for (const step of steps.filter(({ isOrphaned }) => isOrphaned))
    await writeFor(run, step, (live) =>
      live && belongsTo(run.request.app, live)
        ? { ...patchOf(step, live, unmarked(live)), summary: 'orphan it' }
        : undefined,
    );
}

/** False if the object that it replaces is not gone yet. */
export async function takeStep(run: Run, step: Step): Promise<boolean> {
  if (step.action !== 'delete') await untilServed(run.context, step);
  if (step.action === 'delete' || step.action === 'replace') await remove(run, step);
  if (step.action === 'delete') return true;
  if (step.action === 'replace') {
    step.live = await run.context.cluster.get(keyOf(step.resource, step.object.metadata));
    if (step.live && isTerminating(step.live)) return false;
  }
  await upsert(run, step);
  return true;
}

/** Tries every step of the wave. The error is terminal only if each of its causes is. */
export async function takeWave(
  { context }: Run,
  wave: Step[],
  take: (step: Step) => Promise<unknown>,
): Promise<void> {
  const errors: unknown[] = [];
  await pLimit(context.config.concurrency).map(wave, (step) =>
    take(step).catch((error: unknown) => errors.push(error)),
  );
  if (errors.length === 0) return;
  const message = errors.slice(0, 20).map(messageOf).join('\n');
  throw errors.every((error) => error instanceof InputError) ? new InputError(message) : new Error(message);
}
