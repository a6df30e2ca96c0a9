import { expect, test } from 'vitest';
import { DryRunCluster } from '../../shared/kube/client/dry-run-cluster.ts';
import { loadCredentials } from '../../shared/kube/client/http/credentials.ts';
import { Transport } from '../../shared/kube/client/http/transport.ts';
import { LiveCluster } from '../../shared/kube/client/live-cluster.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { withMetadata } from '../../shared/kube/objects/metadata.ts';
import { CONFIG_MAPS, ARGO_ROLLOUTS, SECRETS } from '../../shared/kube/objects/resources.ts';
import { ApiProxy } from '../support/api-proxy.ts';
import { configMap, encoded, openCrd, secret } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false });
const write = (verb, resource, object, desired = undefined) =>
  cluster.live.write({ verb, resource, object, desired, summary: 'test' });

async function throughProxy(work) {
  const proxy = await ApiProxy.start(cluster);
  try {
    await work(proxy, new LiveCluster(new Transport(loadCredentials({ kubeconfig: proxy.kubeconfig }))));
  } finally {
    proxy.stop();
  }
}

test('objects reach the API server and come back unchanged: a NetworkPolicy keeps its "from"', async () => {
  const spec = {
    podSelector: {},
    policyTypes: ['Ingress'],
    ingress: [{ from: [{ podSelector: { matchLabels: { a: 'b' } } }] }],
  };
  const object = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { namespace: 'default', name: 'only-a' },
    spec,
  };
  await write('create', { group: 'networking.k8s.io', resource: 'networkpolicies' }, object);
  const [listed] = await cluster.list('networkpolicies.networking.k8s.io', 'default');
  expect(listed).toMatchObject({
    kind: 'NetworkPolicy',
    metadata: { creationTimestamp: expect.any(String) },
  });
  expect(listed.spec).toEqual(spec);
});

test('a patch or a delete from a stale read is a conflict and changes nothing', async () => {
  const stale = await cluster.create(configMap('default', 'guarded', { a: '1', b: '1' }));
  await cluster.patch('configmaps', 'default', 'guarded', { data: { a: '2', b: null } });
  expect((await write('patch', CONFIG_MAPS, stale, { ...stale, data: { a: '3', b: '1' } })).result).toBe(
    'conflict',
  );
  expect((await write('patch', CONFIG_MAPS, stale, { ...stale, data: { a: '1' } })).result).toBe('conflict');
  expect((await write('delete', CONFIG_MAPS, stale)).result).toBe('conflict');
  expect((await cluster.get('configmaps', 'default', 'guarded')).data).toEqual({ a: '2' });
});

test('a refusal is lasting, and never quotes a Secret', async () => {
  const live = await cluster.create({ ...secret('default', 'frozen', { key: 'hunter2' }), immutable: true });
  const outcome = await write('patch', SECRETS, live, { ...live, data: { key: 'hunter2 is not base64' } });
  expect(outcome.result).toBe('refused');
  expect(outcome.message).not.toMatch(new RegExp(`hunter2|${encoded({ key: 'hunter2' }).key}`));
});

test('a metadata list does not carry Secret values in the last-applied annotation', async () => {
  await cluster.apply(secret('default', 'applied', { key: 'hunter2' }));
  const listed = await cluster.live.listMetadata(SECRETS, { namespace: 'default', name: 'applied' });
  expect(listed).toHaveLength(1);
  expect(JSON.stringify(listed)).not.toContain(encoded({ key: 'hunter2' }).key);
});

test('a kind that is not served has no objects, and is found as soon as its CRD is there', async () => {
  const widgets = { group: 'example.com', resource: 'widgets' };
  expect(await cluster.live.list(ARGO_ROLLOUTS)).toEqual([]);
  expect(await cluster.live.resolve(widgets)).toBeUndefined();
  await cluster.applyCrd(openCrd('example.com', 'Widget'));
  await expect.poll(() => cluster.live.resolve(widgets)).toMatchObject({ kind: 'Widget', namespaced: true });
});

test('a name from an event cannot reach another URL', async () => {
  for (const name of ['..', '../secrets/applied', '']) {
    expect(await cluster.live.get(keyOf(CONFIG_MAPS, { namespace: 'default', name }))).toBeUndefined();
  }
});

test('a failed read throws and is never absence; a brief fault is ridden out on one connection', () =>
  throughProxy(async (proxy, live) => {
    const key = keyOf(CONFIG_MAPS, { namespace: 'default', name: 'missing' });
    let connections = 0;
    proxy.server.on('connection', () => connections++);
    proxy.intercept = () => 500;
    await expect(live.get(key)).rejects.toThrow('answered 500');
    await expect(live.list(CONFIG_MAPS)).rejects.toThrow('answered 500');
    const faults = [429, 503];
    proxy.intercept = () => faults.shift();
    expect(await live.get(key)).toBeUndefined();
    expect(connections).toBe(1);
  }));

test('a dry run sees its own writes and sends none', () =>
  throughProxy(async (proxy, live) => {
    const existing = await cluster.create(configMap('default', 'real', { a: '1' }));
    const dry = new DryRunCluster(live);
    const desired = withMetadata(existing, { labels: { seen: 'yes' } });
    await dry.write({ verb: 'patch', resource: CONFIG_MAPS, object: existing, desired, summary: '' });
    await dry.write({
      verb: 'create',
      resource: CONFIG_MAPS,
      object: withMetadata(configMap('default', 'pretend'), { labels: { seen: 'yes' } }),
      summary: '',
    });
    const seen = await dry.list(CONFIG_MAPS, { labelSelector: 'seen=yes' });
    expect(seen.map(({ metadata }) => metadata.name)).toEqual(['real', 'pretend']);
    expect(proxy.writes).toEqual([]);
  }));
