import { DryRunCluster } from '../../shared/cluster/dry-run-cluster.ts';
import { deploy } from '../../shared/manifests/deploy.ts';
import { fetchSources } from '../../shared/manifests/fetch.ts';
import { kindName } from '../../shared/manifests/manifest.ts';
import type { Prepared } from '../../shared/manifests/prepare.ts';
import type { Source } from '../../shared/manifests/read.ts';
import { readRecord, recordObject } from '../../shared/manifests/record.ts';
import type { DeployRequest } from '../../shared/manifests/request.ts';
import { isWrite, type DeployResult } from '../../shared/manifests/result.ts';
import { nestsDeeperThan } from '../../shared/objects/fields.ts';
import { globMatcher } from '../../shared/objects/globs.ts';
import { InputError } from '../../shared/objects/input-error.ts';
import { keyOf, sameResource } from '../../shared/objects/key.ts';
import { describeObject } from '../../shared/objects/kube-object.ts';
import { isPaused } from '../../shared/objects/metadata.ts';
import { NAMESPACES } from '../../shared/objects/resources.ts';
import { MAX_DEPTH } from '../../shared/objects/yaml-value.ts';
import type { Config } from '../../shared/runtime/config.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { warn } from '../../shared/runtime/notices.ts';
import type { Order } from './events.ts';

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

function sourcesOf(
  config: Config,
  { manifests, manifestArtifact, manifestArtifacts }: Order,
): Promise<Source[]> {
  if (nestsDeeperThan(manifests, MAX_DEPTH))
    throw new InputError(`manifests: nests more than ${MAX_DEPTH} levels deep`);
  const inline = [manifests ?? []].flat().map((one, index) => ({
    name: Array.isArray(manifests) ? `manifests[${index}]` : 'manifests',
    text: typeof one === 'string' ? one : JSON.stringify(one),
  }));
  return fetchSources(inline, [manifestArtifact ?? [], manifestArtifacts].flat(), {
    ...config,
    allowsOrigin: (origin) => config.deployHosts.includes(origin),
    allowsBucket: (bucket) => config.deployBuckets.includes(bucket),
  });
}

/** A passing failure, so that the request comes again after the pause and is not lost. */
async function refuseWhilePaused(context: Context, { steps }: Prepared): Promise<void> {
  const writes = steps.filter(isWrite);
  if (writes.length === 0) return;
  if (await context.paused()) throw new Error('everything is paused');
  // A pause that the manifest itself carries is meant for the event functions.
  const held = writes
    .filter(({ action, object }) => action === 'delete' || !isPaused(object))
    .map(({ live }) => live);
  for (const name of new Set(writes.flatMap(({ object }) => object.metadata.namespace ?? [])))
    held.push(await context.cluster.getMetadata(keyOf(NAMESPACES, { name })));
  const paused = held.find(isPaused);
  if (paused) throw new Error(`${describeObject(paused)} is paused`);
}

function logPlan({ log, config }: Context, { steps, warnings }: Prepared): void {
  for (const warning of warnings) log.warn(warning);
  for (const { action, object } of config.dryRun ? steps.filter(isWrite) : [])
    log.info({ dryRun: true }, `would ${action} ${describeObject(object)}`);
}

export async function obey(given: Context, order: Order): Promise<DeployResult> {
  const config = { ...given.config, dryRun: given.config.dryRun || order.dryRun };
  const context = {
    ...given,
    config,
    cluster: order.dryRun ? new DryRunCluster(given.cluster) : given.cluster,
  };
  const app = { name: order.app, namespace: order.namespace };
  if (!globMatcher(config.deployNamespaces)(app.namespace) || !context.allows(app.namespace))
    throw new InputError(
      `namespace: ${app.namespace} is not in both the deployNamespaces and namespaces settings`,
    );
  const request: DeployRequest = {
    ...order,
    ...((!order.enableArtifactBinding || order.delete) && { artifacts: [], requiredArtifacts: [] }),
    app,
    sources: order.delete ? undefined : () => sourcesOf(config, order),
    forbids: limitsOf(config),
  };
  try {
    const result = await deploy(context, request, async (plan) => {
      if (!config.dryRun) await refuseWhilePaused(context, plan);
      logPlan(context, plan);
    });
    context.log.info(
      { app: app.name, namespace: app.namespace },
      `${app.namespace}/${app.name}: ${result.status}`,
    );
    return result;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Pub/Sub drops our answer, so the refusal is also left where kubectl shows it.
    const record = await readRecord(context.cluster, app).catch(() => undefined);
    await warn(context, {
      object: record?.object ?? recordObject(app),
      reason: 'DeployRefused',
      message: error.message,
    });
    throw error;
  }
}
