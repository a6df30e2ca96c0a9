import { expect, test } from 'vitest';
import { PUBSUB_MESSAGE } from '../../shared/events/event.ts';
import {
  artifact,
  ARTIFACTS,
  at,
  distributionEvent,
  gcrMessage,
  openShop,
  PUBLISHED,
  sha,
} from '../support/artifacts.ts';
import { HAS_REGISTRY, startRegistry } from '../support/registry.ts';
import { TOKEN } from '../support/ripple.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ config: { registryAliases: ['inner:5000=registry.example.com'] } });
const open = (follow = { tag: 'main' }) => openShop(cluster, ripple, follow);

async function webhook(body, type = 'application/json', token = TOKEN) {
  const headers = { 'content-type': type, authorization: `Bearer ${token}` };
  const response = await fetch(`${ripple.url}/ingest/registry`, {
    method: 'POST',
    headers,
    body: JSON.stringify(body),
  });
  return { status: response.status, body: await response.json() };
}

test.each([
  [{}, /exactly one of reference/],
  [{ reference: 'web:1', follow: { tag: 'main' } }, /exactly one of reference/],
  [{ follow: { tag: 'main', semver: '^1' } }, /spec.follow: .*exactly one of tag, semver and pattern/],
  [{ follow: { tag: 1.6 } }, /spec.follow.tag.* must be of type string/],
  [{ type: 'gcs/object', reference: 'web:1' }, /spec.type: Unsupported value/],
])('the API server refuses the spec %j', async (spec, message) => {
  await expect(cluster.create(artifact('default', 'web', { name: 'web', ...spec }))).rejects.toThrow(message);
});

test('kubectl shows where an Artifact stands, and a settled one is not written again', async () => {
  const shop = await open();
  await expect
    .poll(shop.ready)
    .toMatchObject({ type: 'AwaitingImage', status: 'True', reason: 'AwaitingPush' });
  expect((await shop.push('main', 1)).body).toEqual({ followedBy: [`${shop.namespace}/web`], ignored: [] });
  await shop.deploy('web', shop.image('main'));
  await shop.deploy('aloof', `${shop.name}:old`, { annotations: { 'kube-ripple.dev/bind': 'off' } });
  await expect.poll(shop.status).toMatchObject({ workloads: ['Deployment/web'], bound: '1/2', sequence: 1 });
  expect(await cluster.kubectl(`get artifacts -n ${shop.namespace}`)).toMatch(
    /READY +STATE +BOUND +REFERENCE +AGE\nweb +True +Following +1\/2 +registry\S+:main@sha256:/,
  );
  const settled = await cluster.get(ARTIFACTS, shop.namespace, 'web');
  await shop.push('main', 1);
  await ripple.sweep('bind');
  expect(await cluster.get(ARTIFACTS, shop.namespace, 'web')).toEqual(settled);
  expect(await cluster.events(shop.namespace, 'web')).toContainEqual(
    expect.objectContaining({ reason: 'Pushed', message: `now ${shop.image('main')}` }),
  );
  await cluster.delete('deployments.apps', shop.namespace, 'web');
  await expect.poll(async () => (await shop.status()).bound).toBe('0/1');
});

test('of two Artifacts for one repository, the later is told, and takes over when the first goes', async () => {
  const shop = await openShop(cluster, ripple);
  await cluster.create(artifact(shop.namespace, 'first', { name: 'redis', reference: 'redis:7' }));
  await cluster.create(
    artifact(shop.namespace, 'second', { name: 'docker.io/library/redis', reference: 'redis:8' }),
  );
  await expect
    .poll(() => shop.ready('second'))
    .toMatchObject({
      status: 'False',
      reason: 'Duplicate',
      message: expect.stringContaining('Artifact first'),
    });
  await expect.poll(() => cluster.events(shop.namespace, 'second', 'Warning')).toHaveLength(1);
  for (const args of ['rollback artifact/second', 'promote second --to default'])
    expect(await shop.cli(args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Artifact first'),
    });
  await cluster.delete(ARTIFACTS, shop.namespace, 'first');
  await expect.poll(() => shop.ready('second')).toMatchObject({ status: 'True', reason: 'Pinned' });
});

test("Artifact Registry's pushes are followed in the order of their publish times, and its deletions are not", async () => {
  const shop = await open();
  for (const [action, build] of [
    ['INSERT', 2],
    ['INSERT', 1],
    ['DELETE', 3],
  ]) {
    const message = gcrMessage(
      { action, digest: `${shop.name}@${sha(build)}`, tag: `${shop.name}:main` },
      at(build),
    );
    expect((await ripple.send('bind', PUBSUB_MESSAGE, message)).status).toBe(200);
  }
  expect(await shop.status()).toMatchObject({ reference: shop.image('main', 2), sequence: 1 });
});

test('a command that names a specversion but is no valid CloudEvent is refused', async () => {
  const shop = await open();
  const send = (headers) =>
    ripple.send('bind', PUBLISHED, { type: 'docker/image', reference: shop.image('main', 1) }, headers);
  for (const headers of [{ 'ce-specversion': '9.9' }, { 'ce-source': '' }])
    expect((await send(headers)).body).toEqual({
      error: expect.stringContaining('it is not a valid CloudEvent'),
    });
  expect((await shop.status())?.reference).toBeUndefined();
  await send({});
  expect(await shop.reference()).toBe(shop.image('main', 1));
});

test("Harbor's pushes are followed in both formats, and a late one is not", async () => {
  const shop = await open({ pattern: 'release-*' });
  const data = (tag) => ({ resources: [{ tag, digest: sha(tag), resource_url: `${shop.name}:${tag}` }] });
  const plain = (tag, seconds) =>
    webhook({ type: 'PUSH_ARTIFACT', occur_at: Date.parse(at(seconds)) / 1000, event_data: data(tag) });
  await plain('release-a', 1);
  expect(await shop.reference()).toBe(shop.image('release-a'));
  const event = {
    specversion: '1.0',
    id: '1',
    source: '/projects/1',
    type: 'harbor.artifact.pushed',
    time: at(3),
  };
  await webhook({ ...event, data: data('release-c') }, 'application/cloudevents+json');
  await plain('release-b', 2);
  await plain('nightly', 4);
  expect(await shop.status()).toMatchObject({ reference: shop.image('release-c'), sequence: 2 });
});

test('every push of an envelope counts, under the host by which the cluster knows the registry', async () => {
  const shop = await open({ semver: '^1' });
  const events = ['1.2.0', '1.10.0', '2.0.0'].map((tag) =>
    distributionEvent({ host: 'inner:5000', repository: `${shop.namespace}/web`, tag, digest: sha(tag) }),
  );
  const answer = await webhook({ events }, 'application/vnd.docker.distribution.events.v2+json');
  expect(answer).toEqual({ status: 200, body: { published: 3, ignored: [] } });
  expect(await shop.reference()).toBe(shop.image('1.10.0'));
});

test('a push with the wrong token, a broken one and one from the future move nothing, and each is told why', async () => {
  const shop = await open();
  const data = { type: 'docker/image', reference: shop.image('main') };
  const events = [distributionEvent({ repository: `${shop.namespace}/web`, tag: 'main' })];
  expect((await webhook({ events }, 'application/json', 'mistyped')).status).toBe(401);
  expect((await ripple.send('bind', PUBLISHED, data, { authorization: '' })).status).toBe(401);
  expect(await webhook({ hello: 1 })).toEqual({
    status: 200,
    body: { error: expect.stringMatching(/neither/) },
  });
  const early = await ripple.send('bind', PUBLISHED, data, { 'ce-time': '2999-01-01T00:00:00Z' });
  expect(early).toEqual({ status: 200, body: { error: expect.stringMatching(/sender's clock/) } });
  expect((await shop.push('dev', 1)).body.ignored).toEqual([`no Artifact follows ${shop.image('dev')}`]);
  expect(await shop.reference()).toBeUndefined();
});

const testWithRegistry = test.skipIf(!HAS_REGISTRY && !process.env.CI);

testWithRegistry('a push to a real registry reaches the Deployment by its digest', async () => {
  const { name, crane, build } = await startRegistry(`${ripple.url}/ingest/registry`);
  const shop = await openShop(cluster, ripple);
  await cluster.create(artifact(shop.namespace, 'web', { name, follow: { tag: 'main' } }));
  await shop.deploy('web', `${name}:main`);
  const first = await build('main', 'one');
  await expect.poll(shop.running).toBe(`${name}:main@${first}`);

  await crane('manifest', `${name}:main`);
  await crane('delete', `${name}@${await build('scratch', 'two')}`);
  const candidate = await build('candidate', 'three');
  await crane('tag', `${name}:candidate`, 'main');
  await expect.poll(shop.running).toBe(`${name}:main@${candidate}`);

  await crane(
    'index',
    'append',
    '-m',
    `${name}@${first}`,
    '-m',
    `${name}@${candidate}`,
    '-t',
    `${name}:main`,
  );
  await expect.poll(shop.running).toBe(`${name}:main@${await crane('digest', `${name}:main`)}`);
  // The registry reports in order, so the pulls, blobs and the deletion have all been through by now.
  expect((await shop.status()).sequence).toBe(3);
});
