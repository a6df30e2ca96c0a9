import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { configOf, holdsFields, podSpec } from '../support/bindings.ts';
import { configMap, deployment, encoded, openCrd, secret, VERSIONED, workload } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

// No forwarder: each test delivers its own events, so it knows when the work is done.
const cluster = useCluster({
  controllers: false,
  crds: [openCrd('argoproj.io', 'Rollout', { version: 'v1alpha1' }), openCrd('example.com', 'Shop')],
});
const shop = { apiVersionKindMatcher: { apiVersion: 'example.com/v1', kind: 'Shop' } };
const config = {
  compat: ['reloader'],
  referrers: ['shops.example.com'],
  templateRules: [
    {
      resourceMatchers: [{ apiVersionKindMatcher: { apiVersion: 'v1', kind: 'ConfigMap' } }],
      affectedResources: {
        objectReferences: [
          { resourceMatchers: [shop], path: ['spec', 'tills', { allIndexes: true }], nameKey: 'config' },
        ],
      },
    },
  ],
};
let ripple: Ripple;
let proxy: ApiProxy;
beforeAll(async () => {
  proxy = await ApiProxy.start(cluster);
  ripple = await Ripple.start(proxy.kubeconfig, { forward: false, config });
});
afterAll(() => ripple?.stop().then(() => proxy.stop()));

const settle = (namespace) => ripple.sweep(['version', 'bind'], { namespace });
const web = (namespace, name = 'web') => cluster.get('deployments.apps', namespace, name);
const template = async (namespace, name = 'web') => (await web(namespace, name)).spec.template;
const warnings = async (namespace, name) =>
  (await cluster.events(namespace, name, 'Warning')).map(({ message }) => message);
const readsKey = (key) => ({
  container: { env: [{ name: 'X', valueFrom: { configMapKeyRef: { name: 'conf', key } } }] },
});

async function start(objectsIn, annotations = VERSIONED) {
  const namespace = await cluster.namespace();
  await cluster.create(configMap(namespace, 'conf', { a: '1', b: '1' }, annotations));
  for (const object of [objectsIn(namespace)].flat()) await cluster.create(object);
  await settle(namespace);
  return namespace;
}

async function edit(namespace, data = { a: String(Math.random()) }) {
  await cluster.patch('configmaps', namespace, 'conf', { data });
  await settle(namespace);
}

async function withOwnRipple(options, work) {
  const own = await Ripple.start(cluster.kubeconfig, { forward: false, ...options });
  await work(own).finally(() => own.stop());
}

describe('references', () => {
  const container = (name) => ({
    name,
    image: 'x',
    envFrom: [{ configMapRef: { name: 'conf' } }, { secretRef: { name: 'login' } }],
    env: [
      { name: 'A', valueFrom: { configMapKeyRef: { name: 'conf', key: 'a' } } },
      { name: 'B', valueFrom: { secretKeyRef: { name: 'login', key: 'a' } } },
    ],
  });
  const pod = {
    containers: [container('main')],
    initContainers: [container('init')],
    imagePullSecrets: [{ name: 'login' }],
    volumes: [
      { name: 'a', configMap: { name: 'conf' } },
      { name: 'b', secret: { secretName: 'login' } },
      { name: 'c', projected: { sources: [{ configMap: { name: 'conf' } }, { secret: { name: 'login' } }] } },
      { name: 'd', csi: { driver: 'example.com', nodePublishSecretRef: { name: 'login' } } },
      { name: 'e', azureFile: { secretName: 'login', shareName: 's' } },
      { name: 'f', rbd: { monitors: ['m'], image: 'i', secretRef: { name: 'login' } } },
    ],
  };
  const { spec } = workload('Deployment', '', 'user', { pod });
  const jobTemplate = { spec: { template: { spec: { ...pod, restartPolicy: 'Never' } } } };

  test.each([
    ['deployments.apps', { apiVersion: 'apps/v1', kind: 'Deployment', spec }, 15],
    ['statefulsets.apps', { apiVersion: 'apps/v1', kind: 'StatefulSet', spec }, 15],
    ['daemonsets.apps', { apiVersion: 'apps/v1', kind: 'DaemonSet', spec }, 15],
    [
      'cronjobs.batch',
      {
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        spec: { schedule: '* * * * *', suspend: true, jobTemplate },
      },
      15,
    ],
    [
      'rollouts.argoproj.io',
      {
        apiVersion: 'argoproj.io/v1alpha1',
        kind: 'Rollout',
        spec: { ...spec, fromTheFuture: { kept: true } },
      },
      15,
    ],
    [
      'serviceaccounts',
      {
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        imagePullSecrets: [{ name: 'login' }],
        secrets: [{ name: 'login' }],
      },
      2,
    ],
    [
      'ingresses.networking.k8s.io',
      {
        apiVersion: 'networking.k8s.io/v1',
        kind: 'Ingress',
        spec: { tls: [{ secretName: 'login' }], rules: [{ host: 'example.com' }] },
      },
      1,
    ],
    [
      'shops.example.com',
      {
        apiVersion: 'example.com/v1',
        kind: 'Shop',
        spec: { tills: [{ config: 'conf' }, { config: 'other' }, { config: 'conf' }] },
      },
      2,
    ],
  ])(
    'every reference of %s is bound in one write, and nothing else changes',
    async (resource, user, count) => {
      const namespace = await start((at) => secret(at, 'login', { a: '1' }, VERSIONED));
      const before = await cluster.create({ ...user, metadata: { namespace, name: 'user' } });
      await ripple.changed('bind', resource, { namespace, name: 'user', verb: 'create' });
      const after = await cluster.get(resource, namespace, 'user');
      const body = (object) =>
        JSON.stringify({ ...object, metadata: undefined }, (key, value) =>
          key === 'metadata' ? undefined : value,
        );
      expect(body(after).match(/-ver-1"/g)).toHaveLength(count);
      expect(JSON.parse(body(after).replaceAll('-ver-1', ''))).toEqual(JSON.parse(body(before)));
      expect(
        ripple.logs
          .filter(({ write }) => write === `patch ${resource}/${namespace}/user`)
          .map(({ message }) => message),
      ).toEqual([expect.stringContaining('is now'), expect.stringContaining('hand field ownership back')]);
      expect(await cluster.names('jobs.batch', namespace)).toEqual([]);
    },
  );

  test('only the workloads that read a changed key roll', async () => {
    const namespace = await start((at) => [
      workload('Deployment', at, 'web', readsKey('a')),
      workload('Deployment', at, 'mailer', readsKey('b')),
    ]);
    const before = await web(namespace);
    await edit(namespace, { b: '2' });
    expect(await web(namespace)).toEqual(before);
    expect(JSON.stringify(podSpec(await web(namespace, 'mailer')))).toContain('conf-ver-2');
    await edit(namespace, { a: '2' });
    expect(JSON.stringify(podSpec(await web(namespace)))).toContain('conf-ver-3');
  });

  test('a suffixed explicit ref on a workload rolls it; one to another namespace or to plain config stays', async () => {
    const refs = {
      'kapp.k14s.io/versioned-explicit-ref.conf':
        '\uFEFFapiVersion: v1\r\nkind: ConfigMap\r\nname: conf  \r\nnote: kept\r\n',
      'kapp.k14s.io/versioned-explicit-ref.far':
        '{apiVersion: v1, kind: ConfigMap, name: conf, namespace: elsewhere}',
      'kapp.k14s.io/versioned-explicit-ref.plain': '{apiVersion: v1, kind: ConfigMap, name: plain}',
    };
    const namespace = await start((at) => deployment(at, 'web', [], { annotations: refs }));
    const before = await template(namespace);
    await edit(namespace);
    expect((await web(namespace)).metadata.annotations).toMatchObject({
      ...refs,
      'kapp.k14s.io/versioned-explicit-ref.conf':
        'apiVersion: v1\nkind: ConfigMap\nname: conf-ver-2\nnote: kept\n',
    });
    expect(await template(namespace)).not.toEqual(before);
  });

  test.each([
    [{ 'kapp.k14s.io/versioned-explicit-ref': 'name: [conf' }, 'Write apiVersion, kind and name'],
    [{ 'kapp.k14s.io/versioned-explicit-ref': 'apiVersion: v1\nname: conf' }, 'kind: is missing'],
    [{ 'kube-ripple.dev/bind': 'always' }, 'set it to reference, restart or off'],
    [{ 'configmap.reloader.stakater.com/reload': 'conf(' }, 'not a regular expression'],
  ])('a bad annotation (%j) gives one Warning Event with the fix, and no guess', async (annotations, fix) => {
    const namespace = await start((at) => deployment(at, 'web', [], { annotations }));
    await edit(namespace);
    expect(await warnings(namespace, 'web')).toEqual([expect.stringContaining(fix)]);
    expect((await web(namespace)).metadata.generation).toBe(1);
  });

  test("an author's pin stays, and a forged or stale version is not followed", async () => {
    const namespace = await start((at) => deployment(at, 'web', ['conf']));
    await cluster.create(deployment(namespace, 'pinned', ['conf-ver-1']));
    await edit(namespace);
    const { metadata } = await cluster.get('configmaps', namespace, 'conf-ver-2');
    const labels = { ...metadata.labels, 'kube-ripple.dev/sequence': '9' };
    await cluster.create({
      ...configMap(namespace, '', { a: 'forged' }),
      immutable: true,
      metadata: { namespace, name: 'conf-ver-9', labels, annotations: metadata.annotations },
    });
    for (const name of ['conf-ver-9', 'conf-ver-1'])
      await ripple.changed('bind', 'configmaps', { namespace, name, verb: 'create' });
    expect([configOf(await web(namespace)), configOf(await web(namespace, 'pinned'))]).toEqual([
      ['conf-ver-2'],
      ['conf-ver-1'],
    ]);
  });

  test('a source that stops being versioned gets its workloads back; one that is deleted leaves them their version', async () => {
    const namespace = await start((at) => [
      configMap(at, 'gone', {}, VERSIONED),
      deployment(at, 'web', ['conf', 'gone']),
    ]);
    await cluster.delete('configmaps', namespace, 'gone');
    await cluster.patch('configmaps', namespace, 'conf', { metadata: { annotations: null } });
    await settle(namespace);
    expect(configOf(await web(namespace))).toEqual(['conf', 'gone-ver-1']);
  });

  test('a failed Job on an old version is never patched, and stays', async () => {
    const job = (at) => ({
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { namespace: at, name: 'migrate' },
      spec: jobTemplate.spec,
    });
    const namespace = await start((at) => [job(at), deployment(at, 'web', ['conf'])]);
    const before = await cluster.get('jobs.batch', namespace, 'migrate');
    await edit(namespace);
    expect(await cluster.get('jobs.batch', namespace, 'migrate')).toEqual(before);
    expect(configOf(await web(namespace))).toEqual(['conf-ver-2']);
  });

  test('replaying a create for every object of a settled namespace writes nothing', async () => {
    const namespace = await start((at) => [
      deployment(at, 'web', ['conf']),
      deployment(at, 'old', ['conf'], { annotations: { 'kube-ripple.dev/bind': 'restart' } }),
    ]);
    await edit(namespace);
    const before = proxy.writes.length;
    for (const resource of ['configmaps', 'deployments.apps']) {
      for (const name of await cluster.names(resource, namespace)) {
        for (const to of ['version', 'bind'])
          await ripple.changed(to, resource, { namespace, name, verb: 'create' });
      }
    }
    await settle(namespace);
    expect(proxy.writes.slice(before)).toEqual([]);
  });
});

describe('modes', () => {
  test.each([
    ['it asks for it', { annotations: { 'kube-ripple.dev/bind': ' Restart ' } }],
    [
      'Argo CD tracks it',
      { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:apps/Deployment:shop/web' } },
    ],
    ['Flux tracks it', { labels: { 'kustomize.toolkit.fluxcd.io/name': 'shop' } }],
  ])(
    'a workload keeps its names and restarts on a change when %s; first sight rolls nothing',
    async (_, options) => {
      const namespace = await start((at) => deployment(at, 'web', ['conf'], options));
      expect((await web(namespace)).metadata.generation).toBe(1);
      const templates = [await template(namespace)];
      for (const a of ['2', '1', '2'])
        templates.push(await edit(namespace, { a }).then(() => template(namespace)));
      expect(new Set(templates.map((one) => JSON.stringify(one))).size).toBe(4);
      expect(configOf(await web(namespace))).toEqual(['conf']);
    },
  );

  test.each([
    [{ 'reloader.stakater.com/auto': 'True' }, {}, ['conf'], true],
    [{ 'secret.reloader.stakater.com/auto': 'true' }, {}, ['conf'], false],
    [{ 'configmap.reloader.stakater.com/reload': 'other, co.f' }, {}, [], true],
    [{ 'configmap.reloader.stakater.com/reload': 'con' }, {}, ['conf'], false],
    [{ 'reloader.stakater.com/search': 'true' }, { 'reloader.stakater.com/match': 'true' }, ['conf'], true],
    [{ 'reloader.stakater.com/search': 'true' }, {}, ['conf'], false],
    [{ 'reloader.stakater.com/auto': 'true' }, { 'reloader.stakater.com/ignore': 'true' }, ['conf'], false],
    [
      { 'reloader.stakater.com/auto': 'true', 'configmaps.exclude.reloader.stakater.com/reload': 'conf' },
      {},
      ['conf'],
      false,
    ],
  ])(
    "Reloader's %j with %j on plain config, reading %j: restarts is %s",
    async (annotations, onConfig, reads, restarts) => {
      const namespace = await start((at) => deployment(at, 'web', reads, { annotations }), onConfig);
      expect((await web(namespace)).metadata.generation).toBe(1);
      await edit(namespace);
      expect((await web(namespace)).metadata.generation > 1).toBe(restarts);
    },
  );

  test('going from reference to restart rolls nothing, and the next change brings the plain name back', async () => {
    const namespace = await start((at) => deployment(at, 'web', ['conf']));
    const before = await template(namespace);
    await cluster.patch('deployments.apps', namespace, 'web', {
      metadata: { annotations: { 'reloader.stakater.com/auto': 'true' } },
    });
    await settle(namespace);
    expect(await template(namespace)).toEqual(before);
    await edit(namespace);
    const unbound = await template(namespace);
    expect(configOf(await web(namespace))).toEqual(['conf']);
    await edit(namespace);
    expect(await template(namespace)).not.toEqual(unbound);
  });

  test("under restart, a Secret's digest is salted: equal values leave different records", async () => {
    const options = {
      annotations: { 'kube-ripple.dev/bind': 'restart' },
      container: { envFrom: [{ secretRef: { name: 'login' } }] },
    };
    const labels = async () =>
      (
        await web(
          await start((at) => [secret(at, 'login', { a: 'hunter2' }), deployment(at, 'web', [], options)]),
        )
      ).metadata.labels;
    const [one, other] = [await labels(), await labels()];
    expect(Object.keys(one)).toEqual(Object.keys(other));
    expect(one).not.toEqual(other);
  });

  test('a workload that an operator owns is left alone, and told why', async () => {
    const annotations = { 'operator-sdk/primary-resource': 'hub/main' };
    const namespace = await start((at) => [
      deployment(at, 'web', ['conf'], { annotations }),
      deployment(at, 'off', ['conf'], { annotations: { 'kube-ripple.dev/bind': 'off' } }),
    ]);
    await edit(namespace);
    for (const name of ['web', 'off']) expect((await web(namespace, name)).metadata.generation).toBe(1);
    expect([await warnings(namespace, 'web'), await warnings(namespace, 'off')]).toEqual([
      [expect.stringContaining('hub/main owns it')],
      [],
    ]);
  });

  test.each([
    ['deployments.apps', 'web'],
    ['configmaps', 'conf'],
    ['namespaces', undefined],
  ])('a pause on %s stops the rollout until it ends', async (resource, name) => {
    const namespace = await start((at) => deployment(at, 'web', ['conf']));
    const pause = (value) =>
      cluster.patch(resource, ...[namespace, name ?? []].flat(), {
        metadata: { annotations: { 'kube-ripple.dev/paused': value } },
      });
    await pause('yes');
    await edit(namespace);
    expect(configOf(await web(namespace))).toEqual(['conf-ver-1']);
    await pause(null);
    for (const to of ['version', 'bind'])
      await ripple.changed(to, resource, name ? { namespace, name } : { name: namespace });
    expect(configOf(await web(namespace))).toEqual(['conf-ver-2']);
  });
});

describe('other writers', () => {
  test('a writer that keeps undoing the binding is named and left alone, until there is a new version', async () => {
    const namespace = await start(() => []);
    const sync = () =>
      cluster.apply(
        deployment(namespace, 'web', ['conf']),
        '--server-side',
        '--force-conflicts',
        '--field-manager=nightly-sync',
      );
    for (let round = 0; round < 7; round++) await sync().then(() => ripple.sweep('bind', { namespace }));
    expect(configOf(await web(namespace))).toEqual(['conf']);
    expect(await cluster.events(namespace, 'web', 'Normal')).toHaveLength(5);
    expect((await warnings(namespace, 'web')).sort()).toEqual([
      expect.stringMatching(/^its manifest was applied again.*rolls twice/),
      expect.stringMatching(/^nightly-sync keeps undoing.*restart/),
    ]);
    await edit(namespace);
    expect(configOf(await web(namespace))).toEqual(['conf-ver-2']);
  });

  test('after a crash between the two patches, the next event hands ownership back', async () => {
    const namespace = await start(() => []);
    const apply = () => cluster.apply(deployment(namespace, 'web', ['conf']), '--server-side');
    await apply();
    proxy.intercept = ({ method, body }) => method === 'PATCH' && body.includes('managedFields') && 'reset';
    const { status } = await ripple
      .changed('bind', 'deployments.apps', { namespace, name: 'web' })
      .finally(() => (proxy.intercept = undefined));
    expect([status, holdsFields(await web(namespace))]).toEqual([500, true]);
    await expect(apply()).rejects.toThrow('conflict');
    await ripple.changed('bind', 'deployments.apps', { namespace, name: 'web' });
    await apply();
    expect(holdsFields(await web(namespace))).toBe(false);
  });
});

describe('pacing', () => {
  const both = (at) => [
    secret(at, 'login', { a: '1' }, VERSIONED),
    deployment(at, 'web', [], {
      container: { envFrom: [{ configMapRef: { name: 'conf' } }, { secretRef: { name: 'login' } }] },
    }),
  ];
  const rollouts = async (namespace) =>
    (await cluster.events(namespace, 'web'))
      .filter(({ message }) => message.includes('ver-2'))
      .map(({ message }) => message);

  /** Runs `during` while bind waits out its first window, between its first look and its second. */
  async function duringTheWindow(namespace, during) {
    const own = await ApiProxy.start(cluster);
    const slow = await Ripple.start(own.kubeconfig, { forward: false, config: { settle: '300ms' } });
    let looks = 0;
    own.intercept = async ({ path }) =>
      path.endsWith('/deployments') && ++looks === 2 ? during(slow) : undefined;
    await slow.changed('bind', 'configmaps', { namespace, name: 'conf-ver-2' }).catch(() => undefined);
    await slow.stop();
    own.stop();
  }

  test('two edits inside the settle window make one rollout', async () => {
    const namespace = await start(both);
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await ripple.sweep('version', { namespace });
    await duringTheWindow(namespace, async () => {
      await cluster.patch('secrets', namespace, 'login', { data: encoded({ a: '2' }) });
      await ripple.sweep('version', { namespace });
    });
    expect(await rollouts(namespace)).toEqual([expect.stringMatching(/conf-ver-2.*login-ver-2/)]);
  });

  test('a crash inside the settle window loses nothing and leaves nothing paused', async () => {
    const namespace = await start(both);
    const before = await web(namespace);
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await ripple.sweep('version', { namespace });
    await duringTheWindow(namespace, (slow) => slow.stop());
    expect(await web(namespace)).toEqual(before);
    await ripple.changed('bind', 'configmaps', { namespace, name: 'conf-ver-2' });
    expect(await rollouts(namespace)).toHaveLength(1);
  });

  test('one event rolls no more workloads at once than the cap, even on two instances, and then the rest', async () => {
    const namespace = await start(() => []);
    for (const name of 'abcde') await cluster.create(deployment(namespace, name, ['conf']));
    const bound = async () =>
      (await cluster.list('deployments.apps', namespace)).filter((one) => configOf(one)[0] === 'conf-ver-1')
        .length;
    await withOwnRipple(
      { config: { maxRollouts: 2, rolloutInterval: '1h', deadline: '3s' } },
      async (own) => {
        const answers = await Promise.all(
          [1, 2].map(() => own.changed('bind', 'configmaps', { namespace, name: 'conf' })),
        );
        expect([answers.map(({ status }) => status), await bound()]).toEqual([[500, 500], 2]);
      },
    );
    await withOwnRipple({ config: { maxRollouts: 2, rolloutInterval: '200ms' } }, (own) =>
      own.changed('bind', 'configmaps', { namespace, name: 'conf' }),
    );
    expect(await bound()).toBe(5);
  });
});
