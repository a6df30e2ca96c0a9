import { expect, onTestFinished, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { artifact, PUBLISHED, sha } from '../support/artifacts.ts';
import { manifestText } from '../support/deploys.ts';
import { configMap, deployment, openCrd, secret, VERSIONED } from '../support/objects.ts';
import { replicatedConfigMap, replicationOn, TO } from '../support/replication.ts';
import { Ripple } from '../support/ripple.ts';
import { useSink } from '../support/sink.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false, crds: [openCrd('example.com', 'Till')] });
const sink = useSink();

test('run --dry-run names the writes of every concern, and makes none', async () => {
  const [hub, shop] = await replicationOn(cluster).hubAnd(1);
  await cluster.apply([
    replicatedConfigMap('company', { data: { a: '1' }, namespaceSelector: { matchLabels: { hub } } }),
    secret(hub, 'login', { a: '1' }, { [TO]: `${shop},default` }),
    configMap(shop, 'conf', { a: '1' }, VERSIONED),
    artifact(shop, 'app', { name: 'example.com/app', follow: { tag: 'main' } }),
    { apiVersion: 'example.com/v1', kind: 'Till', metadata: { namespace: shop, name: 'till' } },
  ]);
  await cluster.cli(`sweep -n ${shop} --functions version`);
  await cluster.create(deployment(shop, 'web', ['conf']));
  await cluster.create(configMap(shop, 'flags', { a: '1' }, VERSIONED));

  const proxy = await ApiProxy.start(cluster);
  const ripple = await Ripple.start(proxy.kubeconfig, {
    args: ['--dry-run', '--admit'],
    config: { deployNamespaces: [shop] },
    watches: `- {group: example.com, version: v1, kind: Till, sink: "${await sink.start()}"}\n`,
  });
  onTestFinished(() => ripple.stop().finally(() => proxy.stop()));
  const reference = `example.com/app:main@${sha(1)}`;
  await ripple.send('bind', PUBLISHED, { type: 'docker/image', name: 'example.com/app', reference });
  const request = { app: 'shop', namespace: shop, manifests: manifestText(configMap(shop, 'made')) };
  expect((await ripple.send('deploy', 'dev.kube-ripple.deploy.requested', request)).body).toMatchObject({
    status: 'dry-run',
  });
  await ripple.sweep(['replicate', 'version', 'bind', 'requeue']);

  const said = () => ripple.logs.map(({ message }) => message).join('\n');
  for (const line of [
    'would register the webhook',
    `would create configmaps/${shop}/company`,
    `would create secrets/${shop}/login`,
    'no copy in default',
    `would create configmaps/${shop}/flags-ver-1`,
    `would patch deployments.apps/${shop}/web`,
    `would patch artifacts.kube-ripple.dev/${shop}/app status`,
    `would wake Till ${shop}/till`,
  ])
    await expect.poll(said).toContain(line);
  // `deploy` has the API server check its objects, which stores nothing.
  expect(proxy.writes.map(({ url }) => url).filter((url) => !url.includes('dryRun=All'))).toEqual([]);
  expect(sink.requests).toEqual([]);
});
