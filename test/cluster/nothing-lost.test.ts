import { describe, expect, test } from 'vitest';
import { artifact } from '../support/artifacts.ts';
import { podSpec } from '../support/bindings.ts';
import { configMap, deployment, encoded, secret, VERSIONED } from '../support/objects.ts';
import { KEYS, RCM, replicatedConfigMap, replicationOn, TO } from '../support/replication.ts';
import { fleet, RECORDS, ROLLOUT } from '../support/rollouts.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ config: { grace: '0s' } });
const { hubAnd, dataOf, problemsOf, warningsOf, annotate } = replicationOn(cluster);
const settle = (namespace) =>
  ripple.sweep(['version', 'rollout', 'replicate', 'version', 'bind'], { namespace });
const A = { a: '1' };
const containing = (text) => expect.arrayContaining([expect.stringContaining(text)]);
const readingLogin = (namespace) =>
  deployment(namespace, 'web', [], { container: { envFrom: [{ secretRef: { name: 'login' } }] } });

describe('what a Pod reads is never deleted', () => {
  test('a withdrawn Secret stays and gets no new value, until it is revoked with its versions', async () => {
    const [hub, shop, other] = await hubAnd(2);
    await cluster.create(secret(hub, 'login', A, { [TO]: shop, ...VERSIONED }));
    await cluster.create(secret(other, 'login', A, VERSIONED));
    await cluster.create(readingLogin(shop));
    for (const namespace of [hub, shop, other]) await settle(namespace);
    await cluster.patch('secrets', hub, 'login', {
      metadata: { annotations: { [TO]: `${shop}x` } },
      data: encoded({ a: '2' }),
    });
    await settle(hub);
    expect(await dataOf('secrets', shop, 'login')()).toEqual(encoded(A));
    expect(await warningsOf(hub, 'login')()).toEqual(containing(`did you mean "${shop}"?`));
    expect(await warningsOf(shop, 'login')()).toEqual(containing('revoke-from'));
    await expect.poll(problemsOf('secrets', hub, 'login')).toContain(`${shop}: StillRead`);

    // As an earlier release stored it.
    await annotate('secrets', shop, 'login-ver-1', { 'kube-ripple.dev/version-from': null });
    await annotate('secrets', shop, 'login', { 'kube-ripple.dev/paused': 'true' });
    await annotate('secrets', hub, 'login', { [TO]: null, 'kube-ripple.dev/revoke-from': '*' });
    await expect.poll(() => cluster.names('secrets', shop)).toEqual([]);
    await settle(hub);
    expect(await cluster.names('secrets', other)).toEqual(['login', 'login-ver-1']);
  });

  test('nor by the garbage collector, when a ReplicatedConfigMap is deleted; it goes with its last reader', async () => {
    const [hub, read, unread] = await hubAnd(2);
    await cluster.create(replicatedConfigMap(hub, { data: A, namespaceSelector: { matchLabels: { hub } } }));
    const spec = podSpec(deployment(read, 'once', [hub]));
    await cluster.create({
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { namespace: read, name: 'once' },
      spec: {
        schedule: '0 0 1 1 *',
        jobTemplate: { spec: { template: { spec: { ...spec, restartPolicy: 'Never' } } } },
      },
    });
    await expect.poll(async () => (await cluster.get(RCM, hub)).status?.copies).toBe(2);
    await cluster.kubectl(`delete rcm ${hub} --cascade=foreground`);
    await expect.poll(dataOf('configmaps', unread, hub)).toBeUndefined();
    await expect
      .poll(async () => (await cluster.get('configmaps', read, hub)).metadata.ownerReferences)
      .toMatchObject([{ kind: 'Namespace' }]);
    await cluster.delete('cronjobs.batch', read, 'once');
    await settle(read);
    expect(await dataOf('configmaps', read, hub)()).toBeUndefined();
  });

  test('what was adopted is let go', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(shop, 'conf', {}, { 'kube-ripple.dev/adopt-from': hub }));
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    await settle(hub);
    await annotate('configmaps', shop, 'conf', { 'kube-ripple.dev/adopt-from': null });
    await annotate('configmaps', hub, 'conf', { [TO]: null });
    await settle(hub);
    const { data, metadata } = await cluster.get('configmaps', shop, 'conf');
    expect([data, metadata.labels, metadata.annotations]).toEqual([A, undefined, undefined]);
  });
});

test('a slip gets a Warning on every kind, shows in status, and copies nothing', async () => {
  const [hub, shop] = await hubAnd(1);
  const PAUSE = { 'kube-ripple.dev/pause': 'true' };
  await cluster.create(secret(hub, 'tls', A, { [TO]: shop, 'kube-ripple.dev/replicate-key': 'ca.crt' }));
  await cluster.create(configMap(hub, 'conf', A, PAUSE));
  await cluster.create(deployment(hub, 'web', [], { annotations: PAUSE }));
  await cluster.create(artifact(hub, 'app', { name: 'example.com/x', reference: 'example.com/x:1' }, PAUSE));
  await cluster.create(
    replicatedConfigMap(`${hub}-all`, { namespaceSelector: { matchLabels: { no: 'ne' } } }, PAUSE),
  );
  await annotate('namespaces', hub, PAUSE);
  for (const [namespace, name] of [
    [hub, 'conf'],
    [hub, 'web'],
    [hub, 'app'],
    ['default', hub],
    ['default', `${hub}-all`],
  ])
    await expect
      .poll(warningsOf(namespace, name))
      .toEqual(containing('did you mean kube-ripple.dev/paused?'));
  await settle(hub);
  expect(await cluster.names('secrets', shop)).toEqual([]);
  const { stdout } = await cluster.cli(`status -n ${hub}`);
  expect(stdout.match(/did you mean/g)).toHaveLength(4);
});

describe('a staged source', () => {
  const APPROVED = { stages: [{ name: 'all', approval: true }] };

  test('gives a key that is no longer offered to nobody new, and back to those who had it', async () => {
    const data = { mode: 'one', key: 'private' };
    const policy = { stages: [{ name: 'all', batches: [1], soak: '1h' }] };
    const rig = await fleet(cluster, { count: 2, kind: 'Secret', data, policy, workloads: () => [] });
    const keysIn = (...namespaces) =>
      Promise.all(
        namespaces.map(async (one) => Object.keys((await dataOf('secrets', one, 'conf')()) ?? {}).join()),
      );
    await expect.poll(() => keysIn(...rig.shops)).toEqual(['key,mode', 'key,mode']);
    await annotate('secrets', rig.hub, 'conf', { [KEYS]: 'mode' });
    await expect.poll(async () => (await keysIn(...rig.shops)).sort()).toEqual(['key,mode', 'mode']);
    const late = `${rig.hub}-late`;
    await rig.addShop(late);
    await expect.poll(() => keysIn(late)).toEqual(['mode']);
    await cluster.patch('secrets', late, 'conf', { data: encoded({ key: 'guess' }) });
    await expect.poll(() => keysIn(late)).toEqual(['mode']);
    const { candidate } = (await rig.record()).spec;
    await cluster.patch(RECORDS, rig.hub, 'secret-conf', {
      spec: { candidate: null, admitted: [], rejected: [candidate] },
    });
    await expect.poll(() => keysIn(...rig.shops, late)).toEqual(['key,mode', 'key,mode', 'mode']);
  });

  test('tries no Secret again that may be the rejected one, whose version is gone', async () => {
    const { hub, copies, edit, phase, record } = await fleet(cluster, {
      count: 1,
      kind: 'Secret',
      policy: APPROVED,
      workloads: () => [],
    });
    await expect.poll(copies).toEqual(['one']);
    await edit({ mode: 'bad' });
    await expect.poll(phase).toBe('Waiting AwaitingApproval');
    await cluster.patch(RECORDS, hub, 'secret-conf', {
      spec: { candidate: null, rejected: [(await record()).spec.candidate] },
    });
    await cluster.delete('secrets', hub, 'conf-ver-2');
    await settle(hub);
    expect((await record()).spec.candidate).toBeUndefined();
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Waiting AwaitingApproval');
  });

  test('takes no content for stable because a restore has brought it first', async () => {
    const hub = await cluster.namespace('hub');
    await cluster.create(
      configMap(
        hub,
        'conf',
        { mode: 'bad' },
        { [ROLLOUT]: 'canary', 'kube-ripple.dev/numbered': '-ver-100' },
      ),
    );
    await settle(hub);
    await settle(hub);
    const { spec, status } = await cluster.get(RECORDS, hub, 'configmap-conf');
    expect([spec.stable, status.reason]).toEqual([undefined, 'NoStable']);
  });

  test('knows its values by content, whoever deletes or forges its versions', async () => {
    const rig = await fleet(cluster, { count: 2, policy: APPROVED, workloads: () => [] });
    const { hub } = rig;
    await expect.poll(rig.copies).toEqual(['one', 'one']);
    await rig.edit({ mode: 'bad' });
    await expect.poll(rig.phase).toBe('Waiting AwaitingApproval');
    const { candidate } = (await rig.record()).spec;
    await cluster.patch(RECORDS, hub, 'configmap-conf', { spec: { candidate: null, rejected: [candidate] } });
    const { metadata, ...stable } = await cluster.get('configmaps', hub, 'conf-ver-1');
    await cluster.kubectl(`delete configmap -n ${hub} -l kube-ripple.dev/version-of`);
    await settle(hub);
    expect(await cluster.names('configmaps', hub)).toEqual(['conf', 'conf-ver-101']);
    for (const mode of ['forged', 'bad']) {
      await cluster.create({
        ...stable,
        metadata: { ...metadata, resourceVersion: undefined },
        data: { mode },
      });
      await settle(hub);
      expect([await rig.copies(), await rig.phase()]).toEqual([
        ['one', 'one'],
        expect.stringMatching(/^RolledBack/),
      ]);
      await cluster.delete('configmaps', hub, 'conf-ver-1');
    }
  });
});
