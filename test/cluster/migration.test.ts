import { describe, expect, onTestFinished, test } from 'vitest';
import { configMap, encoded, secret } from '../support/objects.ts';
import { ACCEPT, replicationOn, TO, withLabels } from '../support/replication.ts';
import { Ripple } from '../support/ripple.ts';
import { useWorld } from '../support/world.ts';

const compat = ['reflector', 'replicator'];
const { cluster, ripple } = useWorld({
  controllers: false,
  config: { compat, namespaces: ['hub-*', 'other-*'] },
});
const { hubAnd, dataOf, problemsOf, warningsOf, annotate } = replicationOn(cluster);
const sweep = (namespace) => ripple.sweep('replicate', { namespace });
const A = { a: '1' };
const B = { a: '2' };

const prefixed = (prefix) => (entries) =>
  Object.fromEntries(Object.entries(entries).map(([name, value]) => [prefix + name, value]));
const reflector = prefixed('reflector.v1.k8s.emberstack.com/');
const replicator = prefixed('replicator.v1.mittwald.de/');
const reflected = (list) =>
  reflector({
    'reflection-allowed': 'True',
    'reflection-auto-enabled': 'true',
    'reflection-auto-namespaces': list,
  });
const byReplicator = (keys) => replicator({ 'replicated-from-version': '7', 'replicated-keys': keys });

describe('pushes', () => {
  test("reflector's copy is adopted in place, but only once its namespace consents", async () => {
    const [hub, fresh] = await hubAnd(1);
    const old = await cluster.namespace(`${hub}-old`);
    const made = await cluster.create(
      secret(old, 'tls', B, reflector({ reflects: `${hub}/tls`, 'auto-reflects': 'True' })),
    );
    await cluster.create(secret(hub, 'tls', A, reflected(`${hub}-.+`)));
    await expect.poll(problemsOf('secrets', hub, 'tls')).toContain(`${old}: NotAccepted`);
    expect(await dataOf('secrets', fresh, 'tls')()).toEqual(encoded(A));
    expect(await cluster.get('secrets', old, 'tls')).toEqual(made);

    await annotate('namespaces', old, { [ACCEPT]: hub });
    await expect
      .poll(() => cluster.get('secrets', old, 'tls'))
      .toMatchObject({ data: encoded(A), metadata: { uid: made.metadata.uid } });
  });

  test("replicator's copy is adopted in place, and stays through the move to our annotations", async () => {
    const [hub, shop] = await hubAnd(1);
    const { uid } = (await cluster.create(configMap(shop, 'conf', B, byReplicator('a')))).metadata;
    const theirs = replicator({ 'replicate-to-matching': `hub=${hub}\n` });
    await cluster.create(withLabels(configMap(hub, 'conf', A, theirs), { role: 'db' }));
    await expect
      .poll(() => cluster.get('configmaps', shop, 'conf'))
      .toMatchObject({ data: A, metadata: { uid, labels: { role: 'db' } } });

    const annotations = { ...replicator({ 'replicate-to-matching': null }), [TO]: shop };
    await cluster.patch('configmaps', hub, 'conf', { data: B, metadata: { annotations } });
    await expect
      .poll(() => cluster.get('configmaps', shop, 'conf'))
      .toMatchObject({ data: B, metadata: { uid } });
  });

  test("a copy that may be another source's, or that holds its owner's keys, is not adopted", async () => {
    const [hub, mirrored, merged, doubtful] = await hubAnd(3);
    const other = await cluster.namespace('other');
    const kept = [
      await cluster.create(
        configMap(mirrored, 'one', B, reflector({ reflects: `${other}/one`, 'auto-reflects': 'True' })),
      ),
      await cluster.create(configMap(merged, 'one', { ...A, own: 'x' }, byReplicator('a'))),
      await cluster.create(configMap(doubtful, 'two', B, byReplicator('a'))),
    ];
    await cluster.create(configMap(other, 'two', B, replicator({ 'replicate-to': doubtful })));
    for (const name of ['one', 'two'])
      await cluster.create(configMap(hub, name, A, replicator({ 'replicate-to': `${hub}-.*` })));
    await sweep(hub);
    for (const object of kept)
      expect(await cluster.get('configmaps', object.metadata.namespace, object.metadata.name)).toEqual(
        object,
      );
  });

  test('keep-owner-references keeps only the owners that would not get the copy collected', async () => {
    const [hub, shop] = await hubAnd(1);
    const owners = [await cluster.get('namespaces', hub), await cluster.create(configMap(hub, 'owner'))];
    const source = configMap(
      hub,
      'conf',
      A,
      replicator({ 'replicate-to': shop, 'keep-owner-references': 'true' }),
    );
    source.metadata.ownerReferences = owners.map(({ kind, metadata: { name, uid } }) => ({
      apiVersion: 'v1',
      kind,
      name,
      uid,
    }));
    await cluster.create(source);
    await sweep(hub);
    expect((await cluster.get('configmaps', shop, 'conf')).metadata.ownerReferences).toMatchObject([
      { name: hub },
      { name: shop },
    ]);
  });

  test('switching compat off too early keeps the copies and says so', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(hub, 'conf', A, reflected(shop)));
    await sweep(hub);
    const plain = await Ripple.start(cluster.kubeconfig, { forward: false });
    onTestFinished(() => plain.stop());
    await plain.sweep('replicate', { namespace: hub });
    expect(plain.writes).toEqual([]);
    expect(await warningsOf(hub, 'conf')()).toEqual([
      expect.stringContaining('compat does not list reflector'),
    ]);
  });

  test('a dry run names every namespace whose consent is lacking, and changes nothing', async () => {
    // Outside the namespaces in which the running instance acts.
    const hub = await cluster.namespace('dry');
    const lacking = await Promise.all(Array.from({ length: 25 }, () => cluster.namespace(hub)));
    const shop = await cluster.namespace(hub, { annotations: { [ACCEPT]: hub } });
    const objects = [
      await cluster.create(configMap(shop, 'conf', A, byReplicator('a'))),
      await cluster.create(configMap(hub, 'conf', A, replicator({ 'replicate-to': `${hub}-.*` }))),
    ];
    const dry = await Ripple.start(cluster.kubeconfig, { forward: false, config: { compat, dryRun: true } });
    onTestFinished(() => dry.stop());
    await dry.sweep('replicate', { namespace: hub });
    const report = () => dry.logs.map(({ message }) => message).join('\n');
    for (const one of lacking)
      await expect.poll(report).toContain(`no copy in ${one}: it does not accept copies from ${hub}`);
    expect(report()).toContain(`would patch configmaps/${shop}/conf: adopt it`);
    expect(await Promise.all([shop, hub].map((one) => cluster.get('configmaps', one, 'conf')))).toEqual(
      objects,
    );
    expect(await cluster.list('events', hub)).toEqual([]);
  });
});

describe('pulls', () => {
  test('a reflector mirror of another name follows its source, and outlives it', async () => {
    const [hub, shop] = [await cluster.namespace('hub'), await cluster.namespace('other')];
    await cluster.create(secret(shop, 'mirror', { stale: 'x' }, reflector({ reflects: `${hub}/login` })));
    await expect.poll(warningsOf(shop, 'mirror')).toHaveLength(1);
    await cluster.create(secret(hub, 'login', A, reflector({ 'reflection-allowed': 'true' })));
    await expect.poll(dataOf('secrets', shop, 'mirror')).toEqual(encoded(A));
    await cluster.patch('secrets', hub, 'login', { data: encoded(B) });
    await expect.poll(dataOf('secrets', shop, 'mirror')).toEqual(encoded(B));
    await cluster.delete('secrets', hub, 'login');
    await sweep(shop);
    expect(await dataOf('secrets', shop, 'mirror')()).toEqual(encoded(B));
  });

  test("replicator's pull keeps the object's own keys and drops those that the source dropped", async () => {
    const [hub, shop] = [await cluster.namespace('hub'), await cluster.namespace('other')];
    const allowing = replicator({
      'replication-allowed': 'T',
      'replication-allowed-namespaces': 'x, other-[0-9a-f]+',
    });
    await cluster.create(configMap(hub, 'conf', { ...A, old: 'x' }, allowing));
    await cluster.create(
      configMap(shop, 'mine', { own: 'y' }, replicator({ 'replicate-from': `${hub}/conf` })),
    );
    await expect.poll(dataOf('configmaps', shop, 'mine')).toEqual({ ...A, old: 'x', own: 'y' });
    await cluster.patch('configmaps', hub, 'conf', { data: { old: null } });
    await expect.poll(dataOf('configmaps', shop, 'mine')).toEqual({ ...A, own: 'y' });
  });

  test('a pull gets nothing that the source did not offer, and cannot tell whether it exists', async () => {
    const [hub, shop] = await hubAnd(1);
    const sources = {
      plain: {},
      'no-list': replicator({ 'replication-allowed': 'true' }),
      'other-list': replicator({ 'replication-allowed': 'true', 'replication-allowed-namespaces': 'hub' }),
      'other-tool': reflector({ 'reflection-allowed': 'true' }),
      missing: undefined,
    };
    const selfServing = replicator({ 'replication-allowed': 'true', 'replication-allowed-namespaces': '.*' });
    for (const [name, annotations] of Object.entries(sources)) {
      if (annotations) await cluster.create(secret(hub, name, A, annotations));
      await cluster.create(
        secret(shop, name, {}, { ...selfServing, ...replicator({ 'replicate-from': `${hub}/${name}` }) }),
      );
    }
    await cluster.create({ ...secret(hub, 'release', A, selfServing), type: 'helm.sh/release.v1' });
    await cluster.create(secret(shop, 'release', {}, replicator({ 'replicate-from': `${hub}/release` })));
    await sweep(shop);
    expect((await cluster.list('secrets', shop)).filter(({ data }) => data)).toEqual([]);
    for (const name of Object.keys(sources))
      expect(await warningsOf(shop, name)()).toEqual([
        expect.stringContaining('does not exist or does not allow'),
      ]);
  });
});
