import { expect, onTestFinished, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { startForward, startReceiver } from '../support/forward.ts';
import { configMap, deployment, encoded, openCrd, secret, VERSIONED } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false });
const READY = '200 ok\n';
const ofConfigMaps = ({ path }) => path === '/api/v1/configmaps';

/** A forwarder between a proxy and a receiver. It has sent its first sweep, and sends none by timer. */
async function start({ functions = 'version', config = {}, args = [], before = undefined } = {}) {
  const [proxy, receiver, namespace] = await Promise.all([
    ApiProxy.start(cluster),
    startReceiver(),
    cluster.namespace(),
  ]);
  onTestFinished(() => proxy.stop());
  await before?.(namespace);
  const forward = await startForward(proxy.kubeconfig, receiver.address, {
    args: [`--functions=${functions}`, ...args],
    config: { sweepInterval: 0, namespaces: [namespace], ...config },
  });
  await expect.poll(() => receiver.sweeps).not.toEqual([]);
  return {
    ...{ proxy, receiver, namespace, forward },
    ready: () => forward.get('/readyz'),
    source: (name) => cluster.create(configMap(namespace, name, {}, VERSIONED)),
    told: (to = 'version') =>
      receiver.changes.filter((one) => one.to === to).map(({ verb, name }) => `${verb} ${name}`),
    watches: () => proxy.calls.filter((call) => call.watch && ofConfigMaps(call)),
  };
}

test('each function hears only what concerns it, from metadata alone, and no value leaves the cluster', async () => {
  const { proxy, receiver, namespace, told, source } = await start({ functions: 'version,bind' });
  await cluster.create(configMap(namespace, 'plain'));
  await cluster.create(configMap('default', 'not-allowed', {}, VERSIONED));
  await cluster.create(deployment(namespace, 'web'));
  const login = secret(namespace, 'login', { password: 'hunter2' }, { ...VERSIONED, note: 'private' });
  login.metadata.labels = { team: 'private', 'kube-ripple.dev/note': 'ours' };
  await cluster.apply(login);
  await source('last');
  await expect.poll(() => told().sort()).toEqual(['create last', 'create login']);
  await expect.poll(() => told('bind')).toContain('create web');
  expect(receiver.sweeps.sort()).toEqual(['bind', 'version']);
  expect(receiver.changes.find(({ name }) => name === 'login').labels).toEqual({
    'kube-ripple.dev/note': 'ours',
  });
  expect(receiver.text).not.toMatch(new RegExp(`private|hunter2|${encoded({ a: 'hunter2' }).a}`));
  expect(proxy.calls.filter(({ headers }) => !headers.accept?.includes('PartialObjectMetadata'))).toEqual([]);
});

test('after a 410 it lists again, tells what the gap hid, deletions too, and sweeps', async () => {
  const before = (namespace) =>
    Promise.all(
      ['edited', 'gone', 'same'].map((name) => cluster.create(configMap(namespace, name, {}, VERSIONED))),
    );
  const { proxy, receiver, namespace, told, source, watches, ready } = await start({ before });
  proxy.intercept = (call) => (ofConfigMaps(call) ? 410 : undefined);
  watches().at(-1).response.destroy();
  await expect.poll(ready).toMatch(/^503 the watch on configmaps is stalled: .*410/);
  await cluster.patch('configmaps', namespace, 'edited', { data: { a: '2' } });
  await cluster.delete('configmaps', namespace, 'gone');
  await source('new');
  proxy.intercept = undefined;
  await expect.poll(() => told().sort()).toEqual(['create new', 'delete gone', 'update edited']);
  await expect.poll(() => receiver.sweeps.length).toBeGreaterThan(1);
  await expect.poll(ready).toBe(READY);
});

test.each([429, 500, 'reset', 'closed at once', 'an error in the stream'])(
  'a watch survives %s',
  async (fault) => {
    const { proxy, told, source, watches, ready, forward } = await start();
    const streams = {
      'closed at once': '',
      'an error in the stream': '{"type":"ERROR","object":{"code":410}}\n',
    };
    proxy.intercept = (call) => {
      if (!call.watch || !ofConfigMaps(call)) return undefined;
      return fault in streams ? (call.response.end(streams[fault]), 'hang') : fault;
    };
    watches().at(-1).response.destroy();
    await expect.poll(() => watches().length).toBeGreaterThan(3);
    expect(await ready()).toMatch(/^503 the watch on configmaps is stalled/);
    await source('meanwhile');
    proxy.intercept = undefined;
    await expect.poll(told).toEqual(['create meanwhile']);
    await expect.poll(ready).toBe(READY);
    expect(forward.logs.filter(({ severity }) => severity === 'WARNING')).toHaveLength(1);
  },
);

test('a connection that freezes turns /readyz red, and loses nothing', async () => {
  const { proxy, receiver, told, source, watches, ready, forward } = await start({
    config: { watchTimeout: '1s' },
  });
  // The headers arrive, and then nothing: not even the server's end of the watch.
  proxy.intercept = (call) =>
    call.watch && ofConfigMaps(call) ? (call.response.flushHeaders(), 'hang') : undefined;
  await expect.poll(ready).toMatch(/^503 the watch on configmaps is stalled/);
  await source('meanwhile');
  const opened = watches().length;
  await expect.poll(() => watches().length).toBeGreaterThan(opened);
  expect(await forward.get('/metrics')).toContain('watch_up{resource="configmaps"} 0');
  expect([await forward.get('/healthz'), told(), receiver.sweeps]).toEqual([READY, [], ['version']]);
  proxy.intercept = undefined;
  await expect.poll(told).toEqual(['create meanwhile']);
  await expect.poll(ready).toBe(READY);
});

test('a kind whose CRD comes later, goes and comes again is watched whenever it is there', async () => {
  const { namespace, told, ready } = await start({
    functions: 'bind',
    config: { referrers: ['caches.example.com'] },
  });
  expect(await ready()).toBe(READY);
  for (const name of ['first', 'second']) {
    await cluster.applyCrd(openCrd('example.com', 'Cache'));
    await cluster.apply({ apiVersion: 'example.com/v1', kind: 'Cache', metadata: { namespace, name } });
    await expect.poll(() => told('bind'), { timeout: 45_000 }).toContain(`create ${name}`);
    await cluster.kubectl('delete crd caches.example.com');
    await expect.poll(() => told('bind')).toContain(`delete ${name}`);
    await expect.poll(ready).toBe(READY);
  }
});

test('failing deliveries turn /readyz red and show in /metrics; a sweep replaces what overflowed', async () => {
  const { receiver, source, ready, told, forward } = await start({ config: { queueLimit: 3 } });
  receiver.answer = async () => 500;
  for (const name of 'abcdefgh') await source(name);
  await expect.poll(ready).toMatch(/^503 deliveries to version keep failing: .*answered 500/);
  const page = await forward.get('/metrics');
  expect(page).toMatch(/^kube_ripple_changes_dropped_total\{function="version"\} [1-8]$/m);
  expect(page).toMatch(/^# TYPE kube_ripple_delivery_failures_total counter\n.*"version"\} [1-9]/m);
  expect(page).toMatch(/^kube_ripple_watch_up\{resource="configmaps"\} 1$/m);
  receiver.answer = async () => 204;
  // Or this change could be the one too many.
  await expect.poll(() => forward.get('/metrics')).toContain('queue_length{function="version"} 0');
  await source('afterwards');
  await expect.poll(told).toContain('create afterwards');
  await expect.poll(() => receiver.sweeps.length).toBeGreaterThan(1);
  expect(await ready()).toBe(READY);
});

test('it sweeps on a timer', async () => {
  const { receiver } = await start({ args: ['--sweep-interval=100ms'] });
  await expect.poll(() => receiver.sweeps.length).toBeGreaterThan(3);
});

test('on SIGTERM it delivers what is waiting, then exits with 0', async () => {
  const { receiver, source, ready, told, forward } = await start();
  let release;
  const held = new Promise((resolve) => (release = resolve));
  receiver.answer = () => held;
  // One at a time, or they could share a batch and leave one of version's 32 deliveries free.
  for (let index = 0; index < 32; index++) {
    const { arrived } = receiver;
    await source(`held-${index}`);
    await expect.poll(() => receiver.arrived).toBe(arrived + 1);
  }
  for (const name of 'efgh') await source(name);
  await expect.poll(() => forward.get('/metrics')).toContain('watch_events_total{resource="configmaps"} 36');
  await expect.poll(() => forward.get('/metrics')).toContain('queue_length{function="version"} 4');
  const stopped = forward.daemon.stop('SIGTERM');
  await expect.poll(ready).toBe('503 the forwarder is stopping\n');
  release(204);
  await stopped;
  expect([told().length, forward.daemon.child.exitCode]).toEqual([36, 0]);
});

test.each([
  [[], /pass --deliver-to/],
  [['--deliver-to=http://127.0.0.1:0/one'], /--deliver-to: must hold \{function\}/],
  [['--deliver-to=topics/{function}'], /--deliver-to: must be an http\(s\) URL or a Pub\/Sub topic/],
  [['--functions=deploy'], /Choose from replicate, version/],
  [['--sweep-interval=5'], /--sweep-interval: must be a duration with a unit/],
])('forward %j is refused with the fix', async (args, advice) => {
  expect(await cluster.cli(['forward', ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(advice),
  });
});

test('it outlives a restart of the API server, and so does one that starts while the server is down', async () => {
  const { receiver, namespace, source, ready, told } = await start();
  await cluster.plane.stopApiServer();
  await expect.poll(ready).toMatch(/^503/);
  const lateReceiver = await startReceiver();
  const late = await startForward(cluster.kubeconfig, lateReceiver.address, {
    config: { namespaces: [namespace] },
  });
  expect(await late.get('/readyz')).toMatch(/^503/);
  await cluster.plane.startApiServer();
  await source('afterwards');
  await expect.poll(told).toEqual(['create afterwards']);
  await expect.poll(ready).toBe(READY);
  await expect.poll(() => receiver.sweeps.length).toBeGreaterThan(1);
  await expect.poll(() => late.get('/readyz')).toBe(READY);
  await source('later');
  await expect.poll(() => lateReceiver.changes.map(({ name }) => name)).toContain('later');
});
