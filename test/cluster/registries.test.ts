import { createHmac } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePorts } from '../../infra/local/process.ts';
import { artifact, ARTIFACTS, at, PUBLISHED, sha } from '../support/artifacts.ts';
import { scratchFolder } from '../support/commands.ts';
import { helm } from '../support/helm.ts';
import { pullSecret, startMockRegistry } from '../support/mock-registry.ts';
import { workload } from '../support/objects.ts';
import { HAS_REGISTRY, LOGIN, startRegistry } from '../support/registry.ts';
import { Ripple, TOKEN } from '../support/ripple.ts';
import { startTokenServer } from '../support/token-server.ts';
import { useCluster } from '../support/world.ts';

const INGEST_TOKEN = 'for-registries';
const hosted = await startMockRegistry();
const mirror = await startMockRegistry();
const stranger = await startMockRegistry();
const google = await startTokenServer(() => 'google-token');
const realPorts = await freePorts(2);
afterAll(() => [hosted, mirror, stranger, google].forEach((server) => server.stop()));

const cluster = useCluster({ controllers: false });
const config = {
  registryHosts: [hosted.origin, mirror.origin, ...realPorts.map((port) => `http://127.0.0.1:${port}`)],
  googleRegistries: [`${hosted.host}/project`],
  pollInterval: '1000h',
  registryTimeout: '5m',
  ingestToken: INGEST_TOKEN,
  compat: ['keel'],
};
/** With no forwarder: each look is one that the test asks for, and no event tells of our own writes. */
let ripple: Ripple;
beforeAll(
  async () =>
    void (ripple = await Ripple.start(cluster.kubeconfig, { config, forward: false, env: google.env })),
);
afterAll(() => ripple?.stop());

async function open(spec = undefined, prefix = 'shop') {
  const namespace = await cluster.namespace(prefix);
  const shop = {
    namespace,
    add: (name, given) => cluster.create(artifact(namespace, name, given)),
    look: (name = 'web') => ripple.changed('bind', ARTIFACTS, { namespace, name }),
    sweep: () => ripple.sweep('bind', { namespace }),
    read: (name = 'web') => cluster.get(ARTIFACTS, namespace, name),
    status: async (name = 'web') => (await shop.read(name)).status,
    /** The reference, or the condition of the look-up, after one more look. */
    reference: async () => (await shop.look(), (await shop.status()).reference),
    lookedUp: async () => (
      await shop.look(),
      (await shop.status()).conditions.find(({ type }) => type === 'LookedUp')
    ),
    deploy(images, { name = 'web', pod = {}, ...metadata } = {}) {
      const object = workload('Deployment', namespace, name);
      const containers = [images].flat().map((image, index) => ({ name: `c${index}`, image }));
      Object.assign(object.spec.template.spec, { containers, ...pod });
      Object.assign(object.metadata, metadata);
      return cluster.create(object);
    },
    template: async (name = 'web') => (await cluster.get('deployments.apps', namespace, name)).spec.template,
    images: async (name = 'web') => (await shop.template(name)).spec.containers.map(({ image }) => image),
    warnings: async (name = 'web') =>
      (await cluster.events(namespace, name, 'Warning')).map(
        ({ reason, message }) => `${reason}: ${message}`,
      ),
  };
  if (spec) await shop.add('web', spec);
  return shop;
}

const publish = (reference, seconds = undefined) =>
  ripple.send(
    'bind',
    PUBLISHED,
    { type: 'docker/image', reference },
    seconds ? { 'ce-time': at(seconds) } : {},
  );

describe.runIf(HAS_REGISTRY)('with CNCF distribution and no webhook', () => {
  test('a new Artifact finds its image, and a timer finds the next, by the digest of its index', async () => {
    const { name, build, crane } = await startRegistry(undefined, { port: realPorts[0] });
    const [older, newer] = [await build('1.4.0', 'a'), await build('1.10.0', 'b'), await build('2.0.0', 'c')];
    const timed = await Ripple.start(cluster.kubeconfig, { config: { ...config, namespaces: ['timed-*'] } });
    onTestFinished(() => timed.stop());
    const shop = await open({ name, follow: { semver: '^1.4' }, poll: '1s' }, 'timed');
    await shop.deploy(name);
    await expect.poll(shop.images).toEqual([`${name}:1.10.0@${newer}`]);
    await crane(
      'index',
      'append',
      '-m',
      `${name}@${older}`,
      '-m',
      `${name}@${newer}`,
      '-t',
      `${name}:1.11.0`,
    );
    await expect.poll(shop.images).toEqual([`${name}:1.11.0@${await crane('digest', `${name}:1.11.0`)}`]);
  });

  test("a login comes from the workloads' ServiceAccount, and a namespace without one learns nothing", async () => {
    const { name, build } = await startRegistry(undefined, { port: realPorts[1], needsLogin: true });
    const digest = await build('main', 'a');
    const [shop, other] = [
      await open({ name, follow: { tag: 'main' } }),
      await open({ name, follow: { tag: 'main' } }),
    ];
    const { namespace } = shop;
    const host = `127.0.0.1:${realPorts[1]}`;
    await cluster.create(pullSecret(namespace, 'expired', host, 'reader:old'));
    await cluster.create({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace, name: 'web' },
      imagePullSecrets: [{ name: 'expired' }, { name: 'login' }],
    });
    await shop.deploy(name, { pod: { serviceAccountName: 'web' } });
    expect(await shop.lookedUp()).toMatchObject({
      reason: 'LoginRefused',
      message: expect.stringMatching(/renew it/),
    });
    await cluster.create(pullSecret(namespace, 'login', `http://${host}/v2/`, LOGIN));
    await shop.look();
    expect(await shop.images()).toEqual([`${name}:main@${digest}`]);
    expect(await other.reference()).toBeUndefined();
    expect(await other.warnings()).toEqual([
      expect.stringMatching(/LookUpFailed: .* wants a login.*name a pull secret/),
    ]);
    expect(JSON.stringify(ripple.logs)).not.toMatch(/open-sesame|cmVhZGVyO/);
  });
});

describe('a look-up', () => {
  test('of 5,000 tags is one list and one HEAD for all who share a login, and writes nothing the next time', async () => {
    const web = hosted.add(
      Array.from({ length: 5000 }, (_, index) => `1.${index}.0`),
      { realm: hosted.origin },
    );
    const spec = { name: web.name, follow: { semver: '^1' } };
    const shops = [await open(spec), await open(spec), await open(spec)];
    const change = ({ namespace }) => ({
      specversion: '1.0',
      id: namespace,
      source: '//test',
      type: 'dev.kube-ripple.resource.changed',
      data: { group: 'kube-ripple.dev', resource: 'artifacts', namespace, name: 'web' },
    });
    const counts = () => ['token', 'tags', 'manifests'].map((kind) => web.asked(kind).length);
    const headers = { 'content-type': 'application/cloudevents-batch+json' };
    await fetch(`${ripple.url}/bind`, { method: 'POST', headers, body: JSON.stringify(shops.map(change)) });
    const settled = await Promise.all(shops.map((shop) => shop.read()));
    expect(settled.map(({ status }) => status.reference)).toEqual(shops.map(() => web.image('1.4999.0')));

    const cold = await Ripple.start(cluster.kubeconfig, { config, forward: false });
    onTestFinished(() => cold.stop());
    hosted.requests.length = 0;
    for (const { namespace } of shops) await cold.sweep('bind', { namespace });
    // The challenge, and 50 pages.
    expect(counts()).toEqual([1, 51, 1]);
    expect(web.asked('manifests')[0].method).toBe('HEAD');
    expect(cold.writes).toEqual([]);
    expect(await Promise.all(shops.map((shop) => shop.read()))).toEqual(settled);
  });

  test('follows a tag there and back, renews its token, and is not overruled by a clock that was ahead', async () => {
    const web = hosted.add(['main'], { realm: hosted.origin, login: LOGIN });
    const shop = await open({ name: web.name, follow: { tag: 'main' }, poll: '1s', pullSecret: 'login' });
    expect((await shop.lookedUp()).message).toMatch(
      /spec.pullSecret: no Secret login .* kubectl create secret/,
    );
    await cluster.create(pullSecret(shop.namespace, 'login', hosted.host, LOGIN));
    expect(await shop.reference()).toBe(web.image('main'));
    web.push('main', 'second');
    const ahead = { 'ce-time': new Date(Date.now() + 3_600_000).toISOString() };
    await ripple.send(
      'bind',
      PUBLISHED,
      { type: 'docker/image', reference: web.image('main', 'second') },
      ahead,
    );
    expect(await shop.reference()).toBe(web.image('main', 'second'));
    web.token = 'renewed';
    web.push('main');
    await expect.poll(shop.reference).toBe(web.image('main'));
    expect((await shop.status()).sequence).toBe(3);
    expect(web.asked('tags')).toEqual([]);
  });

  test('never steps down, whether a tag is deleted or a higher one runs', async () => {
    const web = hosted.add(['1.4.0']);
    const shop = await open({ name: web.name, follow: { semver: '^1' }, poll: '1s' });
    await shop.deploy(`${web.name}:1.5.0`);
    expect(await shop.reference()).toBeUndefined();
    web.push('1.6.0');
    await expect.poll(shop.reference).toBe(web.image('1.6.0'));
    delete web.tags['1.6.0'];
    web.push('1.5.5');
    await expect.poll(async () => (await shop.look(), (await shop.status()).pushes.length)).toBe(3);
    expect(await shop.images()).toEqual([web.image('1.6.0')]);
  });

  test('resolves a pinned tag once, if asked to, and a push that names no digest', async () => {
    const web = hosted.add(['1.0', 'release-a']);
    const pinned = await open({ name: web.name, reference: `${web.name}:1.0` });
    expect([await pinned.reference(), web.asked()]).toEqual([`${web.name}:1.0`, []]);
    await cluster.patch(ARTIFACTS, pinned.namespace, 'web', { spec: { resolveDigest: true } });
    expect(await pinned.reference()).toBe(web.image('1.0'));
    web.push('1.0', 'moved');
    await cluster.patch(ARTIFACTS, pinned.namespace, 'web', { spec: { poll: '1s' } });
    expect([await pinned.reference(), web.asked().length]).toEqual([web.image('1.0'), 1]);

    const shop = await open({ name: web.name, follow: { pattern: 'release-*' } });
    expect(await shop.lookedUp()).toMatchObject({
      reason: 'CannotPoll',
      message: expect.stringMatching(/only webhooks move/),
    });
    await publish(`${web.name}:release-a`);
    await publish(`${web.name}:release-never-pushed`);
    expect([await shop.reference(), await shop.warnings()]).toEqual([web.image('release-a'), []]);
  });

  test('uses our Google identity only where the operator says', async () => {
    const login = 'oauth2accesstoken:google-token';
    const [ours, theirs] = ['project/web', 'project-two/web'].map((path) =>
      hosted.add(['main'], { path, login, realm: hosted.origin }),
    );
    expect(await (await open({ name: ours.name, follow: { tag: 'main' } })).reference()).toBe(
      ours.image('main'),
    );
    expect((await (await open({ name: theirs.name, follow: { tag: 'main' } })).lookedUp()).reason).toBe(
      'LoginRefused',
    );
    expect(theirs.asked().filter(({ authorization }) => authorization)).toEqual([]);
  });

  const answering = (status, headers, body = '') => ({
    intercept: (_, response) => response.writeHead(status, headers).end(body),
  });
  const elsewhere = `${stranger.origin}/v2/team/web/tags/list`;
  const notAllowed = [
    'HostNotAllowed',
    new RegExp(`add (http://)?${stranger.host} to the setting registryHosts`),
  ];
  test.each([
    ['a registry that is not allowed', { name: `${stranger.host}/team/web` }, ...notAllowed],
    ['a realm that is not allowed', { realm: stranger.origin }, ...notAllowed],
    ['a redirect that is not allowed', answering(307, { location: elsewhere }), ...notAllowed],
    [
      'a page that is not allowed',
      answering(200, { link: `<${elsewhere}>; rel="next"` }, '{"tags":["1.0"]}'),
      ...notAllowed,
    ],
    [
      'pages without end',
      answering(200, { link: '<list>; rel="next"' }, '{"tags":["1.0"]}'),
      'RegistryFailed',
      /go round in a circle/,
    ],
    [
      'redirects without end',
      answering(302, { location: 'list' }),
      'RegistryFailed',
      /redirects more than 5/,
    ],
    ['a huge answer', answering(200, {}, ' '.repeat(9_000_000)), 'RegistryFailed', /too large/],
    ['a web page', answering(200, {}, '<html>'), 'RegistryFailed', /did not answer with a list/],
    ['an outage', answering(502, {}), 'RegistryFailed', /answered 502/],
    ['a repository that is not there', answering(404, {}), 'NotFound', /no such repository/],
    [
      'tags that do not match',
      { tags: { '1.2-alpine': sha(1) } },
      'NotFound',
      /1.2-alpine: .* set spec.follow.suffix/,
    ],
  ])('that meets %s says so, and moves nothing', async (_, options, reason, message) => {
    const shop = await open({
      name: hosted.add(['1.0'], options).name,
      follow: { semver: '^1' },
      poll: '1h',
    });
    const said = expect.stringMatching(message);
    expect(await shop.lookedUp()).toMatchObject({ status: 'False', reason, message: said });
    const settled = await shop.read();
    expect([settled.status.reference, settled.status.conditions[0].message]).toEqual([undefined, said]);
    await shop.sweep();
    expect([await shop.read(), await shop.warnings(), stranger.requests]).toEqual([settled, [said], []]);
  });

  test('gives up on a registry that never answers', async () => {
    const shop = await open({
      name: hosted.add([], { intercept: () => true }).name,
      follow: { tag: 'main' },
    });
    const hasty = await Ripple.start(cluster.kubeconfig, {
      config: { ...config, registryTimeout: '200ms' },
      forward: false,
    });
    onTestFinished(() => hasty.stop());
    await hasty.sweep('bind', { namespace: shop.namespace });
    expect(await shop.warnings()).toEqual([expect.stringMatching(/did not answer within 200ms/)]);
  });

  test('takes no login along a redirect, even to a host that is allowed and asks for one', async () => {
    const web = hosted.add(['main'], { login: LOGIN });
    mirror.add(['main'], { path: web.path, login: LOGIN });
    web.intercept = ({ url, headers }, response) =>
      headers.authorization && response.writeHead(307, { location: mirror.origin + url }).end();
    const shop = await open({ name: web.name, follow: { tag: 'main' }, pullSecret: 'login' });
    await cluster.create(pullSecret(shop.namespace, 'login', hosted.host, LOGIN));
    expect((await shop.lookedUp()).reason).toBe('LoginRefused');
    expect([...new Set(mirror.requests.map(({ authorization }) => authorization))]).toEqual([undefined]);
  });

  test('waits as long as Retry-After says, and hashes a manifest that comes with no digest', async () => {
    const manifest = '{"schemaVersion":2}';
    const web = hosted.add(['main'], answering(429, { 'retry-after': '3' }));
    const shop = await open({ name: web.name, follow: { tag: 'main' } });
    const before = Date.now();
    await shop.look();
    expect(await shop.warnings()).toContainEqual(
      expect.stringMatching(/asks us to slow down; poll less often/),
    );
    const times = [];
    web.intercept = (_, response) => times.push(Date.now()) && response.end(manifest);
    await expect.poll(shop.reference).toBe(web.image('main', manifest));
    expect(times[0] - before).toBeGreaterThanOrEqual(3000);
    expect((await shop.status()).retryAfter).toBeUndefined();
  });
});

test('helm --wait does not hang on an Artifact that awaits its first push', async () => {
  const shop = await open();
  const chart = scratchFolder();
  mkdirSync(join(chart, 'templates'));
  writeFileSync(join(chart, 'Chart.yaml'), '{apiVersion: v2, name: web, version: 1.0.0}');
  const spec = { name: hosted.add([]).name, follow: { semver: '^1' } };
  writeFileSync(
    join(chart, 'templates/artifact.yaml'),
    JSON.stringify(artifact(shop.namespace, 'web', spec)),
  );
  const upgrade = () =>
    helm([
      'upgrade',
      '--install',
      'web',
      chart,
      '-n',
      shop.namespace,
      `--kubeconfig=${cluster.kubeconfig}`,
      '--wait',
      '--timeout=1m',
    ]);
  await upgrade();
  await shop.look();
  expect((await shop.status()).conditions[0]).toMatchObject({
    type: 'AwaitingImage',
    reason: 'AwaitingPush',
  });
  expect(await upgrade()).toContain('STATUS: deployed');
});

describe('choosing', () => {
  test('a young image waits for minAge, and never runs if it is deleted meanwhile', async () => {
    const web = hosted.add(['1.0', '1.1']);
    const shop = await open({ name: web.name, follow: { semver: '^1' }, minAge: '1h', poll: '1s' });
    await shop.look();
    expect((await shop.status()).conditions[0]).toMatchObject({
      reason: 'AwaitingMinAge',
      message: expect.stringMatching(/^1.1 waits/),
    });
    delete web.tags['1.1'];
    await expect
      .poll(async () => (await shop.look(), (await shop.status()).pushes.map(({ tag }) => tag)))
      .toEqual(['1.0']);
    await cluster.patch(ARTIFACTS, shop.namespace, 'web', { spec: { minAge: '1s' } });
    await expect.poll(shop.reference).toBe(web.image('1.0'));
  });

  test('a push moves the workloads itself, and of two programs in one repository only its own', async () => {
    const name = `${stranger.host}/monitor`;
    const image = (tag) => `${name}:${tag}@${sha(tag)}`;
    const shop = await open({ name, follow: { pattern: 'agent-*' } });
    await shop.deploy([`${name}:agent-1`, `${name}:client-1`]);
    await publish(image('agent-2'), 1);
    expect(await shop.images()).toEqual([image('agent-2'), `${name}:client-1`]);
    expect((await shop.status()).bound).toBe('1/1');

    await shop.add('client', { name, follow: { pattern: 'client-*' }, match: { tags: 'client-*' } });
    await shop.deploy(`${name}:client-1`, { name: 'alone' });
    await publish(image('client-2'), 2);
    expect([await shop.images(), await shop.images('alone')]).toEqual([
      [image('agent-2'), image('client-2')],
      [image('client-2')],
    ]);

    const match = { containers: ['c1'], workloadSelector: { matchLabels: { track: 'old' } } };
    await shop.add('old', { name, reference: image('agent-0'), match });
    await shop.deploy([name, name], { name: 'legacy', labels: { track: 'old' } });
    await shop.sweep();
    expect(await shop.images('legacy')).toEqual([image('agent-2'), image('agent-0')]);
    const all = await Promise.all(['web', 'client', 'old'].map(shop.status));
    expect(all.map(({ bound, conditions }) => `${bound} ${conditions[0].reason}`)).toEqual([
      '2/2 Following',
      '2/2 Following',
      '1/1 Pinned',
    ]);
  });
});

describe('webhooks', () => {
  const post = async (path, body, headers = {}) =>
    (await fetch(`${ripple.url}/${path}`, { method: 'POST', headers, body: JSON.stringify(body) })).status;
  const signed = (body, key) => ({
    'x-hub-signature-256': `sha256=${createHmac('sha256', key).update(JSON.stringify(body)).digest('hex')}`,
  });
  const inUrl = (body, key) => post(`ingest/registry/${key}`, body);
  const ecr = {
    'action-type': 'PUSH',
    result: 'SUCCESS',
    'repository-name': 'team/web',
    'image-tag': '1.2',
    'image-digest': sha(1),
  };
  const version = {
    package_url: 'ghcr.io/Team/web:1.2',
    container_metadata: { tag: { name: '1.2', digest: sha(1) } },
  };

  // None of these hosts is in registryHosts, so they are only names here.
  test.each([
    [
      'docker.io/team/web',
      '',
      { push_data: { tag: '1.2', pushed_at: 1.7e9 }, repository: { repo_name: 'team/web' } },
      inUrl,
    ],
    ['quay.io/team/web', '', { docker_url: 'quay.io/team/web', updated_tags: ['latest', '1.2'] }, inUrl],
    [
      'ghcr.io/team/web',
      `@${sha(1)}`,
      { action: 'published', package: { package_type: 'CONTAINER', package_version: version } },
      (body, key) => post('ingest/registry', body, signed(body, key)),
    ],
    [
      '123456789012.dkr.ecr.eu-west-1.amazonaws.com/team/web',
      `@${sha(1)}`,
      {
        source: 'aws.ecr',
        'detail-type': 'ECR Image Action',
        account: '123456789012',
        region: 'eu-west-1',
        time: at(1),
        detail: ecr,
      },
      (body, key) => post('ingest/registry', body, { authorization: `Basic ${btoa(`ecr:${key}`)}` }),
    ],
  ])('a push to %s counts only with proof of its sender', async (name, digest, body, send) => {
    const shop = await open({ name, follow: { semver: '^1' } });
    await shop.deploy(name);
    expect([await send(body, 'wrong'), await post('ingest/registry', body), await shop.images()]).toEqual([
      401,
      401,
      [name],
    ]);
    expect([await send(body, INGEST_TOKEN), await shop.images()]).toEqual([200, [`${name}:1.2${digest}`]]);
  });

  test("the registries' token gives no command, and the token that does is not taken from a URL", async () => {
    const authorization = `Bearer ${INGEST_TOKEN}`;
    expect(await post('ingest/registry', { events: [] }, { authorization })).toBe(200);
    expect((await ripple.send('bind', PUBLISHED, {}, { authorization })).status).toBe(401);
    expect(
      (await ripple.send('deploy', 'dev.kube-ripple.deploy.requested', {}, { authorization })).status,
    ).toBe(401);
    expect(await inUrl({ events: [] }, TOKEN)).toBe(401);
    expect(await post('ingest/registry', { events: [] }, { authorization: `Bearer ${TOKEN}` })).toBe(200);
  });
});

describe('compat keel', () => {
  const keel = (entries) =>
    Object.fromEntries(Object.entries(entries).map(([key, value]) => [`keel.sh/${key}`, value]));

  test('a poll moves each workload by its own policy, and only those that ask for polls', async () => {
    const web = hosted.add(['1.2.3', '1.2.9', '1.3.0', '1.4.0-rc.1', '2.0.0', 'latest'], { login: LOGIN });
    const shop = await open();
    await cluster.create(pullSecret(shop.namespace, 'login', hosted.host, LOGIN));
    const polled = { trigger: 'poll', imagePullSecret: 'login' };
    const cases = {
      patch: [{ annotations: keel({ policy: 'patch', ...polled, notify: 'ops' }) }, '1.2.9'],
      minor: [{ labels: keel({ policy: 'minor', ...polled }) }, '1.3.0'],
      unpolled: [{ annotations: keel({ policy: 'major' }) }, '1.2.3'],
      approved: [
        { annotations: keel({ policy: 'major', ...polled }), labels: keel({ approvals: '1' }) },
        '1.2.3',
      ],
      cron: [{ annotations: keel({ policy: 'major', ...polled, pollSchedule: '0 0 3 * * *' }) }, '1.2.3'],
      paused: [
        { annotations: { ...keel({ policy: 'major', ...polled }), 'kube-ripple.dev/paused': 'true' } },
        '1.2.3',
      ],
      off: [
        { annotations: { ...keel({ policy: 'major', ...polled }), 'kube-ripple.dev/bind': 'off' } },
        '1.2.3',
      ],
    };
    const pod = { initContainers: [{ name: 'init', image: `${web.name}:1.2.3` }] };
    for (const [name, [metadata]] of Object.entries(cases))
      await shop.deploy(`${web.name}:1.2.3`, { name, pod, ...metadata });
    await shop.sweep();
    for (const [name, [, tag]] of Object.entries(cases))
      expect((await shop.template(name)).spec, name).toMatchObject({
        ...pod,
        containers: [{ image: `${web.name}:${tag}` }],
      });
    expect(await Promise.all(['approved', 'cron', 'patch', 'minor'].map(shop.warnings))).toEqual([
      [expect.stringMatching(/NotHonoured: keel.sh\/approvals .* images stay/)],
      [expect.stringMatching(/NotHonoured: keel.sh\/pollSchedule.*@every/)],
      [expect.stringMatching(/NotHonoured: keel.sh\/notify/)],
      [],
    ]);
    const settled = await cluster.list('deployments.apps', shop.namespace);
    await shop.sweep();
    expect(await cluster.list('deployments.apps', shop.namespace)).toEqual(settled);
  });

  test('a push moves the containers that are monitored, and none that follows an Artifact', async () => {
    const name = `${stranger.host}/keeled`;
    const shop = await open({ name, reference: `${name}:1.0.0`, match: { containers: ['c1'] } });
    const annotations = keel({ policy: 'minor', monitorContainers: '^c[01]$' });
    await shop.deploy(Array(3).fill(`${name}:1.0.0`), { annotations });
    for (const tag of ['1.2.0', '1.1.0', '2.0.0']) await publish(`${name}:${tag}@${sha(tag)}`);
    expect(await shop.images()).toEqual([`${name}:1.2.0`, `${name}:1.0.0`, `${name}:1.0.0`]);
  });

  test('a move shows in history and in the tree of status', async () => {
    const name = `${stranger.host}/told`;
    const shop = await open();
    await shop.deploy(`${name}:1.0.0`, { annotations: keel({ policy: 'minor' }) });
    await publish(`${name}:1.1.0@${sha(1)}`);
    const run = async (verb) =>
      (await cluster.cli(`${verb} deployment/web -n ${shop.namespace}`, { env: { RIPPLE_COMPAT: 'keel' } }))
        .stdout;
    expect(await run('history')).toContain(`${name}:1.1.0`);
    expect(await run('status')).toMatch(
      /^image\/\S+\/told in \S+ +current\n.*deployment\/web +current +has \S+:1\.1\.0/,
    );
  });

  test.each([
    ['its namespace is paused', 'kube-ripple.dev/paused', 'true'],
    ['its namespace is being restored', 'kube-ripple.dev/first-uid', 'shop another-uid'],
    ['everything is paused'],
  ])('the best push that comes while %s is kept, and is taken afterwards', async (_, mark, value) => {
    const shop = await open();
    const name = `${stranger.host}/${shop.namespace}`;
    const stop = (isOn) =>
      mark
        ? cluster.patch('namespaces', shop.namespace, {
            metadata: { annotations: { [mark]: isOn ? value : null } },
          })
        : cluster.cli(`${isOn ? 'pause' : 'resume'} --all`);
    await shop.deploy(`${name}:1.0.0`, { annotations: keel({ policy: 'minor' }) });
    await stop(true);
    for (const tag of ['1.2.0', '1.1.0']) await publish(`${name}:${tag}@${sha(tag)}`);
    await shop.sweep();
    const during = await shop.images();
    await stop(false);
    await shop.sweep();
    expect([during, await shop.images()]).toEqual([[`${name}:1.0.0`], [`${name}:1.2.0`]]);
  });

  test("after a restart for a new push, a server-side applier's next apply rolls nothing", async () => {
    const shop = await open();
    const image = `${stranger.host}/applied:main`;
    const annotations = keel({ policy: 'force', matchTag: 'true' });
    const apply = () =>
      cluster.apply(
        workload('Deployment', shop.namespace, 'web', { container: { image }, annotations }),
        '--server-side',
      );
    await apply();
    const first = await shop.template();
    await publish(`${image}@${sha(2)}`);
    const restarted = await shop.template();
    await apply();
    await shop.sweep();
    expect(restarted).not.toEqual(first);
    expect(await shop.template()).toEqual(restarted);
  });

  test('force with matchTag rolls nothing at first, and then once for each new image', async () => {
    const web = hosted.add(['main']);
    const shop = await open();
    const annotations = keel({
      policy: 'force',
      matchTag: 'true',
      trigger: 'poll',
      pollSchedule: '@every 1s',
    });
    const { spec } = await shop.deploy(`${web.name}:main`, { annotations });
    const swept = async () => (await shop.sweep(), shop.template());
    expect(await swept()).toEqual(spec.template);
    web.push('main', 2);
    await expect.poll(swept).not.toEqual(spec.template);
    web.push('main', 3);
    for (const reference of [`${web.name}:main`, web.image('main', 3), web.image('other')])
      await publish(reference);
    expect((await swept()).spec).toEqual(spec.template.spec);
    expect((await cluster.events(shop.namespace, 'web')).map(({ reason }) => reason)).toEqual([
      'RolloutStarted',
      'RolloutStarted',
    ]);
  });
});
