import { describe, expect, onTestFinished, test } from 'vitest';
import { configOf, podSpec } from '../support/bindings.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { helmIn, ownApp, ownNamespace } from '../support/own-config.ts';
import { fleet, RECORDS, ROLLOUT } from '../support/rollouts.ts';
import { TRACKED } from '../support/staged-world.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ node: true, admit: true, config: { healthInterval: '200ms' } });
const ALL_ON = (mode) => `a=${mode} b=${mode} c=${mode}`;

const APPLIERS = {
  'helm with checksums': (namespace, options) =>
    helmIn(
      cluster,
      namespace,
      ['upgrade', '--install', 'app'],
      ownApp(namespace, { checksum: true, ...options }),
    ),
  'kubectl, workloads first': (namespace, options) => cluster.apply(ownApp(namespace, options).reverse()),
  "a GitOps tool's server-side apply": (namespace, options) =>
    cluster.apply(
      ownApp(namespace, { annotations: TRACKED.annotations, ...options }),
      '--server-side',
      '--force-conflicts',
      '--field-manager=argocd-controller',
    ),
};

async function installed(tool, options = {}, stage = {}) {
  const app = await ownNamespace(cluster, stage);
  const apply = (changes = {}) => APPLIERS[tool](app.namespace, { ...options, ...changes });
  onTestFinished(() => cluster.delete('namespaces', app.namespace));
  await apply();
  if (options.staged !== false) await expect.poll(app.phase).toBe('Complete Complete');
  const { code, stdout } = await app.command('status --wait --healthy');
  expect(code, stdout).toBe(0);
  return { ...app, apply };
}

describe.each(Object.keys(APPLIERS))('applied by %s', (tool) => {
  test('a bad change reaches one workload, and stays out through a re-apply, an eviction and a scale-up', async () => {
    const app = await installed(tool);
    await app.apply({ mode: 'crash' });
    await expect.poll(app.phase).toBe('RolledBack CrashLoopBackOff');
    await app.apply({ mode: 'crash' });
    await Promise.all([
      app.evict('b'),
      cluster.patch('deployments.apps', app.namespace, 'c/scale', { spec: { replicas: 2 } }),
    ]);
    await expect.poll(app.running).toBe(`${ALL_ON('one')} c=one`);
    expect(app.reached('crash')).toBe('a');
    await app.apply({ mode: 'two' });
    await expect.poll(app.running).toBe(`${ALL_ON('two')} c=two`);
  });

  test('a new image starts with the config that was applied with it', async () => {
    const app = await installed(tool, {}, { approval: true });
    await app.apply({ mode: 'two', image: 'example.com/app:2' });
    await expect.poll(app.phase).toBe('Complete Complete');
    await expect.poll(app.running).toBe(ALL_ON('two'));
    const pairs = new Set(app.starts().map(({ images, config }) => `${images[0].at(-1)} ${config.mode}`));
    // Where the workloads come first, the new config does not exist yet as they start.
    if (!tool.startsWith('kubectl')) expect([...pairs].sort()).toEqual(['1 one', '2 two']);
  });
});

test('opting in rolls only what mounts the source, and shields the rest from that moment', async () => {
  const app = await installed('kubectl, workloads first', { staged: false });
  await cluster.patch('configmaps', app.namespace, 'conf', {
    metadata: { annotations: { [ROLLOUT]: app.namespace } },
  });
  await expect
    .poll(() =>
      app
        .starts()
        .flatMap(({ pod, outcome }) => (outcome === 'runs' ? pod[0] : []))
        .sort(),
    )
    .toEqual([...'abbc']);
  await app.command('status --wait --healthy');
  await cluster.patch('configmaps', app.namespace, 'conf', { data: { mode: 'crash' } });
  await expect.poll(app.phase).toBe('RolledBack CrashLoopBackOff');
  await app.evict('c');
  await expect.poll(app.running).toBe(ALL_ON('one'));
  expect([
    app.reached('crash'),
    (await cluster.get('deployments.apps', app.namespace, 'c')).metadata.generation,
  ]).toEqual(['a', 1]);
});

test('a release that crashes halts, keeps its own config, and helm rollback waits for nobody', async () => {
  const app = await installed('helm with checksums', {}, { approval: true });
  await cluster.create(deployment(app.namespace, 'd', ['conf']));
  const { stderr } = await app.apply({ mode: 'crash', image: 'example.com/app:2' });
  expect(stderr).toContain('Deployment/a gets conf-ver-2 at once');
  const advice = expect.stringContaining(`helm rollback app -n ${app.namespace}`);
  await expect.poll(app.phase).toMatch(/^Halted/);
  expect(await app.command('status --wait')).toMatchObject({ code: 4, stdout: advice });
  expect(await app.command('rollback configmap/conf')).toMatchObject({ code: 1, stderr: advice });
  await expect.poll(app.phase).toBe('Halted Exposed');
  await helmIn(cluster, app.namespace, ['rollback', 'app']);
  await expect.poll(app.running).toBe(`${ALL_ON('one')} d=one`);
  expect(app.reached('crash')).toBe('a b c');
  expect(
    app.starts().filter(({ images, config }) => images[0].endsWith(':2') && config.mode === 'one'),
  ).toEqual([]);
});

test('a second upgrade within the minute is no release, and going back to the stable before needs no approval', async () => {
  const app = await installed('helm with checksums', {}, { approval: true });
  await app.apply({ image: 'example.com/app:2' });
  // Helm's writes are told apart by the second.
  const second = Math.floor(Date.now() / 1000);
  await expect.poll(() => Math.floor(Date.now() / 1000)).toBeGreaterThan(second);
  await app.apply({ image: 'example.com/app:2', mode: 'two' });
  await expect.poll(app.phase).toBe('Waiting AwaitingApproval');
  expect(app.reached('two')).toBe('');
  await app.command('approve configmap/conf');
  await expect.poll(app.phase).toBe('Complete Complete');
  await helmIn(cluster, app.namespace, ['rollback', 'app']);
  await expect.poll(app.running).toBe(ALL_ON('one'));
});

test("a GitOps workload keeps Git's fields, also under reference, and the rollback says what to revert", async () => {
  const annotations = { ...TRACKED.annotations, 'kube-ripple.dev/bind': 'reference' };
  const app = await installed("a GitOps tool's server-side apply", { annotations, workloads: ['a'] });
  await app.apply({ mode: 'crash' });
  await expect.poll(app.phase).toBe('RolledBack CrashLoopBackOff');
  expect(configOf(await cluster.get('deployments.apps', app.namespace, 'a'))).toEqual(['conf']);
  expect((await app.record()).status.message).toContain(
    'git revert the last commit that changed configmap/conf',
  );
});

test('a workload that nothing binds is named, and no rollback is claimed over it', async () => {
  const app = await installed('kubectl, workloads first', { workloads: ['a'] });
  await cluster.create(
    deployment(app.namespace, 'x', ['conf'], { annotations: { 'kube-ripple.dev/bind': 'off' } }),
  );
  await app.apply({ mode: 'crash' });
  await expect.poll(app.phase).toBe('Halted Exposed');
  const naming = expect.stringMatching(
    /Deployment\/x cannot be taken back.*apply the earlier manifest of configmap\/conf/s,
  );
  expect(await app.command('rollback configmap/conf')).toMatchObject({ code: 1, stderr: naming });
  expect(await (await fetch(`${ripple.url}/metrics`)).text()).toMatch(/reason="Exposed".* [1-9]/);
});

test('rollback takes back a copy that a restarting workload reads', async () => {
  const workloads = (shop) => deployment(shop, 'web', ['conf'], TRACKED);
  const {
    shops: [shop],
    edit,
    settled,
  } = await fleet(cluster, { count: 1, policy: false, annotations: VERSIONED, workloads, copiesFirst: true });
  await settled();
  await edit({ mode: 'crash' });
  await expect.poll(async () => (await settled()).code).toBe(4);
  expect(await cluster.cli(`rollback configmap/conf -n ${shop}`)).toMatchObject({ code: 0 });
  await expect
    .poll(async () =>
      (await cluster.list('pods', shop)).map((pod) => configOf({ spec: { template: pod } })[0]),
    )
    .toEqual(['conf-ver-1']);
});

test('a Job, a CronJob and a bare Pod get the stable value, and can be applied again', async () => {
  const app = await installed('kubectl, workloads first', { workloads: ['a'] });
  await app.apply({ mode: 'crash' });
  await expect.poll(app.phase).toBe('RolledBack CrashLoopBackOff');
  const metadata = (name) => ({ name, namespace: app.namespace });
  const template = { spec: { ...podSpec(deployment(app.namespace, 'x', ['conf'])), restartPolicy: 'Never' } };
  const objects = [
    { apiVersion: 'batch/v1', kind: 'Job', metadata: metadata('j'), spec: { template } },
    { apiVersion: 'v1', kind: 'Pod', metadata: metadata('p'), ...template },
    {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { ...metadata('k'), ...TRACKED },
      spec: { schedule: '@yearly', jobTemplate: { spec: { template } } },
    },
  ];
  await cluster.apply(objects);
  await cluster.apply(objects);
  await cluster.kubectl(`create job k-now --from=cronjob/k -n ${app.namespace}`);
  await expect.poll(() => app.reached('one')).toBe('a j k p');
  expect(app.reached('crash')).toBe('a');
});

test('an unchanged apply leaves a paused workload on its version and its image', async () => {
  const namespace = await cluster.namespace();
  const manifests = (mode) => [
    configMap(namespace, 'conf', { mode }, VERSIONED),
    deployment(namespace, 'web', ['conf']),
  ];
  const spec = { name: 'example.com/app', reference: 'example.com/app:2' };
  await cluster.create({
    apiVersion: 'kube-ripple.dev/v1',
    kind: 'Artifact',
    metadata: { namespace, name: 'app' },
    spec,
  });
  await cluster.apply(manifests('one'));
  const web = async () => podSpec(await cluster.get('deployments.apps', namespace, 'web')).containers[0];
  await expect.poll(web).toMatchObject({ image: 'example.com/app:2' });
  const before = await web();
  await cluster.cli(`pause deployment/web -n ${namespace}`);
  await cluster.apply(manifests('two'));
  expect(await web()).toEqual(before);
  await cluster.kubectl(`set image deployment/web main=example.com/app:0 -n ${namespace}`);
  expect(await web()).toMatchObject({ image: 'example.com/app:0' });
});

test("a name with kustomize's hash is never called complete, and gets the fix", async () => {
  const { namespace } = await ownNamespace(cluster);
  await cluster.create(configMap(namespace, 'conf-7g2m4hk9bt', { mode: 'one' }, { [ROLLOUT]: namespace }));
  await expect
    .poll(async () =>
      (await cluster.events(namespace, 'conf-7g2m4hk9bt', 'Warning')).map(({ message }) => message),
    )
    .toEqual([expect.stringContaining('disableNameSuffixHash: true')]);
  expect((await cluster.get(RECORDS, namespace, 'configmap-conf-7g2m4hk9bt')).status.phase).toBe('Waiting');
});
