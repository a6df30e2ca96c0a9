import { expect, onTestFinished, test } from 'vitest';
import { artifact, ARTIFACTS, openShop } from '../support/artifacts.ts';
import { configMap, deployment, encoded, openCrd, secret, VERSIONED, workload } from '../support/objects.ts';
import { useSink } from '../support/sink.ts';
import { useWorld } from '../support/world.ts';

const sink = useSink();
const { cluster, ripple } = useWorld(async () => ({
  crds: [openCrd('example.com', 'Shop')],
  watches: `- { group: example.com, version: v1, kind: Shop, sink: "${await sink.start()}" }\n`,
}));

/** A Deployment that has followed 1.5 and then 1.6. */
async function released() {
  const shop = await openShop(cluster, ripple, { semver: '^1' });
  await shop.deploy();
  for (const tag of ['1.5', '1.6']) {
    await shop.push(tag, 1);
    await expect.poll(shop.running).toBe(shop.image(tag));
  }
  return shop;
}

const sourceRead = async (namespace) => {
  const [{ configMapRef, secretRef }] = (await cluster.get('deployments.apps', namespace, 'web')).spec
    .template.spec.containers[0].envFrom;
  return (configMapRef ?? secretRef).name;
};

test('a rollback holds through newer pushes, and resume takes the newest of them', async () => {
  const shop = await released();
  expect(await shop.cli('rollback artifact/web')).toMatchObject({
    code: 0,
    stdout: `artifact/web held at ${shop.image('1.5')}\n`,
  });
  await expect.poll(shop.running).toBe(shop.image('1.5'));
  await shop.push('1.6', 1);
  await shop.push('1.7', 2);
  await ripple.sweep('bind');
  expect(await shop.running()).toBe(shop.image('1.5'));
  expect(await shop.status()).toMatchObject({
    latest: shop.image('1.7'),
    sequence: 3,
    conditions: [{ reason: 'Held' }],
  });
  expect((await shop.cli('resume artifacts web')).stdout).toBe('artifact/web resumed\n');
  await expect.poll(shop.running).toBe(shop.image('1.7'));
  expect((await shop.status()).sequence).toBe(4);
  await shop.cli('rollback artifact/web --to 2');
  await expect.poll(shop.running).toBe(shop.image('1.6'));
});

test.each([
  ['cm/web-conf', 'configmaps', configMap, 'configMapRef', (values) => values],
  ['secret web-conf --to 1', 'secrets', secret, 'secretRef', encoded],
])(
  'rollback %s holds its readers through newer edits, until resume',
  async (target, resource, make, field, encode) => {
    const shop = await openShop(cluster, ripple);
    const { namespace } = shop;
    const edit = (a) => cluster.patch(resource, namespace, 'web-conf', { data: encode({ a }) });
    await cluster.create(make(namespace, 'web-conf', { a: '1' }, VERSIONED));
    await cluster.create(
      workload('Deployment', namespace, 'web', {
        container: { envFrom: [{ [field]: { name: 'web-conf' } }] },
      }),
    );
    await expect.poll(() => sourceRead(namespace)).toBe('web-conf-ver-1');
    await edit('2');
    await expect.poll(() => sourceRead(namespace)).toBe('web-conf-ver-2');
    expect((await shop.cli(`rollback ${target}`)).stdout).toMatch(/web-conf held at web-conf-ver-1\n$/);
    await expect.poll(() => sourceRead(namespace)).toBe('web-conf-ver-1');
    await edit('3');
    await ripple.sweep(['version', 'bind']);
    expect(await sourceRead(namespace)).toBe('web-conf-ver-1');
    await shop.cli(`resume ${resource}/web-conf`);
    await expect.poll(() => sourceRead(namespace)).toBe('web-conf-ver-3');
  },
);

test.each(['artifact/web', 'deploy.v1.apps/web', 'ns/NAMESPACE'])(
  'a push during `pause %s` rolls out at resume',
  async (written) => {
    const shop = await released();
    const target = written.replace('NAMESPACE', shop.namespace);
    expect((await shop.cli(`pause ${target}`)).stdout).toMatch(/ paused\n$/);
    await shop.push('1.7', 2);
    await ripple.sweep('bind');
    expect(await shop.running()).toBe(shop.image('1.6'));
    await shop.cli(`resume ${target}`);
    await expect.poll(shop.running).toBe(shop.image('1.7'));
  },
);

test('pause --all stops every function, and resume --all does what was missed', async () => {
  const shop = await released();
  const hub = await cluster.namespace('hub');
  const branch = await cluster.namespace('branch', { annotations: { 'kube-ripple.dev/accept-from': hub } });
  onTestFinished(() => cluster.cli('resume --all'));
  expect((await cluster.cli('pause --all')).stdout).toBe('kube-ripple paused\n');
  await cluster.cli('install');
  await cluster.create(
    configMap(hub, 'web-conf', { a: '1' }, { ...VERSIONED, 'kube-ripple.dev/replicate-to': branch }),
  );
  await cluster.create(deployment(branch, 'web', ['web-conf']));
  const owner = await cluster.create({
    apiVersion: 'example.com/v1',
    kind: 'Shop',
    metadata: { namespace: hub, name: 'main' },
  });
  await shop.push('1.7', 2);
  await ripple.sweep(['replicate', 'version', 'bind', 'requeue']);
  expect(sink.requestsFor(owner)).toEqual([]);
  expect([await cluster.names('configmaps', hub), await cluster.names('configmaps', branch)]).toEqual([
    ['web-conf'],
    [],
  ]);
  expect([await shop.reference(), await shop.running()]).toEqual([shop.image('1.6'), shop.image('1.6')]);
  expect((await shop.cli('resume artifact/web')).stderr).toBe(
    'Nothing moves until: kube-ripple resume --all\n',
  );

  expect((await cluster.cli('resume --all')).stdout).toBe('kube-ripple resumed\n');
  await expect.poll(() => sink.requestsFor(owner)).not.toEqual([]);
  await expect.poll(() => sourceRead(branch)).toBe('web-conf-ver-1');
  await expect.poll(shop.running).toBe(shop.image('1.7'));
});

test('promote pins in one namespace what another runs, and -o yaml only prints it', async () => {
  const staging = await released();
  const prod = await openShop(cluster, ripple);
  await prod.deploy('web', `${staging.name}:1.0`);
  const promote = (flags = '') =>
    cluster.cli(`promote web --from ${staging.namespace} --to ${prod.namespace}${flags}`);
  const { stdout: manifest } = await promote(' -o yaml');
  expect((await promote(' --dry-run')).stdout).toMatch(/pinned to .* \(dry run\)\n$/);
  expect(await cluster.names(ARTIFACTS, prod.namespace)).toEqual([]);
  expect(manifest).not.toMatch(/status|uid|resourceVersion|follow/);
  await cluster.apply(manifest);
  await expect.poll(prod.running).toBe(staging.image('1.6'));
  expect((await promote()).stdout).toMatch(/is already pinned/);

  await staging.push('1.7', 2);
  expect(await prod.reference()).toBe(staging.image('1.6'));
  await cluster.patch(ARTIFACTS, prod.namespace, 'web', {
    spec: { reference: null, follow: { tag: 'stable' } },
  });
  expect(await promote()).toMatchObject({ code: 0, stderr: 'It no longer follows tag stable.\n' });
  await expect.poll(prod.running).toBe(staging.image('1.7'));
  await cluster.delete(ARTIFACTS, prod.namespace, 'web');
  await promote();
  await expect.poll(prod.reference).toBe(staging.image('1.7'));
});

test('a command that cannot be carried out says why, exits with 2 and changes nothing', async () => {
  const shop = await openShop(cluster, ripple, { tag: 'main' });
  const [taken, foreign] = [await cluster.namespace(), await cluster.namespace()];
  await cluster.create(artifact(taken, 'site', { name: shop.name, follow: { tag: 'other' } }));
  await cluster.create(artifact(foreign, 'web', { name: 'redis', follow: { tag: '7' } }));
  await cluster.create(configMap(shop.namespace, 'plain'));
  await shop.push('main', 1);
  for (const [args, message] of [
    ['rollback artifact/web', /has no earlier reference/],
    ['rollback artifact/web --to 9', /no entry 9 in its history; --to takes one of:\n {2}1 {2}registry/],
    ['rollback artifact/wbe', /artifact\/wbe not found in namespace shop-/],
    ['rollback service/web', /use one of artifact, configmap, secret/],
    ['rollback cm/plain', /plain.*version/],
    ['pause web', /as KIND\/NAME/],
    ['pause --all', /--all means the whole cluster/],
    [`promote web --to ${taken}`, /site already binds/],
    [`promote web --to ${foreign}`, /is for another repository/],
  ]) {
    expect(await shop.cli(args)).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  }
  expect((await cluster.cli(`promote web --from ${foreign} --to ${taken}`)).stderr).toMatch(
    /no reference to promote/,
  );
  const { annotations } = (await cluster.get(ARTIFACTS, shop.namespace, 'web')).metadata;
  expect(Object.keys(annotations)).toEqual(['kube-ripple.dev/status']);
  expect(await cluster.names(ARTIFACTS, taken)).toEqual(['site']);
});
