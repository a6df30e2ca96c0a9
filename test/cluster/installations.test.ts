import { afterEach, expect, onTestFinished, test } from 'vitest';
import { SWEEP } from '../../shared/events/event.ts';
import { scratchFile } from '../support/commands.ts';
import { configMap, deployment } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false });
const TO = 'kube-ripple.dev/replicate-to';
const SETTINGS = ['configmaps', 'kube-public', 'kube-ripple-settings'];
const UNNAMED = { RIPPLE_MANAGED_BY: '' };
const CHAIN = ['version', 'rollout', 'replicate', 'version', 'bind'];

afterEach(() => cluster.delete(...SETTINGS).catch(() => undefined));

async function start(config, env = {}) {
  const ripple = await Ripple.start(cluster.kubeconfig, { forward: false, config, env });
  onTestFinished(() => ripple.stop());
  return ripple;
}

/** A copy that exists only because its source is trusted. */
async function trustedCopy(env) {
  const [hub, shop] = [await cluster.namespace('hub'), await cluster.namespace('shop')];
  await cluster.create(configMap(hub, 'conf', { a: '1' }, { [TO]: shop }));
  const first = await start({ trustedSources: [hub] }, env);
  await first.sweep();
  const { resourceVersion } = (await cluster.get('configmaps', shop, 'conf')).metadata;
  const isUntouched = async () =>
    (await cluster.get('configmaps', shop, 'conf'))?.metadata.resourceVersion === resourceVersion;
  return { first, hub, isUntouched };
}

test('a second process shares the installed settings, or refuses to start and says why', async () => {
  const { hub, isUntouched } = await trustedCopy(UNNAMED);
  const bare = await start(null, UNNAMED);
  await bare.sweep();
  expect([await isUntouched(), bare.writes]).toEqual([true, []]);
  await bare.stop('SIGTERM');

  const why = `trustedSources is ["${hub}"] there and ["other"] here`;
  const file = `--config=${scratchFile('config.yaml', { trustedSources: ['other'] })}`;
  for (const [command, env] of [
    ['run --port=0'],
    ['run --port=0', { RIPPLE_MANAGED_BY: 'second' }],
    ['sweep -A'],
  ])
    expect(await cluster.cli(`${command} ${file}`, { env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(why),
    });
  expect(await isUntouched()).toBe(true);
});

test('once a process with no name has stopped, the next may bring other settings', async () => {
  const { first, isUntouched } = await trustedCopy(UNNAMED);
  await first.stop('SIGTERM');
  expect((await cluster.cli('sweep -A')).code).toBe(0);
  expect(await isUntouched()).toBe(true);
  await (await start({}, UNNAMED)).sweep();
  expect(await isUntouched()).toBe(false);
});

test('settings that were deleted are back after a sweep', async () => {
  const { first, hub } = await trustedCopy();
  await cluster.delete(...SETTINGS);
  await first.sweep('replicate');
  expect((await cluster.get(...SETTINGS)).data['of-test.yaml']).toContain(hub);
});

test('a process that shared the settings stops acting when the installation changes them', async () => {
  await (await start({})).sweep();
  const laptop = await start(null, UNNAMED);
  const { isUntouched } = await trustedCopy();
  expect(await laptop.send('replicate', SWEEP, {})).toMatchObject({
    status: 500,
    body: { error: expect.stringContaining('the installation test has other settings') },
  });
  expect(await isUntouched()).toBe(true);
});

test("installations with namespaces of their own run side by side, and commands take the namespace's", async () => {
  const colours = ['red', 'blue'];
  const shops = [];
  for (const colour of colours) {
    const [hub, shop] = [await cluster.namespace(colour), await cluster.namespace(colour)];
    await cluster.create(configMap(hub, 'conf', { a: '1' }, { [TO]: shop }));
    const config = { namespaces: [`${colour}-*`], trustedSources: [hub], stateNamespace: `${colour}-state` };
    await (await start(config, { RIPPLE_MANAGED_BY: colour })).sweep();
    shops.push(shop);
  }
  for (const [index, shop] of shops.entries()) {
    expect(await cluster.cli(`sweep -n ${shop}`)).toMatchObject({
      stdout: expect.stringContaining('no writes'),
      stderr: expect.stringContaining(`Using the settings of the installation ${colours[index]}.`),
    });
    expect(await cluster.names('configmaps', shop)).toEqual(['conf']);
  }
});

test("move-state, as Terraform runs it after the functions, finds their Leases and leaves another installation's", async () => {
  const LEASES = 'leases.coordination.k8s.io';
  const labels = { 'kube-ripple.dev/lease': 'kinds' };
  const other = await cluster.namespace('other');
  for (const [namespace, name] of [
    ['default', 'ripple-kinds'],
    ['default', 'a-tenants'],
    [other, 'ripple-kinds'],
  ])
    await cluster.create({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { namespace, name, labels },
    });
  const earlier = JSON.stringify({ namespaces: ['shop-*'], stateNamespace: 'default' });
  await cluster.create(configMap(...SETTINGS.slice(1), { 'config.yaml': earlier }));
  await (
    await start({ namespaces: ['other-*'], stateNamespace: other }, { RIPPLE_MANAGED_BY: 'other' })
  ).sweep();
  const env = {
    RIPPLE_MANAGED_BY: 'module',
    RIPPLE_NAMESPACES: 'shop-*',
    RIPPLE_STATE_NAMESPACE: 'kube-ripple',
  };
  await (await start({}, env)).sweep();
  expect(await cluster.cli('move-state', { env })).toMatchObject({
    code: 0,
    stdout: 'Lease default/ripple-kinds moved to kube-ripple\n',
  });
  expect((await cluster.cli('move-state', { env })).stdout).toBe('');
  expect(
    await Promise.all(['default', 'kube-ripple', other].map((one) => cluster.names(LEASES, one))),
  ).toEqual([['a-tenants'], ['ripple-kinds'], ['ripple-kinds']]);
});

test('approve goes by the installed settings', async () => {
  const namespace = await cluster.namespace();
  await cluster.create(rolloutPolicy(namespace, { stages: [{ name: 'prod', approval: true }] }));
  await cluster.create(
    configMap(
      namespace,
      'conf',
      { a: '1' },
      {
        [ROLLOUT]: namespace,
        'reflector.v1.k8s.emberstack.com/reflection-allowed': 'true',
        'reflector.v1.k8s.emberstack.com/reflection-auto-enabled': 'true',
        'reflector.v1.k8s.emberstack.com/reflection-auto-namespaces': `${namespace}-shop`,
      },
    ),
  );
  const shop = `${namespace}-shop`;
  await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: shop } });
  await cluster.create(deployment(shop, 'web', ['conf']));
  const ripple = await start({ compat: ['reflector'], trustedSources: [namespace] });
  await ripple.sweep(CHAIN);
  await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
  await ripple.sweep(CHAIN);
  expect((await cluster.get(RECORDS, namespace, 'configmap-conf')).status.phase).toBe('Waiting');
  expect(await cluster.cli(`approve configmap/conf -n ${namespace}`)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is approved'),
  });
});

test('pause --all outlives a replace of the CRDs', async () => {
  const CRD = ['customresourcedefinitions.apiextensions.k8s.io', 'artifacts.kube-ripple.dev'];
  const isPaused = async () => (await cluster.cli('sweep --dry-run')).stderr.includes('Everything is paused');
  await cluster.cli('pause --all');
  const { metadata, ...crd } = await cluster.get(...CRD);
  await cluster.kubectl('replace -f -', JSON.stringify({ ...crd, metadata: { name: metadata.name } }));
  expect([(await cluster.get(...CRD)).metadata.annotations, await isPaused()]).toEqual([undefined, true]);
  await cluster.cli('resume --all');
  expect(await isPaused()).toBe(false);
});
