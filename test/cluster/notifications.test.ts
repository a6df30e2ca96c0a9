import { afterEach, describe, expect, test } from 'vitest';
import { configMap, deployment, secret, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { fleet, RECORDS } from '../support/rollouts.ts';
import { samplesIn, useReceiver } from '../support/signals.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ node: true });
const receiver = useReceiver();
const ALL = ['version', 'rollout', 'replicate', 'bind'];
const SLACK_PATH = '/services/T0/B0/hush-hush';
const NOTIFICATIONS = ['leases.coordination.k8s.io', 'kube-ripple', 'kube-ripple.dev/notification'];

let ripple;
/** Each test has namespaces of its own, so that it can count everything. */
async function start(namespaces, config = {}, options = {}) {
  await ripple?.stop();
  config = { namespaces, healthInterval: '200ms', ...config };
  ripple = await Ripple.start(cluster.kubeconfig, { config, ...options });
}
afterEach(async () => {
  await ripple?.stop();
  Object.assign(receiver, { tried: [], taken: [], answer: undefined });
});

const page = async () => (await fetch(`${ripple.url}/metrics`)).text();
const samples = async (name, labels) => samplesIn(await page(), name, labels);
const objects = (labels) => async () =>
  (await samples('objects', labels))
    .map(({ function: name, kind, state, reason, value }) => `${value} ${name} ${kind} ${state} ${reason}`)
    .sort();
const phases = async () =>
  (await samples('rollouts')).flatMap(({ phase, value }) => (value > 0 ? `${value} ${phase}` : []));
const timed = (of) => async () => (await samples('edit_to_healthy_seconds_count', { of }))[0].value;

const posts = (path, among = receiver.taken) => among.filter((post) => post.path === path);
const told = (path) => () =>
  posts(path).map(({ headers, body }) => `${headers['ce-type'].slice(16)} ${body.reason}`);
const owed = async () =>
  (await cluster.list(...NOTIFICATIONS)).filter((lease) => JSON.stringify(lease).includes('done\\":false'));

/** A Secret that is copied to three namespaces, in two of which somebody else has that name. */
async function contested(prefix) {
  const hub = await cluster.namespace(prefix);
  const accepting = { annotations: { 'kube-ripple.dev/accept-from': hub } };
  const shops = await Promise.all([0, 1, 2].map(() => cluster.namespace(`${hub}-shop`, accepting)));
  for (const shop of shops.slice(1)) await cluster.create(secret(shop, 'tls', { key: 'theirs' }));
  await cluster.create(
    secret(hub, 'tls', { key: 'private-key' }, { 'kube-ripple.dev/replicate-to': `${hub}-*` }),
  );
  return { hub, shops };
}

describe('metrics', () => {
  test('a failed copy is counted until it is fixed or its source is deleted, and again after a restart', async () => {
    const { hub, shops } = await contested('copies');
    await start(['copies-*']);
    const both = [
      '2 replicate Secret blocked Conflict',
      '1 replicate Secret current Current',
      '1 replicate Secret current InSync',
    ].sort();
    await expect.poll(objects()).toEqual(both);
    await start(['copies-*'], {}, { forward: false });
    expect(await objects()()).toEqual([]);
    await ripple.sweep(ALL);
    expect(await objects()()).toEqual(both);
    await expect
      .poll(() => ripple.logs.flatMap(({ census }) => census ?? []))
      .toEqual([{ blocked: 2, behindSeconds: 0, halted: 0, rolledBack: 0, unnotifiedSeconds: 0 }]);
    expect(await page()).not.toMatch(/copies-|tls"|private-key/);

    // A look at one namespace leaves what is known of the others.
    await cluster.delete('secrets', shops[1], 'tls');
    await ripple.changed('replicate', 'namespaces', { name: shops[1] });
    expect(await objects({ state: 'blocked' })()).toEqual(['1 replicate Secret blocked Conflict']);

    await start(['copies-*'], { grace: '0s' });
    await expect.poll(objects({ state: 'blocked' })).toHaveLength(1);
    await cluster.delete('secrets', hub, 'tls');
    await expect.poll(objects()).toEqual([]);
    expect(await cluster.list(...NOTIFICATIONS)).toEqual([]);
  });

  test('a deleted workload is no longer counted, by its event or else by a sweep', async () => {
    const shop = await cluster.namespace('gone');
    await cluster.create(configMap(shop, 'conf', { mode: 'one' }, VERSIONED));
    const annotations = { 'kube-ripple.dev/bind': 'sideways' };
    for (const name of ['a', 'b']) await cluster.create(deployment(shop, name, ['conf'], { annotations }));
    await start([shop], {}, { forward: false });
    await ripple.sweep(ALL);
    const blocked = objects({ state: 'blocked' });
    expect(await blocked()).toEqual(['2 bind Deployment blocked BadAnnotation']);
    await cluster.delete('deployments.apps', shop, 'a');
    await ripple.changed('bind', 'deployments.apps', { namespace: shop, name: 'a', verb: 'delete' });
    expect(await blocked()).toEqual(['1 bind Deployment blocked BadAnnotation']);
    await cluster.delete('deployments.apps', shop, 'b');
    for (const name of ['conf', 'conf-ver-1']) await cluster.delete('configmaps', shop, name);
    await ripple.sweep(ALL);
    expect(await objects()()).toEqual([]);
  });

  test('the age of what is behind counts from the edit, across a restart, and so does the time to healthy', async () => {
    const shop = await cluster.namespace('late');
    await cluster.create(configMap(shop, 'conf', { mode: 'one' }, VERSIONED));
    await cluster.create(deployment(shop, 'web', ['conf']));
    const healthy = () => cluster.kubectl(`rollout status deployment/web -n ${shop}`);
    await start([shop], {}, { forward: false });
    await ripple.sweep(ALL);
    await healthy();
    await cluster.patch('configmaps', shop, 'conf', { data: { mode: 'two' } });
    await ripple.sweep(ALL);
    await healthy();
    await ripple.sweep(['bind', 'bind']);
    expect(await timed('deployment')()).toBe(1);

    const before = Date.now();
    await cluster.patch('configmaps', shop, 'conf', { data: { mode: 'three' } });
    const editedBy = Date.now();
    await start([shop], {}, { forward: false });
    await ripple.sweep('bind');
    const least = (Date.now() - editedBy) / 1000;
    const [oldest] = await samples('oldest_behind_seconds');
    expect(oldest).toMatchObject({ function: 'bind', reason: 'AwaitingVersion' });
    expect(oldest.value).toBeGreaterThanOrEqual(least);
    expect(oldest.value).toBeLessThan((Date.now() - before) / 1000 + 1);
    await ripple.sweep(ALL);
    expect(await samples('oldest_behind_seconds')).toEqual([]);
  });
});

describe('notifications', () => {
  test('each turn of a rollout is told once, in every format, while another receiver hangs', async () => {
    receiver.answer = ({ path }) => (path === '/dead' ? new Promise(() => undefined) : 200);
    const notify = [
      `${receiver.url}/dead`,
      { to: `${receiver.url}/all` },
      { to: 'env:HOOK', format: 'slack', namespaces: ['hub-*'] },
      { to: 'projects/p/topics/news' },
      { to: `${receiver.url}/other`, namespaces: ['other'] },
    ];
    const env = { HOOK: `${receiver.url}${SLACK_PATH}\n`, PUBSUB_EMULATOR_HOST: receiver.url };
    await start(['hub-*'], { notify }, { env });
    const { hub, edit, command, settled } = await fleet(cluster, {
      labels: (index) => ({ env: index === 0 ? 'staging' : 'prod' }),
      policy: {
        stages: [
          { name: 'staging', namespaceSelector: { matchLabels: { env: 'staging' } } },
          { name: 'prod', approval: true },
        ],
      },
    });
    await settled();
    const all = [];
    const then = async (...more) => expect.poll(told('/all')).toEqual((all.push(...more), all));
    await edit({ mode: 'two' });
    await then('rollout.started Started', 'rollout.waiting AwaitingApproval');
    await expect.poll(phases).toEqual(['1 Waiting']);
    await command('approve');
    await then('rollout.completed Complete');
    expect([await phases(), await timed('rollout')()]).toEqual([['1 Complete'], 1]);
    await edit({ mode: 'crash' });
    await then('rollout.started Started', 'rollout.rolled-back CrashLoopBackOff');
    expect(await objects({ function: 'rollout' })()).toEqual(['1 rollout ConfigMap blocked RolledBack']);
    await cluster.patch('rolloutpolicies.kube-ripple.dev', hub, { spec: { onFailure: 'halt' } });
    await edit({ mode: 'crash', again: 'yes' });
    await then('rollout.started Started', 'rollout.halted CrashLoopBackOff');
    await ripple.sweep(ALL);
    expect(await phases()).toEqual(['1 Halted']);
    await expect.poll(() => ripple.logs.some(({ census }) => census?.halted === 1)).toBe(true);

    const [, waiting] = posts('/all');
    expect(waiting.headers).toMatchObject({
      'ce-source': '//kube-ripple/rollout',
      'ce-subject': `ConfigMap/${hub}/conf`,
    });
    expect(waiting.headers.authorization).toBeUndefined();
    expect(waiting.body).toEqual({
      object: { apiVersion: 'v1', kind: 'ConfigMap', namespace: hub, name: 'conf' },
      run: 1,
      value: 'conf-ver-2',
      stage: 'prod',
      reason: 'AwaitingApproval',
      message: 'the stage prod needs approval',
      fix: `kube-ripple approve configmap/conf -n ${hub} --run 1`,
      change: 'configmap/conf ~mode, by test',
      cluster: 'test',
    });
    await expect.poll(() => posts(SLACK_PATH).length).toBe(all.length);
    expect(posts(SLACK_PATH)[1].body.text).toContain(`Rollout waiting: ConfigMap ${hub}/conf`);
    const published = () =>
      posts('/v1/projects/p/topics/news:publish').map(({ body }) => body.messages[0].attributes['ce-id']);
    await expect.poll(published).toEqual(posts('/all').map(({ headers }) => headers['ce-id']));
    expect([told('/all')(), posts('/other')]).toEqual([all, []]);
    expect(
      await samples('notifications_pending', { function: 'rollout', receiver: 'notify[0]' }),
    ).toMatchObject([{ value: all.length }]);
    const warnings = ripple.logs.filter(({ reason }) => reason === 'RolledBack');
    expect(warnings).toHaveLength(1);
    const settings = await cluster.get('configmaps', 'kube-public', 'kube-ripple-settings');
    expect(
      JSON.stringify([ripple.logs, settings, await cluster.list(...NOTIFICATIONS), await page()]),
    ).not.toContain('hush');
    await cluster.kubectl(`delete leases -n kube-ripple -l ${NOTIFICATIONS[2]}`);
  });

  test('a problem outlives a crash with its id, is not told again by a settled sweep, and is when it comes back', async () => {
    const { hub, shops } = await contested('crash');
    const restart = () =>
      start(['crash-*'], { notify: [`${receiver.url}${SLACK_PATH}`] }, { forward: false });
    receiver.answer = () => 503;
    await restart();
    await ripple.sweep(ALL);
    await expect
      .poll(() => JSON.stringify(ripple.logs))
      .toContain('notify[0] is not notified yet: it answered 503');
    expect(JSON.stringify(ripple.logs)).not.toContain('hush');
    await ripple.stop();
    receiver.answer = undefined;
    await restart();
    await ripple.sweep(ALL);
    await expect.poll(owed).toEqual([]);
    expect(told(SLACK_PATH)()).toEqual(['problem.raised Conflict']);
    const ids = () => new Set(receiver.tried.map(({ headers }) => headers['ce-id']));
    expect(ids().size).toBe(1);
    expect(JSON.stringify(receiver.tried)).not.toMatch(/private-key|cHJpdmF0ZS1rZXk/);

    // Kubernetes Events expire after an hour.
    await cluster.kubectl(`delete events -n ${hub} --all`);
    const notifications = await cluster.list(...NOTIFICATIONS);
    await restart();
    await ripple.sweep([...ALL, ...ALL]);
    expect([await cluster.list(...NOTIFICATIONS), receiver.taken.length]).toEqual([notifications, 1]);

    for (const shop of shops.slice(1)) await cluster.delete('secrets', shop, 'tls');
    await ripple.sweep(ALL);
    expect(await cluster.list(...NOTIFICATIONS)).toEqual([]);
    const accepting = { annotations: { 'kube-ripple.dev/accept-from': hub } };
    await cluster.create(secret(await cluster.namespace(`${hub}-new`, accepting), 'tls'));
    await ripple.sweep(ALL);
    await expect.poll(() => ids().size).toBe(2);
    await expect.poll(owed).toEqual([]);
  });

  test('a turn that was stored but never told is told by the next look, and an old one is not', async () => {
    await start(['hub-*']);
    const { hub, edit, phase, record } = await fleet(cluster, { count: 1 });
    await expect.poll(phase).toBe('Complete Complete');
    for (const [run, mode] of [
      [1, 'two'],
      [2, 'three'],
    ]) {
      await edit({ mode });
      await expect.poll(async () => (await record()).spec.history[0]?.run).toBe(run);
    }
    await ripple.stop();
    const [last, first] = (await record()).spec.history;
    const history = [last, { ...first, endedAt: '2020-01-01T00:00:00Z' }];
    await cluster.patch(RECORDS, hub, 'configmap-conf', { spec: { history } });
    await start([`${hub}*`], { notify: [`${receiver.url}/all`] }, { forward: false });
    await ripple.sweep('rollout');
    await expect
      .poll(() => posts('/all').map(({ body }) => `${body.run} ${body.reason}`))
      .toEqual(['2 Started', '2 Complete']);
  });

  test('a refused deploy is told, and a notification that the receiver rejects holds up no other', async () => {
    const shop = await cluster.namespace('deploys');
    receiver.answer = ({ body }) => (body.object.name.endsWith('first') ? 400 : 200);
    await start([shop], { notify: [`${receiver.url}/all`], deployNamespaces: [shop] }, { forward: false });
    for (const app of ['first', 'second'])
      await ripple.send('deploy', 'dev.kube-ripple.deploy.requested', {
        app,
        namespace: shop,
        manifests: 'kind: [',
      });
    await expect.poll(told('/all')).toEqual(['problem.raised DeployRefused']);
    await ripple.stop();
    // deploy has no sweeps, so rollout's deliver what it has left.
    receiver.answer = undefined;
    await start([shop], { notify: [`${receiver.url}/all`] }, { forward: false });
    await ripple.sweep('rollout');
    await expect.poll(() => posts('/all').at(-1).body.object.name).toMatch(/first$/);
  });
});
