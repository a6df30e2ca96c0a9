import { readDeployRequest, readUpload, type DeployEvent } from '../../shared/deploy/events.ts';
import { fetchSources } from '../../shared/deploy/input/fetch.ts';
import type { ManifestText } from '../../shared/deploy/input/read.ts';
import { deployFromEvent } from '../../shared/deploy/one-pass.ts';
import { DEPLOY_REQUESTED, type Event } from '../../shared/events/event.ts';
import { nestsDeeperThan } from '../../shared/kube/values/fields.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { MAX_DEPTH } from '../../shared/kube/yaml/values.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { Command } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { comeBack } from './waiting.ts';

function sourcesOf(
  config: Config,
  { manifests, manifestArtifact, manifestArtifacts }: DeployEvent,
): Promise<ManifestText[]> {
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

async function start(context: Context, requested: DeployEvent): Promise<object> {
  let fetched: ManifestText[] = [];
  const sources = async (): Promise<ManifestText[]> => (fetched = await sourcesOf(context.config, requested));
  const answer = await deployFromEvent(context, requested, { sources });
  if ('status' in answer && answer.status === 'waiting') await comeBack(context, requested, fetched, answer);
  return answer;
}

const OBJECT_FINALIZED = 'google.cloud.storage.object.v1.finalized';

async function run(context: Context, event: Event): Promise<object | undefined> {
  if (context.config.deployNamespaces.length === 0)
    throw new InputError(
      'the deploy function is off; set deployNamespaces to the namespaces that it may write to',
    );
  const requested = event.type === DEPLOY_REQUESTED ? readDeployRequest(event) : readUpload(event);
  if (requested) return start(context, requested);
  context.log.info(`ignored: ${event.subject ?? 'the object'} is not named NAMESPACE/APP.yaml`);
  return undefined;
}

export const commands: Command[] = [
  { accepts: ({ type }) => type === DEPLOY_REQUESTED || type === OBJECT_FINALIZED, run },
];
