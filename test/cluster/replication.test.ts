import { describe, expect, test } from 'vitest';
import { configMap, deployment, encoded, secret, VERSIONED } from '../support/objects.ts';
import { ACCEPT, MATCHING, RCM, replicatedConfigMap, replicationOn, TO } from '../support/replication.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ config: { grace: '4s', trustedSources: ['platform-*'] } });
const sweep = (namespace) => ripple.sweep('replicate', { namespace });
const { hubAnd, dataOf, problemsOf, annotate } = replicationOn(cluster);
const A = { a: '1' };
const B = { a: '2' };

describe('a ReplicatedConfigMap', () => {
  const statusOf = (name) => async () => (await cluster.get(RCM, name)).status;

  test.each([
    [{ data: { 'a b': '' } }, 'a key must be'],
    [{ data: { a: 1 } }, 'must be of type string'],
    [{ binaryData: { a: '%%' } }, 'must be of type byte'],
    [{ data: { a: '' }, binaryData: { a: 'AA==' } }, 'not in both'],
    [{ namespaceSelector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }, 'need values'],
  ])('is refused by the schema with the spec %j', async (spec, message) => {
    await expect(cluster.create(replicatedConfigMap('invalid', spec))).rejects.toThrow(message);
  });

  test('follows its selector, carries binary data, and reports conflicts until they end', async () => {
    const [hub, free, taken] = await hubAnd(2);
    await cluster.create(configMap(taken, hub, { mine: 'yes' }));
    const spec = { data: A, binaryData: { b: 'AAEC' }, namespaceSelector: { matchLabels: { hub } } };
    await cluster.create(replicatedConfigMap(hub, spec));
    await expect.poll(statusOf(hub)).toMatchObject({
      namespaces: [free],
      conflicts: [{ namespace: taken, reason: 'Conflict' }],
      conditions: [{ type: 'Ready', status: 'False', reason: 'Conflict', observedGeneration: 1 }],
    });
    expect(await cluster.get('configmaps', free, hub)).toMatchObject({ data: A, binaryData: { b: 'AAEC' } });
    expect(await dataOf('configmaps', taken, hub)()).toEqual({ mine: 'yes' });

    await cluster.delete('configmaps', taken, hub);
    await expect
      .poll(statusOf(hub))
      .toMatchObject({ namespaces: [free, taken], conditions: [{ status: 'True' }] });
    expect(await statusOf(hub)()).not.toHaveProperty('conflicts');
    expect(await cluster.kubectl(`get rcm ${hub}`)).toMatch(/READY +COPIES.*\n\S+ +True +2 +Replicated/);
  });

  test('leaves ordinary ConfigMaps behind when it is deleted with --cascade=orphan', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(replicatedConfigMap(hub, { data: A, namespaceSelector: { matchLabels: { hub } } }));
    await expect.poll(statusOf(hub)).toMatchObject({ copies: 1 });
    await cluster.kubectl(`delete rcm ${hub} --cascade=orphan`);
    await expect
      .poll(async () => (await cluster.get('configmaps', shop, hub)).metadata.labels)
      .toBeUndefined();
    expect(await dataOf('configmaps', shop, hub)()).toEqual(A);
  });
});

describe('targets', () => {
  test('a namespace that is labelled later gets every source that selects it', async () => {
    const hub = await cluster.namespace('platform');
    const late = await cluster.namespace('late');
    await cluster.create(configMap(hub, 'conf', A, { [MATCHING]: `tier=${hub}` }));
    await cluster.create(secret(hub, 'login', A, { [MATCHING]: `tier in (x, ${hub})\n` }));
    await sweep(hub);
    await cluster.patch('namespaces', late, { metadata: { labels: { tier: hub } } });
    await expect.poll(dataOf('configmaps', late, 'conf')).toEqual(A);
    await expect.poll(dataOf('secrets', late, 'login')).toEqual(encoded(A));
  });

  test('a copy goes at once when its target or the consent is withdrawn', async () => {
    const [hub, red, blue] = await hubAnd(2);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: `${red},${blue}` }));
    for (const one of [red, blue]) await expect.poll(dataOf('configmaps', one, 'conf')).toEqual(A);
    await annotate('configmaps', hub, 'conf', { [TO]: blue });
    await expect.poll(dataOf('configmaps', red, 'conf')).toBeUndefined();
    expect(await dataOf('configmaps', blue, 'conf')()).toEqual(A);
    await annotate('namespaces', blue, { [ACCEPT]: '' });
    await expect.poll(dataOf('configmaps', blue, 'conf')).toBeUndefined();
    await annotate('configmaps', hub, 'conf', { [TO]: null });
    await expect
      .poll(async () => (await cluster.get('configmaps', hub, 'conf')).metadata.labels)
      .toBeUndefined();
    expect(await problemsOf('configmaps', hub, 'conf')()).toBeUndefined();
  });

  test('the copies of a vanished source go by themselves, and not before grace is over', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(secret(hub, 'cert', A, { [TO]: shop }));
    await expect.poll(dataOf('secrets', shop, 'cert')).toBeDefined();
    const deletedAt = Date.now();
    await cluster.delete('secrets', hub, 'cert');
    await expect.poll(dataOf('secrets', shop, 'cert')).toBeUndefined();
    expect(Date.now() - deletedAt).toBeGreaterThanOrEqual(4000);
  });

  test.each(['source', 'source namespace', 'target namespace'])(
    'a paused %s holds an edit back until it is resumed',
    async (what) => {
      const [hub, shop] = await hubAnd(1);
      const at =
        what === 'source'
          ? ['configmaps', hub, 'conf']
          : ['namespaces', what === 'source namespace' ? hub : shop];
      await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
      await sweep(hub);
      await annotate(...at, { 'kube-ripple.dev/paused': 'true' });
      await cluster.patch('configmaps', hub, 'conf', { data: B });
      await sweep(hub);
      expect(await dataOf('configmaps', shop, 'conf')()).toEqual(A);
      await annotate(...at, { 'kube-ripple.dev/paused': null });
      await expect.poll(dataOf('configmaps', shop, 'conf')).toEqual(B);
    },
  );
});

test('one edit to a versioned source makes a version in each namespace and rolls its workloads once', async () => {
  const [hub, ...shops] = await hubAnd(2);
  const reads = (shop) => async () =>
    (await cluster.get('deployments.apps', shop, 'web')).spec.template.spec.containers[0].envFrom[0]
      .configMapRef.name;
  await cluster.create(configMap(hub, 'conf', A, { [MATCHING]: `hub=${hub}`, ...VERSIONED }));
  const generations = {};
  for (const shop of shops) {
    await cluster.create(deployment(shop, 'web', ['conf']));
    await expect.poll(reads(shop)).toBe('conf-ver-1');
  }
  await ripple.sweep();
  for (const shop of shops)
    generations[shop] = (await cluster.get('deployments.apps', shop, 'web')).metadata.generation;

  await cluster.patch('configmaps', hub, 'conf', { data: B });
  for (const shop of shops) await expect.poll(reads(shop)).toBe('conf-ver-2');
  await ripple.sweep();
  for (const shop of shops) {
    expect(await cluster.names('configmaps', shop)).toEqual(['conf', 'conf-ver-1', 'conf-ver-2']);
    expect(await dataOf('configmaps', shop, 'conf-ver-2')()).toEqual(B);
    expect((await cluster.get('deployments.apps', shop, 'web')).metadata.generation).toBe(
      generations[shop] + 1,
    );
  }
});
