import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { configMap, deployment, encoded, secret, VERSIONED, workload } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

// No forwarder: each test delivers its own events, so it knows when the work is done.
const cluster = useCluster();
let ripple: Ripple;
let proxy: ApiProxy;
beforeAll(async () => {
  proxy = await ApiProxy.start(cluster);
  ripple = await Ripple.start(proxy.kubeconfig, { forward: false, config: { grace: '0s' } });
});
afterAll(() => ripple?.stop().then(() => proxy.stop()));

const SPINNAKER = { 'strategy.spinnaker.io/versioned': 'true' };
const keeping = (count) => ({ ...VERSIONED, 'kapp.k14s.io/num-versions': count });
const versions = (namespace, resource = 'configmaps') =>
  cluster.names(resource, namespace, 'kube-ripple.dev/version-of');
const changed = (namespace, name = 'conf', resource = 'configmaps') =>
  ripple.changed('version', resource, { namespace, name });

async function start(annotations, ...values) {
  const namespace = await cluster.namespace();
  await cluster.create(configMap(namespace, 'conf', { value: values[0] }, annotations));
  await changed(namespace);
  await edit(namespace, ...values.slice(1));
  return namespace;
}

async function edit(namespace, ...values) {
  for (const value of values) {
    await cluster.patch('configmaps', namespace, 'conf', { data: { value } });
    expect((await changed(namespace)).status).toBeLessThan(300);
  }
}

describe('making versions', () => {
  test("under kapp's scheme, content that comes back is a third version", async () => {
    expect(await versions(await start(VERSIONED, 'A', 'B', 'A'))).toEqual([
      'conf-ver-1',
      'conf-ver-2',
      'conf-ver-3',
    ]);
  });

  test("under Spinnaker's scheme, content that comes back makes its version current again", async () => {
    const listed = await cluster.list(
      'configmaps',
      await start(SPINNAKER, 'A', 'B', 'A'),
      'kube-ripple.dev/version-of',
    );
    expect(
      listed.map(({ metadata }) => [metadata.name, metadata.labels['kube-ripple.dev/sequence']]),
    ).toEqual([
      ['conf-v000', '3'],
      ['conf-v001', '2'],
    ]);
  });

  test('a version is immutable, keeps binaryData, and inherits no owner and no GitOps metadata', async () => {
    const namespace = await cluster.namespace();
    const source = configMap(
      namespace,
      'conf',
      { a: '1' },
      { ...VERSIONED, 'argocd.argoproj.io/tracking-id': 'x', 'meta.helm.sh/release-name': 'x' },
    );
    await cluster.create({
      ...source,
      metadata: { ...source.metadata, labels: { 'app.kubernetes.io/managed-by': 'Helm' } },
      binaryData: { b: 'AP8=' },
    });
    await changed(namespace);
    const { metadata, ...body } = await cluster.get('configmaps', namespace, 'conf-ver-1');
    expect(body).toMatchObject({ immutable: true, data: { a: '1' }, binaryData: { b: 'AP8=' } });
    expect(
      Object.keys({ ...metadata.labels, ...metadata.annotations }).filter(
        (name) => !name.startsWith('kube-ripple.dev/'),
      ),
    ).toEqual([]);
    expect(metadata.ownerReferences).toBeUndefined();
  });

  test('only content makes a version, and a repeated event writes nothing', async () => {
    const namespace = await start(VERSIONED, 'A');
    await cluster.patch('configmaps', namespace, 'conf', { metadata: { labels: { team: 'web' } } });
    const before = proxy.writes.length;
    for (const name of ['conf', 'conf-ver-1']) await changed(namespace, name);
    await ripple.sweep('version', { namespace });
    expect(proxy.writes.slice(before).filter(({ path }) => path.includes(namespace))).toEqual([]);
    expect((await cluster.events(namespace, 'conf')).map(({ message }) => message)).toEqual([
      'made conf-ver-1',
    ]);
  });

  test.each([
    ['Opaque', { key: 'x' }],
    ['kubernetes.io/tls', { 'tls.crt': 'c', 'tls.key': 'k' }],
    ['kubernetes.io/basic-auth', { password: 'p' }],
    ['kubernetes.io/ssh-auth', { 'ssh-privatekey': 'k' }],
    ['kubernetes.io/dockercfg', { '.dockercfg': '{}' }],
    ['kubernetes.io/dockerconfigjson', { '.dockerconfigjson': '{}' }],
    ['kubernetes.io/service-account-token', { token: 't', namespace: 'n' }],
    ['bootstrap.kubernetes.io/token', { 'token-id': 'abcdef' }],
    ['example.com/custom', { key: 'x' }],
  ])('a Secret of type %s is versioned with its type', async (type, values) => {
    const namespace = await cluster.namespace();
    // Kubernetes deletes a token whose account does not exist.
    await cluster.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name: 'web' } });
    await cluster.create({
      ...secret(namespace, 'login', values, { ...VERSIONED, 'kubernetes.io/service-account.name': 'web' }),
      type,
    });
    await changed(namespace, 'login', 'secrets');
    expect(await cluster.get('secrets', namespace, 'login-ver-1')).toMatchObject({
      type,
      data: encoded(values),
    });
  });

  test('names too long for a label or a suffix are versioned and bound, each apart from its near twin', async () => {
    const namespace = await cluster.namespace();
    const names = [70, 253].flatMap((length) => ['a', 'b'].map((last) => 'x'.repeat(length - 1) + last));
    for (const name of names) await cluster.create(configMap(namespace, name, { name }, VERSIONED));
    await cluster.create(deployment(namespace, 'web', names));
    await ripple.sweep(['version', 'bind'], { namespace });
    for (const name of names) await cluster.patch('configmaps', namespace, name, { data: { second: 'yes' } });
    await ripple.sweep(['version', 'bind'], { namespace });
    const { envFrom } = (await cluster.get('deployments.apps', namespace, 'web')).spec.template.spec
      .containers[0];
    const bound = await Promise.all(
      envFrom.map(({ configMapRef }) => cluster.get('configmaps', namespace, configMapRef.name)),
    );
    expect(bound.map(({ immutable, data }) => [immutable, data])).toEqual(
      names.map((name) => [true, { name, second: 'yes' }]),
    );
  });

  test("a version is numbered above every existing or referenced name, and another's object is left alone", async () => {
    const namespace = await cluster.namespace();
    const foreign = await cluster.create(configMap(namespace, 'conf-ver-3', { mine: 'yes' }));
    await cluster.create(configMap(namespace, 'conf', { value: 'A' }, VERSIONED));
    await changed(namespace);
    await cluster.create(configMap(namespace, 'conf-ver-5'));
    await edit(namespace, 'B');
    expect(await versions(namespace)).toEqual(['conf-ver-4', 'conf-ver-6']);
    await cluster.create(deployment(namespace, 'web', ['conf-ver-6']));
    await cluster.delete('configmaps', namespace, 'conf-ver-6');
    await edit(namespace, 'C');
    expect(await versions(namespace)).toEqual(['conf-ver-101', 'conf-ver-4']);
    expect(await cluster.get('configmaps', namespace, 'conf-ver-3')).toEqual(foreign);
  });

  test('racing invocations make one version of one edit', async () => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', {}, VERSIONED));
    for (const value of ['A', 'B', 'C']) {
      await cluster.patch('configmaps', namespace, 'conf', { data: { value } });
      await Promise.all(Array.from({ length: 8 }, () => changed(namespace)));
    }
    expect(await versions(namespace)).toEqual(['conf-ver-1', 'conf-ver-2', 'conf-ver-3']);
  });

  test('an immutable source that is made again with new data gets a new version', async () => {
    const namespace = await start(VERSIONED, 'A');
    await cluster.delete('configmaps', namespace, 'conf');
    await cluster.create({ ...configMap(namespace, 'conf', { value: 'B' }, VERSIONED), immutable: true });
    await changed(namespace);
    expect(await versions(namespace)).toEqual(['conf-ver-1', 'conf-ver-2']);
  });

  test.each([
    ['a real kapp', { 'kapp.k14s.io/identity': 'v1;x' }],
    ['a real Spinnaker', { 'artifact.spinnaker.io/type': 'kubernetes/configMap' }],
    ['a pause', { 'kube-ripple.dev/paused': 'True' }],
  ])('an object is left alone for %s', async (_, annotations) => {
    expect(await versions(await start({ ...VERSIONED, ...annotations }, 'A'))).toEqual([]);
  });
});

describe('pruning', () => {
  test('five are kept by default, the current one included', async () => {
    expect(await versions(await start(VERSIONED, ...'ABCDEFG'))).toEqual(
      [3, 4, 5, 6, 7].map((number) => `conf-ver-${number}`),
    );
  });

  const pod = {
    restartPolicy: 'Never',
    containers: [{ name: 'main', image: 'x', envFrom: [{ configMapRef: { name: 'conf-ver-1' } }] }],
  };
  const { spec } = workload('StatefulSet', '', 'user', { pod: { containers: pod.containers } });
  test.each([
    ['pods', { apiVersion: 'v1', kind: 'Pod', spec: pod }],
    ['jobs.batch', { apiVersion: 'batch/v1', kind: 'Job', spec: { suspend: true, template: { spec: pod } } }],
    ['replicasets.apps', { apiVersion: 'apps/v1', kind: 'ReplicaSet', spec: { ...spec, replicas: 0 } }],
    [
      'controllerrevisions.apps',
      { apiVersion: 'apps/v1', kind: 'ControllerRevision', revision: 1, data: { spec } },
    ],
  ])('a version stays for as long as one of the %s names it', async (resource, user) => {
    const namespace = await start(keeping('2'), 'A');
    await expect.poll(() => cluster.get('serviceaccounts', namespace, 'default')).toBeDefined();
    await cluster.create({ ...user, metadata: { namespace, name: 'user' } });
    await edit(namespace, 'B', 'C', 'D');
    expect(await versions(namespace)).toEqual(['conf-ver-1', 'conf-ver-3', 'conf-ver-4']);
    await cluster.delete(resource, namespace, 'user');
    await ripple.sweep('version', { namespace });
    expect(await versions(namespace)).toEqual(['conf-ver-3', 'conf-ver-4']);
  });

  test('a failed list never counts as unused, and the event comes again', async () => {
    const namespace = await start(keeping('1'), 'A');
    await cluster.patch('configmaps', namespace, 'conf', { data: { value: 'B' } });
    proxy.intercept = ({ path }) => path.endsWith('/pods') && 500;
    const { status } = await changed(namespace).finally(() => (proxy.intercept = undefined));
    expect([status, await versions(namespace)]).toEqual([500, ['conf-ver-1', 'conf-ver-2']]);
    await changed(namespace);
    expect(await versions(namespace)).toEqual(['conf-ver-2']);
  });

  test('with the source gone, versions go as they fall out of use, even if the event was lost', async () => {
    const namespace = await start(VERSIONED, 'A', 'B');
    await cluster.create({
      apiVersion: 'apps/v1',
      kind: 'ReplicaSet',
      metadata: { namespace, name: 'user' },
      spec: { ...spec, replicas: 0 },
    });
    await cluster.delete('configmaps', namespace, 'conf');
    await ripple.sweep('version');
    expect(await versions(namespace)).toEqual(['conf-ver-1']);
  });

  test.each([
    [keeping('lots'), 'num-versions is "lots"; set it to a whole number'],
    [keeping('0'), 'num-versions is "0"'],
    [{ ...SPINNAKER, 'strategy.spinnaker.io/max-version-history': 'lots' }, 'max-version-history is "lots"'],
  ])('a bad count (%j) gives one Warning Event and prunes nothing', async (annotations, message) => {
    const namespace = await start(annotations, ...'ABCDEFG');
    await ripple.sweep('version', { namespace });
    expect(await versions(namespace)).toHaveLength(7);
    expect((await cluster.events(namespace, 'conf', 'Warning')).map((event) => event.message)).toEqual([
      expect.stringContaining(message),
    ]);
  });

  test('a superseded version waits out grace, and then goes with no further event', async () => {
    const namespace = await cluster.namespace();
    const run = (grace) =>
      Ripple.start(cluster.kubeconfig, { config: { grace, namespaces: [namespace], sweepInterval: 0 } });
    await cluster.create(configMap(namespace, 'conf', { value: 'A' }, keeping('1')));
    const patient = await run('1h');
    await patient.sweep('version');
    await cluster.patch('configmaps', namespace, 'conf', { data: { value: 'B' } });
    await patient.sweep('version').finally(() => patient.stop());
    expect(await versions(namespace)).toEqual(['conf-ver-1', 'conf-ver-2']);
    const brief = await run('1s');
    await cluster.patch('configmaps', namespace, 'conf', { data: { value: 'C' } });
    await expect
      .poll(() => versions(namespace))
      .toEqual(['conf-ver-3'])
      .finally(() => brief.stop());
  });
});
