import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { appOn } from '../support/apps.ts';
import { changesOf, image, kapp } from '../support/deploys.ts';
import { renderChart } from '../support/helm.ts';
import { configMap, deployment, encoded, openCrd, secret, VERSIONED, workload } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ node: true, crds: [openCrd('waits.example.com', 'Database')] });
const _ = undefined;
const newApp = (defaults) => appOn(cluster, defaults);
const flags = (value, annotations = VERSIONED) => configMap(_, 'flags', { value }, annotations);
const web = (container = {}, annotations = _) => deployment(_, 'web', [], { container, annotations });
const withSpec = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });
const inNamespace = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
const env = (...names) => ({ env: names.map((name) => ({ name, value: '1' })) });
const liveWeb = (ns) => cluster.get('deployments.apps', ns, 'web');
const mainOf = async (ns) => (await liveWeb(ns)).spec.template.spec.containers[0];
const phaseOf = async (ns) =>
  JSON.parse((await cluster.get('configmaps', ns, 'kube-ripple-app.shop'))?.data['record.json'] ?? '{}')
    .phase;
const configNames = async (ns) =>
  (await cluster.names('configmaps', ns)).filter((name) => !name.startsWith('kube-'));

const job = (tag, annotations) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'migrate', annotations },
  spec: {
    backoffLimit: 0,
    template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: `migrate:${tag}` }] } },
  },
});
const service = (selector, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'web' },
  spec: { selector, ports: [{ port: 80 }], ...spec },
});
const database = (annotations) => ({
  apiVersion: 'waits.example.com/v1',
  kind: 'Database',
  metadata: { name: 'main', annotations },
});
const DATABASE_RULES = {
  apiVersion: 'kapp.k14s.io/v1alpha1',
  kind: 'Config',
  waitRules: [
    {
      resourceMatchers: [{ apiVersionKindMatcher: { apiVersion: 'waits.example.com/v1', kind: 'Database' } }],
      conditionMatchers: [{ type: 'Up', status: 'True', success: true }],
    },
  ],
};
const databaseIsUp = (ns) =>
  cluster.patch('databases.waits.example.com', ns, 'main/status', {
    status: { conditions: [{ type: 'Up', status: 'True' }] },
  });

/** Leaves these objects, and a record, with the marks that kapp gives them. */
async function deployAsKapp(ns, name, objects) {
  const scope = kapp({ app: '1700000000' });
  const labels = { ...scope, ...kapp({ association: 'v1.abc' }) };
  for (const object of structuredClone(objects)) {
    const { apiVersion, kind, metadata, spec } = object;
    const group = apiVersion === 'v1' ? '' : apiVersion.split('/')[0];
    const identity = `v1;${ns}/${group}/${kind}/${metadata.name};${apiVersion}`;
    Object.assign(spec?.selector?.matchLabels ?? spec?.selector ?? {}, scope);
    for (const template of [spec?.template ?? [], spec?.volumeClaimTemplates ?? []].flat())
      template.metadata = { ...template.metadata, labels: { ...template.metadata?.labels, ...labels } };
    const annotations = { ...metadata.annotations, ...kapp({ identity, original: JSON.stringify(object) }) };
    await cluster.create({ ...object, metadata: { ...metadata, namespace: ns, labels, annotations } });
  }
  const spec = {
    labelValue: '1700000000',
    lastChange: { namespaces: [ns] },
    usedGVs: [{ Group: '', Version: 'v1' }],
    usedGKs: [{ Group: '', Kind: 'Secret' }],
  };
  const record = configMap(ns, name, { spec: JSON.stringify(spec) });
  await cluster.create({ ...record, metadata: { ...record.metadata, labels: kapp({ 'is-app': '' }) } });
}

describe('taking over', () => {
  const claims = [
    {
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    },
  ];
  const store = withSpec(workload('StatefulSet', _, 'store'), { volumeClaimTemplates: claims });
  const version = (number, value) => configMap(_, `flags-ver-${number}`, { value }, VERSIONED);
  const ref = (name) =>
    kapp({ 'versioned-explicit-ref': `apiVersion: v1\nkind: ConfigMap\nname: ${name}\n` });
  const reader = (name) => deployment(_, 'web', [name], { annotations: ref(name) });

  test('from kapp no template changes, its versions keep their numbers, and nothing is left for kapp to find', async () => {
    const { ns, run } = await newApp();
    const versionedJob = job('1', VERSIONED);
    const same = [store, database(), service({ app: 'web' })];
    await deployAsKapp(ns, 'shop', [
      ...[version(3, 'a'), version(4, 'b'), reader('flags-ver-4'), secret(_, 'dropped'), ...same],
      { ...versionedJob, metadata: { ...versionedJob.metadata, name: 'migrate-ver-2' } },
    ]);
    const specs = async () =>
      (
        await Promise.all(
          ['deployments.apps', 'statefulsets.apps', 'services', 'jobs.batch'].map((kind) =>
            cluster.list(kind, ns),
          ),
        )
      )
        .flat()
        .map(({ spec }) => spec);
    const before = await specs();
    const app = (value) => [flags(value), reader('flags'), versionedJob, ...same];
    expect(await run(app('b'), { adopt: true })).toEqual([
      'delete ConfigMap/shop',
      'delete Secret/dropped',
      'update ConfigMap/flags-ver-3',
      'update ConfigMap/flags-ver-4',
      'update Database/main',
      'update Deployment/web',
      'update Job/migrate-ver-2',
      'update Service/web',
      'update StatefulSet/store',
    ]);
    expect(await specs()).toEqual(before);
    for (const kind of ['configmaps', 'deployments.apps', 'statefulsets.apps', 'services', 'jobs.batch'])
      expect(await cluster.names(kind, ns, 'kapp.k14s.io/app')).toEqual([]);
    await expect.poll(() => run(app('b'))).toEqual([]);
    expect(await run(app('c'))).toEqual(['create ConfigMap/flags-ver-5', 'update Deployment/web']);
    await run(_);
    expect(await configNames(ns)).toEqual([]);
  });

  test("a Service that keeps kapp's selector still finds a workload that is renamed", async () => {
    const { ns, run } = await newApp();
    await deployAsKapp(ns, 'shop', [web(), service({ app: 'web' })]);
    await run([web(), service({ app: 'web' })], { adopt: true });
    await run([{ ...web(), metadata: { name: 'next' } }, service({ app: 'web' })]);
    const { selector } = (await cluster.get('services', ns, 'web')).spec;
    expect(selector).toHaveProperty(['kapp.k14s.io/app']);
    expect((await cluster.get('deployments.apps', ns, 'next')).spec.template.metadata.labels).toEqual(
      selector,
    );
  });

  test('a kapp app of another name keeps its record and what was not taken', async () => {
    const { ns, result } = await newApp();
    await deployAsKapp(ns, 'everything', [flags('a', {}), secret(_, 'theirs')]);
    const answer = await result(flags('a', {}), { adopt: true });
    expect(changesOf(answer)).toEqual(['update ConfigMap/flags']);
    expect(answer.warnings).toEqual([expect.stringContaining(`app everything keeps Secret ${ns}/theirs`)]);
  });

  test("what our manifest drops leaves an adopted object in one rollout, the rest is reported, and an autoscaler's replicas stay", async () => {
    const { ns, run, result } = await newApp();
    const probe = { livenessProbe: { httpGet: { port: 80 } } };
    const first = withSpec(web({ ...env('KEPT', 'DROPPED'), ...probe }), { replicas: 2 });
    await cluster.apply(inNamespace(ns, first));
    expect((await result(first, { adopt: true })).warnings).toEqual([]);
    await cluster.kubectl(`set env -n ${ns} deployment/web BY_HAND=1`);
    await cluster.patch('deployments.apps', ns, 'web/scale', { spec: { replicas: 3 } });
    const { generation } = (await liveWeb(ns)).metadata;
    const second = web(env('KEPT'));
    expect(await run(second)).toEqual(['update Deployment/web']);
    expect(await liveWeb(ns)).toMatchObject({
      metadata: { generation: generation + 1 },
      spec: { replicas: 3 },
    });
    expect(await mainOf(ns)).toMatchObject(env('KEPT', 'BY_HAND'));
    expect(await mainOf(ns)).not.toHaveProperty('livenessProbe');
    const again = await result(second);
    expect(changesOf(again)).toEqual([]);
    expect(again.warnings).toEqual([
      expect.stringContaining('containers.main.env.BY_HAND (by kubectl-set);'),
    ]);
  });
});

describe('strategies', () => {
  const uidOf = async (ns) => (await cluster.get('jobs.batch', ns, 'migrate')).metadata.uid;

  test('a changed Job is refused by field and cause, and with a strategy it is replaced after the question', async () => {
    const { ns, run, command } = await newApp();
    await run(job('1'));
    await expect(run(job('2'))).rejects.toThrow(
      /is invalid: spec.template: field is immutable; to replace it, annotate it with/,
    );
    const [fallback, uid] = [kapp({ 'update-strategy': 'fallback-on-replace' }), await uidOf(ns)];
    expect(await run(job('1', fallback))).toEqual(['update Job/migrate']);
    await expect(run(withSpec(job('2', fallback), { backoffLimit: -1 }))).rejects.toThrow(
      'spec.backoffLimit',
    );
    expect((await command(job('2', fallback), [], 'n\n')).stdout).toMatch(/replace +\S+ +Job +migrate/);
    expect(await uidOf(ns)).toBe(uid);
    expect(await run(job('2', fallback))).toEqual(['replace Job/migrate']);
    expect(await uidOf(ns)).not.toBe(uid);
  });

  test("always-replace replaces what has changed, and Spinnaker's recreate in every deploy", async () => {
    const { run } = await newApp();
    const app = (value) => [
      flags(value, kapp({ 'update-strategy': 'always-replace' })),
      job('1', { 'strategy.spinnaker.io/recreate': 'True' }),
    ];
    await run(app('a'));
    expect(await run(app('a'))).toEqual(['replace Job/migrate']);
    expect(await run(app('b'))).toEqual(['replace ConfigMap/flags', 'replace Job/migrate']);
  });

  test('a claim is replaced only with --prune-data, and only once it is gone', async () => {
    const { ns, run, result } = await newApp();
    const claim = (mode) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'disk', annotations: kapp({ 'update-strategy': 'fallback-on-replace' }) },
      spec: { accessModes: [mode], resources: { requests: { storage: '1Gi' } } },
    });
    const finalizers = (list) =>
      cluster.patch('persistentvolumeclaims', ns, 'disk', { metadata: { finalizers: list } });
    await run(claim('ReadWriteOnce'));
    await finalizers(['example.com/hold']);
    await expect(run(claim('ReadWriteMany'))).rejects.toThrow('would be replaced, and it holds data');
    const pass = () => result(claim('ReadWriteMany'), { pruneData: true, id: 'one' });
    expect((await pass()).waitingFor).toEqual([`PersistentVolumeClaim ${ns}/disk: it is being deleted`]);
    expect((await pass()).status).toBe('waiting');
    await finalizers(null);
    expect((await pass()).status).toBe('deployed');
    expect((await cluster.get('persistentvolumeclaims', ns, 'disk')).spec.accessModes).toEqual([
      'ReadWriteMany',
    ]);
  });

  test('a placeholder never overwrites the real key, adopted or ours, and a noop object is never made', async () => {
    const { ns, run } = await newApp();
    const skipped = (name) => secret(_, name, { key: 'placeholder' }, kapp({ 'update-strategy': 'skip' }));
    const app = [skipped('ours'), skipped('theirs'), flags('a', kapp({ noop: '' }))];
    await cluster.create(secret(ns, 'theirs', { key: 'real' }));
    await run(app, { adopt: true });
    await cluster.patch('secrets', ns, 'ours', { data: encoded({ key: 'real' }) });
    expect(await run(app)).toEqual(['skip ConfigMap/flags', 'skip Secret/ours', 'skip Secret/theirs']);
    expect((await cluster.list('secrets', ns)).map(({ data }) => data)).toEqual(
      Array(2).fill(encoded({ key: 'real' })),
    );
    expect(await configNames(ns)).toEqual([]);
  });

  test('an object marked exists holds workloads back until another makes it, and is never ours', async () => {
    const { ns, run, result } = await newApp();
    const pass = () => result([flags('ours', kapp({ exists: '' })), web()], { id: 'one' });
    expect((await pass()).waitingFor).toEqual([`ConfigMap ${ns}/flags: it does not exist yet`]);
    expect(await liveWeb(ns)).toBeUndefined();
    await cluster.create(configMap(ns, 'flags', { value: 'theirs' }));
    expect((await pass()).status).toBe('deployed');
    expect(await run(_)).toEqual(['delete Deployment/web']);
    expect((await cluster.get('configmaps', ns, 'flags')).data).toEqual({ value: 'theirs' });
  });

  test('create-strategy updates what is there already, but not for the function', async () => {
    const { ns, run } = await newApp();
    await cluster.create(configMap(ns, 'flags'));
    const manifest = flags('a', kapp({ 'create-strategy': 'fallback-on-update' }));
    await expect(run(manifest, { sentAt: Date.now() })).rejects.toThrow("is not this app's");
    expect(await run(manifest)).toEqual(['update ConfigMap/flags']);
  });

  test("Spinnaker's replace drops what others added, and use-source-capacity keeps the replicas", async () => {
    const { ns, run } = await newApp();
    const annotations = {
      'strategy.spinnaker.io/replace': 'true',
      'strategy.spinnaker.io/use-source-capacity': 'true',
    };
    const manifest = withSpec(web(env('KEPT'), annotations), { replicas: 1 });
    await run(manifest);
    await cluster.kubectl(`set env -n ${ns} deployment/web BY_HAND=1`);
    await cluster.patch('deployments.apps', ns, 'web/scale', { spec: { replicas: 2 } });
    expect(await run(manifest)).toEqual(['update Deployment/web']);
    expect([(await mainOf(ns)).env, (await liveWeb(ns)).spec.replicas]).toEqual([env('KEPT').env, 2]);
    await expect.poll(() => run(manifest)).toEqual([]);
  });
});

describe('everyday manifests', () => {
  test('an aggregated ClusterRole keeps the rules that it was given', async () => {
    const { ns, run } = await newApp();
    const aggregationRule = {
      clusterRoleSelectors: [{ matchLabels: { 'kubernetes.io/bootstrapping': 'rbac-defaults' } }],
    };
    const role = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: ns },
      aggregationRule,
      rules: [],
    };
    await run(role);
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
    await cluster.patch('clusterroles.rbac.authorization.k8s.io', ns, { rules });
    await expect.poll(() => run(role)).toEqual([]);
    expect((await cluster.get('clusterroles.rbac.authorization.k8s.io', ns)).rules).not.toHaveLength(0);
  });

  test('a Deployment can change to Recreate, and a StatefulSet to OnDelete', async () => {
    const { ns, run } = await newApp();
    const store = workload('StatefulSet', _, 'store');
    await run([web(), store]);
    const changed = [
      withSpec(web(), { strategy: { type: 'Recreate' } }),
      withSpec(store, { updateStrategy: { type: 'OnDelete' } }),
    ];
    expect(await run(changed)).toEqual(['update Deployment/web', 'update StatefulSet/store']);
    expect((await liveWeb(ns)).spec.strategy).toEqual({ type: 'Recreate' });
    await expect.poll(() => run(changed)).toEqual([]);
  });

  test('a variable listed twice and a port with two names are stored as written, and can change and go', async () => {
    const { ns, run } = await newApp();
    const ports = ['http', 'metrics'].map((name) => ({ name, containerPort: 80 }));
    for (const container of [
      { ...env('A', 'B', 'A'), ports },
      { ...env('A', 'A', 'C'), ports, args: ['-v'] },
      env('C'),
    ]) {
      expect(await run(web(container))).toHaveLength(1);
      const { env: variables, ports: named, args } = await mainOf(ns);
      expect([variables, named?.length, args]).toEqual([
        container.env,
        container.ports?.length,
        container.args,
      ]);
      await expect.poll(() => run(web(container))).toEqual([]);
    }
  });

  test('what is ignored is told even when the deploy fails, and --strict stops at it', async () => {
    const { ns, command } = await newApp();
    const balanced = web({}, { 'traffic.spinnaker.io/load-balancers': '["service web"]' });
    const [failed, strict] = await Promise.all([
      command([balanced, configMap('nowhere', 'lost')], ['-y']),
      command(balanced, ['-y', '--strict']),
    ]);
    for (const { code, stderr } of [failed, strict])
      expect([code, stderr]).toEqual([2, expect.stringContaining('load-balancers is not supported')]);
    expect(await liveWeb(ns)).toBeUndefined();
  });
});

describe('order', () => {
  const migration = (tag) =>
    job(tag, kapp({ 'change-group': 'migrations', 'update-strategy': 'fallback-on-replace' }));
  const after = (tag) =>
    web({ image: `web:${tag}` }, kapp({ 'change-rule': 'upsert after upserting migrations' }));

  test('a Deployment is written only when its migration has finished, and never after a failed one', async () => {
    const { ns, result, command } = await newApp();
    expect((await result([after('0'), migration('hang')])).status).toBe('waiting');
    expect(await liveWeb(ns)).toBeUndefined();
    expect((await command([after('1'), migration('1')], ['-y'])).stderr).toContain(
      `Job ${ns}/migrate: it is complete`,
    );
    const { code, stderr } = await command([after('2'), migration('crash')], ['-y']);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/error: Job .* last in Pod migrate-/)]);
    expect((await mainOf(ns)).image).toBe('web:1');
  });

  test('deletes follow their rules too: one waits until the other is gone', async () => {
    const { ns, run, result } = await newApp();
    const held = {
      name: 'main',
      finalizers: ['example.com/operator'],
      annotations: kapp({ 'change-group': 'data' }),
    };
    await run([
      { ...database(), metadata: held },
      flags('a', {}),
      web({}, kapp({ 'change-rule': 'delete after deleting data' })),
    ]);
    const pass = () => result(_, { id: 'one' });
    expect([(await pass()).status, (await pass()).status]).toEqual(['waiting', 'waiting']);
    expect([await configNames(ns), await cluster.names('deployments.apps', ns)]).toEqual([
      ['flags'],
      ['web'],
    ]);
    await cluster.patch('databases.waits.example.com', ns, 'main', { metadata: { finalizers: null } });
    expect((await pass()).status).toBe('deleted');
    expect([await configNames(ns), await cluster.names('deployments.apps', ns)]).toEqual([[], []]);
  });
});

describe('waiting', () => {
  const app = (value) => [flags(value), deployment(_, 'web', ['flags'])];

  test('a failure names the Pod and prunes nothing, and a rollback goes past it to the last good deploy', async () => {
    const { ns, command } = await newApp();
    const good = await command([...app('a'), configMap(_, 'old')], ['-y', '--wait']);
    expect([good.code, good.stderr]).toEqual([
      0,
      expect.stringMatching(/ready +Deployment \S+: its pods are ready/),
    ]);
    const { template } = (await liveWeb(ns)).spec;
    const bad = await command(app('crash'), ['-y', '--wait']);
    expect([bad.code, bad.stderr]).toEqual([
      1,
      expect.stringMatching(/error: .*Pod web-\S+ is in CrashLoopBackOff/),
    ]);
    const worse = [
      flags('a'),
      deployment(_, 'web', ['flags'], { container: { image: 'web:crash', ...env('NEW') } }),
      secret(_, 'new'),
    ];
    const undone = await command(worse, ['-y', '--rollback-on-failure']);
    expect([undone.code, undone.stderr]).toEqual([
      1,
      expect.stringContaining('CrashLoopBackOff\nRolled back to the last good'),
    ]);
    expect((await liveWeb(ns)).spec.template).toEqual(template);
    expect(await configNames(ns)).toContain('old');
    expect((await command(app('b'), ['-y', '--wait'])).code).toBe(0);
    expect(await configNames(ns)).not.toContain('old');
    expect(await cluster.names('secrets', ns)).toEqual([]);
  });

  test('a timeout names what is not ready, and a first deploy is not rolled back into nothing', async () => {
    const { ns, command } = await newApp();
    const { code, stderr } = await command(app('hang'), ['-y', '--rollback-on-failure', '--timeout=1s']);
    expect([code, stderr]).toEqual([3, expect.stringMatching(/not ready:\nDeployment .*\nNot rolled back/)]);
    expect(await liveWeb(ns)).toBeDefined();
  });

  test('a deploy that waits holds no lock, and a newer one ends it', async () => {
    const { ns, run, command } = await newApp();
    const waiter = command([database(), DATABASE_RULES], ['-y', '--wait']);
    await expect.poll(() => phaseOf(ns)).toBe('waiting');
    await run(flags('a'));
    expect(await waiter).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/came while this one waited|was deleted/),
    });
    expect(await cluster.names('databases.waits.example.com', ns)).toEqual([]);
  });
});

describe('the function, under the role that the chart gives it', () => {
  async function served(config = {}) {
    const ns = await cluster.namespace('served');
    const home = 'kube-ripple';
    const objects = await renderChart({
      deploy: { namespaces: [ns], kinds: ['databases.waits.example.com'] },
    });
    const access = objects.filter(
      ({ kind, metadata }) => /Role|ServiceAccount/.test(kind) && metadata.name.includes('deploy'),
    );
    await cluster.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: home } }, ...access]);
    const ripple = await Ripple.start(await cluster.kubeconfigOf(home, 'kube-ripple-deploy'), {
      config: { deployNamespaces: [ns], timers: true, ...config },
      forward: false,
      args: ['--functions=deploy'],
    });
    onTestFinished(() => ripple.stop());
    const send = (id, data) =>
      ripple.send(
        'deploy',
        'dev.kube-ripple.deploy.requested',
        { app: 'shop', namespace: ns, ...data },
        { 'ce-id': id },
      );
    return { ns, ripple, send };
  }
  const gated = [
    database(kapp({ 'change-group': 'data' })),
    DATABASE_RULES,
    web({}, kapp({ 'change-rule': 'upsert after upserting data' })),
  ];

  test('it answers at once, goes on by its timers, rolls back, and gives a repeat the same verdict', async () => {
    const { ns, ripple, send } = await served();
    const first = { manifests: [...gated, flags('a'), service({ app: 'web' }), job('1')], wait: true };
    expect((await send('one', first)).body).toMatchObject({
      status: 'waiting',
      waitingFor: expect.arrayContaining([`Database ${ns}/main: it has no condition Up=True`]),
    });
    await databaseIsUp(ns);
    await expect.poll(() => phaseOf(ns)).toBe('deployed');
    expect((await send('one', first)).body.status).toBe('duplicate');

    const second = {
      ...first,
      rollbackOnFailure: true,
      artifacts: [image('example.com/app', 'example.com/app:crash')],
    };
    await send('two', second);
    await expect
      .poll(() => cluster.events(ns, 'kube-ripple-app.shop', 'Warning'))
      .toMatchObject([{ reason: 'DeployFailed' }]);
    expect((await send('two', second)).body.error).toMatch(/CrashLoopBackOff\nRolled back to/);
    expect((await mainOf(ns)).image).toBe('example.com/app:1');

    await send('three', { delete: true, wait: true });
    await expect.poll(() => phaseOf(ns)).toBe('deleted');
    await expect.poll(() => cluster.names('secrets', ns)).toEqual([]);
    expect([await configNames(ns), ripple.logs.filter(({ message }) => /forbidden/.test(message))]).toEqual([
      [],
      [],
    ]);
  });

  test('a waiting request that somebody has edited in the cluster is not carried out', async () => {
    const { ns, ripple, send } = await served();
    await send('one', { manifests: gated });
    const [{ metadata, data }] = await cluster.list('secrets', ns);
    const [[key, value]] = Object.entries(data);
    const edited = gzipSync(gunzipSync(Buffer.from(value, 'base64')).toString().replace('app:1', 'app:2'));
    await cluster.patch('secrets', ns, metadata.name, { data: { [key]: edited.toString('base64') } });
    const timer = () => ripple.changed('deploy', 'secrets', { namespace: ns, name: metadata.name });
    expect((await timer()).status).toBe(204);
    await databaseIsUp(ns);
    await timer();
    expect((await liveWeb(ns))?.spec.template.spec.containers[0].image).not.toBe('example.com/app:2');
  });

  test('with no timers it asks for the request again, and goes on from where it was', async () => {
    const { ns, send } = await served({ timers: false });
    expect((await send('one', { manifests: gated })).status).toBe(500);
    await databaseIsUp(ns);
    expect(changesOf((await send('one', { manifests: gated })).body)).toEqual(['create Deployment/web']);
  });
});
