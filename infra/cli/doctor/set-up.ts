import { crdManifests, createFunctions } from '../../../functions/catalog.ts';
import { conditionsOf } from '../../../shared/kube/objects/conditions.ts';
import { formatResource, keyOf } from '../../../shared/kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { CRDS } from '../../../shared/kube/objects/resources.ts';
import { operationsBetween } from '../../../shared/kube/objects/write.ts';
import { stringAt } from '../../../shared/kube/values/fields.ts';
import { loadWatches } from '../../../shared/operators/watches/watches.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import type { Result } from './finding.ts';

export async function checkCluster({ member, signal }: Context): Promise<Result> {
  const version = stringAt(await member.live.transport.send({ path: '/version', signal }), ['gitVersion']);
  return {
    result: 'ok',
    message: `Kubernetes ${version ?? 'of an unknown version'} at ${member.live.transport.credentials.server}`,
  };
}

function crdResult(wanted: KubeObject, live: KubeObject | undefined): Result {
  const { name } = wanted.metadata;
  const fix = 'kube-ripple install';
  if (!live) return { result: 'failed', message: `${name} is not installed`, fix };
  if (isTerminating(live))
    return { result: 'failed', message: `${name} is being deleted`, fix: `once it is gone: ${fix}` };
  if (!conditionsOf(live).some(({ type, status }) => type === 'Established' && status === 'True'))
    return { result: 'failed', message: `${name} is not served`, fix: `kubectl describe crd ${name}` };
  // The API server adds defaults, so only what is missing or different counts.
  const changes = operationsBetween({ ...wanted, spec: live.spec }, wanted).filter(
    ({ op }) => op !== 'remove',
  );
  return changes.length > 0
    ? { result: 'warning', message: `${name} differs from this release's`, fix }
    : { result: 'ok', message: `${name} is served` };
}

export async function checkCrds({ cluster }: Context): Promise<Result[]> {
  return Promise.all(
    (await crdManifests()).map(async (crd) => crdResult(crd, await cluster.get(keyOf(CRDS, crd.metadata)))),
  );
}

/** Each function checks its own settings as it starts. Here they are also held against the cluster. */
export async function checkConfig(context: Context): Promise<Result[]> {
  const { cluster, config } = context;
  await createFunctions(context);
  const { watches, warnings } = loadWatches(config);
  const results = warnings.map((message): Result => ({ result: 'warning', message }));
  const kinds = [
    ...config.referrers.map((id) => ({ id, named: `referrers: ${formatResource(id)}` })),
    ...watches.map(({ apiVersion, kind, origin }) => ({ id: { apiVersion, kind }, named: origin })),
  ];
  for (const { id, named } of kinds) {
    if (await cluster.resolve(id)) continue;
    results.push({
      result: 'warning',
      message: `${named} is not served`,
      fix: 'install its CRD, or correct the name',
    });
  }
  if (config.dryRun)
    results.push({ result: 'warning', message: 'dryRun is on, so the functions write nothing' });
  if (await context.paused())
    results.push({ result: 'warning', message: 'everything is paused', fix: 'kube-ripple resume --all' });
  return results.length > 0 ? results : [{ result: 'ok', message: 'the settings are valid' }];
}
