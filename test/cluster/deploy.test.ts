import { describe, expect, test } from 'vitest';
import { listApps } from '../../shared/deploy/app/record.ts';
import { ApiProxy } from '../support/api-proxy.ts';
import { appOn } from '../support/apps.ts';
import { scratchFile } from '../support/commands.ts';
import { image, KEEP_ORIGINAL } from '../support/deploys.ts';
import { configMap, deployment, encoded, openCrd, secret, VERSIONED, workload } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster();
const _ = undefined;
const flags = (value, annotations = VERSIONED) => configMap(_, 'flags', { value }, annotations);
const podOf = (object) => object.spec.template.spec;
const configNames = async (ns) =>
  (await cluster.names('configmaps', ns)).filter((name) => !name.startsWith('kube-'));

const newApp = (defaults) => appOn(cluster, defaults);

function job(command) {
  const spec = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'migrate:1', command }] };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'migrate', annotations: VERSIONED },
    spec: { template: { spec } },
  };
}

const explicitRef = (name, suffix = '') => ({
  [`kapp.k14s.io/versioned-explicit-ref${suffix}`]: `apiVersion: v1\nkind: ConfigMap\nname: ${name}\n`,
});

describe("kapp's annotations", () => {
  test('config is versioned and bound, a change moves every reference, and a repeat writes nothing (cases 1 to 3)', async () => {
    const { ns, run } = await newApp();
    const initContainers = [
      { name: 'init', image: 'init:1', envFrom: [{ configMapRef: { name: 'flags' } }] },
    ];
    const web = deployment(_, 'web', ['flags'], {
      pod: { initContainers, volumes: [{ name: 'creds', secret: { secretName: 'creds' } }] },
    });
    const app = (value) => [web, flags(value), secret(_, 'creds', { value }, VERSIONED)];
    const references = async () =>
      JSON.stringify(podOf(await cluster.get('deployments.apps', ns, 'web')))
        .match(/(flags|creds)-ver-\d/g)
        .sort();

    expect(await run(app('a'))).toEqual([
      'create ConfigMap/flags-ver-1',
      'create Deployment/web',
      'create Secret/creds-ver-1',
    ]);
    expect(await references()).toEqual(['creds-ver-1', 'flags-ver-1', 'flags-ver-1']);
    await expect.poll(() => cluster.names('replicasets.apps', ns)).toHaveLength(1);
    expect(await run(app('b'))).toEqual([
      'create ConfigMap/flags-ver-2',
      'create Secret/creds-ver-2',
      'update Deployment/web',
    ]);
    expect(await references()).toEqual(['creds-ver-2', 'flags-ver-2', 'flags-ver-2']);
    expect(await cluster.get('configmaps', ns, 'flags-ver-1')).toMatchObject({
      immutable: true,
      data: { value: 'a' },
    });

    const proxy = await ApiProxy.start(cluster);
    await expect.poll(() => run(app('b'), { kubeconfig: proxy.kubeconfig })).toEqual([]);
    proxy.stop();
    expect(proxy.writes.filter(({ url }) => !url.includes('dryRun=All'))).toEqual([]);
  });

  test('the plain object goes unless keep-original is set, and versions go with their annotation (cases 4 to 7)', async () => {
    const { run } = await newApp();
    const both = { ...VERSIONED, ...KEEP_ORIGINAL };
    await run(flags('a', {}));
    expect(await run(flags('a'))).toEqual(['create ConfigMap/flags-ver-1', 'delete ConfigMap/flags']);
    expect(await run(flags('a', both))).toEqual(['create ConfigMap/flags', 'create ConfigMap/flags-ver-2']);
    expect(await run(flags('a'))).toEqual(['create ConfigMap/flags-ver-3', 'delete ConfigMap/flags']);
    await run(flags('a', both));
    expect(await run(flags('b', both))).toEqual(['create ConfigMap/flags-ver-5', 'update ConfigMap/flags']);
    expect(await run(flags('b', {}))).toEqual([
      ...[1, 2, 3, 4, 5].map((n) => `delete ConfigMap/flags-ver-${n}`),
      'update ConfigMap/flags',
    ]);
  });

  test('a plain object from kubectl gives way to its version only with --adopt (case 4)', async () => {
    const { ns, run } = await newApp();
    await cluster.create(configMap(ns, 'flags', { value: 'a' }, VERSIONED));
    expect(await run(flags('a'))).toEqual(['create ConfigMap/flags-ver-1']);
    expect(await run(flags('a'), { adopt: true })).toEqual(['delete ConfigMap/flags']);
  });

  test('a versioned Job runs again only when it changes (case 8)', async () => {
    const { ns, run } = await newApp();
    expect(await run(job(['false']))).toEqual(['create Job/migrate-ver-1']);
    await run(job(['false']));
    expect(await cluster.names('jobs.batch', ns)).toEqual(['migrate-ver-1']);
    expect(await run(job(['true']))).toEqual(['create Job/migrate-ver-2']);
  });

  test('a CRD comes before its objects, and their explicit refs follow the version (case 9)', async () => {
    const { ns, run } = await newApp();
    const gadget = (name, annotations) => ({
      apiVersion: 'refs.example.com/v1',
      kind: 'Gadget',
      metadata: { name, annotations },
    });
    const rest = [
      gadget('x', explicitRef('flags')),
      gadget('y', explicitRef('flags', '.second')),
      gadget('z', explicitRef('plain')),
      configMap(_, 'plain'),
      openCrd('refs.example.com', 'Gadget'),
    ];
    await run([...rest, flags('a')]);
    expect(await run([...rest, flags('b')])).toEqual([
      'create ConfigMap/flags-ver-2',
      'update Gadget/x',
      'update Gadget/y',
    ]);
    expect((await cluster.get('gadgets.refs.example.com', ns, 'x')).metadata.annotations).toMatchObject(
      explicitRef('flags-ver-2'),
    );
  });

  test('null lists beside a versioned ConfigMap are no obstacle (case 10)', async () => {
    const { run } = await newApp();
    const web = deployment(_, 'web', [], { container: { envFrom: null }, pod: { initContainers: null } });
    expect(await run([web, flags('a')])).toEqual(['create ConfigMap/flags-ver-1', 'create Deployment/web']);
  });

  test('versions beyond num-versions go, but not one that a kept ReplicaSet names', async () => {
    const { ns, run } = await newApp();
    const kept = (value) => flags(value, { ...VERSIONED, 'kapp.k14s.io/num-versions': '2' });
    await run([kept('a'), deployment(_, 'web', ['flags'])]);
    await expect.poll(() => cluster.names('replicasets.apps', ns)).toHaveLength(1);
    for (const value of 'bcd') await run([kept(value), deployment(_, 'web')]);
    expect(await configNames(ns)).toEqual(['flags-ver-1', 'flags-ver-3', 'flags-ver-4']);
    await expect(run(flags('e', { ...VERSIONED, 'kapp.k14s.io/num-versions': '0' }))).rejects.toThrow(
      'num-versions: must be a whole number',
    );
  });

  test('stringData and data make the same version, and a key that leaves stringData leaves the Secret', async () => {
    const { ns, run } = await newApp();
    const plain = (name, stringData, annotations) => ({ ...secret(_, name, {}, annotations), stringData });
    await run([plain('creds', { a: '1' }, VERSIONED), plain('login', { a: '1', b: '2' })]);
    expect(await run([secret(_, 'creds', { a: '1' }, VERSIONED), plain('login', { a: '1' })])).toEqual([
      'update Secret/login',
    ]);
    expect((await cluster.get('secrets', ns, 'login')).data).toEqual(encoded({ a: '1' }));
  });
});

describe("Spinnaker's defaults", () => {
  test('content that comes back reuses its version, which is then not pruned (case 12)', async () => {
    const { ns, result } = await newApp({ scheme: 'spinnaker' });
    for (const value of 'zab') await result(flags(value, {}));
    const { artifacts } = await result(flags('a', { 'strategy.spinnaker.io/max-version-history': '1' }));
    expect(artifacts).toEqual([
      { type: 'kubernetes/configMap', name: 'flags', location: ns, version: 'v001', reference: 'flags-v001' },
    ]);
    expect(await configNames(ns)).toEqual(['flags-v001']);
  });

  test('every deploy gets its own ReplicaSet, and the autoscaler follows it (case 21)', async () => {
    const { ns, run } = await newApp({ scheme: 'spinnaker' });
    const spec = {
      maxReplicas: 2,
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web' },
    };
    const app = [
      { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', metadata: { name: 'web' }, spec },
      workload('ReplicaSet', _, 'web'),
    ];
    expect(await run(app)).toContain('create ReplicaSet/web-v000');
    expect(await run(app)).toEqual(['create ReplicaSet/web-v001', 'update HorizontalPodAutoscaler/web']);
    expect(
      (await cluster.get('horizontalpodautoscalers.autoscaling', ns, 'web')).spec.scaleTargetRef.name,
    ).toBe('web-v001');
  });

  test('versioned "false" or junk means no, and a junk history means no limit (case 22)', async () => {
    const { ns, run } = await newApp({ scheme: 'spinnaker' });
    const app = (value) => [
      configMap(_, 'off', {}, { 'strategy.spinnaker.io/versioned': 'false' }),
      configMap(_, 'unsure', {}, { 'strategy.spinnaker.io/versioned': 'maybe' }),
      flags(value, { 'strategy.spinnaker.io/max-version-history': 'lots' }),
    ];
    for (const value of 'ab') await run(app(value));
    expect(await configNames(ns)).toEqual(['flags-v000', 'flags-v001', 'off', 'unsure']);
  });
});

describe('only what is ours', () => {
  test("a person's object is taken only with --adopt, and another app's only by its annotation", async () => {
    const { ns, run } = await newApp();
    await cluster.create(configMap(ns, 'flags', { value: 'theirs' }));
    await expect(run([configMap(_, 'first'), flags('a', {})])).rejects.toThrow('pass --adopt');
    expect(await configNames(ns)).toEqual(['flags']);
    expect(await run(flags('a', {}), { adopt: true })).toEqual(['update ConfigMap/flags']);
    await expect(run(flags('b', {}), { name: 'next', adopt: true })).rejects.toThrow(
      `belongs to the app ${ns}/shop`,
    );
    await cluster.patch('configmaps', ns, 'flags', {
      metadata: { annotations: { 'kube-ripple.dev/adopt-by': `${ns}/next` } },
    });
    expect(await run(flags('b', {}), { name: 'next' })).toEqual(['update ConfigMap/flags']);
    expect(await run(_)).toEqual([]);
    expect((await listApps(cluster.live, ns)).map(({ app }) => app.name)).toEqual(['next']);
  });

  test("the event functions' versions are never taken, and numbering goes on above them", async () => {
    const { ns, run } = await newApp();
    await cluster.create({
      ...flags('x'),
      metadata: { namespace: ns, name: 'flags-ver-3', labels: { 'kube-ripple.dev/version-of': 'flags' } },
    });
    await expect(run(configMap(_, 'flags-ver-3'), { adopt: true })).rejects.toThrow('event functions');
    expect(await run(flags('a'))).toEqual(['create ConfigMap/flags-ver-4']);
    await run(_);
    expect(await configNames(ns)).toEqual(['flags-ver-3']);
  });

  test('an object that copies the labels and annotations of ours is not pruned', async () => {
    const { ns, run } = await newApp();
    await run(flags('a', {}));
    const { labels, annotations } = (await cluster.get('configmaps', ns, 'flags')).metadata;
    await cluster.create({ ...flags('a'), metadata: { namespace: ns, name: 'copy', labels, annotations } });
    expect(await run(secret(_, 'other'))).toEqual(['create Secret/other', 'delete ConfigMap/flags']);
  });

  test('an object that appears between the plan and the write is not overwritten', async () => {
    const { ns, run } = await newApp();
    const review = () => cluster.create(configMap(ns, 'flags', { value: 'theirs' }));
    await expect(run(flags('a', {}), { review })).rejects.toThrow("is not this app's");
    expect((await cluster.get('configmaps', ns, 'flags')).data).toEqual({ value: 'theirs' });
  });

  test('Namespaces, CRDs and claims are deleted only with --prune-data', async () => {
    const { ns, run } = await newApp();
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const holders = [
      'CustomResourceDefinition/boxs.data.example.com',
      `Namespace/${ns}-b`,
      'PersistentVolumeClaim/disk',
    ];
    await run([
      configMap(`${ns}-b`, 'inside'),
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: `${ns}-b` } },
      { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'disk' }, spec },
      openCrd('data.example.com', 'Box'),
    ]);
    expect(await run(_)).toEqual(['delete ConfigMap/inside', ...holders.map((one) => `keep ${one}`)]);
    expect(await run(_, { pruneData: true })).toEqual(holders.map((one) => `delete ${one}`));
  });

  test('an app can make its own namespace', async () => {
    const { ns, run } = await newApp();
    const app = { name: 'shop', namespace: `${ns}-new` };
    await run([flags('a'), { apiVersion: 'v1', kind: 'Namespace', metadata: { name: app.namespace } }], {
      app,
    });
    expect(await configNames(app.namespace)).toEqual(['flags-ver-1']);
  });

  test("deleting an app takes the versions that its own Pods use, and spares those that another's use", async () => {
    const { ns, run } = await newApp();
    await run([flags('a'), configMap(_, 'shared', {}, VERSIONED), deployment(_, 'web', ['flags'])]);
    await cluster.create(deployment(ns, 'neighbour', ['shared-ver-1']));
    await expect.poll(() => cluster.names('pods', ns)).toHaveLength(2);
    expect(await run(_)).toEqual([
      'delete ConfigMap/flags-ver-1',
      'delete Deployment/web',
      'keep ConfigMap/shared-ver-1',
    ]);
  });
});

describe('faults', () => {
  const misspelt = deployment(_, 'web', [], { container: { imagePulPolicy: 'Always' } });
  test.each([
    [
      'an unbound required artifact',
      deployment(_, 'web'),
      { requiredArtifacts: [image('cart', 'cart:2')] },
      'no field took the required docker/image cart',
    ],
    ['an unknown field', misspelt, {}, /app.yaml: document 2: Deployment .*imagePulPolicy/],
    ['an invalid value', deployment(_, 'web', [], { container: { name: 'Main' } }), {}, 'containers[0].name'],
    [
      'an unknown kind',
      { ...flags('a'), kind: 'ConfigMapp' },
      {},
      'document 2: kind: the cluster serves no ConfigMapp',
    ],
    ['a missing namespace', configMap('nowhere', 'lost'), {}, 'there is no namespace nowhere'],
    ['one object written twice', flags('b'), {}, 'is also in app.yaml: document 1'],
    [
      'a number in a Secret',
      { ...secret(_, 'pin'), stringData: { pin: 1234 } },
      {},
      /stringData.pin: must be text; put it in quotes$/,
    ],
    [
      "a manifest named as an app's record",
      configMap(_, 'kube-ripple-app.other'),
      {},
      'kept for the records',
    ],
  ])('%s fails before anything is written', async (_name, manifest, options, message) => {
    const { ns, run } = await newApp();
    const failure = run([flags('a'), manifest], options);
    await expect(failure).rejects.toThrow(message);
    await expect(failure).rejects.toMatchObject({ name: 'InputError' });
    expect(await cluster.names('configmaps', ns, 'kube-ripple.dev/app')).toEqual([]);
  });

  test('empty manifests delete nothing', async () => {
    const { ns, run } = await newApp();
    await run(flags('a'));
    await expect(run('# nothing\n---\n')).rejects.toThrow('hold no objects');
    expect(await configNames(ns)).toEqual(['flags-ver-1']);
  });

  test('after a failed write no workload rolls and nothing is pruned, and the next deploy cleans up', async () => {
    const { ns, run } = await newApp();
    await run(configMap(_, 'old'));
    const proxy = await ApiProxy.start(cluster);
    proxy.intercept = ({ url }) => (url.includes('/flags-ver-1?') && !url.includes('dryRun') ? 503 : _);
    const app = [flags('a'), secret(_, 'stray'), deployment(_, 'web', ['flags'])];
    await expect(run(app, { kubeconfig: proxy.kubeconfig })).rejects.toThrow('cannot create ConfigMap');
    proxy.stop();
    expect([await configNames(ns), await cluster.names('deployments.apps', ns)]).toEqual([['old'], []]);
    expect(await run(configMap(_, 'old'))).toEqual(['delete Secret/stray']);
  });

  test('a deploy whose answers are all lost once still ends', async () => {
    const { ns, run } = await newApp();
    const proxy = await ApiProxy.start(cluster);
    const seen = new Set();
    proxy.intercept = ({ method, url, body }) => {
      const first = method !== 'GET' && !seen.has(url + body);
      seen.add(url + body);
      return first ? 'lose-answer' : _;
    };
    await run(flags('a'), { kubeconfig: proxy.kubeconfig });
    proxy.stop();
    expect((await listApps(cluster.live, ns))[0].state.phase).toBe('deployed');
    expect(await configNames(ns)).toEqual(['flags-ver-1']);
  });

  test('a version is kept, and the deploy goes on, if its users may not be listed', async () => {
    const { run } = await newApp();
    const only = (value) => flags(value, { ...VERSIONED, 'kapp.k14s.io/num-versions': '1' });
    await run(only('a'));
    const proxy = await ApiProxy.start(cluster);
    proxy.intercept = ({ path }) => (path.endsWith('/pods') ? 403 : _);
    const changes = await run(only('b'), { kubeconfig: proxy.kubeconfig }).finally(() => proxy.stop());
    expect(changes).toEqual(['create ConfigMap/flags-ver-2', 'keep ConfigMap/flags-ver-1']);
  });

  test('a deploy that is slow keeps its lock, so one that waits for it never writes in between', async () => {
    const { ns, run } = await newApp();
    const proxy = await ApiProxy.start(cluster);
    const renewals = () =>
      proxy.writes.filter(({ path, status }) => path.endsWith('/kube-ripple-app.shop') && status === 200);
    let second;
    proxy.intercept = async ({ url }) => {
      if (!url.includes('/flags?') || !url.includes('force') || url.includes('dryRun')) return;
      await cluster.patch('configmaps', ns, 'kube-ripple-app.shop', { metadata: { labels: { team: 'a' } } });
      second = run(flags('second', {}));
      await expect.poll(renewals).not.toHaveLength(0);
    };
    await run(flags('first', {}), { kubeconfig: proxy.kubeconfig }).finally(() => proxy.stop());
    expect(await second).toEqual(['update ConfigMap/flags']);
    expect((await cluster.get('configmaps', ns, 'flags')).data).toEqual({ value: 'second' });
  });

  test('what a controller writes while the plan is made does not count as a change', async () => {
    const { ns, run } = await newApp();
    await run(flags('a', {}));
    const proxy = await ApiProxy.start(cluster);
    const annotate = () =>
      cluster.patch('configmaps', ns, 'flags', { metadata: { annotations: { seen: 'yes' } } });
    proxy.intercept = ({ url }) => url.includes('dryRun') && annotate();
    expect(await run(flags('a', {}), { kubeconfig: proxy.kubeconfig }).finally(() => proxy.stop())).toEqual(
      [],
    );
  });

  test('every character reaches the cluster as it was written', async () => {
    const { ns, run } = await newApp();
    const value = 'a \u2028 b\u0085c\u007f\u009f\ufeff\uffff\u0000 é 😀 \\/ \t\r\n';
    await run(flags(value));
    expect((await cluster.get('configmaps', ns, 'flags-ver-1')).data).toEqual({ value });
    expect(await run(flags(value))).toEqual([]);
  });

  test('a hand edit is put right, and fields that others added stay', async () => {
    const { ns, run } = await newApp();
    await run(flags('a', {}));
    await cluster.patch('configmaps', ns, 'flags', { data: { value: 'edited', extra: '1' } });
    expect(await run(flags('a', {}))).toEqual(['update ConfigMap/flags']);
    expect((await cluster.get('configmaps', ns, 'flags')).data).toEqual({ value: 'a', extra: '1' });
  });
});

describe('the command', () => {
  test('it shows a table, and writes only after a yes', async () => {
    const { ns, command } = await newApp();
    const [dry, no, silent] = await Promise.all([
      command(flags('a'), ['--dry-run']),
      command(flags('a'), [], 'n\n'),
      command(flags('a'), []),
    ]);
    expect([dry.code, no.code, silent.code]).toEqual([0, 1, 1]);
    expect(dry.stdout).toMatch(new RegExp(`create +${ns} +ConfigMap +flags-ver-1\n\n1 create, 0 update`));
    expect(silent.stderr).toContain('pass -y');
    expect(await cluster.names('configmaps', ns, 'kube-ripple.dev/app')).toEqual([]);
    expect((await command(flags('a'), [], 'y\n')).code).toBe(0);
    expect(await configNames(ns)).toEqual(['flags-ver-1']);
    expect((await command(_, ['--delete', '-y'])).code).toBe(0);
    expect(await cluster.names('configmaps', ns, 'kube-ripple.dev/app')).toEqual([]);
  });

  test("a diff shows config changes and which Secret keys change, never their values nor kubectl's copy", async () => {
    const { ns, run, command } = await newApp();
    await cluster.apply({
      ...secret(ns, 'login'),
      stringData: { user: 'same-value', password: 'old-value' },
    });
    await run(flags('a'));
    const login = { ...secret(_, 'login'), stringData: { user: 'same-value', password: 'new-value' } };
    const { stdout, stderr } = await command(
      [flags('b'), login, secret(_, 'fresh', { key: 'new-value' })],
      ['--diff', '--dry-run', '--adopt'],
    );
    expect(stdout).toContain('-  value: a\n+  value: b');
    expect(stdout).toContain('-  password: (hidden, old)\n+  password: (hidden, new)\n   user: (hidden)');
    const values = { a: 'same-value', b: 'old-value', c: 'new-value' };
    for (const value of [values, encoded(values)].flatMap(Object.values))
      expect(stdout + stderr).not.toContain(value);
  });

  test('its output artifacts feed the next deploy and render unchanged', async () => {
    const { ns, command } = await newApp();
    const { stdout } = await command(flags('a'), ['-y', '-o', 'json']);
    const web = scratchFile('web.yaml', deployment(_, 'web', ['flags']));
    const rest = ['-n', ns, '-f', web, '--required-artifacts', '-'];
    expect((await cluster.cli(['render', ...rest], { input: stdout })).stdout).toContain('name: flags-ver-1');
    expect((await cluster.cli(['deploy', '-a', 'web', '-y', ...rest], { input: stdout })).code).toBe(0);
    expect(podOf(await cluster.get('deployments.apps', ns, 'web')).containers[0].envFrom).toEqual([
      { configMapRef: { name: 'flags-ver-1' } },
    ]);
  });
});

test('YAML reads here as it does in the real kubectl', async () => {
  const scalars =
    `0644 0o17 0x1F 0X1f 0b11 -017 +12 089 1_000 1e3 1.5E-2 .5 1. 12e4567 e5 . _1 1.2.3 22:22 2030-01-31 2030-01-31T12:00:00Z
    yes No ON y N True tRUE ~ null Null = 0x 0_8`.split(/\s+/);
  const text = `apiVersion: example.com/v1
kind: Probe
metadata: {name: probe}
spec:
  scalars:
${scalars.map((scalar) => `    - ${scalar}`).join('\n')}
  tagged: [!!str 12, !!int "12", !!binary aGk=, !other 12, "yes"]
  keys: {on: 1, 0x10: 2, 1.5: 3, twice: 1, twice: 2}
  base: &base {a: 1, b: 1}
  more: &more {b: 2, c: 2}
  merged: {<<: [*base, *more], a: 3}
  mergedLate: {a: 3, <<: *base}
  flush: [
  "a",
"b"
]
  quoted: "one
  two"
  folded: >-
    one
    two
`;
  const theirs = JSON.parse(
    await cluster.kubectl(['label', '--local', '-f', '-', 'a=b', '-o', 'json'], text),
  );
  const ours = JSON.parse((await cluster.cli(['render', '-o', 'json'], { input: text })).stdout);
  expect(ours.items[0].spec).toEqual(theirs.spec);
});
