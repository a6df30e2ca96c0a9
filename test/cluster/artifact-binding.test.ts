import { expect, test } from 'vitest';
import { artifact, openShop, sha } from '../support/artifacts.ts';
import { configMap, deployment, openCrd, VERSIONED, workload } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ crds: [openCrd('argoproj.io', 'Rollout', { version: 'v1alpha1' })] });
const open = (follow) => openShop(cluster, ripple, follow);
const podOf = ({ spec }) => (spec.jobTemplate?.spec ?? spec).template.spec;

function rollout(namespace, options) {
  return { ...workload('Rollout', namespace, 'web', options), apiVersion: 'argoproj.io/v1alpha1' };
}

test('every workload kind is bound in every image field, in one write each', async () => {
  const shop = await open({ tag: 'main' });
  const { namespace, name } = shop;
  const options = {
    container: { image: `${name}:old` },
    pod: { initContainers: [{ name: 'migrate', image: `${name}@${sha(0)}` }] },
  };
  const template = { spec: { ...podOf(rollout(namespace, options)), restartPolicy: 'Never' } };
  const spec = { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: { template } } };
  const objects = {
    'cronjobs.batch': { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { namespace, name: 'web' }, spec },
    'daemonsets.apps': workload('DaemonSet', namespace, 'web', options),
    'deployments.apps': workload('Deployment', namespace, 'web', options),
    'rollouts.argoproj.io': rollout(namespace, options),
    'statefulsets.apps': workload('StatefulSet', namespace, 'web', options),
  };
  for (const object of Object.values(objects)) await cluster.create(object);
  await shop.push('main', 1);
  await expect
    .poll(async () => (await shop.status()).workloads)
    .toEqual(Object.values(objects).map(({ kind }) => `${kind}/web`));
  await ripple.sweep('bind');
  for (const resource of Object.keys(objects)) {
    const bound = await cluster.get(resource, namespace, 'web');
    const { containers, initContainers } = podOf(bound);
    expect([containers[0].image, initContainers[0].image]).toEqual([shop.image('main'), shop.image('main')]);
    expect(bound.metadata.generation, resource).toBe(2);
  }
  expect(await cluster.names('jobs.batch', namespace)).toEqual([]);
});

test('an older artifact that arrives later does not win', async () => {
  const shop = await open({ pattern: 'v*' });
  await shop.deploy();
  await shop.push('v2', 2);
  await shop.push('v1', 1);
  await ripple.sweep('bind');
  expect(await shop.running()).toBe(shop.image('v2'));
});

test("a manifest with no namespace binds only to its effective namespace's version and image", async () => {
  const [here, there] = [await open(), await open()];
  for (const [{ namespace }, tag] of [
    [here, '7'],
    [there, '8'],
  ]) {
    await cluster.create(configMap(namespace, 'web-conf', { tag }, VERSIONED));
    await cluster.create(artifact(namespace, 'web', { name: 'redis', reference: `redis:${tag}` }));
  }
  await ripple.sweep();
  await cluster.patch('configmaps', there.namespace, 'web-conf', { data: { more: '1' } });
  await cluster.apply(
    deployment(undefined, 'web', ['web-conf'], { container: { image: 'docker.io/library/redis' } }),
    '-n',
    here.namespace,
  );
  await ripple.sweep();
  expect(podOf(await cluster.get('deployments.apps', here.namespace, 'web')).containers).toMatchObject([
    { image: 'redis:7', envFrom: [{ configMapRef: { name: 'web-conf-ver-1' } }] },
  ]);
});

test('a new digest under the same tag is written into the image field', async () => {
  const shop = await open({ tag: 'main' });
  await shop.deploy('web', `${shop.name}:main`);
  for (const build of [1, 2]) {
    await shop.push('main', build, build);
    await expect.poll(shop.running).toBe(`${shop.name}:main@${sha(build)}`);
  }
});

test('a field that we do not know survives the binding', async () => {
  const shop = await open({ tag: 'main' });
  const shaped = (image) =>
    rollout(shop.namespace, { container: { image, teleport: { to: ['moon'] } }, pod: { future: true } });
  await cluster.create(shaped(shop.name));
  await shop.push('main', 1);
  await expect
    .poll(async () => podOf(await cluster.get('rollouts.argoproj.io', shop.namespace, 'web')))
    .toEqual(podOf(shaped(shop.image('main'))));
});

test('a neighbour container is left alone, and a push never downgrades', async () => {
  const shop = await open({ semver: '^1' });
  const broker = await open({ semver: '*' });
  const containers = [
    { name: 'web', image: `${shop.name}:1.6` },
    { name: 'broker', image: `${broker.name}:3.0` },
  ];
  await cluster.create(workload('Deployment', shop.namespace, 'web', { pod: { containers } }));
  const images = async () =>
    podOf(await cluster.get('deployments.apps', shop.namespace, 'web')).containers.map(({ image }) => image);
  await broker.push('2.0', 1);
  await shop.push('1.5', 2);
  await ripple.sweep('bind');
  expect(await images()).toEqual([`${shop.name}:1.6`, `${broker.name}:3.0`]);
  await shop.push('1.7', 3);
  await shop.push('1.6.1', 4);
  await ripple.sweep('bind');
  expect(await images()).toEqual([shop.image('1.7'), `${broker.name}:3.0`]);
});

test.each(['rollout undo deployment/web', 'set image deployment/web main=IMAGE'])(
  'kubectl %s stays through a redelivery, and gives way to a newer push',
  async (revert) => {
    const shop = await open({ semver: '^1' });
    await shop.deploy();
    for (const [index, tag] of ['1.5', '1.6'].entries()) {
      await shop.push(tag, 1);
      await expect.poll(() => cluster.names('replicasets.apps', shop.namespace)).toHaveLength(index + 2);
    }
    await cluster.kubectl(`${revert.replace('IMAGE', shop.image('1.5'))} -n ${shop.namespace}`);
    await shop.push('1.6', 1);
    await ripple.sweep('bind');
    expect(await shop.running()).toBe(shop.image('1.5'));
    expect((await shop.status()).bound).toBe('0/1');
    await shop.push('1.7', 2);
    await expect.poll(shop.running).toBe(shop.image('1.7'));
  },
);
