import type { Cluster } from '../../../shared/kube/client/cluster.ts';
import { keyOf } from '../../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import {
  ARTIFACTS,
  CONFIG_MAPS,
  DEPLOYMENTS,
  REPLICA_SETS,
  REPLICATED_CONFIG_MAPS,
  STAGED_ROLLOUTS,
} from '../../../shared/kube/objects/resources.ts';
import { listAt, stringAt } from '../../../shared/kube/values/fields.ts';
import { describeCause, describeReference } from '../../../shared/operators/owners/request.ts';
import { surveyStatus } from '../../../shared/reporting/tree/survey.ts';
import { flatten } from '../../../shared/reporting/tree/tree.ts';
import { type Runtime, withContext } from '../../../shared/runtime/context.ts';
import { rolloutName, toRolloutRecord } from '../../../shared/sources/stages/record.ts';
import { describeValue, type RolloutSpec } from '../../../shared/sources/stages/spec.ts';
import { currentVersion } from '../../../shared/sources/versions/family.ts';
import { readVersions } from '../../../shared/sources/versions/observe.ts';
import { healthOf } from '../../../shared/workloads/kinds.ts';
import { imageReferences, ObjectReferences } from '../../../shared/workloads/references/references.ts';
import { readRunning } from '../../../shared/workloads/running.ts';
import type { StandInNode, Start } from '../stand-in-node.ts';
import type { Narrator } from './narrator.ts';
import type { Sink } from './sink.ts';

const SHOPS = ['shop-eu', 'shop-us'];
const CONFIG = 'web-conf';

const greetingOf = (object: KubeObject | undefined): string | undefined =>
  stringAt(object, ['data', 'greeting']);
const configOf = (object: KubeObject | undefined): string | undefined =>
  object && new ObjectReferences(object, []).names[0];

/** Follows one value of hub's ConfigMap into every shop. */
export async function followGreeting(narrator: Narrator, cluster: Cluster, greeting: string): Promise<void> {
  const versions = new Map<string, string>();
  const inEachShop = async (
    actor: string,
    awaited: string,
    find: (namespace: string) => Promise<string | undefined>,
  ): Promise<void> => {
    for (const namespace of SHOPS)
      await narrator.step(actor, `${awaited} in ${namespace}`, () => find(namespace));
  };
  await inEachShop('replicate', 'a copy', async (namespace) => {
    const copy = await cluster.get(keyOf(CONFIG_MAPS, { namespace, name: CONFIG }));
    return greetingOf(copy) === greeting ? `ConfigMap ${namespace}/${CONFIG} says "${greeting}"` : undefined;
  });
  await inEachShop('version', 'a version', async (namespace) => {
    const key = keyOf(CONFIG_MAPS, { namespace, name: CONFIG });
    const version = currentVersion({
      key,
      versions: await readVersions(cluster, key),
      source: await cluster.get(key),
    });
    if (!version || greetingOf(version.object) !== greeting) return undefined;
    versions.set(namespace, version.name);
    return `ConfigMap ${namespace}/${version.name} holds it, immutably`;
  });
  await inEachShop('bind', 'a re-pointed Deployment', async (namespace) => {
    const named = configOf(await cluster.get(keyOf(DEPLOYMENTS, { namespace, name: 'web' })));
    return named === versions.get(namespace) ? `Deployment ${namespace}/web names ${named ?? ''}` : undefined;
  });
  await inEachShop('kubernetes', 'a new ReplicaSet', async (namespace) => {
    const replicaSet = (await cluster.list(REPLICA_SETS, { namespace })).find(
      (one) => configOf(one) === versions.get(namespace),
    );
    return replicaSet && `ReplicaSet ${namespace}/${replicaSet.metadata.name} rolls it out`;
  });
}

export async function showOtherExamples(narrator: Narrator, cluster: Cluster): Promise<void> {
  await narrator.step('replicate', 'the copies of ReplicatedConfigMap company', async () => {
    const namespaces = listAt(await cluster.get(keyOf(REPLICATED_CONFIG_MAPS, { name: 'company' })), [
      'status',
      'namespaces',
    ]);
    return SHOPS.every((shop) => namespaces.includes(shop))
      ? `ReplicatedConfigMap company is in ${namespaces.join(', ')}`
      : undefined;
  });
  await narrator.step('bind', "the Artifact's image in shop-eu", async () => {
    const at = { namespace: 'shop-eu', name: 'web' };
    const [artifact, web] = await Promise.all([
      cluster.get(keyOf(ARTIFACTS, at)),
      cluster.get(keyOf(DEPLOYMENTS, at)),
    ]);
    const image = web && imageReferences(web)[0]?.value;
    return image && image === stringAt(artifact, ['spec', 'reference'])
      ? `Deployment shop-eu/web runs its Artifact, ${image}`
      : undefined;
  });
}

/** Waits for a request that a dependent caused. */
export async function showWake(narrator: Narrator, sink: Sink): Promise<void> {
  await narrator.step('requeue', 'a reconcile request for AppService storefront', () => {
    // One request may stand for several causes, such as the Deployment and then its ReplicaSets.
    const lines = sink.received.flatMap(({ owner, cause, earlierCauses = [] }) =>
      [...earlierCauses, cause].flatMap((one) =>
        one?.dependent?.kind === 'Deployment'
          ? `${describeReference(owner)} is asked to reconcile: ${describeCause({ ...one, paths: [] })}`
          : [],
      ),
    );
    return Promise.resolve(lines[0]);
  });
}

/** Waits until the source is staged, and its pods can tell a good change from a bad one. */
export async function showStaged(narrator: Narrator, cluster: Cluster): Promise<void> {
  await narrator.step('rollout', 'a StagedRollout, and healthy pods', async () => {
    const { stable } = (await readTourRollout(cluster)) ?? {};
    const healthy = await Promise.all(SHOPS.map((shop) => isHealthy(cluster, shop)));
    return stable && healthy.every(Boolean)
      ? `${describeValue(stable)} is stable, and nothing has rolled`
      : undefined;
  });
}

async function readTourRollout(cluster: Cluster): Promise<RolloutSpec | undefined> {
  const object = await cluster.get(
    keyOf(STAGED_ROLLOUTS, { namespace: 'hub', name: rolloutName('ConfigMap', CONFIG) }),
  );
  return object && toRolloutRecord(object).spec;
}

async function isHealthy(cluster: Cluster, namespace: string): Promise<boolean> {
  const web = await cluster.get(keyOf(DEPLOYMENTS, { namespace, name: 'web' }));
  return web !== undefined && healthOf(web, await readRunning(cluster, namespace))?.state === 'healthy';
}

/** Follows a bad edit into one shop and out again. */
export async function showRollback(
  narrator: Narrator,
  cluster: Cluster,
  node: StandInNode,
  { good: greeting, bad }: { good: string; bad: string },
): Promise<void> {
  const badStarts = (): Start[] => node.starts.filter(({ config }) => config.greeting === bad);
  await narrator.step('kubernetes', 'a Pod that has the bad change', () => {
    const [first] = badStarts();
    const fate = first?.outcome === 'crashes' ? 'crashes' : 'stays ready while it fails every request';
    return Promise.resolve(first && `Pod ${first.namespace}/${first.pod} gets it first, and ${fate}`);
  });
  await narrator.step('rollout', 'a rollback', async () => {
    const { candidate, history: [last] = [] } = (await readTourRollout(cluster)) ?? {};
    return last?.result === 'RolledBack' && !candidate ? last.message : undefined;
  });
  for (const namespace of SHOPS) {
    await narrator.step('replicate', `the old greeting in ${namespace}`, async () => {
      const name = configOf(await cluster.get(keyOf(DEPLOYMENTS, { namespace, name: 'web' }))) ?? CONFIG;
      const isBack = greetingOf(await cluster.get(keyOf(CONFIG_MAPS, { namespace, name }))) === greeting;
      if (!isBack || !(await isHealthy(cluster, namespace))) return undefined;
      return badStarts().some((start) => start.namespace === namespace)
        ? `${namespace} is back on "${greeting}", and healthy`
        : `${namespace} never got it`;
    });
  }
}

/** Waits until `status -A` has nothing to complain of. */
export async function showMended(narrator: Narrator, runtime: Runtime): Promise<void> {
  await narrator.step('status', 'everything to be current', async () => {
    const links = flatten((await withContext(runtime, (context) => surveyStatus(context, {}))).sources);
    return links.every(({ state }) => state === 'current')
      ? 'the source is corrected, and everything is current'
      : undefined;
  });
}
