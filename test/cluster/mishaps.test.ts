import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { contentOf } from '../../shared/kube/objects/content.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import { ApiProxy } from '../support/api-proxy.ts';
import { artifact, ARTIFACTS } from '../support/artifacts.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { configMap, deployment, encoded, openCrd, secret, VERSIONED, workload } from '../support/objects.ts';
import { RCM, replicatedConfigMap } from '../support/replication.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({
  controllers: false,
  crds: [openCrd('argoproj.io', 'Rollout', { version: 'v1alpha1' })],
});
const TO = 'kube-ripple.dev/replicate-to';
const RESTART = { 'kube-ripple.dev/bind': 'restart' };
let proxy: ApiProxy;
let ripple: Ripple;
beforeAll(async () => {
  proxy = await ApiProxy.start(cluster);
  ripple = await Ripple.start(proxy.kubeconfig, {
    forward: false,
    config: { trustedSources: ['hub-*'], trustedImageSources: ['hub-*'], compat: ['reloader'] },
  });
});
afterEach(() => void (proxy.intercept = proxy.onAnswered = undefined));
afterAll(() => ripple?.stop().then(() => proxy.stop()));

const settle = (namespace) => ripple.sweep(['replicate', 'version', 'bind'], { namespace });
const reasons = async (namespace, name, type = 'Warning') =>
  (await cluster.events(namespace, name, type)).map(({ reason }) => reason);
const replace = (object) => cluster.kubectl('replace -f -', JSON.stringify(object));

async function copied(source = (hub, to) => secret(hub, 'login', { a: '1' }, to)) {
  const [hub, shop] = [await cluster.namespace('hub'), await cluster.namespace('shop')];
  await cluster.create(source(hub, { [TO]: shop }));
  await settle(hub);
  return { hub, shop };
}

describe('doubt never deletes', () => {
  test("sweep uses the functions' settings, and where it finds none it deletes nothing", async () => {
    const { hub, shop } = await copied();
    const pinned = { name: 'example.com/app', reference: 'example.com/app:2' };
    await cluster.create(artifact(hub, 'app', pinned, { [TO]: shop }));
    for (const namespace of [hub, hub, shop]) await settle(namespace);
    expect(await cluster.names(ARTIFACTS, shop)).toEqual(['app']);
    expect(await cluster.cli(`sweep -n ${shop}`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('no writes'),
    });
    await cluster.delete('configmaps', 'kube-public', 'kube-ripple-settings');
    await cluster.delete(ARTIFACTS, hub, 'app');
    await cluster.delete(ARTIFACTS, shop, 'app');
    await cluster.patch('namespaces', shop, {
      metadata: { annotations: { 'kube-ripple.dev/accept-from': '' } },
    });
    expect((await cluster.cli(`sweep -n ${shop}`)).stderr).toContain('1 deletion left out');
    const oneSetting = await cluster.cli(`sweep -n ${shop} --grace=1m`, {
      env: { RIPPLE_MAX_ROLLOUTS: '2' },
    });
    expect(oneSetting.stderr).toContain('1 deletion left out');
    expect(await cluster.names('secrets', shop)).toEqual(['login']);
  });

  test('a replace that drops the annotations keeps the copies and warns; removing the annotation withdraws them, with an Event', async () => {
    const { hub, shop } = await copied();
    await replace(secret(hub, 'login', { a: '2' }));
    await settle(hub);
    expect([await cluster.names('secrets', shop), await reasons(hub, 'login')]).toEqual([
      ['login'],
      ['CopiesOrphaned'],
    ]);
    for (const value of [shop, null]) {
      await cluster.patch('secrets', hub, 'login', { metadata: { annotations: { [TO]: value } } });
      await settle(hub);
    }
    expect([await cluster.names('secrets', shop), await reasons(shop, 'login', 'Normal')]).toEqual([
      [],
      ['CopyDeleted'],
    ]);
  });

  test('a kind that cannot be listed holds up only itself', async () => {
    const namespace = await cluster.namespace();
    await cluster.apply([
      configMap(namespace, 'conf', { a: '1' }, VERSIONED),
      deployment(namespace, 'web', ['conf']),
    ]);
    proxy.intercept = ({ path }) => (path.endsWith('/ingresses') ? 403 : undefined);
    for (const to of ['version', 'bind']) await ripple.changed(to, 'configmaps', { namespace, name: 'conf' });
    expect(configOf(await cluster.get('deployments.apps', namespace, 'web'))).toEqual(['conf-ver-1']);
    expect(await reasons('default', namespace)).toEqual(['Unreadable']);
  });
});

describe('what rollback and pause have set outlives a replace', () => {
  const [HOLD, PAUSED] = ['kube-ripple.dev/hold', 'kube-ripple.dev/paused'];
  const annotationsOf = async (...at) => (await cluster.get(...at)).metadata.annotations ?? {};

  test('a held source stays held, for its copies too, until its hold is removed', async () => {
    const manifest = (hub, to, a = '1') => configMap(hub, 'conf', { a }, { ...to, ...VERSIONED });
    const { hub, shop } = await copied(manifest);
    const copy = async () => (await cluster.get('configmaps', shop, 'conf')).data.a;
    await cluster.patch('configmaps', hub, 'conf', { data: { a: 'bad' } });
    await settle(hub);
    await cluster.cli(`rollback cm/conf -n ${hub}`);
    await replace(configMap(hub, 'conf', { a: 'bad' }, { [TO]: shop }));
    await ripple.sweep('replicate', { namespace: hub });
    expect(await copy()).toBe('1');
    await settle(hub);
    expect(await annotationsOf('configmaps', hub, 'conf')).toMatchObject({
      ...VERSIONED,
      [HOLD]: 'conf-ver-1',
    });
    expect([await copy(), await reasons(hub, 'conf')]).toEqual(['1', ['Reinstated']]);

    await cluster.patch('configmaps', hub, 'conf', { metadata: { annotations: { [HOLD]: null } } });
    await settle(hub);
    await replace(manifest(hub, { [TO]: shop }, '3'));
    await settle(hub);
    expect(await copy()).toBe('3');
  });

  test('a paused workload, Artifact, Namespace and ReplicatedConfigMap stay paused, until resume', async () => {
    const namespace = await cluster.namespace();
    const manifests = {
      'deployments.apps': deployment(namespace, 'web', ['conf']),
      [ARTIFACTS]: artifact(namespace, 'app', { name: 'example.com/app', reference: 'example.com/app:2' }),
      namespaces: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      [RCM]: replicatedConfigMap(namespace, { data: { a: '1' } }),
    };
    const forEach = (work) => Promise.all(Object.entries(manifests).map(work));
    const command = (verb) =>
      forEach(([resource, { metadata }]) =>
        cluster.cli(`${verb} ${resource}/${metadata.name} -n ${namespace}`),
      );
    async function pausesAfterReplace() {
      await cluster.kubectl(
        'replace -f -',
        Object.values(manifests)
          .map((one) => JSON.stringify(one))
          .join('\n'),
      );
      await ripple.changed('version', 'namespaces', { name: namespace });
      await settle(namespace);
      return forEach(
        async ([resource, { metadata }]) =>
          (await annotationsOf(resource, metadata.namespace, metadata.name))[PAUSED],
      );
    }
    await forEach(([resource, object]) => resource === 'namespaces' || cluster.create(object));
    await command('pause');
    expect(await pausesAfterReplace()).toEqual(Array(4).fill('true'));
    expect(podSpec(await cluster.get('deployments.apps', namespace, 'web')).containers[0].image).toBe(
      'example.com/app:1',
    );
    await command('resume');
    expect(await pausesAfterReplace()).toEqual(Array(4).fill(undefined));
    await cluster.delete(RCM, namespace);
  });
});

test('a restore under another name is left alone, and then its copies follow again', async () => {
  const { hub, shop } = await copied((at, to) => configMap(at, 'conf', { a: '1' }, { ...to, ...VERSIONED }));
  await settle(shop);
  const { annotations } = (await cluster.get('namespaces', shop)).metadata;
  const renamed = await cluster.namespace('renamed', { annotations });
  const { metadata, ...copy } = await cluster.get('configmaps', shop, 'conf');
  await cluster.create({
    ...copy,
    metadata: { ...metadata, namespace: renamed, resourceVersion: undefined },
  });
  await cluster.patch('configmaps', hub, 'conf', {
    metadata: { annotations: { [TO]: renamed } },
    data: { a: '2' },
  });
  const contents = async () => (await cluster.list('configmaps', renamed)).map(({ data }) => data.a);
  await settle(renamed);
  expect(await contents()).toEqual(['1']);
  await cluster.cli(`sweep -n ${renamed} --settle=0s --grace=0s`, {
    env: { RIPPLE_TRUSTED_SOURCES: 'hub-*' },
  });
  expect(await contents()).toEqual(['2', '2']);
});

describe('everything ends', () => {
  test('where a webhook changes each copy and makes it immutable, replacing it stops, and leaves a copy', async () => {
    proxy.intercept = (call) => {
      if (call.method !== 'POST' || !call.path.endsWith('/configmaps')) return;
      call.body = Buffer.from(
        JSON.stringify({ ...JSON.parse(call.body), data: { a: 'other' }, immutable: true }),
      );
    };
    const { hub, shop } = await copied((at, to) => configMap(at, 'frozen', { a: '1' }, to));
    expect(await reasons(hub, 'frozen')).toContain('WriteUndone');
    expect(await cluster.names('configmaps', shop)).toEqual(['frozen']);
  });

  test("where a webhook changes one namespace's large copy, the writes stop, and status does not take it for its twins", async () => {
    const hub = await cluster.namespace('hub');
    const shops = await Promise.all(['a', 'b'].map((name) => cluster.namespace(`twin-${name}`)));
    proxy.intercept = (call) => {
      if (!['POST', 'PUT'].includes(call.method) || !call.path.includes(`/${shops[1]}/configmaps`)) return;
      const object = JSON.parse(call.body);
      call.body = Buffer.from(JSON.stringify({ ...object, data: { ...object.data, a: 'other' } }));
    };
    await cluster.create(
      configMap(hub, 'twin', { a: '1', bulk: 'x'.repeat(40_000) }, { [TO]: shops.join() }),
    );
    for (let events = 0; events < 3; events++) await settle(hub);
    expect(await reasons(hub, 'twin')).toContain('WriteUndone');
    const { stdout } = await cluster.cli(`status cm/twin -n ${hub} -o json`);
    const copies = JSON.parse(stdout).sources[0].children;
    const isCurrent = (shop) => copies.find(({ namespace }) => namespace === shop).state === 'current';
    expect(shops.map(isCurrent)).toEqual([true, false]);
  });

  test('where a webhook stamps the pod template on each write, our records roll the pods only a few times', async () => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }));
    await cluster.create(deployment(namespace, 'web', ['conf'], { annotations: RESTART }));
    let stamps = 0;
    proxy.intercept = (call) => {
      if (call.method !== 'PATCH' || !call.path.endsWith('/web')) return;
      const stamp = {
        op: 'add',
        path: '/spec/template/metadata/annotations',
        value: { at: String(++stamps) },
      };
      call.body = Buffer.from(JSON.stringify([...JSON.parse(call.body), stamp]));
    };
    for (let events = 0; events < 2; events++) await settle(namespace);
    expect([stamps, await reasons(namespace, 'web')]).toEqual([3, ['WriteUndone']]);
  });

  test('where each new ConfigMap gains a key, an edit makes a few versions and then a Warning', async () => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    proxy.intercept = (call) => {
      if (call.method !== 'POST' || !call.path.endsWith('/configmaps')) return;
      const object = JSON.parse(call.body);
      call.body = Buffer.from(JSON.stringify({ ...object, data: { ...object.data, injected: 'yes' } }));
    };
    for (let events = 0; events < 3; events++)
      await ripple.changed('version', 'configmaps', { namespace, name: 'conf' });
    expect([(await cluster.names('configmaps', namespace)).length, await reasons(namespace, 'conf')]).toEqual(
      [4, ['WriteUndone']],
    );
  });

  test('a sequence that nothing can follow gives a Warning and no version', async () => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    await settle(namespace);
    await cluster.patch('configmaps', namespace, 'conf-ver-1', {
      metadata: { labels: { 'kube-ripple.dev/sequence': '9'.repeat(15) } },
    });
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await settle(namespace);
    expect([await cluster.names('configmaps', namespace), await reasons(namespace, 'conf')]).toEqual([
      ['conf', 'conf-ver-1'],
      ['BadAnnotation'],
    ]);
  });

  test("where a source's controller strips our label, copies follow and the writes stop", async () => {
    proxy.onAnswered = ({ method, path }) =>
      method === 'PATCH' &&
      path.endsWith('/stripped') &&
      path.includes('/hub-') &&
      cluster.patch('secrets', path.split('/')[4], 'stripped', { metadata: { labels: null } });
    const { hub, shop } = await copied((at, to) => secret(at, 'stripped', { a: '1' }, to));
    proxy.calls = [];
    await cluster.patch('secrets', hub, 'stripped', { data: encoded({ a: '2' }) });
    await settle(hub);
    expect(proxy.writes.map(({ path }) => path)).toEqual([`/api/v1/namespaces/${shop}/secrets/stripped`]);
    expect(await reasons(hub, 'stripped')).toContain('WriteUndone');
  });
});

describe('restart follows what the pods would get', () => {
  async function restarting(container, objects = () => [], options = {}) {
    const namespace = await cluster.namespace();
    const manifest = workload('Deployment', namespace, 'web', {
      container,
      annotations: RESTART,
      ...options,
    });
    for (const object of [...objects(namespace), manifest]) await cluster.create(object);
    const restarts = async () => {
      await settle(namespace);
      return (await reasons(namespace, 'web', 'Normal')).length;
    };
    expect(await restarts()).toBe(0);
    return { namespace, manifest, restarts };
  }
  const CONF = { envFrom: [{ configMapRef: { name: 'conf' } }] };
  const conf = (namespace, a = '1') => [configMap(namespace, 'conf', { a })];

  test('an optional ConfigMap restarts once as it appears, and once as it goes', async () => {
    const { namespace, restarts } = await restarting({
      envFrom: [{ configMapRef: { name: 'conf', optional: true } }],
    });
    await cluster.create(conf(namespace)[0]);
    expect(await restarts()).toBe(1);
    await cluster.delete('configmaps', namespace, 'conf');
    expect(await restarts()).toBe(2);
  });

  test('a Secret that is made again restarts only for other content', async () => {
    const login = (namespace, a = '1') => [secret(namespace, 'login', { a })];
    const { namespace, restarts } = await restarting({ envFrom: [{ secretRef: { name: 'login' } }] }, login);
    for (const [a, expected] of [
      ['1', 0],
      ['2', 1],
    ]) {
      await cluster.delete('secrets', namespace, 'login');
      await restarts();
      await cluster.create(login(namespace, a)[0]);
      expect(await restarts()).toBe(expected);
    }
  });

  test('nothing that may be read without the right to read Secrets salts their digests', async () => {
    const login = (namespace) => [secret(namespace, 'login', { a: 'hunter2' }, VERSIONED)];
    const { namespace } = await restarting({ envFrom: [{ secretRef: { name: 'login' } }] }, login);
    const source = await cluster.get('secrets', namespace, 'login');
    const { metadata } = await cluster.get('deployments.apps', namespace, 'web');
    const confirmed = (salts) =>
      salts
        .flatMap((salt) => [salt, `${salt} ${namespace} secret/login`])
        .filter((salt) => JSON.stringify(metadata.labels).includes(digest([salt, contentOf(source)], 12)));
    const uidsIn = async (...resources) =>
      JSON.stringify(await Promise.all(resources.map((one) => cluster.list(one)))).match(
        /(?<="uid":")[^"]+/g,
      );
    expect(await reasons(namespace, 'login', 'Normal')).toEqual(['VersionCreated']);
    expect(confirmed(await uidsIn('secrets'))).toHaveLength(2);
    expect(
      confirmed(
        await uidsIn('events', 'namespaces', 'configmaps', 'customresourcedefinitions.apiextensions.k8s.io'),
      ),
    ).toEqual([]);
  });

  test('a pull secret restarts nothing', async () => {
    const options = {
      annotations: { 'reloader.stakater.com/auto': 'true' },
      pod: { imagePullSecrets: [{ name: 'pull' }] },
    };
    const { namespace, restarts } = await restarting({}, (at) => [secret(at, 'pull', { a: '1' })], options);
    await cluster.patch('secrets', namespace, 'pull', { data: encoded({ a: '2' }) });
    expect(await restarts()).toBe(0);
  });

  test('a change that came with a new template needs no restart, and our records go with the reference', async () => {
    const { namespace, restarts } = await restarting(CONF, conf);
    const change = (container) =>
      cluster.patch('deployments.apps', namespace, 'web', {
        spec: workload('Deployment', namespace, 'web', { container }).spec,
      });
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await change({ ...CONF, image: 'example.com/app:2' });
    expect(await restarts()).toBe(0);
    await change({});
    await restarts();
    expect(Object.keys((await cluster.get('deployments.apps', namespace, 'web')).metadata.labels)).toEqual([
      'kube-ripple.dev/restarts',
    ]);
  });

  test('under the forwarder, a replace of changed config with its unchanged Deployment restarts it', async () => {
    const { namespace, manifest, restarts } = await restarting(CONF, conf);
    const watching = await Ripple.start(cluster.kubeconfig, {
      config: { namespaces: [namespace], settle: '500ms' },
    });
    onTestFinished(() => watching.stop());
    await watching.sweep('bind');
    await cluster.kubectl(
      'replace -f -',
      [conf(namespace, '2')[0], manifest].map((one) => JSON.stringify(one)).join('\n'),
    );
    await expect.poll(() => reasons(namespace, 'web', 'Normal')).toEqual(['RolloutStarted']);
    expect(await restarts()).toBe(1);
  });

  test('an Argo Rollout with a workloadRef restarts by restartAt, and gets no template', async () => {
    const namespace = await cluster.namespace();
    const metadata = {
      namespace,
      name: 'web',
      annotations: { 'configmap.reloader.stakater.com/reload': 'conf' },
    };
    const spec = { workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } };
    await cluster.apply([
      ...conf(namespace),
      { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', metadata, spec },
    ]);
    await settle(namespace);
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await settle(namespace);
    expect((await cluster.get('rollouts.argoproj.io', namespace, 'web')).spec).toEqual({
      ...spec,
      restartAt: expect.any(String),
    });
  });
});

describe("other tools' objects", () => {
  test("a copy gets the annotations that are allowed and Reloader's own, but never a copy of the body", async () => {
    const annotations = {
      grafana_folder: 'a',
      private: 'b',
      'reloader.stakater.com/match': 'true',
      'kubectl.kubernetes.io/last-applied-configuration': '{}',
    };
    const allowed = { 'kube-ripple.dev/replicate-annotations': 'grafana_*,kubectl.*' };
    const { shop } = await copied((hub, to) =>
      secret(hub, 'login', { a: '1' }, { ...to, ...annotations, ...allowed }),
    );
    const names = Object.keys((await cluster.get('secrets', shop, 'login')).metadata.annotations);
    expect(names.filter((name) => !name.startsWith('kube-ripple.dev/'))).toEqual([
      'grafana_folder',
      'reloader.stakater.com/match',
    ]);
  });

  test('a workload under Config Sync keeps its image, and status says why and what to do', async () => {
    const namespace = await cluster.namespace();
    await cluster.apply([
      deployment(namespace, 'web', [], { annotations: { 'configmanagement.gke.io/managed': 'enabled' } }),
      artifact(namespace, 'app', { name: 'example.com/app', reference: 'example.com/app:2' }),
    ]);
    await settle(namespace);
    const { stdout, stderr } = await cluster.cli(`status -n ${namespace}`);
    expect(stdout, stderr).toMatch(
      /web +pinned +has example.com\/app:1; it only restarts, since Config Sync tracks it.*fix: set kube-ripple.dev\/bind: reference/s,
    );
  });

  test('after an undo an applier meets no conflict, the undo stays, and the second roll is warned of', async () => {
    const namespace = await cluster.namespace();
    const volumes = [{ name: 'conf', configMap: { name: 'conf' } }];
    const upgrade = () =>
      cluster.apply(
        workload('Deployment', namespace, 'web', { pod: { volumes } }),
        '--server-side',
        '--field-manager=helm',
      );
    const web = () => cluster.get('deployments.apps', namespace, 'web');
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    await upgrade();
    await settle(namespace);
    const { template } = (await web()).spec;
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await settle(namespace);
    // What `kubectl rollout undo` sends.
    const undo = JSON.stringify([{ op: 'replace', path: '/spec/template', value: template }]);
    await cluster.kubectl([
      'patch',
      'deployment/web',
      '-n',
      namespace,
      '--type=json',
      '--field-manager=kubectl',
      '-p',
      undo,
    ]);
    await settle(namespace);
    await upgrade();
    await settle(namespace);
    expect([podSpec(await web()).volumes[0].configMap.name, await reasons(namespace, 'web')]).toEqual([
      'conf-ver-1',
      ['RolledTwice'],
    ]);
  });

  test('admit warns of an image that it replaces, and of a new image that gets held config', async () => {
    const namespace = await cluster.namespace();
    await cluster.apply([
      artifact(namespace, 'app', { name: 'example.com/app', reference: 'example.com/app:6' }),
      configMap(namespace, 'conf', { a: '1' }, VERSIONED),
    ]);
    await settle(namespace);
    await cluster.cli(`rollback cm/conf -n ${namespace} --to 1`);
    const web = (image) => deployment(namespace, 'web', ['conf'], { container: { image } });
    const request = {
      uid: '1',
      operation: 'UPDATE',
      namespace,
      object: web('example.com/app:7'),
      oldObject: web('example.com/app:5'),
    };
    const answer = await fetch(`${ripple.url}/admit`, { method: 'POST', body: JSON.stringify({ request }) });
    expect((await answer.json()).response.warnings).toEqual([
      expect.stringContaining('configmap/conf is held'),
      expect.stringContaining('app:7 is replaced by example.com/app:6'),
    ]);
    expect(await reasons(namespace, 'web')).toEqual(['Overridden', 'Overridden']);
  });
});
