import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { readStamp } from '../../shared/workloads/marks.ts';
import { ensureTools } from '../../infra/local/tools.ts';
import { HELM } from '../../infra/local/toolsets.ts';
import { configOf, holdsFields, podSpec, replicaSetsOf } from '../support/bindings.ts';
import { configMap, deployment, secret, VERSIONED, workload } from '../support/objects.ts';
import { helmIn } from '../support/own-config.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster();
const web = (namespace, resource = 'deployments.apps') => cluster.get(resource, namespace, 'web');
const replicaSets = async (namespace) => (await replicaSetsOf(cluster, namespace, 'web')).length;
const variables = (object) =>
  Object.fromEntries(
    (podSpec(object).containers[0].env ?? []).map(({ name, value, valueFrom }) => [
      name,
      value ?? `${valueFrom.configMapKeyRef.name}:${valueFrom.configMapKeyRef.key}`,
    ]),
  );
const fromKey = (key) => [{ name: 'LEVEL', valueFrom: { configMapKeyRef: { name: 'conf', key } } }];

/** An app whose Deployment names config in an atomic list, an atomic map, a volume and a list merged by name. */
function app(
  namespace,
  { value = '1', image = 'example.com/web:1', env = fromKey('a'), pullSecrets = ['pull'] } = {},
) {
  const pod = {
    volumes: [{ name: 'conf', configMap: { name: 'conf' } }],
    imagePullSecrets: [...pullSecrets, 'other'].map((name) => ({ name })),
  };
  return [
    configMap(namespace, 'conf', { a: value, b: 'b' }, VERSIONED),
    secret(namespace, 'pull', { a: '1' }, VERSIONED),
    deployment(namespace, 'web', ['conf'], { container: { image, env }, pod }),
  ];
}

const helm = (namespace, args, objects = undefined) => helmIn(cluster, namespace, args, objects);

const APPLIERS = {
  'kubectl apply': (namespace, options) => cluster.apply(app(namespace, options)),
  'kubectl apply --server-side': (namespace, options) =>
    cluster.apply(app(namespace, options), '--server-side'),
  'helm upgrade': (namespace, options) =>
    helm(namespace, ['upgrade', '--install', 'app'], app(namespace, options)),
};

describe.each([
  ['without admit', []],
  ['with admit', ['--admit']],
])('%s', (_, args) => {
  const admits = args.length > 0;
  let ripple: Ripple;
  beforeAll(async () => {
    await ensureTools(HELM);
    ripple = await Ripple.start(cluster.kubeconfig, { args, forward: false });
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', {}, VERSIONED));
    const probe = async () =>
      configOf(
        JSON.parse(
          await cluster.apply(deployment(namespace, 'web', ['conf']), '--dry-run=server', '-o', 'json'),
        ),
      );
    await vi.waitFor(async () => expect(await probe()).toEqual([admits ? 'conf-ver-1' : 'conf']), 60_000);
  });
  afterAll(() => ripple?.stop('SIGTERM'));

  /** Lets the functions catch up between two runs of a tool, as `settle` has them do, and checks the result. */
  async function boundTo(namespace, version, resource = undefined) {
    await ripple.sweep(['version', 'bind'], { namespace });
    const object = await web(namespace, resource);
    expect([configOf(object), holdsFields(object)]).toEqual([[version], false]);
    expect(JSON.stringify(podSpec(object))).not.toContain('pull-ver-');
    return object;
  }

  test.each(Object.keys(APPLIERS))(
    '%s keeps working through re-applies, upgrades and removed references',
    async (tool) => {
      const namespace = await cluster.namespace();
      const apply = (options) => APPLIERS[tool](namespace, options);
      await apply();
      const first = await boundTo(namespace, 'conf-ver-1');
      const counts = [await replicaSets(namespace)];

      await apply();
      const again = await boundTo(namespace, 'conf-ver-1');
      expect(again.spec).toEqual(first.spec);
      counts.push(await replicaSets(namespace));

      const upgrade = { value: '2', image: 'example.com/web:2' };
      await apply(upgrade);
      const upgraded = await boundTo(namespace, 'conf-ver-2');
      expect(podSpec(upgraded).imagePullSecrets).toEqual([{ name: 'pull' }, { name: 'other' }]);
      counts.push(await replicaSets(namespace));
      if (admits) expect(counts).toEqual([1, 1, 2]);
      else expect(counts[0]).toBeLessThanOrEqual(2);

      // An edit behind the tool's back, so that bind itself re-points and must hand back.
      await cluster.patch('configmaps', namespace, 'conf', { data: { extra: 'yes' } });
      await boundTo(namespace, 'conf-ver-3');
      await apply({ ...upgrade, env: fromKey('b') });
      expect(variables(await boundTo(namespace, 'conf-ver-3'))).toEqual({ LEVEL: 'conf-ver-3:b' });
      await apply({ ...upgrade, env: [{ name: 'LEVEL', value: 'fixed' }] });
      expect(variables(await boundTo(namespace, 'conf-ver-3'))).toEqual({ LEVEL: 'fixed' });
      await apply(upgrade);
      await boundTo(namespace, 'conf-ver-3');
      await apply({ ...upgrade, env: [], pullSecrets: [] });
      const stripped = await boundTo(namespace, 'conf-ver-3');
      expect(variables(stripped)).toEqual({});
      expect(podSpec(stripped).imagePullSecrets).toEqual([{ name: 'other' }]);
    },
  );

  test('helm rollback succeeds, and the workload gets the old content', async () => {
    const namespace = await cluster.namespace();
    await APPLIERS['helm upgrade'](namespace);
    await boundTo(namespace, 'conf-ver-1');
    await APPLIERS['helm upgrade'](namespace, { value: '2' });
    await boundTo(namespace, 'conf-ver-2');
    await helm(namespace, ['rollback', 'app', '1']);
    await boundTo(namespace, 'conf-ver-3');
    expect((await cluster.get('configmaps', namespace, 'conf-ver-3')).data.a).toBe('1');
  });

  test.each([
    ['Deployment', 'deployments.apps', 'replicasets.apps'],
    ['StatefulSet', 'statefulsets.apps', 'controllerrevisions.apps'],
    ['DaemonSet', 'daemonsets.apps', 'controllerrevisions.apps'],
  ])(
    'an undo of a %s stays through sweeps and re-applies, until there is new content',
    async (kind, resource, revisions) => {
      const namespace = await cluster.namespace();
      const apply = () =>
        cluster.apply(
          workload(kind, namespace, 'web', { container: { envFrom: [{ configMapRef: { name: 'conf' } }] } }),
        );
      const edit = async (a, version) => {
        await cluster.apply(configMap(namespace, 'conf', { a }, VERSIONED));
        await boundTo(namespace, version, resource);
        await expect
          .poll(async () => JSON.stringify(await cluster.list(revisions, namespace)))
          .toContain(version);
      };
      await apply();
      await edit('1', 'conf-ver-1');
      await edit('2', 'conf-ver-2');
      await cluster.kubectl(`rollout undo ${resource}/web -n ${namespace}`);
      await ripple.sweep(['version', 'bind'], { namespace });
      expect(configOf(await web(namespace, resource))).toEqual(['conf-ver-1']);
      await apply();
      await ripple.sweep('bind', { namespace });
      expect(configOf(await web(namespace, resource))).toEqual(['conf-ver-1']);
      await edit('3', 'conf-ver-3');
    },
  );

  test('kube-ripple rollback holds every workload at a version, through edits, until resume', async () => {
    const namespace = await cluster.namespace();
    const ok = async (line) =>
      expect(await cluster.cli(`${line} -n ${namespace}`)).toMatchObject({ code: 0 });
    for (const value of ['1', '2', '3']) {
      await cluster.apply(app(namespace, { value }));
      await boundTo(namespace, `conf-ver-${value}`);
    }
    await ok('rollback configmap/conf');
    await boundTo(namespace, 'conf-ver-2');
    await ok('rollback configmap/conf --to 1');
    await boundTo(namespace, 'conf-ver-1');
    await cluster.apply(app(namespace, { value: '4' }));
    await ripple.sweep(['version', 'bind'], { namespace });
    expect(configOf(await web(namespace))).toEqual(['conf-ver-1']);
    expect(await cluster.cli(`rollback configmap/conf --to 9 -n ${namespace}`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('its versions are: 3, 2, 1'),
    });
    await ok('resume configmap/conf');
    await boundTo(namespace, 'conf-ver-4');
  });
});

describe('admit alone', () => {
  let ripple: Ripple;
  const job = (namespace) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { namespace, generateName: 'migrate-' },
    spec: {
      suspend: true,
      template: { spec: { ...podSpec(deployment(namespace, 'x', ['conf'])), restartPolicy: 'Never' } },
    },
  });
  const withSource = async () => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    return namespace;
  };
  const stampOfNewJob = async (namespace) => Object.values(readStamp(await cluster.create(job(namespace))));
  beforeAll(async () => {
    ripple = await Ripple.start(cluster.kubeconfig, { args: ['--admit'], forward: false });
    const namespace = await withSource();
    await vi.waitFor(async () => expect(await stampOfNewJob(namespace)).toEqual(['conf-ver-1']), 60_000);
  });
  afterAll(() => ripple?.stop());

  test('a Job and a bare Pod are bound as they are created, to a version that is made first', async () => {
    const namespace = await withSource();
    expect(await stampOfNewJob(namespace)).toEqual(['conf-ver-1']);
    await ripple.sweep(['version', 'bind'], { namespace });
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await expect.poll(() => cluster.get('serviceaccounts', namespace, 'default')).toBeDefined();
    const pod = await cluster.create({
      ...job(namespace),
      apiVersion: 'v1',
      kind: 'Pod',
      spec: podSpec(job(namespace)),
    });
    expect(configOf({ spec: { template: pod } })).toEqual(['conf-ver-2']);
  });

  test('a dry run shows the binding and makes no version', async () => {
    const namespace = await withSource();
    const shown = await cluster.apply(
      deployment(namespace, 'web', ['conf']),
      '--dry-run=server',
      '-o',
      'json',
    );
    expect(configOf(JSON.parse(shown))).toEqual(['conf-ver-1']);
    expect(await cluster.names('configmaps', namespace)).toEqual(['conf']);
  });

  test('kubectl replace of an unchanged manifest rolls nothing', async () => {
    const namespace = await withSource();
    const before = await cluster.create(deployment(namespace, 'web', ['conf']));
    await cluster.kubectl('replace -f -', JSON.stringify(deployment(namespace, 'web', ['conf'])));
    expect((await web(namespace)).spec).toEqual(before.spec);
  });

  test("bind's patch hands ownership back in the same write, so no apply can come between", async () => {
    const namespace = await withSource();
    await cluster.apply(deployment(namespace, 'web', ['conf']), '--server-side');
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await ripple.sweep(['version', 'bind'], { namespace });
    const object = await web(namespace);
    expect([configOf(object), holdsFields(object)]).toEqual([['conf-ver-2'], false]);
    expect(ripple.logs.filter(({ message }) => message.includes(`${namespace}/web: hand field`))).toEqual([]);
  });

  test('under restart, new config and a new image together make one rollout', async () => {
    const namespace = await withSource();
    const sync = (image) =>
      cluster.apply(
        deployment(namespace, 'web', ['conf'], {
          container: { image },
          annotations: { 'kube-ripple.dev/bind': 'restart' },
        }),
      );
    await sync('web:1');
    await replicaSets(namespace);
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await sync('web:2');
    await ripple.sweep(['version', 'bind'], { namespace });
    expect(await replicaSets(namespace)).toBe(2);
  });

  test('when it is down, writes go through and bind catches up', async () => {
    const namespace = await withSource();
    await ripple.stop('SIGKILL');
    expect(await cluster.names('mutatingwebhookconfigurations.admissionregistration.k8s.io')).toEqual([
      'kube-ripple',
    ]);
    expect(configOf(await cluster.create(deployment(namespace, 'web', ['conf'])))).toEqual(['conf']);
    ripple = await Ripple.start(cluster.kubeconfig, { config: { namespaces: [namespace] } });
    await expect.poll(async () => configOf(await web(namespace))).toEqual(['conf-ver-1']);
  });
});
