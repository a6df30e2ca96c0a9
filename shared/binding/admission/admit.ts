import * as z from 'zod';
import { reloaderFaults } from '../../compat/reloader.ts';
import { DryRunCluster } from '../../kube/client/dry-run-cluster.ts';
import { keyOf } from '../../kube/objects/key.ts';
import {
  describeObject,
  isTerminating,
  type KubeObject,
  kubeObjectSchema,
  type ManagedFields,
  objectMetaSchema,
} from '../../kube/objects/kube-object.ts';
import { isPaused } from '../../kube/objects/metadata.ts';
import { identifies, JOBS, NAMESPACES, PODS } from '../../kube/objects/resources.ts';
import { operationsBetween } from '../../kube/objects/write.ts';
import { sentence } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { warn } from '../../runtime/loop/notices.ts';
import { stopOn } from '../../runtime/stops/stop-plan.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { kindOf } from '../../workloads/kinds.ts';
import { ObjectReferences } from '../../workloads/references/references.ts';
import type { BindingInputs } from '../decisions/decision.ts';
import { readBindingInputs } from '../inputs.ts';
import { modeOf } from '../mode.ts';
import { BIND_MANAGER, handedBack } from '../plans/hand-back.ts';
import { admittedWithHistory } from '../plans/history.ts';
import { bindObject } from '../plans/workload.ts';
import { withNextVersions } from './next-versions.ts';
import {
  changesBindings,
  keepingImages,
  keepingVersions,
  overrides,
  planAdmission,
  releases,
  withLastRelease,
  withMarksOf,
} from './plan.ts';
import { admitPod } from './pods.ts';
import { answeredProbe } from './probe.ts';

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

/** Whoever writes with these means what they write. An apply only repeats its manifest. */
const BY_HAND = ['kubectl', 'kubectl-edit', 'kubectl-patch', 'kubectl-rollout', 'kubectl-set'];

function isByHand({ options }: AdmissionRequest, { metadata }: KubeObject): boolean {
  const isApply = ({ manager, operation }: ManagedFields): boolean =>
    manager === options?.fieldManager && operation === 'Apply';
  return BY_HAND.includes(options?.fieldManager ?? '') && !metadata.managedFields?.some(isApply);
}

function isOursToBind({ config }: Context, { oldObject }: AdmissionRequest, object: KubeObject): boolean {
  if (isTerminating(object) || modeOf(object, config).name === 'off') return false;
  return !oldObject || changesBindings(object, oldObject, config.templateRules);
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
  const isReapplied = modeOf(written, context.config).name === 'reference' && !isByHand(request, written);
  const marked = isReapplied ? keepingVersions(old, withMarksOf(old, written)) : withMarksOf(old, written);
  const [found, paused, inNamespace] = await Promise.all([
    readBindingInputs(context, namespace, [marked], true),
    context.paused(),
    context.cluster.getMetadata(keyOf(NAMESPACES, { name: namespace })),
  ]);
  const isStopped =
    paused ||
    stopOn({ objects: [marked], namespace: inNamespace, graceMs: context.config.grace, now: Date.now() }) !==
      undefined;
  const isKept = (repository: string): boolean =>
    isReapplied &&
    (isStopped || found.artifacts.some((one) => one.repository === repository && isPaused(one.object)));
  const kept = keepingImages(old, marked, isKept);
  if (operationsBetween(marked, kept).length > 0)
    warnings.push(
      `${kindAndName(kept)} keeps its image during a pause; to change that, use kubectl set image`,
    );
  return isStopped ? kept : bindWritten(context, request, { object: kept, found }, warnings);
}

async function bindWritten(
  context: Context,
  request: AdmissionRequest,
  { object: written, found }: { object: KubeObject; found: BindingInputs },
  warnings: string[],
): Promise<KubeObject> {
  const { namespace = '' } = request;
  const old = request.oldObject ?? undefined;
  // Else a new image would start with the old config, and roll again a moment later.
  const inputs = await withNextVersions(context, namespace, written, found);
  const object = withLastRelease(old, written, inputs);
  warnings.push(...releases(object, inputs));
  const notices = [
    ...overrides(object, old, inputs).map((message) => ({ reason: 'Overridden', message }) as const),
    // `bind` never sees a Job.
    ...(object.kind === JOBS.kind ? reloaderFaults(object, inputs.compat) : []).map(
      (fault) => ({ reason: 'NotHonoured', message: sentence(fault) }) as const,
    ),
  ];
  for (const notice of notices) {
    warnings.push(notice.message);
    // Advice that is lost must not cost the binding.
    await warn(context, {
      object: { ...object, metadata: { ...object.metadata, namespace } },
      ...notice,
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

function admitted(
  context: Context,
  request: AdmissionRequest,
  object: KubeObject,
  warnings: string[],
): Promise<KubeObject> | KubeObject {
  const { oldObject } = request;
  // These cannot change, so an apply must get back the names that they were created with.
  if (oldObject && kindOf(object)?.binding === 'fixed') return keepingVersions(oldObject, object);
  if (identifies(object, PODS)) return admitPod(context, object);
  return isOursToBind(context, request, object) ? admit(context, request, object, warnings) : object;
}

function logBound({ log, config }: Context, object: KubeObject): void {
  const what = describeObject(object);
  log[identifies(object, PODS) ? 'debug' : 'info'](
    { admitted: what },
    `${config.dryRun ? 'would bind' : 'bound'} ${what} as it was written`,
  );
}

function asDryRun(live: Context): Context {
  return { ...live, cluster: new DryRunCluster(live.cluster), config: { ...live.config, dryRun: true } };
}

export async function operationsFor(
  live: Context,
  request: AdmissionRequest,
  warnings: string[],
): Promise<unknown[]> {
  const { object, dryRun, options, namespace, subResource } = request;
  if (!object) return [];
  const probe = dryRun && !live.config.dryRun ? answeredProbe(object) : undefined;
  if (probe) return operationsBetween(object, probe);
  // On bind's own patch, ownership goes back within the write: no apply can come between the two and conflict.
  if (options?.fieldManager === BIND_MANAGER) return operationsBetween(object, handedBack(object) ?? object);
  if (!namespace || !live.allows(namespace) || subResource) return [];
  const context = dryRun ? asDryRun(live) : live;
  const operations = operationsBetween(object, await admitted(context, request, object, warnings));
  if (operations.length === 0) return [];
  logBound(context, object);
  return live.config.dryRun ? [] : operations;
}
