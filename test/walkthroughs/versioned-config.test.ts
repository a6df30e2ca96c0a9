import { expect, test } from 'vitest';
import { podSpec, replicaSetsOf } from '../support/bindings.ts';
import { configMap, openCrd, VERSIONED, workload } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';

const { cluster } = useWorld({
  crds: [openCrd('example.com', 'Simplecrd', { version: 'v1beta1' })],
  config: { referrers: ['simplecrds.example.com'], grace: '0s' },
});

test('an edit makes the next version, re-points the Deployment and starts a new ReplicaSet', async () => {
  const namespace = await cluster.namespace();
  const env = [
    { name: 'MSG_KEY', valueFrom: { configMapKeyRef: { name: 'simple-config', key: 'hello_msg' } } },
  ];
  const named = (object) => podSpec(object).containers[0].env[0].valueFrom.configMapKeyRef.name;
  const bound = async () => named(await cluster.get('deployments.apps', namespace, 'simple-app'));
  const say = (hello_msg, annotations) =>
    cluster.apply(configMap(namespace, 'simple-config', { hello_msg }, annotations));

  await say('hello-carvel', undefined);
  await cluster.apply(workload('Deployment', namespace, 'simple-app', { container: { env } }));
  await say('hello-kapp', VERSIONED);
  await expect.poll(bound).toBe('simple-config-ver-1');
  expect((await replicaSetsOf(cluster, namespace, 'simple-app')).map(named)).not.toContain(
    'simple-config-ver-2',
  );

  await say('hello-tanzu', VERSIONED);
  await expect.poll(bound).toBe('simple-config-ver-2');
  await expect
    .poll(async () => (await cluster.list('replicasets.apps', namespace)).map(named))
    .toContain('simple-config-ver-2');
  expect(
    (await cluster.list('configmaps', namespace)).map(({ metadata, data }) => [
      metadata.name,
      data.hello_msg,
    ]),
  ).toEqual([
    ['simple-config', 'hello-tanzu'],
    ['simple-config-ver-1', 'hello-kapp'],
    ['simple-config-ver-2', 'hello-tanzu'],
  ]);
});

test('the original stays beside its versions, and those beyond num-versions are pruned', async () => {
  const namespace = await cluster.namespace();
  const annotations = {
    ...VERSIONED,
    'kapp.k14s.io/versioned-keep-original': '',
    'kapp.k14s.io/num-versions': '2',
  };
  for (const [hello_msg, kept] of [
    ['hello-carvel', [1]],
    ['hello-kapp', [1, 2]],
    ['hello-tanzu', [2, 3]],
  ]) {
    await cluster.apply(configMap(namespace, 'config-example', { hello_msg }, annotations));
    await expect
      .poll(() => cluster.names('configmaps', namespace))
      .toEqual(['config-example', ...kept.map((number) => `config-example-ver-${number}`)]);
  }
});

test('an explicit ref on a custom resource follows each new version', async () => {
  const namespace = await cluster.namespace();
  const ref = (name) => `apiVersion: v1\nkind: ConfigMap\nname: ${name}\n`;
  const annotations = { 'kapp.k14s.io/versioned-explicit-ref': ref('crd-config') };
  const read = async () =>
    (await cluster.get('simplecrds.example.com', namespace, 'first-cr')).metadata.annotations[
      'kapp.k14s.io/versioned-explicit-ref'
    ];
  await cluster.apply([
    configMap(namespace, 'crd-config', { hello_msg: 'hello-kapp' }, VERSIONED),
    {
      apiVersion: 'example.com/v1beta1',
      kind: 'Simplecrd',
      metadata: { namespace, name: 'first-cr', annotations },
      spec: { name: 'simple-app' },
    },
  ]);
  await expect.poll(read).toBe(ref('crd-config-ver-1'));
  await cluster.apply(configMap(namespace, 'crd-config', { hello_msg: 'hello-tanzu' }, VERSIONED));
  await expect.poll(read).toBe(ref('crd-config-ver-2'));
});
