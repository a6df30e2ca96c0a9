import { expect, onTestFinished, test } from 'vitest';
import { configOf } from '../support/bindings.ts';
import { startGroup } from '../support/groups.ts';
import { configMap, deployment } from '../support/objects.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { TRACKED } from '../support/staged-world.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({
  node: true,
  args: ['--admit'],
  config: { healthInterval: '200ms', groupSettle: '1s' },
});

test('admit binds a first install at once, and during a rollout gives each workload what it is admitted to', async () => {
  await expect
    .poll(() => ripple.logs.some(({ message }) => message.startsWith('admit is registered')))
    .toBe(true);
  const namespace = await cluster.namespace();
  const apply = async (name, image = 'example.com/app:1', ...flags) =>
    configOf(
      JSON.parse(
        await cluster.apply(
          deployment(namespace, name, ['conf'], { container: { image } }),
          '-o',
          'json',
          ...flags,
        ),
      ),
    )[0];
  await cluster.create(rolloutPolicy(namespace, { stages: [{ name: 'all', batches: [1], soak: '1h' }] }));
  await cluster.create(configMap(namespace, 'conf', { mode: 'one' }, { [ROLLOUT]: namespace }));
  await expect.poll(() => apply('a', undefined, '--dry-run=server')).toBe('conf-ver-1');
  expect([await apply('a'), await apply('b')]).toEqual(['conf-ver-1', 'conf-ver-1']);
  await cluster.cli(`status -n ${namespace} --wait --healthy`);

  await cluster.patch('configmaps', namespace, 'conf', { data: { mode: 'two' } });
  await expect
    .poll(async () => (await cluster.get(RECORDS, namespace, 'configmap-conf')).status.reason)
    .toBe('Soaking');
  expect([await apply('a'), await apply('b', 'example.com/app:2'), await apply('c')]).toEqual([
    'conf-ver-2',
    'conf-ver-1',
    'conf-ver-1',
  ]);
});

test('in the first release of a copied group, a Pod that starts while only one copy is new gets the old pair', async () => {
  const rig = await startGroup(cluster, { isCopied: true, policy: { stages: [] }, optsInLast: true });
  const [shop] = rig.places;
  expect(configOf(await cluster.get('deployments.apps', shop, 'web'))).toEqual(['conf']);
  await cluster.cli(`pause artifact/web -n ${shop}`);
  await rig.release('2');
  await expect.poll(() => cluster.get('configmaps', shop, 'conf-ver-2')).toBeDefined();
  const startsIn = () => cluster.node.starts.filter(({ namespace }) => namespace === shop).length;
  const before = startsIn();
  await cluster.kubectl(`delete pods --all -n ${shop} --wait=false`);
  await expect.poll(startsIn).toBeGreaterThan(before);
  await cluster.cli(`resume artifact/web -n ${shop}`);
  await expect.poll(rig.running).toEqual(['2+2', '2+2']);
  expect(await rig.settled()).toMatchObject({ code: 0 });
  expect([...new Set(rig.pairs())].sort()).toEqual(['1+1', '2+2']);
});

test.each([
  ['beside them', false],
  ['copied to them', true],
])(
  'workloads that Argo CD tracks get only released pairs of a group %s, and a bad one reaches one',
  async (_, isCopied) => {
    const rig = await startGroup(cluster, { isCopied, optsInLast: true, options: TRACKED, withFlags: true });
    onTestFinished(rig.remove);
    const starts = () => cluster.node.starts.filter(({ namespace }) => rig.places.includes(namespace));
    const pairs = (from = 0) =>
      starts()
        .slice(from)
        .map(({ config }) => `${config.mode}+${config.flag}`);
    const release = (mode, flag) =>
      Promise.all([rig.setConfig(mode), cluster.patch('configmaps', rig.hub, 'flags', { data: { flag } })]);
    /** What new Pods get now. */
    async function replaced() {
      const before = starts().length;
      for (const place of rig.places) await cluster.kubectl(`delete pods --all -n ${place} --wait=false`);
      await expect.poll(() => pairs(before)).toHaveLength(2);
      return pairs(before);
    }
    await release('crash', '2');
    await expect.poll(rig.phase).toBe('RolledBack CrashLoopBackOff');
    expect([pairs().filter((pair) => pair !== '1+1'), await replaced()]).toEqual([
      ['crash+2'],
      ['1+1', '1+1'],
    ]);
    await release('3', '3');
    await expect.poll(rig.phase).toBe('Complete Complete');
    expect(await replaced()).toEqual(['3+3', '3+3']);
    await cluster.cli(`rollback configmap/conf -n ${rig.hub}`);
    await expect.poll(() => pairs().slice(-2)).toEqual(['1+1', '1+1']);
    expect([...new Set(pairs())].sort()).toEqual(['1+1', '3+3', 'crash+2']);
  },
);
