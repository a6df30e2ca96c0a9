import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { ApiError, hasStatus } from '../../kube/client/http/api-error.ts';
import { keyOf } from '../../kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { InputError, messageOf, sentence } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { claimFault, unmarked } from '../app/app.ts';
import { strategyOf, UPDATE_STRATEGY } from '../input/annotations.ts';
import { authored, holdsData } from '../input/manifest.ts';
import { withoutKappMarks } from '../kapp/marks.ts';
import { fieldsToRemove } from '../plans/fields.ts';
import { definedBy } from '../plans/place.ts';
import type { DeployRequest } from '../request.ts';
import type { Step } from '../step.ts';
import { createOf, dryRun, outcomeOf } from './step-writes.ts';

const MAX_ATTEMPTS = 3;

/** The API server answers 500, as if it were at fault, to a field that it does not know or that has the wrong type. */
export const DOES_NOT_FIT_SCHEMA = /failed to create typed patch object/;
const CANNOT_CHANGE = /immutable|may not change|cannot change|updates to/;

/** Whoever it belongs to. */
function substance(object: KubeObject): KubeObject {
  const bare = authored(unmarked(withoutKappMarks(object)));
  const { labels = {}, annotations = {} } = bare.metadata;
  return { ...bare, metadata: { ...bare.metadata, labels, annotations } };
}

/** Other refusals may be cured by an earlier wave: a Namespace, a ServiceAccount, what a webhook looks for. */
function isInvalid({ status, message }: ApiError): boolean {
  if (/admission webhook|ValidatingAdmissionPolicy/.test(message)) return false;
  return [400, 413, 422].includes(status) || DOES_NOT_FIT_SCHEMA.test(message);
}

/** Throws unless all that stands against creating the object is the one that is there now. */
async function requireCreatable(context: Context, step: Step): Promise<void> {
  await dryRun(context, step.resource, createOf(step)).catch((error: unknown) => {
    if (!hasStatus(error, 409) && !/already allocated|exceeded quota/.test(messageOf(error))) throw error;
  });
}

async function compare(context: Context, request: DeployRequest, step: Step): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const result = await outcomeOf(context, step);
    if (step.before) step.after = result;
    if (!step.live) return;
    if (isDeepStrictEqual(authored(step.live), authored(result))) step.action = 'unchanged';
    const moved = step.live.metadata.resourceVersion !== result.metadata.resourceVersion;
    if (step.action === 'unchanged' || !moved || attempt === MAX_ATTEMPTS) return;
    // What a controller wrote since the object was read is no change of ours.
    const fresh = await context.cluster.get(keyOf(step.resource, step.object.metadata));
    if (!fresh || claimFault(request.app, fresh, step.adopts ?? false)) return;
    step.live = step.before = fresh;
  }
}

/** Whether the step's strategy has the object deleted and created. Throws the refusal of an update that it does not cure. */
async function needsReplacing(context: Context, request: DeployRequest, step: Step): Promise<boolean> {
  const { update } = step.live && !step.marksOnly ? strategyOf(step.object) : {};
  const always = update === 'always-replace' || update === 'recreate';
  try {
    await compare(context, request, step);
  } catch (error) {
    if (!step.live || !hasStatus(error, 422)) throw error;
    // The trial still had the fields that the real write will take away.
    const hasLeftovers = fieldsToRemove(step.live, step.object).some(({ path }) => path[0] !== 'metadata');
    if (!always && hasLeftovers && !CANNOT_CHANGE.test(messageOf(error)))
      return requireCreatable(context, step).then(() => false);
    if (always || update === 'fallback-on-replace') return true;
    throw error;
  }
  const { live, after } = step;
  return always && live !== undefined && !isDeepStrictEqual(substance(live), after && substance(after));
}

async function tryOut(context: Context, request: DeployRequest, step: Step): Promise<void> {
  if (!(await needsReplacing(context, request, step))) return;
  if (holdsData(step.object) && !request.pruneData)
    throw new InputError(
      `${step.origin ?? ''}: ${describeObject(step.object)} would be replaced, and it holds data`,
      'undo the change, or allow the loss with --prune-data',
    );
  // Nothing is deleted for a manifest that could not take its place.
  await requireCreatable(context, step);
  Object.assign(step, { action: 'replace', note: 'deleted, then created' });
}

function refusalOf({ origin = '', object, live }: Step, error: ApiError): string {
  const canReplace = live && !holdsData(object) && CANNOT_CHANGE.test(error.message);
  const fix = canReplace
    ? `to replace it, annotate it with ${UPDATE_STRATEGY}: fallback-on-replace`
    : undefined;
  return sentence({ message: `${origin}: ${describeObject(object)}: ${error.message}`, fix });
}

/**
 * Has the API server try each write without storing it. That tells an unchanged object from a changed or drifted
 * one, whatever defaults it gets, and finds invalid manifests while nothing is written yet.
 */
export async function preview(context: Context, request: DeployRequest, steps: Step[]): Promise<void> {
  const applies = steps.filter(({ action }) => action === 'create' || action === 'update');
  const crds = applies.filter(({ object }) => object.kind === 'CustomResourceDefinition');
  const faults: string[] = [];
  const check = async (step: Step): Promise<void> => {
    try {
      await tryOut(context, request, step);
    } catch (error) {
      if (error instanceof InputError) return void faults.push(error.message);
      if (!(error instanceof ApiError)) throw error;
      const message = refusalOf(step, error);
      if (error.status === 403 && error.transient && !context.config.dryRun)
        throw new Error(message, { cause: error });
      const newSchema = crds.some(
        ({ action, object }) => action !== 'unchanged' && definedBy(object, step.object),
      );
      if (isInvalid(error) && !newSchema) faults.push(message);
      else if (error.status !== 404 && !newSchema) step.note = `not checked: ${error.message}`;
    }
  };
  const limit = pLimit(context.config.concurrency);
  await limit.map(crds, check);
  await limit.map(
    applies.filter((step) => !crds.includes(step)),
    check,
  );
  if (faults.length > 0) throw new InputError(faults.sort().slice(0, 20).join('\n'));
}
