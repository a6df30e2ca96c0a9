import { crdManifests, createFunctions } from '../../../functions/catalog.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { conditionsOf } from '../../../shared/kube/objects/conditions.ts';
import { formatResource, keyOf } from '../../../shared/kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { CRDS, NAMESPACES } from '../../../shared/kube/objects/resources.ts';
import { operationsBetween } from '../../../shared/kube/objects/write.ts';
import { stringAt } from '../../../shared/kube/values/fields.ts';
import { globMatcher } from '../../../shared/kube/values/globs.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { nearestName } from '../../../shared/kube/values/nearest.ts';
import { loadWatches } from '../../../shared/operators/watches/watches.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { checkInstallation, StateElsewhere } from '../../../shared/runtime/settings/published.ts';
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

const NAMESPACE_LISTS = ['namespaces', 'trustedSources', 'trustedImageSources', 'deployNamespaces'] as const;

async function checkNamespaces({ cluster, config }: Context): Promise<Result[]> {
  const names = (await cluster.listMetadata(NAMESPACES).catch(unlessForbidden))?.map(
    ({ metadata }) => metadata.name,
  );
  if (!names) return [];
  const results = NAMESPACE_LISTS.flatMap((key) =>
    config[key]
      .filter((glob) => !names.some((name) => globMatcher([glob])(name)))
      .map((glob): Result => {
        const meant = nearestName(glob, names);
        return {
          result: 'warning',
          message: `${key}: no namespace matches ${glob}`,
          fix: meant && `write ${meant}`,
        };
      }),
  );
  const { stateNamespace } = config;
  if (!names.includes(stateNamespace))
    results.push({
      result: 'failed',
      message: `stateNamespace: there is no namespace ${stateNamespace}`,
      fix: 'kube-ripple install',
    });
  if (stateNamespace === 'default')
    results.push({
      result: 'warning',
      message: 'stateNamespace is default, so whoever may edit that namespace can change our state',
      fix: 'remove the setting, and run: kube-ripple move-state --to kube-ripple',
    });
  return results;
}

async function checkOthers(context: Context): Promise<Result[]> {
  try {
    await checkInstallation(context);
    return [];
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return [{ result: error instanceof StateElsewhere ? 'failed' : 'warning', ...error.fault }];
  }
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
  results.push(...(await checkNamespaces(context)), ...(await checkOthers(context)));
  if (config.dryRun)
    results.push({ result: 'warning', message: 'dryRun is on, so the functions write nothing' });
  if (await context.paused())
    results.push({ result: 'warning', message: 'everything is paused', fix: 'kube-ripple resume --all' });
  return results.length > 0 ? results : [{ result: 'ok', message: 'the settings are valid' }];
}
