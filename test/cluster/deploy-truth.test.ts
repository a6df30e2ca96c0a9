import { expect, onTestFinished, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { appOn } from '../support/apps.ts';
import { configMap, deployment, openCrd, workload } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ node: true, crds: [openCrd('truth.example.com', 'Database')] });
const _ = undefined;
const DATABASES = 'databases.truth.example.com';
const database = (metadata = {}) => ({
  apiVersion: 'truth.example.com/v1',
  kind: 'Database',
  metadata: { name: 'db', ...metadata },
});
const WAIT = ['-y', '--wait'];

test('a paused Deployment is not ready, and config that its Pod reads is not pruned', async () => {
  const { ns, command } = await appOn(cluster);
  const app = (name, spec = {}) => {
    const web = deployment(_, 'web', [name]);
    return [configMap(_, name, { a: '1' }), { ...web, spec: { ...web.spec, ...spec } }];
  };
  expect((await command(app('old'), WAIT)).code).toBe(0);
  expect(await command(app('new', { paused: true }), [...WAIT, '--timeout=2s'])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('its rollouts are paused'),
  });
  expect((await command(app('new', { paused: true }), ['-y'])).stdout).toMatch(/keep .*old.*in use/);
  expect((await command(app('new'), WAIT)).code).toBe(0);
  expect(await cluster.get('configmaps', ns, 'old')).toBeUndefined();
});

test("a rollback ends with a StatefulSet's Pod mended, or says that it is not", async () => {
  const { ns, command } = await appOn(cluster);
  const db = (tag) => workload('StatefulSet', _, 'db', { container: { image: `db:${tag}` } });
  const running = async () => (await cluster.get('pods', ns, 'db-0'))?.spec.containers[0].image;
  expect((await command([db('1')], WAIT)).code).toBe(0);
  expect((await command([db('crash')], ['-y', '--rollback-on-failure'])).stderr).toContain(
    'Rolled back to the last good deploy.',
  );
  expect(await running()).toBe('db:1');

  expect((await command([db('crash')], WAIT)).code).toBe(1);
  expect([(await command([db('2')], WAIT)).code, await running()]).toEqual([0, 'db:2']);

  const { behave } = cluster.node;
  onTestFinished(() => void (cluster.node.behave = behave));
  cluster.node.behave = () => 'crashes';
  expect((await command([db('3')], ['-y', '--rollback-on-failure', '--timeout=5s'])).stderr).toMatch(
    /Rolled back, but these have not recovered:\nStatefulSet \S+db: /,
  );
});

test('any kind with a Ready condition is waited for, also before its controller has said anything', async () => {
  const { ns, command } = await appOn(cluster);
  const say = (status, generation = 1) =>
    cluster.patch(DATABASES, ns, 'db/status', {
      status: {
        conditions: [{ type: 'Ready', status, reason: 'Provisioning', observedGeneration: generation }],
      },
    });
  expect((await command([database()], [...WAIT, '--timeout=1s'])).stderr).toContain(
    'its controller has yet to report',
  );
  await say('False');
  expect((await command([database()], [...WAIT, '--timeout=1s'])).stderr).toContain(
    'its condition Ready is False (Provisioning)',
  );
  await say('True');
  const larger = { ...database(), spec: { size: 2 } };
  expect((await command([larger], [...WAIT, '--timeout=1s'])).stderr).toContain(
    'has not seen its last change',
  );
  await say('True', 2);
  expect((await command([larger], WAIT)).code).toBe(0);
});

test('an account outlives the custom resource whose finalizer may need it', async () => {
  const { ns, command } = await appOn(cluster);
  const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'installer' } };
  await command([account, database({ finalizers: ['example.com/clean-up'] })], ['-y']);
  expect((await command(_, ['--delete', ...WAIT, '--timeout=2s'])).code).toBe(3);
  expect(await cluster.get('serviceaccounts', ns, 'installer')).toBeDefined();
  const deleting = command(_, ['--delete', ...WAIT]);
  await cluster.patch(DATABASES, ns, 'db', { metadata: { finalizers: null } });
  expect([(await deleting).code, await cluster.get('serviceaccounts', ns, 'installer')]).toEqual([
    0,
    undefined,
  ]);
});

test('a CRD goes with its objects and the record, and one whose names clash fails at once', async () => {
  const { ns, command } = await appOn(cluster);
  const crd = openCrd('gone.example.com', 'Widget');
  const clash = { ...openCrd('gone.example.com', 'Gadget') };
  clash.spec.names.kind = 'Widget';
  const widget = { apiVersion: 'gone.example.com/v1', kind: 'Widget', metadata: { name: 'w' } };
  expect((await command([crd, widget], ['-y'])).code).toBe(0);
  expect(await command([crd, widget, clash], WAIT)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/gadgets\S+: its condition NamesAccepted is False/),
  });
  expect(await command(_, ['--delete', '--prune-data', ...WAIT])).toMatchObject({ code: 0 });
  expect(await cluster.get('configmaps', ns, 'kube-ripple-app.shop')).toBeUndefined();
});

test('an orphaned object can be adopted by another app', async () => {
  const { run } = await appOn(cluster);
  const kept = configMap(_, 'kept', { a: '1' }, { 'kapp.k14s.io/delete-strategy': 'orphan' });
  await run([kept, configMap(_, 'other')]);
  await run([configMap(_, 'other')]);
  expect(await run([kept], { name: 'next', adopt: true })).toEqual([expect.stringContaining('update')]);
});

test('an error of the API server names what was asked for', async () => {
  const { ns, result } = await appOn(cluster);
  const proxy = await ApiProxy.start(cluster);
  onTestFinished(() => proxy.stop());
  proxy.intercept = ({ method, url }) =>
    method === 'GET' && url.includes('/configmaps/conf') ? 503 : undefined;
  await expect(result([configMap(_, 'conf')], { kubeconfig: proxy.kubeconfig })).rejects.toThrow(
    `cannot get configmaps/${ns}/conf: the API server answered 503`,
  );
});
