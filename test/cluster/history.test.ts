import { expect, onTestFinished, test } from 'vitest';
import { flatten } from '../../shared/reporting/tree/tree.ts';
import { ApiProxy } from '../support/api-proxy.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { configMap, deployment } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ controllers: false, forward: false });

const contentOfWeb = async (namespace) => {
  const [name] = configOf(await cluster.get('deployments.apps', namespace, 'web'));
  return (await cluster.get('configmaps', namespace, name)).data.a;
};

test("under Spinnaker's scheme, rollbacks after A, B, C, B go to C and then to A", async () => {
  const namespace = await cluster.namespace();
  const scheme = { 'strategy.spinnaker.io/versioned': 'true' };
  await cluster.create(deployment(namespace, 'web', ['conf']));
  for (const a of 'ABCB') {
    await cluster.apply(configMap(namespace, 'conf', { a }, scheme));
    await ripple.sweep(['version', 'bind'], { namespace });
  }
  for (const expected of 'CA') {
    await cluster.cli(`rollback cm/conf -n ${namespace}`);
    await ripple.sweep(['version', 'bind'], { namespace });
    expect(await contentOfWeb(namespace)).toBe(expected);
  }
  expect((await cluster.cli(`rollback cm/conf -n ${namespace}`)).stderr).toContain('has no earlier version');
});

test('status shows what deploy has versioned, and rollback and resume move its workloads', async () => {
  const namespace = await cluster.namespace();
  const deploy = (a) => {
    const items = [configMap(namespace, 'conf', { a }), deployment(namespace, 'web', ['conf'])];
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    return cluster.cli(`deploy -a shop -n ${namespace} --scheme spinnaker -f - -y`, { input });
  };
  const chain = async () => {
    const { sources } = JSON.parse((await cluster.cli(`status cm/conf -n ${namespace} -o json`)).stdout);
    return flatten(sources).map(({ name, state }) => `${name} ${state}`);
  };
  for (const a of 'ABCB') await deploy(a);
  expect(await chain()).toEqual(['conf current', 'conf-v001 current', 'web current']);
  for (const expected of 'CA') {
    expect((await cluster.cli(`rollback cm/conf -n ${namespace}`)).code).toBe(0);
    expect(await contentOfWeb(namespace)).toBe(expected);
  }
  expect(await chain()).toContain('web held');
  await cluster.cli(`resume cm/conf -n ${namespace}`);
  expect(await contentOfWeb(namespace)).toBe('B');
  await cluster.cli(`rollback cm/conf -n ${namespace} --to 0`);
  await deploy('B');
  expect(await contentOfWeb(namespace)).toBe('B');
});

test('an app whose record cannot be deleted is not reported as deleted', async () => {
  const namespace = await cluster.namespace();
  const proxy = await ApiProxy.start(cluster);
  onTestFinished(() => proxy.stop());
  proxy.intercept = ({ method, path }) =>
    method === 'DELETE' && path.endsWith('kube-ripple-app.shop') ? 403 : undefined;
  const app = `deploy -a shop -n ${namespace} -y --kubeconfig=${proxy.kubeconfig}`;
  await cluster.cli(`${app} -f -`, { input: JSON.stringify(configMap(namespace, 'conf')) });
  expect(await cluster.cli(`${app} --delete`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('cannot record the app'),
  });
});

test("an Artifact's first push is rolled back to what the workloads ran before, and no further", async () => {
  const namespace = await cluster.namespace();
  const image = async () =>
    podSpec(await cluster.get('deployments.apps', namespace, 'web')).containers[0].image;
  const spec = { name: 'example.com/app', follow: { pattern: '*' } };
  await cluster.apply([
    deployment(namespace, 'web'),
    { apiVersion: 'kube-ripple.dev/v1', kind: 'Artifact', metadata: { namespace, name: 'app' }, spec },
  ]);
  await ripple.send('bind', 'dev.kube-ripple.artifact.published', {
    type: 'docker/image',
    reference: 'example.com/app:2',
  });
  await ripple.sweep('bind', { namespace });
  expect(await image()).toBe('example.com/app:2');
  await cluster.cli(`rollback artifact/app -n ${namespace}`);
  await ripple.sweep('bind', { namespace });
  expect(await image()).toBe('example.com/app:1');
  expect((await cluster.cli(`rollback artifact/app -n ${namespace}`)).stderr).toContain(
    'no earlier reference',
  );
});
