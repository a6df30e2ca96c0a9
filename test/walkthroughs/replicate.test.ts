import { describe, expect, test } from 'vitest';
import { encoded, secret } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';

const { cluster } = useWorld();

const NAME = 'site-settings';
const MANIFEST = `
apiVersion: repl.k8s.isenberg.us/v1
kind: ReplicatedConfigMap
metadata:
  name: ${NAME}
spec:
  data:
    region: north
`;

const source = () => cluster.get('replicatedconfigmaps.repl.k8s.isenberg.us', NAME);
const served = async () => (await source()).status?.namespaces;
const copy = (namespace) => cluster.get('configmaps', namespace, NAME);
const dataIn = (namespace) => async () => (await copy(namespace))?.data;

// One story: each step starts where the last one ended.
describe('a ReplicatedConfigMap', () => {
  test('gets a copy, which it owns, in a namespace once that is labelled', async () => {
    await cluster.apply(MANIFEST);
    await expect.poll(served).toEqual([]);
    await cluster.kubectl('label namespace default rcm-sync=true');
    await expect.poll(served).toEqual(['default']);
    const { data, metadata } = await copy('default');
    expect(data).toEqual({ region: 'north' });
    expect(metadata.ownerReferences).toMatchObject([
      { kind: 'ReplicatedConfigMap', name: NAME, uid: (await source()).metadata.uid, controller: true },
      { kind: 'Namespace', name: 'default' },
    ]);
  });

  test('passes an edit on', async () => {
    await cluster.apply(MANIFEST.replace('north', 'south'));
    await expect.poll(dataIn('default')).toEqual({ region: 'south' });
  });

  test("reverts edits to a copy's data and keeps other edits", async () => {
    const metadata = { labels: { team: 'web' }, annotations: { note: 'mine' } };
    for (const data of [{ region: 'west' }, { extra: '1' }, { region: null }, null]) {
      await cluster.patch('configmaps', 'default', NAME, { metadata, data });
      await expect.poll(dataIn('default')).toEqual({ region: 'south' });
    }
    expect((await copy('default')).metadata).toMatchObject(metadata);
  });

  test('brings a deleted copy back', async () => {
    await cluster.delete('configmaps', 'default', NAME);
    await expect.poll(dataIn('default')).toEqual({ region: 'south' });
  });

  test('lists a new namespace, and drops it when it is deleted', async () => {
    await cluster.kubectl('create namespace annex');
    await cluster.kubectl('label namespace annex rcm-sync=true');
    await expect.poll(served).toEqual(['annex', 'default']);
    expect(await dataIn('annex')()).toEqual({ region: 'south' });
    await cluster.kubectl('delete namespace annex --wait=false');
    await expect.poll(served).toEqual(['default']);
    await expect.poll(dataIn('annex')).toBeUndefined();
  });

  test('takes the copy from a namespace whose label is no longer true', async () => {
    await cluster.kubectl('label namespace default rcm-sync=false --overwrite');
    await expect.poll(served).toEqual([]);
    expect(await copy('default')).toBeUndefined();
  });

  test('takes its copies along when it is deleted', async () => {
    await cluster.kubectl('label namespace default rcm-sync=true --overwrite');
    await expect.poll(served).toEqual(['default']);
    await cluster.kubectl(`delete rcm ${NAME}`);
    await expect.poll(dataIn('default')).toBeUndefined();
  });
});

test('an annotated Secret reaches a namespace from when it consents until it is withdrawn', async () => {
  const [hub, shop] = [await cluster.namespace('hub'), await cluster.namespace('shop')];
  const dataInShop = async () => (await cluster.get('secrets', shop, 'login'))?.data;
  const problems = async () =>
    (await cluster.get('secrets', hub, 'login')).metadata.annotations['kube-ripple.dev/replication-problems'];
  await cluster.apply(
    secret(hub, 'login', { password: 'one' }, { 'kube-ripple.dev/replicate-to': 'shop-*' }),
  );
  await expect.poll(problems).toContain(`${shop}: NotAccepted`);
  expect(await dataInShop()).toBeUndefined();

  await cluster.kubectl(`annotate namespace ${shop} kube-ripple.dev/accept-from=hub-*`);
  await expect.poll(dataInShop).toEqual(encoded({ password: 'one' }));
  await expect.poll(problems).toBeUndefined();

  await cluster.patch('secrets', hub, 'login', { data: encoded({ password: 'two' }) });
  await expect.poll(dataInShop).toEqual(encoded({ password: 'two' }));

  await cluster.kubectl(`annotate secret login -n ${hub} kube-ripple.dev/replicate-to-`);
  await expect.poll(dataInShop).toBeUndefined();
});
