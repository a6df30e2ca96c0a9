import { expect, onTestFinished, test } from 'vitest';
import { configMap } from '../support/objects.ts';
import { useProxiedReplicate } from '../support/proxied-replicate.ts';
import { ACCEPT, MATCHING, replicatedConfigMap, replicationOn, TO } from '../support/replication.ts';
import { Ripple } from '../support/ripple.ts';

const { cluster, rig, deliver, sweep } = useProxiedReplicate();
const { hubAnd, dataOf } = replicationOn(cluster);
const A = { a: '1' };
const B = { a: '2' };

test('an event on one copy or one Namespace reads and writes that namespace alone, however many there are', async () => {
  const costs = [];
  for (const count of [2, 40]) {
    const [hub, shop] = await hubAnd(count);
    await cluster.create(configMap(hub, 'conf', A, { [MATCHING]: `hub=${hub}` }));
    await cluster.create(replicatedConfigMap(hub, { data: A, namespaceSelector: { matchLabels: { hub } } }));
    await sweep();
    await cluster.patch('configmaps', shop, 'conf', { data: B });
    const repair = await deliver('configmaps', shop, 'conf');
    const late = await cluster.namespace('late', { labels: { hub }, annotations: { [ACCEPT]: hub } });
    const arrival = await deliver('namespaces', undefined, late, 'create');
    expect(await dataOf('configmaps', shop, 'conf')()).toEqual(A);
    expect(await cluster.names('configmaps', late)).toEqual(['conf', hub]);
    expect(rig.proxy.writes).toHaveLength(3);
    // The only cluster-wide lists are those of the sources.
    const wide = [...repair, ...arrival].filter(({ path }) => /^\/api\/v1\/\w+$/.test(path));
    expect(wide.filter(({ url }) => !url.includes('replication-source'))).toEqual([]);
    costs.push([repair.length, arrival.length]);
  }
  expect(costs[1]).toEqual(costs[0]);
});

test('a fan-out does not come back as events', async () => {
  const [hub, ...shops] = await hubAnd(8);
  const forwarding = await Ripple.start(rig.proxy.kubeconfig, { config: { logLevel: 'debug' } });
  onTestFinished(() => forwarding.stop());
  await expect
    .poll(() => forwarding.logs.some((line) => line.function === 'replicate' && line.sweep === 'done'))
    .toBe(true);
  rig.proxy.calls = [];
  await cluster.create(configMap(hub, 'echo', A, { [MATCHING]: `hub=${hub}` }));
  for (const shop of shops) await expect.poll(dataOf('configmaps', shop, 'echo')).toEqual(A);
  await cluster.patch('configmaps', hub, 'echo', { data: B });
  for (const shop of shops) await expect.poll(dataOf('configmaps', shop, 'echo')).toEqual(B);
  // Events come in order, so once this source is served, any echo would have been too.
  await cluster.create(configMap(hub, 'after', A, { [TO]: shops[0] }));
  await expect.poll(dataOf('configmaps', shops[0], 'after')).toEqual(A);
  const copyReads = rig.proxy.calls.filter(
    ({ method, path }) => method === 'GET' && /-to-\w+\/configmaps\/echo$/.test(path),
  );
  expect(copyReads.map(({ path }) => path)).toEqual([]);
});
