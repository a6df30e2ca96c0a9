import * as z from 'zod';
import { DryRunCluster } from '../../kube/client/dry-run-cluster.ts';
import { keyOf } from '../../kube/objects/key.ts';
import {
  describeObject,
  isTerminating,
  kubeObjectSchema,
  objectMetaSchema,
  type KubeObject,
} from '../../kube/objects/kube-object.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { operationsBetween } from '../../kube/objects/write.ts';
import { sentence } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { warn } from '../../runtime/loop/notices.ts';
import { reconcile, type Concern } from '../../runtime/loop/reconcile.ts';
import { mergeReports } from '../../runtime/loop/task.ts';
import { pauseOn, stopOn } from '../../runtime/stops/stop-plan.ts';
import { currentVersion } from '../../sources/versions/family.ts';
import { observeSource } from '../../sources/versions/observe.ts';
import { schemeOf } from '../../sources/versions/opt-in.ts';
import { planCurrent, type ObservedFamily } from '../../sources/versions/plan.ts';
import { kindOf } from '../../workloads/kinds.ts';
import { ObjectReferences } from '../../workloads/references/references.ts';
import { readBindingInputs } from '../inputs.ts';
import { modeOf } from '../mode.ts';
import { BIND_MANAGER, handedBack } from '../plans/hand-back.ts';
import { admittedWithHistory } from '../plans/history.ts';
import { bindObject } from '../plans/workload.ts';
import { changesBindings, overrides, planAdmission, withMarksOf } from './plan.ts';

/** With `generateName`, an object has no name yet. */
const admittedSchema = kubeObjectSchema.extend({
  metadata: objectMetaSchema.extend({ name: z.string().default('') }),
});

export const reviewSchema = z.object({
  request: z.object({
    uid: z.string(),
    operation: z.string(),
    namespace: z.string().optional(),
    subResource: z.string().optional(),
    dryRun: z.boolean().default(false),
    userInfo: z.object({ username: z.string().optional() }).nullish(),
    object: admittedSchema.nullish(),
    oldObject: admittedSchema.nullish(),
    options: z.object({ fieldManager: z.string().optional() }).nullish(),
  }),
});

export type AdmissionRequest = z.infer<typeof reviewSchema>['request'];

/** The making half of `version`. Pruning has no place in somebody else's write. */
const catchingUp: Concern<ObservedFamily> = {
  observe: observeSource,
  plan: (observed) => ({ writes: planCurrent(observed), statuses: [] }),
};

function isOursToBind({ config, allows }: Context, request: AdmissionRequest, object: KubeObject): boolean {
  const { namespace, subResource, oldObject } = request;
  if (!namespace || !allows(namespace) || subResource) return false;
  if (pauseOn(object) || isTerminating(object)) return false;
  // These cannot restart, and one that a controller made has its owner's bindings already.
  const runsOnce = kindOf(object)?.binding === 'fixed';
  const { name } = modeOf(object, config);
  if (runsOnce) return name === 'reference' && !oldObject && !object.metadata.ownerReferences?.length;
  return name !== 'off' && (!oldObject || changesBindings(object, oldObject, config.templateRules));
}

async function admit(
  context: Context,
  request: AdmissionRequest,
  written: KubeObject,
  warnings: string[],
): Promise<KubeObject> {
  const { namespace = '', oldObject } = request;
  const { excess } = new ObjectReferences(written, context.config.templateRules);
  if (excess) {
    warnings.push(`kube-ripple does not bind it: ${sentence(excess)}`);
    return written;
  }
  const old = oldObject ?? undefined;
  const object = withMarksOf(old, written);
  const [found, paused, inNamespace] = await Promise.all([
    readBindingInputs(context, namespace, [object], true),
    context.paused(),
    context.cluster.getMetadata(keyOf(NAMESPACES, { name: namespace })),
  ]);
  if (
    paused ||
    stopOn({ objects: [object], namespace: inNamespace, graceMs: context.config.grace, now: Date.now() })
  )
    return written;
  // Else a new image would start with the old config, and roll again a moment later.
  const ahead = found.families.filter((family) => schemeOf(family.source) && !currentVersion(family));
  const { failures } = mergeReports(
    await Promise.all(ahead.map(({ key }) => reconcile(context, catchingUp, key))),
  );
  for (const failure of failures) context.log.warn(`cannot make the next version first: ${failure}`);
  const inputs = ahead.length > 0 ? await readBindingInputs(context, namespace, [object]) : found;
  for (const message of overrides(object, old, inputs)) {
    warnings.push(message);
    // Advice that is lost must not cost the binding.
    await warn(context, {
      object: { ...object, metadata: { ...object.metadata, namespace } },
      reason: 'Overridden',
      message,
    }).catch(() => undefined);
  }
  return admittedWithHistory(planAdmission(object, old, inputs), {
    stored: old,
    decisions: bindObject(object, inputs).decisions,
    inputs,
    now: Date.now(),
    user: request.userInfo?.username,
  });
}

export async function operationsFor(
  live: Context,
  request: AdmissionRequest,
  warnings: string[],
): Promise<unknown[]> {
  const { object, dryRun, options } = request;
  // On bind's own patch, ownership goes back within the write: no apply can come between the two and conflict.
  if (object && options?.fieldManager === BIND_MANAGER)
    return operationsBetween(object, handedBack(object) ?? object);
  if (!object || !isOursToBind(live, request, object)) return [];
  const context = dryRun
    ? { ...live, cluster: new DryRunCluster(live.cluster), config: { ...live.config, dryRun } }
    : live;
  const operations = operationsBetween(object, await admit(context, request, object, warnings));
  if (operations.length === 0) return [];
  const what = describeObject(object);
  live.log.info(
    { admitted: what },
    `${context.config.dryRun ? 'would bind' : 'bound'} ${what} as it was written`,
  );
  return live.config.dryRun ? [] : operations;
}
