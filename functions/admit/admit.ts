import * as z from 'zod';
import {
  changesBindings,
  overrides,
  planAdmission,
  withRecordsOf,
} from '../../shared/binding/admission/plan.ts';
import { readBindingInputs } from '../../shared/binding/inputs.ts';
import { modeOf } from '../../shared/binding/mode.ts';
import { BIND_MANAGER, handedBack } from '../../shared/binding/plans/hand-back.ts';
import { admittedWithHistory } from '../../shared/binding/plans/history.ts';
import { bindObject } from '../../shared/binding/plans/workload.ts';
import { DryRunCluster } from '../../shared/kube/client/dry-run-cluster.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import {
  describeObject,
  isTerminating,
  kubeObjectSchema,
  objectMetaSchema,
  type KubeObject,
} from '../../shared/kube/objects/kube-object.ts';
import { isPaused } from '../../shared/kube/objects/metadata.ts';
import { NAMESPACES } from '../../shared/kube/objects/resources.ts';
import { restoreOf } from '../../shared/kube/objects/restore.ts';
import { operationsBetween } from '../../shared/kube/objects/write.ts';
import { describeIssues, messageOf, sentence } from '../../shared/kube/values/input-error.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { warn } from '../../shared/runtime/loop/notices.ts';
import { reconcile, type Concern } from '../../shared/runtime/loop/reconcile.ts';
import { mergeReports } from '../../shared/runtime/loop/task.ts';
import type { WebhookFunction } from '../../shared/runtime/module.ts';
import { currentVersion } from '../../shared/sources/versions/family.ts';
import { observeSource } from '../../shared/sources/versions/observe.ts';
import { schemeOf } from '../../shared/sources/versions/opt-in.ts';
import { planCurrent, type ObservedFamily } from '../../shared/sources/versions/plan.ts';
import { pauseOn } from '../../shared/workloads/gate.ts';
import { kindOf } from '../../shared/workloads/kinds.ts';
import { ObjectReferences } from '../../shared/workloads/references/references.ts';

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

/** Always allows: `admit` binds, and never judges. */
function allow(uid: string, operations: unknown[], warnings: string[]): object {
  const patch = Buffer.from(JSON.stringify(operations)).toString('base64');
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: {
      uid,
      allowed: true,
      ...(warnings.length > 0 && { warnings }),
      ...(operations.length > 0 && { patchType: 'JSONPatch', patch }),
    },
  };
}

/** The making half of `version`. Pruning has no place in somebody else's write. */
const catchingUp: Concern<ObservedFamily> = {
  observe: observeSource,
  plan: (observed) => ({ writes: planCurrent(observed), statuses: [] }),
};

function isOursToBind({ config, allows }: Context, request: AdmissionRequest, object: KubeObject): boolean {
  const { namespace, subResource, oldObject } = request;
  if (!namespace || !allows(namespace) || subResource) return false;
  if (isPaused(object) || isTerminating(object)) return false;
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
  const object = withRecordsOf(old, written);
  const [found, paused, inNamespace] = await Promise.all([
    readBindingInputs(context, namespace, [object], true),
    context.paused(),
    context.cluster.getMetadata(keyOf(NAMESPACES, { name: namespace })),
  ]);
  if (paused || pauseOn(object, inNamespace) || restoreOf(inNamespace, context.config.grace, Date.now()))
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

async function operationsFor(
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

export function create(): WebhookFunction {
  return {
    // The API server presents no token. A forged review can do no more than an event can: hurry a version along.
    async answer(context, { body }) {
      const review = reviewSchema.safeParse(body);
      if (!review.success)
        return { status: 400, body: { error: `not an AdmissionReview: ${describeIssues(review.error)}` } };
      const { request } = review.data;
      const warnings: string[] = [];
      const operations = await operationsFor(context, request, warnings).catch((error: unknown) => {
        context.log.warn(`let a write through unbound: ${messageOf(error)}`);
        return [];
      });
      return { status: 200, body: allow(request.uid, operations, context.config.dryRun ? [] : warnings) };
    },
  };
}
