import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { configOf, replicaSetsOf } from '../support/bindings.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';
import { seeded } from './random.ts';

// With no grace, every gap between two objects is longer than it.
const { cluster, ripple } = useWorld({ config: { grace: '0s' } });

const RCM = 'replicatedconfigmaps.repl.k8s.isenberg.us';
const settle = (namespace) => ripple.sweep(['replicate', 'version', 'bind'], { namespace });

/** As a backup tool keeps it: no uid, owners, managers or status. */
const backedUp = ({ metadata: { name, namespace, labels, annotations }, ...body }) => ({
  ...body,
  status: undefined,
  metadata: { name, namespace, labels, annotations },
});

async function readings(namespace) {
  const entries = (await cluster.list('deployments.apps', namespace)).map(async (one) => [
    one.metadata.name,
    (await cluster.get('configmaps', namespace, configOf(one)[0]))?.data.a,
  ]);
  return Object.fromEntries(await Promise.all(entries));
}

test.each([
  [1, 'restored'],
  [3, 'emptied'],
  [5, 'made by hand'],
])(
  'seed %d, into a Namespace that is %s: after a slow restore in any order each workload reads what it did, and all follows again',
  async (seed, place) => {
    const random = seeded(`restore ${seed}`);
    const hub = await cluster.namespace('hub');
    const shop = await cluster.namespace('shop', {
      labels: { [hub]: 'yes' },
      annotations: { 'kube-ripple.dev/accept-from': hub },
    });
    const reading = (sources) =>
      Object.entries(sources).map(([name, source]) => deployment(shop, name, [source]));
    const keepOne = { ...VERSIONED, 'kapp.k14s.io/num-versions': '1' };
    const spec = { data: { a: '1' }, namespaceSelector: { matchLabels: { [hub]: 'yes' } } };
    await cluster.apply([
      configMap(hub, 'shared', { a: '1' }, { ...keepOne, 'kube-ripple.dev/replicate-to': shop }),
      configMap(shop, 'conf', { a: '1' }, keepOne),
      { apiVersion: 'repl.k8s.isenberg.us/v1', kind: 'ReplicatedConfigMap', metadata: { name: hub }, spec },
      ...reading({ bound: 'conf', undone: 'conf', copied: 'shared', company: hub }),
    ]);
    await settle(shop);
    await cluster.apply(reading({ pinned: 'conf-ver-1', 'pinned-copy': 'shared-ver-1' }));
    const edit = async (a) => {
      await Promise.all([
        cluster.patch('configmaps', hub, 'shared', { data: { a } }),
        cluster.patch('configmaps', shop, 'conf', { data: { a } }),
        cluster.patch(RCM, hub, { spec: { data: { a } } }),
      ]);
      await settle(shop);
      await replicaSetsOf(cluster, shop, 'undone');
    };
    for (const a of '123') await edit(a);
    await cluster.kubectl(`rollout undo deployment/undone -n ${shop}`);
    await settle(shop);
    const before = await readings(shop);
    expect(before).toEqual({
      bound: '3',
      undone: '2',
      pinned: '1',
      copied: '3',
      'pinned-copy': '1',
      company: '3',
    });

    const namespace = backedUp(await cluster.get('namespaces', shop));
    const objects = [
      await cluster.get(RCM, hub),
      ...(await cluster.list('configmaps', shop)),
      ...(await cluster.list('deployments.apps', shop)),
    ].map(backedUp);
    await cluster.delete(RCM, hub);
    if (place === 'emptied') await cluster.kubectl(`delete deployments,configmaps --all -n ${shop}`);
    else await cluster.kubectl(`delete namespace ${shop}`);
    if (place === 'restored') await cluster.create(namespace);
    // Its consent comes last: a copy that we made first would know nothing of the backup's numbers.
    if (place === 'made by hand') await cluster.create({ ...namespace, metadata: { name: shop } });
    while (objects.length > 0) {
      const [object] = objects.splice(Math.floor(random.next() * objects.length), 1);
      await cluster.create(object).catch((error) => error.status === 409 || Promise.reject(error));
      await (random.chance(0.6) ? settle(shop) : sleep(random.next() * 100));
    }
    const { labels } = namespace.metadata;
    await cluster.patch('namespaces', shop, {
      metadata: { labels, annotations: { 'kube-ripple.dev/accept-from': hub } },
    });
    await settle(shop);
    expect(await readings(shop)).toEqual(before);
    await edit('4');
    await expect
      .poll(() => readings(shop))
      .toEqual({ bound: '4', undone: '4', pinned: '1', copied: '4', 'pinned-copy': '1', company: '4' });
  },
);
