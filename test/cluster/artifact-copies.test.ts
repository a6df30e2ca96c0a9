import { expect, test } from 'vitest';
import { artifact, ARTIFACTS, openShop } from '../support/artifacts.ts';
import { workload } from '../support/objects.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { useWorld } from '../support/world.ts';

const TO = 'kube-ripple.dev/replicate-to';
const ACCEPT = 'kube-ripple.dev/accept-images-from';
const config = { healthInterval: '200ms', trustedSources: ['*'], trustedImageSources: ['trusted-*'] };
const { cluster, ripple } = useWorld({ node: true, config });

/** An Artifact that is copied to every namespace whose name starts with that of its own. */
async function openHub(follow, annotations = {}) {
  const hub = await openShop(cluster, ripple);
  const { namespace, name } = hub;
  await cluster.create(
    artifact(namespace, 'web', { name, follow }, { [TO]: `${namespace}-*`, ...annotations }),
  );
  const addShop = async (marks = { [ACCEPT]: namespace }, images = [name]) => {
    const shop = await cluster.namespace(namespace, { annotations: marks });
    const web = workload('Deployment', shop, 'web');
    web.spec.template.spec.containers = images.map((image, index) => ({ name: `c${index}`, image }));
    await cluster.create(web);
    return shop;
  };
  return { ...hub, addShop };
}

const running = async (shop) =>
  (await cluster.get('deployments.apps', shop, 'web')).spec.template.spec.containers.map(
    ({ image }) => image,
  );
const pinOf = async (shop) => (await cluster.get(ARTIFACTS, shop, 'web'))?.spec.reference;
const warnings = async (namespace) =>
  (await cluster.events(namespace, 'web', 'Warning')).map(({ message }) => message).join('\n');

test('an image reaches the namespaces that accept images, and no other', async () => {
  const hub = await openHub({ pattern: 'agent-*' });
  const client = `${hub.name}:client-1`;
  const shop = await hub.addShop(undefined, [`${hub.name}:agent-1`, client]);
  const [configOnly, occupied] = [
    await hub.addShop({ 'kube-ripple.dev/accept-from': '*' }),
    await hub.addShop(),
  ];
  await cluster.create(artifact(occupied, 'web', { name: hub.name, reference: hub.image('own') }));
  await hub.push('agent-2', 1);
  await expect.poll(() => running(shop)).toEqual([hub.image('agent-2'), client]);
  await expect
    .poll(() => warnings(hub.namespace))
    .toMatch(new RegExp(`no copy in ${configOnly}: .*${ACCEPT}`));
  await expect
    .poll(() => warnings(hub.namespace))
    .toContain(`in ${occupied}: the name is taken by an Artifact that is not our copy`);
  expect([await running(configOnly), await pinOf(occupied)]).toEqual([[hub.name], hub.image('own')]);

  await cluster.patch('namespaces', configOnly, { metadata: { annotations: { [ACCEPT]: 'shop-*' } } });
  await expect.poll(() => running(configOnly)).toEqual([hub.image('agent-2')]);
  await cluster.patch(ARTIFACTS, shop, 'web', { spec: { reference: hub.image('edited') } });
  await expect.poll(() => pinOf(shop)).toBe(hub.image('agent-2'));
  await cluster.delete(ARTIFACTS, occupied, 'web');
  await expect.poll(() => pinOf(occupied)).toBe(hub.image('agent-2'));

  await cluster.patch('namespaces', configOnly, { metadata: { annotations: { [ACCEPT]: '' } } });
  await expect.poll(() => pinOf(configOnly)).toBeUndefined();
  await cluster.patch(ARTIFACTS, hub.namespace, 'web', { metadata: { annotations: { [TO]: occupied } } });
  await expect.poll(() => pinOf(shop)).toBeUndefined();
  expect(await running(configOnly)).toEqual([hub.image('agent-2')]);
});

test('a trusted source needs no consent, and its copies outlive it for a while', async () => {
  const [hub, shop] = [await cluster.namespace('trusted'), await cluster.namespace('plain')];
  await cluster.create(artifact(hub, 'web', { name: 'web', reference: 'web:1' }, { [TO]: shop }));
  await expect.poll(() => pinOf(shop)).toBe('web:1');
  await cluster.delete(ARTIFACTS, hub, 'web');
  await expect
    .poll(async () => (await cluster.get(ARTIFACTS, shop, 'web')).metadata.annotations)
    .toHaveProperty(['kube-ripple.dev/orphaned-at']);
});

test('a bad image reaches one namespace and is taken back, and a good one reaches all', async () => {
  await cluster.create(rolloutPolicy('one-first', { stages: [{ name: 'all', batches: [1, '100%'] }] }));
  const hub = await openHub({ pattern: '*' }, { [ROLLOUT]: 'one-first' });
  const shops = [await hub.addShop(), await hub.addShop(), await hub.addShop()];
  const all = async () => (await Promise.all(shops.map(running))).flat();
  const phase = async () => (await cluster.get(RECORDS, hub.namespace, 'artifact-web'))?.status?.phase;
  await hub.push('first', 1);
  await expect.poll(all).toEqual(shops.map(() => hub.image('first')));
  for (const shop of shops) await cluster.kubectl(`rollout status deployment/web -n ${shop} --timeout=2m`);

  await hub.push('crash', 2);
  await expect.poll(phase).toBe('RolledBack');
  shops.push(await hub.addShop());
  await expect.poll(all).toEqual(shops.map(() => hub.image('first')));
  const reached = (await cluster.list('replicasets.apps')).filter(
    ({ spec }) => spec.template.spec.containers[0].image === hub.image('crash'),
  );
  expect(reached).toHaveLength(1);

  await hub.push('mended', 3);
  await expect.poll(all).toEqual(shops.map(() => hub.image('mended')));
  await expect.poll(phase).toBe('Complete');
});

test('status follows an Artifact into its copies, and fails while their pods crash', async () => {
  const [hub, shop] = [await cluster.namespace('trusted'), await cluster.namespace('plain')];
  const status = () => cluster.cli(`status artifact/web -n ${hub} --wait --healthy`);
  await cluster.create(workload('Deployment', shop, 'web', { container: { image: 'web:1' } }));
  await cluster.create(artifact(hub, 'web', { name: 'web', reference: 'web:1' }, { [TO]: shop }));
  expect(await status()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/copy in plain.*deployment\/web/s),
  });
  await cluster.patch(ARTIFACTS, hub, 'web', { spec: { reference: 'web:crash' } });
  expect(await status()).toMatchObject({ code: 4, stdout: expect.stringContaining('CrashLoopBackOff') });
});

test('an Artifact with adopt-from becomes the copy, in place', async () => {
  const [hub, shop] = [await cluster.namespace('trusted'), await cluster.namespace('plain')];
  const own = await cluster.create(artifact(shop, 'web', { name: 'web', follow: { tag: 'main' } }));
  await cluster.create(artifact(hub, 'web', { name: 'web', reference: 'web:1' }, { [TO]: shop }));
  await expect.poll(() => warnings(hub)).toContain(`kube-ripple.dev/adopt-from=${hub}`);
  await cluster.patch(ARTIFACTS, shop, 'web', {
    metadata: { annotations: { 'kube-ripple.dev/adopt-from': hub } },
  });
  await expect.poll(() => pinOf(shop)).toBe('web:1');
  expect((await cluster.get(ARTIFACTS, shop, 'web')).metadata.uid).toBe(own.metadata.uid);
});
