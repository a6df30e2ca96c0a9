import { expect, test } from 'vitest';
import { configMap, deployment, encoded, openCrd, secret } from '../support/objects.ts';
import { ownedBy, service, useSink } from '../support/sink.ts';
import { useWorld } from '../support/world.ts';

const sink = useSink();
const { cluster, ripple } = useWorld(async () => {
  const entry = { group: 'shop.io', version: 'v1', sink: await sink.start() };
  const dependents = [{ group: 'shop.io', version: 'v1', kind: 'Drawer' }];
  const watches = [
    { ...entry, kind: 'Till', dependents, ignorePaths: ['data.stamp'] },
    { ...entry, kind: 'Safe', watchClusterScopedResources: true, selector: { matchLabels: { on: 'duty' } } },
  ];
  return {
    crds: ['Till', 'Safe', 'Drawer'].map((kind) => openCrd('shop.io', kind)),
    config: { watches, wakeLimit: 5 },
  };
});

const custom = (kind, metadata) => ({ apiVersion: 'shop.io/v1', kind, metadata, spec: {} });
const told = (owner, cause) => expect.poll(() => sink.causesFor(owner)).toContain(cause);
const primary = ({ kind, metadata }) => ({
  'operator-sdk/primary-resource': `${metadata.namespace}/${metadata.name}`,
  'operator-sdk/primary-resource-type': `${kind}.shop.io`,
});

async function createOwner(kind = 'Till', metadata = {}) {
  const namespace = await cluster.namespace();
  const owner = await cluster.create(custom(kind, { namespace, name: 'main', ...metadata }));
  await told(owner, 'create owner');
  return { owner, namespace };
}

/** Every cause so far: once the owner's own edit has been told, nothing from before it is still on its way. */
async function allCauses(owner) {
  const { namespace, name } = owner.metadata;
  await ripple.sweep('requeue', { namespace });
  await cluster.patch(`${owner.kind.toLowerCase()}s.shop.io`, namespace, name, { spec: { last: true } });
  await told(owner, 'update owner');
  return [...new Set(sink.causesFor(owner))].filter((cause) => !cause.endsWith(' owner'));
}

test('the cause names the child and its changed paths, and never a value of a Secret', async () => {
  const { owner, namespace } = await createOwner();
  await cluster.apply([
    ownedBy(owner, secret(namespace, 'pin', { pin: 'old-hunter' })),
    ownedBy(owner, service(namespace, 'web')),
  ]);
  await cluster.patch('services', namespace, 'web', { spec: { ports: [{ port: 81, targetPort: 80 }] } });
  await told(owner, 'update Service web');
  await cluster.apply(ownedBy(owner, secret(namespace, 'pin', { pin: 'new-hunter' })));
  await told(owner, 'update Secret pin');

  const paths = sink.requestsFor(owner).flatMap(({ cause }) => cause.paths ?? []);
  expect(paths).toEqual(['spec.ports[0].port', 'data.pin']);
  const everything = JSON.stringify([
    sink.requests,
    ripple.logs,
    await cluster.list('leases.coordination.k8s.io'),
  ]);
  for (const value of ['hunter', ...Object.values(encoded({ a: 'old-hunter', b: 'new-hunter' }))])
    expect(everything).not.toContain(value);
});

test('a creation, a heartbeat, an ignored path and a stale uid wake nobody; a flip does', async () => {
  const { owner, namespace } = await createOwner();
  const beat = (name, status, lastHeartbeatTime) =>
    cluster.patch('drawers.shop.io', namespace, `${name}/status`, {
      status: { beats: lastHeartbeatTime, conditions: [{ type: 'Available', status, lastHeartbeatTime }] },
    });
  for (const name of ['steady', 'flipping']) {
    await cluster.create(custom('Drawer', { namespace, name }));
    await beat(name, 'True', '1');
    await cluster.patch('drawers.shop.io', namespace, name, ownedBy(owner, { metadata: {} }));
    await told(owner, `update Drawer ${name}`);
  }
  sink.requests = sink.requests.filter((request) => request.owner.uid !== owner.metadata.uid);

  await cluster.create(ownedBy(owner, configMap(namespace, 'stamped', { stamp: '1' })));
  await cluster.patch('configmaps', namespace, 'stamped', { data: { stamp: '2' } });
  await cluster.create(
    ownedBy({ ...owner, metadata: { name: 'main', uid: 'earlier' } }, configMap(namespace, 'stale')),
  );
  await expect.poll(() => cluster.get('configmaps', namespace, 'stale')).toBeUndefined();
  await beat('steady', 'True', '2');
  await beat('flipping', 'False', '2');
  await told(owner, 'update Drawer flipping');
  expect(await allCauses(owner)).toEqual(['update Drawer flipping']);
  expect(sink.requestsFor(owner)[0].cause.paths).toEqual(['status.conditions.Available']);
});

test("a Pod's deletion wakes the owner of its ReplicaSet's Deployment", async () => {
  const { owner, namespace } = await createOwner();
  await cluster.create(ownedBy(owner, deployment(namespace, 'web')));
  await expect.poll(() => cluster.names('pods', namespace)).toHaveLength(1);
  const [pod] = await cluster.names('pods', namespace);
  await cluster.delete('pods', namespace, pod);
  await told(owner, `delete Pod ${pod}`);
});

test('annotations reach across namespaces; a hand-over wakes both owners, a deletion the last', async () => {
  const [{ owner: one }, { owner: two }, edge] = [
    await createOwner(),
    await createOwner(),
    await cluster.namespace(),
  ];
  await cluster.create(configMap(edge, 'route-conf', {}, primary(one)));
  await cluster.patch('configmaps', edge, 'route-conf', { metadata: { annotations: primary(two) } });
  await told(one, 'update ConfigMap route-conf');
  await told(two, 'update ConfigMap route-conf');
  await cluster.delete('configmaps', edge, 'route-conf');
  await told(two, 'delete ConfigMap route-conf');
  expect(await allCauses(one)).toEqual(['update ConfigMap route-conf']);
});

test('a cluster-scoped dependent wakes a namespaced owner only with watchClusterScopedResources', async () => {
  const owners = [(await createOwner()).owner, (await createOwner('Safe', { labels: { on: 'duty' } })).owner];
  for (const owner of owners) {
    const metadata = { name: owner.kind.toLowerCase(), annotations: primary(owner) };
    await cluster.create({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata });
    await cluster.delete('clusterroles.rbac.authorization.k8s.io', metadata.name);
  }
  await told(owners[1], 'delete ClusterRole safe');
  expect(await allCauses(owners[0])).toEqual([]);
});

test('an owner outside the selector gets nothing until it is labelled', async () => {
  const namespace = await cluster.namespace();
  const owner = await cluster.create(custom('Safe', { namespace, name: 'main' }));
  await ripple.changed('requeue', 'safes.shop.io', { namespace, name: 'main' });
  expect(sink.causesFor(owner)).toEqual([]);
  await cluster.patch('safes.shop.io', namespace, 'main', { metadata: { labels: { on: 'duty' } } });
  await told(owner, 'create owner');
});

test("the forwarder ticks the period of an owner's annotation, and a malformed one is reported", async () => {
  const annotations = (period) => ({ 'ansible.sdk.operatorframework.io/reconcile-period': period });
  const { owner, namespace } = await createOwner('Till', { annotations: annotations('1s') });
  await expect
    .poll(() => sink.causesFor(owner).filter((cause) => cause === 'period').length)
    .toBeGreaterThan(1);
  await cluster.patch('tills.shop.io', namespace, 'main', { metadata: { annotations: annotations('soon') } });
  await expect
    .poll(() => cluster.events(namespace, 'main'))
    .toMatchObject([{ reason: 'InvalidReconcilePeriod' }]);
});

test.each(['tills.shop.io', 'namespaces'])(
  'a pause on %s holds requests, and its end delivers them',
  async (resource) => {
    const { owner, namespace } = await createOwner();
    await cluster.create(ownedBy(owner, configMap(namespace, 'conf')));
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '1' } });
    await told(owner, 'update ConfigMap conf');
    const at = resource === 'namespaces' ? [namespace] : [namespace, 'main'];
    const pause = (value) =>
      cluster.patch(resource, ...at, { metadata: { annotations: { 'kube-ripple.dev/paused': value } } });
    await pause('true');
    await cluster.delete('configmaps', namespace, 'conf');
    await ripple.sweep('requeue', { namespace });
    expect(sink.causesFor(owner)).not.toContain('delete ConfigMap conf');
    await pause(null);
    await told(owner, 'delete ConfigMap conf');
  },
);

test('an owner that keeps waking itself is slowed, and a Warning names the cause', async () => {
  const { owner, namespace } = await createOwner();
  await cluster.create(ownedBy(owner, configMap(namespace, 'clock')));
  let ticks = 0;
  const rewrite = async () =>
    void (await cluster.patch('configmaps', namespace, 'clock', { data: { now: `${ticks++}` } }));
  sink.answer = (request) => (request.owner.uid === owner.metadata.uid ? rewrite() : undefined);
  await rewrite();
  await expect.poll(() => cluster.events(namespace, 'main', 'Warning')).toHaveLength(1);
  const [{ reason, message }] = await cluster.events(namespace, 'main', 'Warning');
  expect(reason).toBe('ReconcileSlowed');
  expect(message).toContain(`ConfigMap ${namespace}/clock was updated (data.now)`);
  const before = ticks;
  await expect.poll(() => ticks).toBeGreaterThan(before + 1);
  sink.answer = undefined;
});
