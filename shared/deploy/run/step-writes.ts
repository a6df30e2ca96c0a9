import { toObject, writeRequest } from '../../kube/client/requests.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { APP, label, withMetadata } from '../../kube/objects/metadata.ts';
import type { ApiResource } from '../../kube/objects/resources.ts';
import {
  operationsBetween,
  patchIfChanged,
  type Apply,
  type Create,
  type Patch,
  type Write,
} from '../../kube/objects/write.ts';
import type { Context } from '../../runtime/context.ts';
import { ADOPT_BY, marksOf } from '../app/app.ts';
import { authored } from '../input/manifest.ts';
import { repeatingLists, withoutRepeats, withRepeats } from '../input/repeated-keys.ts';
import { withoutKappMarks } from '../kapp/marks.ts';
import { DEPLOY_MANAGER, fieldsToRemove, withFieldsTaken, withoutFields } from '../plans/fields.ts';
import type { Step } from '../step.ts';

/** No object has this resourceVersion, so an apply that carries it creates, or conflicts with what has appeared. */
const ONLY_IF_ABSENT = '1';

type Target = Pick<Step, 'resource' | 'object' | 'action' | 'marksOnly'>;

function applyOf({ resource, object, action }: Target, resourceVersion?: string): Apply {
  const guarded = { ...withoutRepeats(object), metadata: { ...object.metadata, resourceVersion } };
  return { verb: 'apply', resource, object: guarded, fieldManager: DEPLOY_MANAGER, summary: action };
}

export function patchOf({ resource, action }: Target, live: KubeObject, desired: KubeObject): Patch {
  return { verb: 'patch', resource, object: live, desired, fieldManager: DEPLOY_MANAGER, summary: action };
}

export function createOf({ resource, object, action }: Target): Create {
  return { verb: 'create', resource, object, fieldManager: DEPLOY_MANAGER, summary: action };
}

/** What the API server would store. Throws an ApiError if it would refuse. */
export async function dryRun(context: Context, resource: ApiResource, write: Write): Promise<KubeObject> {
  const request = writeRequest(resource, write);
  const query = { ...request.query, dryRun: 'All' };
  // A trial needs no guard, and a controller's write in between must not fail it.
  const body = write.verb === 'patch' ? operationsBetween(write.object, write.desired) : request.body;
  return toObject(
    resource,
    await context.member.live.transport.send({ ...request, query, body, signal: context.signal }),
  );
}

/** `live` with the app's marks in place of kapp's, and otherwise as it is. */
function remarked({ object }: Target, live: KubeObject): KubeObject {
  const annotations = { [ADOPT_BY]: undefined, ...marksOf(object) };
  return withMetadata(withoutKappMarks(live), { labels: { [APP]: label(object, APP) }, annotations });
}

/** The object as the step will leave it, by the API server's own merging, defaults and validation. */
export async function outcomeOf(context: Context, step: Step): Promise<KubeObject> {
  const { resource, object, live } = step;
  const repeats = repeatingLists(object).length > 0;
  if (live && step.marksOnly) return remarked(step, live);
  if (!live) return dryRun(context, resource, repeats ? createOf(step) : applyOf(step));
  const merged = await dryRun(context, resource, applyOf(step));
  const fields = fieldsToRemove(live, object);
  if (!repeats && fields.length === 0) return merged;
  const desired = withRepeats(withoutFields(merged, fields), object);
  return dryRun(context, resource, patchOf(step, authored(live), authored(desired)));
}

/** The write that must come first if the apply is to remove everything that it should. */
export function preparingWrite(step: Step, live: KubeObject): Write | undefined {
  const fields = step.marksOnly ? [] : fieldsToRemove(live, step.object);
  if (fields.length === 0) return undefined;
  const desired = withFieldsTaken(live, fields, step.object.apiVersion);
  return patchIfChanged({ ...patchOf(step, live, desired), internal: true })[0];
}

/** The one write that creates or updates the object, guarded by `live`. */
export async function upsertOf(context: Context, step: Step, live: KubeObject | undefined): Promise<Write> {
  if (live && step.marksOnly) return patchOf(step, live, remarked(step, live));
  if (repeatingLists(step.object).length === 0)
    return applyOf(step, live?.metadata.resourceVersion ?? ONLY_IF_ABSENT);
  if (!live) return createOf(step);
  // The API server still does the merging. The result is stored by a patch, which takes repeats.
  const merged = await dryRun(context, step.resource, applyOf(step));
  return patchOf(step, live, withRepeats(merged, step.object));
}
