import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { artifact } from '../support/artifacts.ts';
import { configOf, holdsFields, podSpec, replicaSetsOf } from '../support/bindings.ts';
import { scratchFolder } from '../support/commands.ts';
import { configMap, deployment, encoded, secret, VERSIONED, workload } from '../support/objects.ts';
import { replicatedConfigMap, replicationOn, TO } from '../support/replication.ts';
import { ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { useWorld } from '../support/world.ts';

// One installation is taken down step by step, with its functions and its webhook running all the while.
const { cluster, ripple } = useWorld({ args: ['--admit'] });
const backup = join(scratchFolder(), 'backup.json');
let hub, shop, proxy;

const live = (name) => cluster.get('deployments.apps', shop, name);
const named = async (name) => configOf(await live(name));
const crds = () => cluster.names('customresourcedefinitions.apiextensions.k8s.io');
const uninstall = (args, options = {}) =>
  cluster.cli(`uninstall --kubeconfig ${proxy.kubeconfig} --backup ${backup} ${args}`.trim(), options);

beforeAll(async () => {
  proxy = await ApiProxy.start(cluster);
  [hub, shop] = await replicationOn(cluster).hubAnd(1);
  await cluster.apply([
    replicatedConfigMap('company', { data: { a: '1' }, namespaceSelector: { matchLabels: { hub } } }),
    replicatedConfigMap('unused', { data: { only: 'here' } }),
    configMap(hub, 'conf', { a: '1' }, { ...VERSIONED, [TO]: shop }),
    configMap(shop, 'flags', { a: '1' }, VERSIONED),
    {
      ...secret(shop, 'tls', { 'tls.crt': 'crt', 'tls.key': 'hunter2' }, VERSIONED),
      type: 'kubernetes.io/tls',
    },
    artifact(shop, 'api', { name: 'example.com/api', reference: 'example.com/api:2' }),
    workload('Deployment', shop, 'api', { container: { image: 'example.com/api:1' } }),
    deployment(shop, 'held', ['flags']),
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'Ingress',
      metadata: { namespace: shop, name: 'door' },
      spec: {
        tls: [{ secretName: 'tls' }],
        defaultBackend: { service: { name: 'web', port: { number: 80 } } },
      },
    },
  ]);
  await cluster.apply(deployment(shop, 'web', ['conf']), '--server-side');
  await ripple.sweep();
  await cluster.patch('configmaps', hub, 'conf', { data: { a: '2' } });
  await cluster.patch('configmaps', shop, 'flags', { data: { a: '2' } });
  await ripple.sweep();
  await cluster.create(deployment(shop, 'pinned', ['conf-ver-1']));
  await cluster.cli(`rollback configmap/flags -n ${shop}`);
  await cluster.delete('secrets', shop, 'tls');
  await ripple.sweep();
});
afterAll(() => proxy?.stop());

test('--dry-run says what rolls, what stays on a version and which images to keep, and writes nothing', async () => {
  const { code, stdout } = await uninstall('--dry-run');
  expect(code).toBe(0);
  for (const line of [
    'MutatingWebhookConfiguration kube-ripple',
    `Secret ${shop}/tls, from tls-ver-1`,
    `Deployment ${shop}/web: conf-ver-2 -> conf (rolls)`,
    `Ingress ${shop}/door: tls-ver-1 -> tls (no pods roll)`,
    `Deployment ${shop}/held: flags-ver-1, since configmap/flags holds a value that was rolled back`,
    `Deployment ${shop}/pinned: conf-ver-1, since configmap/conf holds other content`,
    '1 of ReplicatedConfigMap company',
    `Deployment ${shop}/api: example.com/api:2`,
  ])
    expect(stdout).toContain(`\n  ${line}\n`);
  expect(stdout.match(/, since /g)).toHaveLength(2);
  expect(stdout).not.toMatch(/hunter2|aHVudGVyMg/);
  expect(proxy.writes).toEqual([]);
});

test.each(['by hand', 'in stages'])(
  'it writes nothing while only admit keeps new Pods from a value that was held back %s',
  async (how) => {
    const namespace = await cluster.namespace();
    await cluster.create(rolloutPolicy(namespace, { stages: [{ name: 'all', approval: true }] }));
    await cluster.create(
      configMap(
        namespace,
        'conf',
        { a: '1' },
        { ...VERSIONED, ...(how === 'in stages' && { [ROLLOUT]: namespace }) },
      ),
    );
    const web = deployment(namespace, 'web', ['conf']);
    await cluster.create({
      ...web,
      metadata: { ...web.metadata, annotations: { 'kube-ripple.dev/bind': 'restart' } },
    });
    const edit = async (a) => {
      await cluster.patch('configmaps', namespace, 'conf', { data: { a } });
      await ripple.sweep(['version', 'rollout', 'bind'], { namespace });
    };
    await edit('1');
    await edit('bad');
    if (how === 'by hand') await cluster.cli(`rollback configmap/conf -n ${namespace}`);
    await ripple.sweep(['version', 'bind'], { namespace });
    expect(await uninstall('-y')).toMatchObject({
      code: 4,
      stderr: expect.stringContaining(
        `Deployment ${namespace}/web: its Pods get conf-ver-1 only through admit`,
      ),
    });
    expect(proxy.writes).toEqual([]);
    await edit('1');
    expect((await uninstall('--dry-run')).code).toBe(0);
    await cluster.delete('deployments.apps', namespace, 'web');
    await cluster.delete('rolloutpolicies.kube-ripple.dev', namespace);
    await cluster.kubectl(`delete namespace ${namespace} --wait=false`);
  },
);

test('without a yes it writes nothing', async () => {
  expect(await uninstall('', { input: 'n\n' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not confirmed'),
  });
  expect(proxy.writes).toEqual([]);
});

test('when a write fails, the CRDs stay, and nothing is pointed at a source that could not be made', async () => {
  proxy.intercept = ({ method, path }) =>
    (method === 'POST' && path.endsWith('/secrets')) || (method === 'PATCH' && path.endsWith('/company'))
      ? 403
      : undefined;
  const { code, stderr } = await uninstall('', { input: 'y\n' });
  proxy.intercept = undefined;
  expect(code).toBe(1);
  expect(stderr).toContain(`cannot patch configmaps/${shop}/company`);
  expect(stderr).toContain(`cannot create secrets/${shop}/tls`);
  expect(await crds()).toHaveLength(4);
  expect((await cluster.get('ingresses.networking.k8s.io', shop, 'door')).spec.tls).toEqual([
    { secretName: 'tls-ver-1' },
  ]);
  expect(await named('web')).toEqual(['conf']);
});

test('run again, it finishes: live sources, ordinary copies, no lost data and no needless rollout', async () => {
  const { code, stderr } = await uninstall('-y');
  expect(code, stderr).toBe(0);
  expect(await crds()).toEqual([]);
  expect(await cluster.names('mutatingwebhookconfigurations.admissionregistration.k8s.io')).toEqual([]);
  expect(await Promise.all(['web', 'held', 'pinned'].map(named))).toEqual([
    ['conf'],
    ['flags-ver-1'],
    ['conf-ver-1'],
  ]);
  expect((await cluster.get('ingresses.networking.k8s.io', shop, 'door')).spec.tls).toEqual([
    { secretName: 'tls' },
  ]);
  const remade = await cluster.get('secrets', shop, 'tls');
  expect(remade).toMatchObject({ type: 'kubernetes.io/tls', data: encoded({ 'tls.key': 'hunter2' }) });
  expect(remade.immutable).toBeUndefined();

  const company = await cluster.get('configmaps', shop, 'company');
  expect([company.data, company.metadata.ownerReferences]).toEqual([{ a: '1' }, undefined]);
  for (const object of [company, remade, await live('web'), await cluster.get('configmaps', shop, 'conf')])
    expect(JSON.stringify(object)).not.toContain('kube-ripple.dev/');

  const api = await live('api');
  expect(podSpec(api).containers[0].image).toBe('example.com/api:2');
  expect(
    proxy.writes.filter(({ path, body }) => path.endsWith('/deployments/api') && body.includes('"/spec')),
  ).toEqual([]);
  expect(
    JSON.parse(readFileSync(backup, 'utf8'))
      .items.filter(({ kind }) => kind !== 'StagedRollout')
      .map(({ metadata }) => metadata.name),
  ).toEqual(['company', 'unused', 'api']);
});

test('the next server-side apply, as Helm makes it, meets no conflict', async () => {
  expect(holdsFields(await live('web'))).toBe(false);
  await cluster.apply(deployment(shop, 'web', ['company']), '--server-side');
  expect(await named('web')).toEqual(['company']);
});

test('functions that are still up bind nothing again, and a third run has nothing to do', async () => {
  await ripple.sweep();
  expect(await named('web')).toEqual(['company']);
  expect(podSpec(await live('api')).containers[0].image).toBe('example.com/api:2');
  expect((await cluster.get('ingresses.networking.k8s.io', shop, 'door')).spec.tls).toEqual([
    { secretName: 'tls' },
  ]);
  proxy.calls = [];
  const again = await cluster.cli(`uninstall -y --kubeconfig ${proxy.kubeconfig}`);
  expect(again).toEqual({ code: 0, stdout: '', stderr: expect.stringContaining('nothing of it is left') });
  expect(proxy.writes).toEqual([]);
});

test('install and the backup bring it back', async () => {
  await cluster.cli('install');
  await cluster.kubectl(['apply', '-f', backup]);
  await cluster.create(deployment(shop, 'new', ['flags']));
  await expect.poll(async () => (await ripple.sweep(), named('new'))).toEqual(['flags-ver-1']);
  expect((await cluster.get('replicatedconfigmaps.repl.k8s.isenberg.us', 'unused')).spec.data).toEqual({
    only: 'here',
  });
});

test('in many namespaces, and in waves within one, every workload is let go but those that were rolled back', async () => {
  const shops = await Promise.all(Array.from({ length: 17 }, () => cluster.namespace('many')));
  for (const namespace of shops) {
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    await cluster.create(deployment(namespace, 'web', ['conf']));
  }
  await cluster.create(deployment(shops[0], 'worker', ['conf']));
  const config = async () =>
    (await cluster.list('deployments.apps'))
      .filter(({ metadata }) => shops.includes(metadata.namespace))
      .flatMap(configOf);
  await expect.poll(config).toEqual(Array(18).fill('conf-ver-1'));
  await replicaSetsOf(cluster, shops[2], 'web');
  const [, held, undone] = shops;
  for (const namespace of [held, undone])
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
  const web = async (namespace) => cluster.get('deployments.apps', namespace, 'web');
  await expect.poll(async () => (await config()).filter((name) => name === 'conf-ver-2')).toHaveLength(2);
  await cluster.cli(`rollback configmap/conf -n ${held}`);
  await replicaSetsOf(cluster, undone, 'web');
  await cluster.kubectl(`rollout undo deployment/web -n ${undone}`);
  await expect.poll(async () => configOf(await web(held))).toEqual(['conf-ver-1']);
  const env = { RIPPLE_MAX_ROLLOUTS: '1', RIPPLE_ROLLOUT_INTERVAL: '100ms' };
  const { code, stderr } = await cluster.cli('uninstall -y', { env, cwd: scratchFolder() });
  expect([code, stderr]).toEqual([0, expect.stringContaining(`${shops[0]}: 1 more to roll`)]);
  expect((await config()).filter((name) => name === 'conf')).toHaveLength(16);
  expect([await web(held), await web(undone)].flatMap(configOf)).toEqual(['conf-ver-1', 'conf-ver-1']);
});
