import { describe, expect, test } from 'vitest';
import { configOf } from '../support/bindings.ts';
import { configMap, deployment, VERSIONED, workload } from '../support/objects.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { useStagedWorld } from '../support/staged-world.ts';

const { cluster, start } = useStagedWorld();

const SOAKING = { stages: [{ name: 'all', batches: [1], soak: '1h' }] };
const scaled = (object, replicas) => ({ ...object, spec: { ...object.spec, replicas } });
const podsOf = async (namespace) =>
  (await cluster.list('pods', namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);

const reloading = (shop) => {
  const object = workload('Deployment', shop, 'web', {
    annotations: { 'kube-ripple.dev/bind': 'off' },
    container: { image: 'example.com/reloads:1' },
  });
  object.spec.template.spec.volumes = [{ name: 'conf', configMap: { name: 'conf' } }];
  return object;
};

describe('a batch passes only on evidence', () => {
  test('which status and history show', async () => {
    const { shops, edit, settled, command } = await start({
      workloads: (shop, index) => scaled(deployment(shop, 'web', ['conf']), index),
    });
    await edit({ mode: 'two' });
    const evidence = `3 Pods \\(in ${shops[1]}, in ${shops[2]}\\) ready for \\w+, 0 restarts; none from ${shops[0]} \\(NoReplicas\\)`;
    expect((await settled()).stdout).toMatch(new RegExp(`evidence.*${evidence}`));
    expect((await command('history')).stdout).toMatch(new RegExp(`Evidence for 2: ${evidence}`));
  });

  test('so Pods that are killed again and again fail, though they are always ready', async () => {
    const { shops, edit, phase, startsWith } = await start({ count: 2, policy: SOAKING });
    await edit({ mode: 'oom' });
    await expect.poll(phase).toBe('RolledBack OOMKilled');
    expect(startsWith('oom')).toEqual([shops[0]]);
  });

  test('also from Pods that reload a copy and are never rolled', async () => {
    const { shops, edit, phase, startsWith } = await start({ count: 2, workloads: reloading });
    await edit({ mode: 'crash' });
    await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
    expect(startsWith('crash')).toEqual([shops[0]]);
  });

  test('and from those only once the kubelet must have brought it, however much older the copy is than they are', async () => {
    const { shops, edit, phase, copies } = await start({ count: 2, workloads: reloading });
    const madeAt = ({ metadata }) => Date.parse(metadata.creationTimestamp);
    const copy = await cluster.get('configmaps', shops[0], 'conf');
    await expect.poll(() => Date.now()).toBeGreaterThan(madeAt(copy) + 1000);
    await cluster.kubectl(`delete pods --all -n ${shops[0]}`);
    await cluster.kubectl(`rollout status deployment/web -n ${shops[0]}`);
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Progressing Soaking');
    expect((await copies()).sort()).toEqual(['one', 'two']);
  });
});

describe('blame needs a cause', () => {
  test.each([
    ['so of two sources that are edited together, only the bad one is rejected', false],
    ['also where the workload was there first, so that its first roll binds both', true],
  ])('%s', async (_, isFirst) => {
    const namespace = await cluster.namespace();
    const settled = async () =>
      expect((await cluster.cli(`status -n ${namespace} --wait --healthy`)).code).toBe(0);
    const makeWorkload = () => cluster.create(deployment(namespace, 'web', ['good', 'bad']));
    await cluster.create(rolloutPolicy(namespace, { stages: [{ name: 'all', batches: [1] }] }));
    for (const name of ['good', 'bad']) await cluster.create(configMap(namespace, name, { [name]: 'one' }));
    if (isFirst)
      await makeWorkload().then(() => cluster.kubectl(`rollout status deployment/web -n ${namespace}`));
    await cluster.kubectl(`annotate configmap good bad ${ROLLOUT}=${namespace} -n ${namespace}`);
    await settled();
    if (!isFirst) await makeWorkload().then(settled);
    expect(configOf(await cluster.get('deployments.apps', namespace, 'web'))[0]).toBe(
      isFirst ? 'good' : 'good-ver-1',
    );
    await Promise.all(
      [{ good: 'two' }, { bad: 'crash' }].map((data) =>
        cluster.patch('configmaps', namespace, Object.keys(data)[0], { data }),
      ),
    );
    const results = async () =>
      (await cluster.list(RECORDS, namespace)).map(({ spec }) => spec.history[0]?.result);
    await expect.poll(results).toEqual(['RolledBack', 'Complete']);
  });

  test.each([
    ['versioned', VERSIONED, {}],
    ['plain', {}, {}],
    ['newly versioned', {}, VERSIONED],
  ])('so a bad edit of other, %s config halts a soak and rejects nothing', async (_, annotations, added) => {
    const workloads = (shop) => [configMap(shop, 'other', { other: '1' }, annotations)];
    const {
      shops: [shop],
      edit,
      phase,
      record,
      settled,
    } = await start({ count: 1, policy: SOAKING, workloads });
    await cluster.create(deployment(shop, 'web', ['conf', 'other']));
    await settled();
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Progressing Soaking');
    const { metadata } = await cluster.get('configmaps', shop, 'other');
    await expect.poll(() => Date.now() - Date.parse(metadata.creationTimestamp)).toBeGreaterThan(1000);
    await cluster.patch('configmaps', shop, 'other', {
      data: { other: 'crash' },
      metadata: { annotations: added },
    });
    await cluster.node.evict((await podsOf(shop))[0]);
    await expect.poll(phase).toBe('Halted CrashLoopBackOff');
    expect((await record()).spec.rejected).toEqual([]);
  });
});

describe('nothing sticks', () => {
  test('to a tenant that holds its copy or is paused: the rollout completes, and they catch up', async () => {
    const { shops, edit, record, startsWith } = await start();
    const hold = (version) =>
      cluster.patch('configmaps', shops[0], 'conf', {
        metadata: { annotations: { 'kube-ripple.dev/hold': version } },
      });
    await hold('conf-ver-1');
    await cluster.cli(`pause namespace/${shops[1]}`);
    await edit({ mode: 'two' });
    await expect
      .poll(async () => (await record()).spec.history[0]?.message)
      .toContain(`every target but ${shops[0]}, ${shops[1]}`);
    expect(startsWith('two')).toEqual([shops[2]]);
    await hold(null);
    await cluster.cli(`resume namespace/${shops[1]}`);
    await expect.poll(() => startsWith('two').sort()).toEqual(shops);
  });

  test('if the record is deleted mid-run: putting the source back mends the canary', async () => {
    const { hub, edit, phase, copies } = await start({ policy: { ...SOAKING, onFailure: 'halt' } });
    await edit({ mode: 'crash' });
    await expect.poll(phase).toBe('Halted CrashLoopBackOff');
    await cluster.delete(RECORDS, hub, 'configmap-conf');
    await edit({ mode: 'one' });
    await expect.poll(copies).toEqual(['one', 'one', 'one']);
    await expect.poll(phase).toMatch(/^(Complete|RolledBack)/);
  });
});
