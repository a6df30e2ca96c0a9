import { DryRunCluster } from '../kube/client/dry-run-cluster.ts';
import { keyOf, sameResource } from '../kube/objects/key.ts';
import { describeObject } from '../kube/objects/kube-object.ts';
import { isPaused } from '../kube/objects/metadata.ts';
import { NAMESPACES } from '../kube/objects/resources.ts';
import { globMatcher } from '../kube/values/globs.ts';
import { InputError } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import { complain } from '../runtime/loop/notices.ts';
import type { Config } from '../runtime/settings/config.ts';
import { pauseOn } from '../runtime/stops/stop-plan.ts';
import type { App } from './app/app.ts';
import { readAppRecord, recordObject } from './app/record.ts';
import { deploy } from './deploy.ts';
import type { DeployEvent } from './events.ts';
import { kindName } from './input/manifest.ts';
import type { DeployRequest, DeployResult } from './request.ts';
import { NotReady } from './run/pass.ts';
import type { Prepared } from './run/prepare.ts';
import { isWrite, type Step } from './step.ts';

/** A cluster-scoped object reaches every namespace, so each such kind needs the operator's word. */
function limitsOf(config: Config): DeployRequest['forbids'] {
  const allowed = globMatcher(config.deployNamespaces);
  return (resource, at) => {
    const named = [resource.kind, kindName(resource)].some((kind) =>
      config.deployClusterKinds.includes(kind),
    );
    if (!resource.namespaced && !named)
      return `${kindName(resource)} is cluster-scoped and not in the deployClusterKinds setting`;
    const namespace = sameResource(resource, NAMESPACES) ? at.name : at.namespace;
    return namespace === undefined || allowed(namespace)
      ? undefined
      : `${namespace} is not in the deployNamespaces setting`;
  };
}

/** A transient failure, so that the request comes again after the pause and is not lost. */
async function refuseWhilePaused(context: Context, writes: Step[]): Promise<void> {
  if (writes.length === 0) return;
  if (await context.paused()) throw new Error('everything is paused');
  // A pause that the manifest itself carries is meant for the event functions.
  const workloads = writes.filter(({ action, object }) => action === 'delete' || !isPaused(object));
  const names = new Set(writes.flatMap(({ object }) => object.metadata.namespace ?? []));
  const namespaces = await Promise.all(
    [...names].map((name) => context.cluster.getMetadata(keyOf(NAMESPACES, { name }))),
  );
  const pause = pauseOn(...workloads.map(({ live }) => live), ...namespaces);
  if (pause) throw new Error(pause.message);
}

function logDryRun({ log, config }: Context, { steps }: Prepared): void {
  for (const { action, object } of config.dryRun ? steps.filter(isWrite) : [])
    log.info({ dryRun: true }, `would ${action} ${describeObject(object)}`);
}

/** Pub/Sub drops our answer, so a terminal fault is also left where kubectl shows it. */
async function leaveWarning(context: Context, app: App, error: Error): Promise<void> {
  const record = await readAppRecord(context.cluster, app).catch(() => undefined);
  await complain(context, {
    object: record?.object ?? recordObject(app),
    reason: error instanceof NotReady ? 'DeployFailed' : 'DeployRefused',
    message: error.message,
  });
}

/** A terminal fault, as the sender is told it. */
interface Refusal {
  error: string;
  warnings?: string[];
}

/** One pass. `sources` gives the manifests; `resumes` is set when a timer has brought it. */
export async function deployFromEvent(
  given: Context,
  requested: DeployEvent,
  { sources, resumes }: Pick<DeployRequest, 'sources' | 'resumes'>,
): Promise<DeployResult | Refusal> {
  const config = { ...given.config, dryRun: given.config.dryRun || requested.dryRun };
  const context = {
    ...given,
    config,
    cluster: requested.dryRun ? new DryRunCluster(given.cluster) : given.cluster,
  };
  const app = { name: requested.app, namespace: requested.namespace };
  if (!globMatcher(config.deployNamespaces)(app.namespace) || !context.allows(app.namespace))
    throw new InputError(
      `namespace: ${app.namespace} is not in both the deployNamespaces and namespaces settings`,
    );
  const warnings = new Set<string>();
  const onWarning = (warning: string): void => {
    if (!resumes && !warnings.has(warning)) context.log.warn(warning);
    warnings.add(warning);
  };
  const request: DeployRequest = {
    ...requested,
    ...((!requested.enableArtifactBinding || requested.delete) && { artifacts: [], requiredArtifacts: [] }),
    app,
    sources: requested.delete ? undefined : sources,
    wait: requested.wait || requested.rollbackOnFailure,
    resumes,
    onWarning,
    author: () => Promise.resolve(requested.sender),
    forbids: limitsOf(config),
  };
  try {
    const result = await deploy(context, request, async (plan) => {
      // A rollback may write any of them.
      const writes = request.rollbackOnFailure ? plan.steps : plan.steps.filter(isWrite);
      if (!config.dryRun) await refuseWhilePaused(context, writes);
      plan.warnings.forEach(onWarning);
      logDryRun(context, plan);
    });
    context.log[resumes && result.status === 'waiting' ? 'debug' : 'info'](
      { app: app.name, namespace: app.namespace },
      `${app.namespace}/${app.name}: ${result.status}`,
    );
    return result;
  } catch (error) {
    if (!(error instanceof InputError || error instanceof NotReady)) throw error;
    await leaveWarning(context, app, error);
    return { error: error.message, warnings: warnings.size > 0 ? [...warnings] : undefined };
  }
}
