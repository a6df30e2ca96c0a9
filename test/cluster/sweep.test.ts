import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { SWEEP } from '../../shared/events/event.ts';
import { ApiProxy } from '../support/api-proxy.ts';
import { scratchFile } from '../support/commands.ts';
import { startReceiver } from '../support/forward.ts';
import { configMap, deployment, encoded, openCrd, secret, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

// Nothing runs here, so every event is a missed one.
const cluster = useCluster({ controllers: false, crds: [openCrd('example.com', 'Cache')] });
const versions = (namespace) => cluster.names('configmaps', namespace, 'kube-ripple.dev/version-of');
const boundTo = async (namespace) =>
  (await cluster.get('deployments.apps', namespace, 'web')).spec.template.spec.containers[0].envFrom[0]
    .configMapRef.name;

async function startProxy() {
  const proxy = await ApiProxy.start(cluster);
  onTestFinished(() => proxy.stop());
  return proxy;
}

const sweep = (flags, { kubeconfig } = cluster) =>
  cluster.cli(`sweep --settle=0s --kubeconfig=${kubeconfig} ${flags}`);

async function withSources(...names) {
  const namespace = await cluster.namespace();
  for (const name of names) await cluster.create(configMap(namespace, name, { a: '1' }, VERSIONED));
  return namespace;
}

test('a dry run shows the whole chain and writes nothing; the sweep makes just those writes; the next, none', async () => {
  const [proxy, hub] = await Promise.all([startProxy(), cluster.namespace('hub')]);
  const shop = await cluster.namespace('shop', { annotations: { 'kube-ripple.dev/accept-from': hub } });
  await cluster.create(
    configMap(hub, 'conf', { a: '1' }, { ...VERSIONED, 'kube-ripple.dev/replicate-to': shop }),
  );
  await cluster.create(deployment(shop, 'web', ['conf']));
  const writes = async (flags) =>
    JSON.parse((await sweep(`-A -o json ${flags}`.trim(), proxy)).stdout).writes.map(({ write }) => write);

  const chain = [
    `create configmaps/${shop}/conf`,
    `create configmaps/${shop}/conf-ver-1`,
    `patch deployments.apps/${shop}/web`,
  ];
  const planned = await writes('--dry-run');
  expect([...new Set(planned)].filter((write) => chain.includes(write))).toEqual(chain);
  expect(proxy.writes).toEqual([]);
  expect(new Set(await writes(''))).toEqual(new Set(planned));
  expect(await boundTo(shop)).toBe('conf-ver-1');
  proxy.calls.length = 0;
  expect(await sweep('-A', proxy)).toMatchObject({ code: 0, stdout: 'Swept all namespaces: no writes.\n' });
  expect(proxy.writes).toEqual([]);

  await cluster.delete('configmaps', hub, 'conf');
  await sweep(`-A --grace=0s --config=${scratchFile('config.yaml', '')}`);
  expect([await cluster.names('configmaps', hub), await cluster.names('configmaps', shop)]).toEqual([
    [],
    ['conf', 'conf-ver-1'],
  ]);
});

test("-n keeps to its namespace, and without it the context's is meant", async () => {
  const [one, other] = [await withSources('conf'), await withSources('conf')];
  expect(await sweep('--strict')).toMatchObject({
    stdout: 'Swept namespace default: no writes.\n',
    stderr: expect.stringContaining('Use -A'),
  });
  const { code, stdout, stderr } = await sweep(`-n ${one}`);
  expect([code, await versions(one), await versions(other)]).toEqual([0, ['conf-ver-1'], []]);
  expect(stdout).toContain(`create configmaps/${one}/conf-ver-1: `);
  expect(stderr).toMatch(/^version, pass 1: 1 checked, \d writes?$/m);
});

test('-n brings in a source from elsewhere that no function has seen yet', async () => {
  const hub = await cluster.namespace();
  const shop = await cluster.namespace('shop', { annotations: { 'kube-ripple.dev/accept-from': hub } });
  await cluster.create(configMap(hub, 'new', { a: '1' }, { 'kube-ripple.dev/replicate-to': shop }));
  expect([(await sweep(`-n ${shop}`)).code, await cluster.names('configmaps', shop)]).toEqual([0, ['new']]);
});

test('a problem is shown with its fix and without values, stops nothing, and fails only --strict', async () => {
  const namespace = await withSources('good');
  await cluster.apply(
    secret(namespace, 'bad', { password: 'hunter2' }, { ...VERSIONED, 'kapp.k14s.io/num-versions': 'many' }),
  );
  const plain = await sweep(`-n ${namespace}`);
  expect(plain).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^problem Secret \S+\/bad: .*num-versions/m),
  });
  expect(await versions(namespace)).toEqual(['good-ver-1']);
  const strict = await sweep(`-n ${namespace} --strict -o yaml`);
  expect(strict.code).toBe(4);
  expect(parse(strict.stdout).problems).toMatchObject([
    { function: 'version', object: { kind: 'Secret', name: 'bad' } },
  ]);
  expect(JSON.stringify([plain, strict])).not.toContain(encoded({ a: 'hunter2' }).a);
});

test('an object that fails stops no other, in the command and in the function, and the failure is told', async () => {
  const proxy = await startProxy();
  proxy.intercept = ({ method, body }) => (method === 'POST' && body.includes('b-ver-1') ? 500 : undefined);
  const first = await withSources('a', 'b', 'c');
  expect(await sweep(`-n ${first}`, proxy)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^failed version: .*\/b: .*500/m),
  });
  const second = await withSources('a', 'b', 'c');
  const ripple = await Ripple.start(proxy.kubeconfig, { forward: false });
  onTestFinished(() => ripple.stop());
  expect((await ripple.send('version', SWEEP, { namespace: second })).status).toBe(500);
  for (const namespace of [first, second]) expect(await versions(namespace)).toEqual(['a-ver-1', 'c-ver-1']);
  await expect.poll(() => ripple.logs.filter((line) => line.sweep)).toMatchObject([{ sweep: 'failed' }]);
});

test('a sweep event resumes after the name that it is given', async () => {
  const namespace = await withSources('a', 'b', 'c');
  const ripple = await Ripple.start(cluster.kubeconfig, { forward: false });
  onTestFinished(() => ripple.stop());
  await ripple.sweep('version', { namespace, after: `configmaps/${namespace}/b` });
  expect(await versions(namespace)).toEqual(['c-ver-1']);
});

test('a dry run sends nothing to a sink; a real one sends one request', async () => {
  const [receiver, namespace] = await Promise.all([startReceiver(), cluster.namespace()]);
  const watch = {
    group: 'example.com',
    version: 'v1',
    kind: 'Cache',
    sink: receiver.address.replace('{function}', 'sink'),
  };
  const flags = `-n ${namespace} --watches=${scratchFile('watches.yaml', [watch])}`;
  await cluster.create({
    apiVersion: 'example.com/v1',
    kind: 'Cache',
    metadata: { namespace, name: 'main' },
  });
  await cluster.create(configMap(namespace, 'conf', {}, VERSIONED));
  expect([(await sweep(`${flags} --dry-run`)).code, receiver.arrived]).toEqual([0, 0]);
  expect([(await sweep(flags)).code, receiver.arrived]).toEqual([0, 1]);
});

test('a pause is said, not taken for a settled cluster', async () => {
  const namespace = await withSources('conf');
  const annotate = (change) =>
    cluster.kubectl(`annotate crd artifacts.kube-ripple.dev kube-ripple.dev/paused${change}`);
  await annotate('=true');
  onTestFinished(() => annotate('-'));
  expect((await sweep(`-n ${namespace}`)).stderr).toContain('Everything is paused');
  expect(await versions(namespace)).toEqual([]);
});

test('it exits with 2 on bad input, 1 when the API server is out of reach and 3 when time is up', async () => {
  expect(await sweep('-n missing')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no namespace missing'),
  });
  expect(await sweep('--timeout=5')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--timeout: must be'),
  });
  const proxy = await startProxy();
  proxy.intercept = () => 'reset';
  expect(await sweep('-A', proxy)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no answer from the API'),
  });
  proxy.intercept = () => 'hang';
  expect(await sweep('-A --timeout=500ms', proxy)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('--timeout'),
  });
});
