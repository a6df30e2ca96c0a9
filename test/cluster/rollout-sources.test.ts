import { describe, expect, test } from 'vitest';
import { configOf, podSpec } from '../support/bindings.ts';
import { scratchFile } from '../support/commands.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { CONFIG, TRACKED, TWO_STAGES, useStagedWorld } from '../support/staged-world.ts';

const { cluster, ripple, start, settle, warnings } = useStagedWorld();

describe('opting in', () => {
  test('rolls nothing, and then stages both reference and restart workloads', async () => {
    const rig = await start({
      policy: false,
      workloads: (shop, index) => deployment(shop, 'web', ['conf'], index === 0 ? TRACKED : {}),
    });
    const { hub, shops } = rig;
    await cluster.create(deployment(hub, 'web', ['conf']));
    await cluster.create(rolloutPolicy(hub, { stages: [{ name: 'all', batches: [1] }] }));
    await cluster.patch('configmaps', hub, 'conf', { metadata: { annotations: { [ROLLOUT]: hub } } });
    await expect.poll(rig.phase).toBe('Complete Complete');
    for (const namespace of [hub, ...shops]) await settle(namespace);
    const generations = () =>
      Promise.all(
        [hub, ...shops].map(
          async (at) => (await cluster.get('deployments.apps', at, 'web')).metadata.generation,
        ),
      );
    expect(await generations()).toEqual([1, 1, 1, 1]);
    await rig.edit({ mode: 'two' });
    expect((await rig.settled()).code).toBe(0);
    expect(rig.startsWith('two').sort()).toEqual([hub, ...shops]);
  });

  test('together with an edit halts, since no version has what the copies hold', async () => {
    const { hub, phase, copies, edit } = await start({ policy: false, workloads: () => [] });
    await cluster.patch('configmaps', hub, 'conf', {
      metadata: { annotations: { [ROLLOUT]: 'canary' } },
      data: { mode: 'crash' },
    });
    await expect.poll(phase).toBe('Halted NoStable');
    expect(await copies()).toEqual(['one', 'one', 'one']);
    await edit({ mode: 'one' });
    await expect.poll(phase).toBe('Complete Complete');
  });

  test.each([
    [undefined, 'there is no RolloutPolicy'],
    [
      { windows: [{ kind: 'allow', schedule: '0 0 31 2 *', duration: '1h' }] },
      'spec.windows[0].schedule: is not a schedule',
    ],
    [
      { windows: [{ kind: 'allow', schedule: '0 9 * * *', duration: '1h', timeZone: 'Mars/Olympus' }] },
      'spec.windows[0].timeZone: is not a time zone',
    ],
  ])('with the policy %j, one Warning names the field and nothing moves', async (spec, message) => {
    const { hub, edit, phase, copies } = await start({ count: 1, workloads: () => [] });
    await (spec
      ? cluster.patch('rolloutpolicies.kube-ripple.dev', hub, { spec })
      : cluster.delete('rolloutpolicies.kube-ripple.dev', hub));
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Waiting InvalidPolicy');
    await settle(hub);
    expect([await copies(), await warnings(hub)]).toEqual([['one'], [expect.stringContaining(message)]]);
  });
});

describe('other sources', () => {
  async function local(objects) {
    const namespace = await cluster.namespace();
    await cluster.create(rolloutPolicy(namespace, { stages: [{ name: 'all', batches: [1] }] }));
    for (const object of objects(namespace, { [ROLLOUT]: namespace })) await cluster.create(object);
    const settled = () => cluster.cli(`status -n ${namespace} --wait --healthy`);
    const crashed = () => [
      ...new Set(
        cluster.node.starts
          .filter((one) => one.namespace === namespace && one.outcome === 'crashes')
          .map(({ pod }) => pod.split('-')[0]),
      ),
    ];
    expect((await settled()).code).toBe(0);
    return { namespace, settled, crashed };
  }

  test('a source that is not replicated is staged over its workloads, and a new one gets stable', async () => {
    const { namespace, settled, crashed } = await local((at, staged) => [
      configMap(at, 'conf', { mode: 'one' }, staged),
    ]);
    for (const name of 'abc') await cluster.create(deployment(namespace, name, ['conf']));
    await settled();
    await cluster.patch('configmaps', namespace, 'conf', { data: { mode: 'crash' } });
    expect([(await settled()).code, crashed()]).toEqual([4, ['a']]);
    await cluster.create(deployment(namespace, 'd', ['conf']));
    await expect
      .poll(async () => (await cluster.list('deployments.apps', namespace)).flatMap(configOf))
      .toEqual(Array(4).fill('conf-ver-1'));
  });

  test('a bad image reaches one workload and is taken back, and a repeated push retries nothing', async () => {
    const spec = { name: 'example.com/app', follow: { pattern: '*' } };
    const push = (tag) =>
      ripple.send(
        'bind',
        'dev.kube-ripple.artifact.published',
        { type: 'docker/image', reference: `example.com/app:${tag}` },
        { 'ce-time': new Date().toISOString() },
      );
    const { namespace, settled, crashed } = await local((at) =>
      [...'abc'].map((name) => deployment(at, name)),
    );
    const images = async () =>
      (await cluster.list('deployments.apps', namespace)).map(
        (one) => podSpec(one).containers[0].image.split(':')[1],
      );
    await cluster.create({
      apiVersion: 'kube-ripple.dev/v1',
      kind: 'Artifact',
      metadata: { namespace, name: 'app', annotations: { [ROLLOUT]: namespace } },
      spec,
    });
    await push('crash');
    expect([(await settled()).code, crashed(), await images()]).toEqual([4, ['a'], ['1', '1', '1']]);
    await push('2');
    expect([(await settled()).code, await images()]).toEqual([0, ['2', '2', '2']]);
    await push('crash');
    await settle(namespace);
    expect([await images(), (await cluster.get(RECORDS, namespace, 'artifact-app')).spec.run]).toEqual([
      ['2', '2', '2'],
      2,
    ]);
  });

  test('a ReplicatedConfigMap is staged, with its record and versions in stateNamespace', async () => {
    const name = await cluster.namespace('rcm');
    const shops = [
      await cluster.namespace('a', { labels: { [name]: 'yes' } }),
      await cluster.namespace('b', { labels: { [name]: 'yes' } }),
    ];
    const spec = { data: { mode: 'one' }, namespaceSelector: { matchLabels: { [name]: 'yes' } } };
    await cluster.create(rolloutPolicy(name, { stages: [{ name: 'all', batches: [1] }] }));
    await cluster.create({
      apiVersion: 'repl.k8s.isenberg.us/v1',
      kind: 'ReplicatedConfigMap',
      metadata: { name, annotations: { [ROLLOUT]: name } },
      spec,
    });
    for (const shop of shops) await cluster.create(deployment(shop, 'web', [name]));
    const command = (line) =>
      cluster.cli(`${line} rcm/${name} --config ${scratchFile('config.yaml', CONFIG)}`);
    const edit = (mode) =>
      cluster.patch('replicatedconfigmaps.repl.k8s.isenberg.us', name, { spec: { data: { mode } } });
    const modes = () =>
      Promise.all(shops.map(async (shop) => (await cluster.get('configmaps', shop, name))?.data.mode));
    await expect.poll(modes).toEqual(['one', 'one']);
    await expect.poll(async () => (await command('status --wait --healthy')).code).toBe(0);
    await edit('crash');
    expect([(await command('status --wait')).code, await modes()]).toEqual([4, ['one', 'one']]);
    expect(
      cluster.node.starts.filter(({ namespace, outcome }) => namespace === shops[1] && outcome === 'crashes'),
    ).toEqual([]);
    await edit('two');
    expect([(await command('status --wait')).code, await modes()]).toEqual([0, ['two', 'two']]);
    await command('rollback');
    await expect.poll(modes).toEqual(['one', 'one']);
    expect(await cluster.names(RECORDS, 'kube-public')).toEqual([`replicatedconfigmap-${name}`]);
  });

  test('a namespace that pulls is a target too', async () => {
    const reflector = 'reflector.v1.k8s.emberstack.com';
    const { hub, edit, phase } = await start({
      ...TWO_STAGES,
      annotations: { [`${reflector}/reflection-allowed`]: 'true' },
    });
    const puller = await cluster.namespace('puller');
    const pulled = async () => (await cluster.get('configmaps', puller, 'mine')).data?.mode;
    await cluster.create(configMap(puller, 'mine', {}, { [`${reflector}/reflects`]: `${hub}/conf` }));
    await expect.poll(pulled).toBe('one');
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Waiting AwaitingApproval');
    expect(await pulled()).toBe('one');
    await cluster.cli(`approve cm/conf -n ${hub} --config ${scratchFile('config.yaml', CONFIG)}`);
    await expect.poll(pulled).toBe('two');
  });
});

describe('without a policy', () => {
  test('status tells of failing pods, and rollback at the source takes every copy and workload back until resume', async () => {
    const workloads = (shop, index) => deployment(shop, 'web', ['conf'], index === 0 ? TRACKED : {});
    const { edit, copies, command, settled } = await start({
      policy: false,
      annotations: VERSIONED,
      workloads,
    });
    await edit({ mode: 'crash' });
    await expect
      .poll(async () => JSON.parse((await command('status', '-o json')).stdout).pods.failed)
      .toBe(3);
    expect(await command('status', '--wait')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(
        /is in CrashLoopBackOff.*all current\. Workloads by their pods: 3 failing/s,
      ),
    });
    expect((await settled()).code).toBe(4);
    await command('rollback');
    expect([(await settled()).code, await copies()]).toEqual([0, ['one', 'one', 'one']]);
    await edit({ mode: 'two' });
    await command('resume');
    await expect.poll(copies).toEqual(['two', 'two', 'two']);
  });

  test('a hold that is written by hand reaches the copies, until it is removed', async () => {
    const { hub, edit, copies, settled } = await start({ count: 1, policy: false, annotations: VERSIONED });
    const hold = (version) =>
      cluster.patch('configmaps', hub, 'conf', {
        metadata: { annotations: { 'kube-ripple.dev/hold': version } },
      });
    await edit({ mode: 'two' });
    await settled();
    await hold('conf-ver-1');
    await expect.poll(copies).toEqual(['one']);
    await settle(hub);
    expect([await copies(), await warnings(hub)]).toEqual([['one'], []]);
    await hold(null);
    await expect.poll(copies).toEqual(['two']);
  });
});
