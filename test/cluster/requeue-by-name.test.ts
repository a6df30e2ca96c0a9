import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { Daemon, freePorts } from '../../infra/local/process.ts';
import { cleanEnv, ROOT } from '../support/commands.ts';
import { configMap, openCrd } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { ownedBy, useSink } from '../support/sink.ts';
import { useCluster } from '../support/world.ts';

// No forwarder: each event has a name and nothing else, as in an audit log.
const sink = useSink();
const cluster = useCluster({ controllers: false, crds: [openCrd('shop.io', 'Till')] });
const LEASES = 'leases.coordination.k8s.io';
let ripple, twin;

function start({ address = sink.url, env = {}, ...config } = {}) {
  const watches = [{ group: 'shop.io', version: 'v1', kind: 'Till', sink: address }];
  return Ripple.start(cluster.kubeconfig, { forward: false, env, config: { watches, ...config } });
}

beforeAll(async () => {
  await sink.start();
  [ripple, twin] = await Promise.all([start(), start()]);
  return () => Promise.all([ripple.stop(), twin.stop()]);
});

const createTill = (namespace, name) =>
  cluster.create({ apiVersion: 'shop.io/v1', kind: 'Till', metadata: { namespace, name } });

/** An owner with ConfigMaps, all known to requeue. */
async function settled(names, namespace = undefined, ownerName = 'main') {
  namespace ??= await cluster.namespace();
  const owner = await createTill(namespace, ownerName);
  for (const name of names) await cluster.create(ownedBy(owner, configMap(namespace, name)));
  await ripple.sweep('requeue', { namespace });
  expect(sink.causesFor(owner)).toEqual(['create owner']);
  return { owner, namespace, causes: () => sink.causesFor(owner).slice(1) };
}

test('a deletion that names no owner wakes the one that had it, in whichever namespace, and no other', async () => {
  const { owner, namespace, causes } = await settled([]);
  const edge = await cluster.namespace();
  const neighbour = await settled([], edge);
  const annotations = {
    'operator-sdk/primary-resource': `${namespace}/${owner.metadata.name}`,
    'operator-sdk/primary-resource-type': 'Till.shop.io',
  };
  await cluster.create(configMap(edge, 'route', {}, annotations));
  await ripple.changed('requeue', 'configmaps', { verb: 'create', namespace: edge, name: 'route' });
  await cluster.delete('configmaps', edge, 'route');
  await ripple.changed('requeue', 'configmaps', { verb: 'delete', namespace: edge, name: 'route' });
  expect([causes(), neighbour.causes()]).toEqual([['delete ConfigMap route'], []]);
});

test('the deletion of an object that was never seen wakes the owners that it could have belonged to', async () => {
  const [near, far] = [await settled([]), await settled([])];
  await ripple.changed('requeue', 'configmaps', { verb: 'delete', namespace: near.namespace, name: 'brief' });
  expect([near.causes(), far.causes()]).toEqual([['delete ConfigMap brief'], []]);
  expect(sink.requestsFor(near.owner).at(-1).cause.unconfirmed).toBe(true);
});

test('a burst of single events over two instances makes few requests, and one follows the last change', async () => {
  const names = Array.from({ length: 30 }, (_, index) => `conf-${index}`);
  const { owner, namespace, causes } = await settled(names);
  for (const name of names) await cluster.patch('configmaps', namespace, name, { data: { a: '1' } });
  const began = Date.now();
  const answers = await Promise.all(
    names.map((name, index) =>
      (index % 2 ? ripple : twin).changed('requeue', 'configmaps', { namespace, name }),
    ),
  );
  expect(answers.filter(({ status }) => status >= 300)).toEqual([]);
  expect(causes().length).toBeGreaterThan(0);
  expect(sink.requestsFor(owner).length - 1).toBeLessThanOrEqual(1 + (Date.now() - began) / 1000);
  const told = causes();
  await ripple.sweep('requeue', { namespace });
  expect(causes()).toEqual(told);
});

test('a sweep finds what events missed, and then neither it nor a repeated event writes or sends', async () => {
  const { owner, namespace, causes } = await settled(['edited', 'deleted', 'still']);
  await cluster.patch('configmaps', namespace, 'edited', { data: { a: '1' } });
  await cluster.delete('configmaps', namespace, 'deleted');
  await ripple.sweep('requeue');
  expect(causes().sort()).toEqual(['delete ConfigMap deleted', 'update ConfigMap edited']);

  const state = async () => [
    sink.requests.length,
    await cluster.list(LEASES, 'kube-ripple'),
    await cluster.list('events', namespace),
  ];
  const before = await state();
  await twin.sweep('requeue');
  await twin.changed('requeue', 'configmaps', { namespace, name: 'edited' });
  await twin.changed('requeue', 'tills.shop.io', { namespace, name: 'main' });
  expect(await state()).toEqual(before);

  await cluster.delete('tills.shop.io', namespace, 'main');
  await ripple.sweep('requeue');
  expect(causes().at(-1)).toBe('delete owner');
  expect(JSON.stringify(await cluster.list(LEASES, 'kube-ripple'))).not.toContain(owner.metadata.uid);
});

test('a sink that is down makes the event come again, and then gets the request', async () => {
  const { namespace, causes } = await settled(['conf']);
  await cluster.patch('configmaps', namespace, 'conf', { data: { a: '1' } });
  const deliver = () => ripple.changed('requeue', 'configmaps', { namespace, name: 'conf' });
  sink.answer = () => 503;
  expect((await deliver()).status).toBe(500);
  sink.answer = undefined;
  await deliver();
  expect(causes()).toEqual(['update ConfigMap conf']);
});

test('a dry run says whom it would wake, and sends and stores nothing', async () => {
  const dry = await start({ dryRun: true });
  onTestFinished(() => dry.stop());
  const owner = await createTill(await cluster.namespace(), 'dry');
  await dry.sweep('requeue');
  await expect
    .poll(() => dry.logs.some(({ message }) => /^would wake Till .*\/dry/.test(message)))
    .toBe(true);
  expect(sink.causesFor(owner)).toEqual([]);
  expect((await cluster.names(LEASES, 'kube-ripple')).filter((name) => name.includes('-dry-'))).toEqual([]);
});

test('a sink that is a Pub/Sub topic gets the CloudEvent as a message', async () => {
  const published = [];
  const emulator = createServer(async (request, response) => {
    published.push({ url: request.url, ...JSON.parse(Buffer.concat(await request.toArray()).toString()) });
    response.end('{}');
  });
  await once(emulator.listen(0, '127.0.0.1'), 'listening');
  const env = { PUBSUB_EMULATOR_HOST: `127.0.0.1:${emulator.address().port}` };
  const sender = await start({ address: 'projects/shop/topics/tills', env });
  onTestFinished(() => sender.stop().then(() => void emulator.close()));
  const { metadata } = await createTill(await cluster.namespace(), 'topic');
  await sender.changed('requeue', 'tills.shop.io', { namespace: metadata.namespace, name: 'topic' });
  expect(published).toMatchObject([{ url: '/v1/projects/shop/topics/tills:publish' }]);
  const [{ attributes, data }] = published[0].messages;
  expect(attributes['ce-type']).toBe('dev.kube-ripple.reconcile.requested');
  expect(JSON.parse(atob(data))).toMatchObject({ owner: { uid: metadata.uid }, cause: { verb: 'create' } });
});

test('the example sink understands what requeue sends', async () => {
  const [port] = await freePorts(1);
  const script = `
    await import('./examples/sink/handler.ts');
    const { getTestServer } = await import('@google-cloud/functions-framework/testing');
    getTestServer('reconcile').listen(${port}, '127.0.0.1', () => console.log('ready'));`;
  const handler = new Daemon(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], {
    cwd: ROOT,
    env: cleanEnv(),
  });
  let output = '';
  handler.child.stdout.on('data', (text) => (output += text));
  const sender = await start({ address: `http://127.0.0.1:${port}/` });
  onTestFinished(() => Promise.all([handler.stop(), sender.stop()]));
  await handler.ready(() => output.includes('ready'));
  const { metadata } = await createTill(await cluster.namespace(), 'example');
  await sender.changed('requeue', 'tills.shop.io', { namespace: metadata.namespace, name: 'example' });
  await expect.poll(() => output).toContain('reconcile Till example: create owner');
});
