import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { changesOf, image, manifestText, startHost } from '../support/deploys.ts';
import { configMap, deployment, openCrd, secret, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useWorld } from '../support/world.ts';

const REQUESTED = 'dev.kube-ripple.deploy.requested';
const FINALIZED = 'google.cloud.storage.object.v1.finalized';
const _ = undefined;
const flags = (value, annotations = {}) => configMap(_, 'flags', { value }, annotations);
const minutesAgo = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();

// `files` plays an HTTP host, GitHub and Cloud Storage; `mirror` is a second allowed host; `stranger` is not allowed.
const routes = new Map();
let files, mirror, stranger, metadata, config;
beforeAll(async () => {
  const route = (request, response) => {
    const answer = routes.get(request.url);
    if (typeof answer === 'function') answer(response);
    else response.writeHead(answer ? 200 : 404).end(answer && manifestText(answer));
  };
  const identity = (request, response) =>
    response
      .writeHead(200, { 'metadata-flavor': 'Google' })
      .end(
        request.url.includes('/token')
          ? JSON.stringify({ access_token: 'google-token', expires_in: 3600 })
          : 'test',
      );
  [files, mirror, stranger, metadata] = await Promise.all(
    [route, route, route, identity].map((handle) => startHost(handle, { lasting: true })),
  );
  config = {
    deployNamespaces: ['open-*'],
    deployClusterKinds: ['Namespace'],
    deployHosts: [files.origin, mirror.origin],
    deployBuckets: ['releases'],
    deployMaxBytes: 100_000,
    deployFetchTimeout: '5s',
    githubApi: files.origin,
    githubToken: 'github-token',
    storageApi: files.origin,
  };
});
afterAll(() => [files, mirror, stranger, metadata].forEach((host) => host.stop()));

const { cluster, ripple } = useWorld(() => ({
  config,
  env: {
    GCE_METADATA_HOST: new URL(metadata.origin).host,
    METADATA_SERVER_DETECTION: 'assume-present',
    HOME: '/nonexistent',
    GCLOUD_PROJECT: 'test',
  },
}));

async function newApp() {
  const ns = await cluster.namespace('open');
  const send = (data, headers = {}, to = ripple) =>
    to.send('deploy', REQUESTED, { app: 'shop', namespace: ns, ...data }, headers);
  const value = async () => (await cluster.get('configmaps', ns, 'flags'))?.data.value;
  return { ns, send, value };
}

async function anotherRipple(kubeconfig, settings) {
  const other = await Ripple.start(kubeconfig, {
    config: settings,
    forward: false,
    args: ['--functions=deploy'],
  });
  onTestFinished(() => other.stop());
  return other;
}

const redirectTo = (location) => (response) => response.writeHead(302, { location }).end();

test('a request is bound and versioned, and its answer feeds the next one', async () => {
  const { ns, send } = await newApp();
  const first = await send({ app: 'config', scheme: 'spinnaker', manifests: manifestText(flags('a')) });
  expect(first.body.artifacts).toEqual([
    { type: 'kubernetes/configMap', name: 'flags', location: ns, version: 'v000', reference: 'flags-v000' },
  ]);
  const requiredArtifacts = [image('example.com/app', 'example.com/app@sha256:abc1')];
  const second = await send({
    manifests: [deployment(_, 'web', ['flags'])],
    artifacts: first.body.artifacts,
    requiredArtifacts,
  });
  expect(second.body.boundArtifacts).toEqual([...requiredArtifacts, ...first.body.artifacts]);
  expect((await cluster.get('deployments.apps', ns, 'web')).spec.template.spec.containers).toMatchObject([
    { image: 'example.com/app@sha256:abc1', envFrom: [{ configMapRef: { name: 'flags-v000' } }] },
  ]);
});

test("with binding disabled only the deploy's own objects bind, whatever their order (case 20)", async () => {
  const { send } = await newApp();
  const { body } = await send({
    scheme: 'spinnaker',
    enableArtifactBinding: false,
    manifests: [{ ...deployment(_, 'web', ['flags']), kind: 'ReplicaSet' }, flags('a')],
    requiredArtifacts: [image('example.com/app', 'example.com/app:2')],
  });
  expect(changesOf(body)).toEqual(['create ConfigMap/flags-v000', 'create ReplicaSet/web-v000']);
  expect(body.boundArtifacts.map(({ reference }) => reference)).toEqual(['flags-v000']);
});

test('the event functions leave what deploy made alone', async () => {
  const { ns, send } = await newApp();
  const original = flags('a', { ...VERSIONED, 'kapp.k14s.io/versioned-keep-original': '' });
  const app = { manifests: [original, deployment(_, 'web', ['flags', 'theirs'])] };
  await cluster.create(configMap(ns, 'theirs', { value: 'a' }, VERSIONED));
  await send(app);
  await ripple.sweep(['version', 'bind'], { namespace: ns });
  expect((await cluster.names('configmaps', ns)).filter((name) => !name.startsWith('kube-'))).toEqual([
    'flags',
    'flags-ver-1',
    'theirs',
    'theirs-ver-1',
  ]);
  expect((await cluster.get('deployments.apps', ns, 'web')).metadata.generation).toBe(1);
  await send({ delete: true });
  expect(await cluster.get('configmaps', ns, 'theirs-ver-1')).toBeDefined();
});

describe('order', () => {
  test('a redelivery writes nothing and answers the same artifacts; an older request changes nothing', async () => {
    const { ns, send, value } = await newApp();
    const newer = [{ manifests: flags('new') }, { 'ce-id': 'two', 'ce-time': minutesAgo(1) }];
    const { body } = await send(...newer);
    const settled = await cluster.list('configmaps', ns, 'kube-ripple.dev/app');
    expect((await send(...newer)).body).toMatchObject({ status: 'duplicate', artifacts: body.artifacts });
    expect((await send({ manifests: flags('old') }, { 'ce-time': minutesAgo(2) })).body.status).toBe(
      'superseded',
    );
    expect(await cluster.list('configmaps', ns, 'kube-ripple.dev/app')).toEqual(settled);
    expect(await value()).toBe('new');
  });

  test('a redelivery without a time undoes neither a later request nor a delete', async () => {
    const { send, value } = await newApp();
    const first = [{ manifests: flags('old') }, { 'ce-id': 'one' }];
    await send(...first);
    await send({ manifests: flags('new') });
    await send(...first);
    expect(await value()).toBe('new');
    await send({ delete: true });
    await send(...first);
    expect(await value()).toBeUndefined();
  });

  test('a refused request does not outrank an earlier good one, and one from the future is refused', async () => {
    const { send, value } = await newApp();
    expect((await send({ manifests: 'kind: [' })).body.error).toContain('manifests: line 1');
    expect((await send({ manifests: flags('x') }, { 'ce-time': minutesAgo(-60) })).body.error).toContain(
      'future',
    );
    await send({ manifests: flags('good') }, { 'ce-time': minutesAgo(5) });
    expect(await value()).toBe('good');
  });

  test('of racing requests the newest wins whole', async () => {
    const { ns, send, value } = await newApp();
    const race = [3, 1, 5, 2, 4].map((age) =>
      send({ manifests: [flags(`age-${age}`), secret(_, `only-${age}`)] }, { 'ce-time': minutesAgo(age) }),
    );
    expect((await Promise.all(race)).map(({ status }) => status)).toEqual([200, 200, 200, 200, 200]);
    expect([await value(), await cluster.names('secrets', ns)]).toEqual(['age-1', ['only-1']]);
  });

  test('after a crash midway, the redelivery takes over the lock and ends the work with no second version', async () => {
    const { ns, send } = await newApp();
    const proxy = await ApiProxy.start(cluster);
    onTestFinished(() => proxy.stop());
    const doomed = await anotherRipple(proxy.kubeconfig, config);
    proxy.intercept = ({ method, url }) =>
      method === 'PATCH' && /deployments/.test(url) && !url.includes('dryRun')
        ? doomed.stop().then(() => 'reset')
        : _;
    const request = [
      { manifests: [flags('a', VERSIONED), deployment(_, 'web', ['flags'])] },
      { 'ce-id': 'one', 'ce-time': minutesAgo(1) },
    ];
    await expect(send(...request, doomed)).rejects.toThrow();
    expect(await cluster.get('configmaps', ns, 'flags-ver-1')).toBeDefined();
    expect(changesOf((await send(...request)).body)).toEqual(['create Deployment/web']);
  });

  test('a paused namespace holds a request back without losing it', async () => {
    const { ns, send, value } = await newApp();
    const pause = (paused) =>
      cluster.patch('namespaces', ns, { metadata: { annotations: { 'kube-ripple.dev/paused': paused } } });
    const request = [{ manifests: flags('a') }, { 'ce-id': 'one' }];
    await pause('true');
    expect([(await send(...request)).status, await value()]).toEqual([500, _]);
    await pause(null);
    expect([(await send(...request)).status, await value()]).toEqual([200, 'a']);
  });
});

describe('limits', () => {
  test('the function is off until configured, needs the token, and a dry run writes nothing', async () => {
    const { ns, send } = await newApp();
    const request = { manifests: flags('a') };
    expect((await send(request, {}, await anotherRipple(cluster.kubeconfig, {}))).body.error).toContain(
      'is off',
    );
    expect((await send(request, { authorization: 'Bearer wrong' })).status).toBe(401);
    expect(changesOf((await send({ ...request, dryRun: true })).body)).toEqual(['create ConfigMap/flags']);
    expect(await cluster.names('configmaps', ns, 'kube-ripple.dev/app')).toEqual([]);
  });

  const clusterRole = {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'wide', namespace: 'open-a' },
  };
  test.each([
    ['another namespace', configMap('default', 'flags'), 'default is not in the deployNamespaces'],
    [
      'another namespace inside a List',
      { apiVersion: 'v1', kind: 'List', items: [configMap('default', 'flags')] },
      'items[0]: ConfigMap default/flags',
    ],
    ['a cluster-scoped kind that names an allowed namespace', clusterRole, 'not in the deployClusterKinds'],
    ['a CRD', openCrd('example.com', 'Widget'), 'not in the deployClusterKinds'],
    [
      'a Namespace outside the list',
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'closed' } },
      'closed is not in the deployNamespaces',
    ],
  ])('%s is refused, with a Warning Event and no write', async (_name, manifest, message) => {
    const { ns, send, value } = await newApp();
    expect(await send({ manifests: [flags('a'), manifest] })).toMatchObject({
      status: 200,
      body: { error: expect.stringContaining(message) },
    });
    expect(await value()).toBeUndefined();
    expect(await cluster.events(ns, 'kube-ripple-app.shop', 'Warning')).toMatchObject([
      { message: expect.stringContaining(message) },
    ]);
  });

  test('what the command deployed beyond the limits is not pruned by the function', async () => {
    const { ns, send } = await newApp();
    const closed = await cluster.namespace('closed');
    await cluster.cli(['deploy', '-a', 'shop', '-n', ns, '-y', '-f', '-'], {
      input: manifestText(configMap(closed, 'far')),
    });
    expect((await send({ manifests: flags('a') })).body.warnings).toEqual([
      expect.stringContaining(`${closed} is not pruned`),
    ]);
    expect(await cluster.get('configmaps', closed, 'far')).toBeDefined();
    expect((await send({ namespace: closed, delete: true })).body.error).toContain('deployNamespaces');
  });
});

describe('manifest artifacts', () => {
  test('embedded/base64 and http/file are read, and an allowed redirect is followed', async () => {
    const { send } = await newApp();
    routes.set('/moved.yaml', redirectTo(`${mirror.origin}/app.yaml`)).set('/app.yaml', flags('a'));
    const manifestArtifacts = [
      {
        type: 'embedded/base64',
        reference: Buffer.from(manifestText(secret(_, 'login'))).toString('base64'),
      },
      { type: 'http/file', reference: `${files.origin}/moved.yaml` },
    ];
    expect(changesOf((await send({ manifestArtifacts })).body)).toEqual([
      'create ConfigMap/flags',
      'create Secret/login',
    ]);
    expect(files.requests.at(-1).headers.authorization).toBeUndefined();
  });

  test("github/file asks for the version, and the token goes to GitHub's host alone", async () => {
    const { send, value } = await newApp();
    const path = '/repos/shop/config/contents/app.yaml';
    routes.set(`${path}?ref=release%2F1`, redirectTo(`${mirror.origin}/raw`)).set('/raw', flags('github'));
    await send({
      manifestArtifact: { type: 'github/file', reference: files.origin + path, version: 'release/1' },
    });
    expect(await value()).toBe('github');
    expect(files.requests.at(-1).headers).toMatchObject({
      authorization: 'Bearer github-token',
      accept: expect.stringContaining('raw'),
    });
    await send({ manifestArtifact: { type: 'github/file', reference: mirror.origin + path } });
    expect(mirror.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test('an upload deploys that very generation, and a late event for an earlier one changes nothing', async () => {
    const { ns, value } = await newApp();
    const upload = (generation, age, object = {}) => {
      routes.set(
        `/storage/v1/b/releases/o/${ns}%2Fshop.yaml?alt=media&generation=${generation}`,
        flags(`generation-${generation}`),
      );
      return ripple.send('deploy', FINALIZED, {
        bucket: 'releases',
        name: `${ns}/shop.yaml`,
        generation,
        timeCreated: minutesAgo(age),
        ...object,
      });
    };
    await upload('20', 1);
    expect(files.requests.at(-1).headers.authorization).toBe('Bearer google-token');
    expect((await upload(10, 2)).body.status).toBe('superseded');
    expect((await upload(30, 0, { bucket: 'other' })).body.error).toContain('not in the deployBuckets');
    expect((await upload(40, 0, { name: 'README.md' })).status).toBe(204);
    expect(await value()).toBe('generation-20');
  });

  test('a host that is not allowed is never asked, directly or by a redirect', async () => {
    const { send } = await newApp();
    routes.set('/away', redirectTo(`${stranger.origin}/app.yaml`));
    for (const reference of [`${stranger.origin}/app.yaml`, `${files.origin}/away`])
      expect((await send({ manifestArtifact: { type: 'http/file', reference } })).body.error).toContain(
        'not in the deployHosts',
      );
    expect(stranger.requests).toEqual([]);
  });

  test.each([
    ['a missing file', _, 200, 'answered 404'],
    ['a redirect loop', redirectTo('/file?signature=hidden'), 200, 'redirects more than'],
    [
      'a body that unpacks beyond the limit',
      (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('#'.repeat(5e6))),
      200,
      'deployMaxBytes',
    ],
    ['a failing host', (response) => response.writeHead(503).end(), 500, 'answered 503'],
    [
      'a rate limit',
      (response) => response.writeHead(403, { 'x-ratelimit-remaining': '0' }).end(),
      500,
      'answered 403',
    ],
    [
      'a body that is cut short',
      (response) => response.write(manifestText(flags('a')), () => response.destroy()),
      500,
      '/file: ',
    ],
    ['a body that never ends', (response) => response.write('# '), 500, 'did not answer within 5s'],
  ])(
    '%s deploys nothing, and asks for redelivery only if that may help',
    async (_name, route, status, message) => {
      const { send, value } = await newApp();
      routes.set('/file?signature=hidden', route);
      const answer = await send({
        manifestArtifact: { type: 'http/file', reference: `${files.origin}/file?signature=hidden` },
      });
      expect(answer).toMatchObject({ status, body: { error: expect.stringContaining(message) } });
      expect(answer.body.error).not.toContain('hidden');
      expect(await value()).toBeUndefined();
    },
  );
});
