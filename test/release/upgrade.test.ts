import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { StandInNode } from '../../infra/local/stand-in-node.ts';
import { portableLabel } from '../../shared/binding/decisions/staleness.ts';
import { createRuntime } from '../../shared/runtime/context.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { ROOT, scratchFile } from '../support/commands.ts';
import { encoded } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { RECORDS } from '../support/rollouts.ts';
import { useSink } from '../support/sink.ts';
import { TestCluster } from '../support/test-cluster.ts';
import { useCluster } from '../support/world.ts';
import { appManifests, IMAGE, publish, settingsFor } from './scenario.ts';
import { loadStore } from './store.ts';
import { surfaceOf } from './surface.ts';

/** What a release offered and we no longer do. The changelog must tell of each. */
const REMOVED = [
  'leaseNamespace',
  'kube-ripple.dev/hold-copies',
  'kube-ripple.dev/offered',
  'podSecurityContext.runAsUser',
  'podSecurityContext.runAsGroup',
];

/** A ReplicatedConfigMap in a rollout says `Staged`, where it said that it was not `Ready`. */
function migrated(body) {
  const [condition] = body.kind === 'ReplicatedConfigMap' ? body.status.conditions : [];
  if (condition?.reason !== 'Staged') return body;
  const staged = { ...condition, type: 'Staged', status: 'True', lastTransitionTime: expect.any(String) };
  return { ...body, status: { ...body.status, conditions: [staged] } };
}

describe.each(['format-1', 'format-2'])('after an upgrade from %s', (format) => {
  const fixture = (name) => JSON.parse(readFileSync(new URL(`${format}/${name}`, import.meta.url), 'utf8'));
  const stored = fixture('stored.json');
  const objects = Object.values(stored).filter(({ kind }) => kind !== 'CustomResourceDefinition');
  const cluster = useCluster({ install: false, controllers: false });
  const [sink, chat] = [useSink(), useSink()];
  const isNotification = ({ metadata }) => metadata.name.startsWith('ripple-notification-');
  let ripple: Ripple;

  beforeAll(async () => {
    await loadStore(cluster, stored);
    expect((await cluster.cli('install')).code).toBe(0);
    const config = {
      ...settingsFor(await sink.start()),
      healthInterval: '200ms',
      notify: [{ to: await chat.start() }],
    };
    ripple = await Ripple.start(cluster.kubeconfig, { config });
    await ripple.sweep(['version', 'rollout', 'replicate', 'version', 'bind', 'requeue']);
  });
  afterAll(() => ripple?.stop());

  const workload = (name, namespace = 'shop') => cluster.get('deployments.apps', namespace, name);
  const reads = (name, namespace) => async () => {
    const [version] = configOf(await workload(name, namespace));
    return Object.values((await cluster.get('configmaps', namespace, version)).data)[0];
  };

  test('nothing rolls and nothing is lost', async () => {
    expect(objects.length).toBeGreaterThan(40);
    // The settings are published anew by each start, and a notification goes once it is delivered.
    for (const { metadata, ...body } of objects.filter(
      (one) => one.metadata.namespace !== 'kube-public' && !isNotification(one),
    )) {
      const { group, resource } = await cluster.live.resolve(body);
      const live = await cluster.live.get({ group, resource, ...metadata });
      const { uid } = metadata;
      // A Secret's second digest gets a salt that cannot be read, and a record gains fields.
      const labels = Object.fromEntries(
        Object.entries(metadata.labels ?? {}).filter(([name]) => name !== portableLabel('secret/login')),
      );
      const isRecord = body.kind === 'StagedRollout';
      const { generation } = isRecord ? live.metadata : metadata;
      // An owner's period may be up by now, and that moves the record on its Lease.
      const kept = Object.entries(metadata.annotations ?? {}).filter(([name]) => !REMOVED.includes(name));
      const annotations = labels['kube-ripple.dev/lease'] ? {} : Object.fromEntries(kept);
      const what = `${body.kind} ${metadata.name}`;
      expect([live?.metadata.uid, live?.metadata.generation], what).toEqual([uid, generation]);
      expect({ labels: {}, annotations: {}, ...live.metadata }, what).toMatchObject({ labels, annotations });

      if (isRecord) {
        expect(live.spec, what).toMatchObject(body.spec);
        expect(live.status.phase, what).toBe(body.status.phase);
      } else expect({ ...live, metadata: undefined }, what).toEqual(migrated(body));
    }
  });

  test('every command, flag, key, annotation, event type, route, output, variable and value is still offered', async () => {
    for (const name of REMOVED) expect(readFileSync(join(ROOT, 'CHANGELOG.md'), 'utf8')).toContain(name);
    const offered = await surfaceOf(ROOT, { kubeconfig: cluster.kubeconfig, url: ripple.url });
    for (const [part, names] of Object.entries(fixture('offered.json'))) {
      expect(names.length, part).toBeGreaterThan(0);
      expect(
        names.filter((name) => !offered[part].includes(name) && !REMOVED.includes(name)),
        part,
      ).toEqual([]);
    }
  });

  test('edits reach bound, undone and restarted workloads, and the numbers go on', async () => {
    const restartedFor = async () => (await workload('restarted')).spec.template.metadata.annotations;
    const before = await restartedFor();
    await cluster.patch('configmaps', 'hub', 'conf', { data: { a: '3' } });
    await cluster.patch('secrets', 'hub', 'login', { data: encoded({ a: '1' }) });
    await cluster.patch('replicatedconfigmaps.repl.k8s.isenberg.us', 'company', {
      spec: { data: { a: '2' } },
    });
    for (const name of ['bound', 'undone'])
      await expect.poll(async () => configOf(await workload(name))).toEqual(['conf-ver-3']);
    await expect
      .poll(async () => podSpec(await workload('bound-to-secret')).containers[0].envFrom[0].secretRef.name)
      .toBe('login-v000');
    await expect.poll(restartedFor).not.toEqual(before);
    await expect
      .poll(async () => (await cluster.get('configmaps', 'shop', 'company')).data)
      .toEqual({ a: '2' });
  });

  test('a hold lasts until resume', async () => {
    expect(configOf(await workload('held'))).toEqual(['limits-ver-1']);
    await cluster.cli('resume configmap/limits -n shop');
    await expect.poll(async () => configOf(await workload('held'))).toEqual(['limits-ver-2']);
  });

  test('a hold that never reached the copies still does not, until it is made again', async () => {
    const [name, reader, at, old, held] =
      format === 'format-1'
        ? ['held-at-source', 'below-hold', 'shop', '2', '1']
        : ['by-hand', 'by-hand', 'team-a', 'two', 'one'];
    expect(await reads(reader, at)()).toBe(old);
    expect((await cluster.cli(`status configmap/${name} -n hub`)).stdout).toContain(
      'no workload follows that hold',
    );
    await cluster.cli(`rollback configmap/${name} -n hub --to 1`);
    await expect.poll(reads(reader, at)).toBe(held);
  });

  test('an Artifact follows the next push, and its history still serves a rollback', async () => {
    const image = async () => podSpec(await workload('bound')).containers[0].image;
    await publish(ripple, '1.3.0');
    await expect.poll(image).toBe(`${IMAGE}:1.3.0`);
    await cluster.cli('rollback artifact/web -n shop --to 1');
    await expect.poll(image).toBe(`${IMAGE}:1.1.0`);
  });

  test('a deployed app is unchanged by the same manifests, and takes new ones', async () => {
    const deploy = (value) => cluster.cli('deploy -a shop -n apps -f - -y', { input: appManifests(value) });
    expect((await deploy('2')).stdout).toContain('No changes');
    expect((await deploy('3')).code).toBe(0);
    expect(configOf(await workload('api', 'apps'))).toEqual(['flags-ver-3']);
  });

  test("an owner's Lease is read: its next edit is an update, and it was never taken for new", async () => {
    await cluster.patch('appservices.app.example.com', 'shop', 'storefront', { spec: { size: 3 } });
    const causes = () => sink.requests.map(({ cause }) => cause).filter(({ reason }) => reason === 'owner');
    await expect.poll(causes).toEqual([{ reason: 'owner', verb: 'update' }]);
  });

  if (format === 'format-1') return;

  test('notifications that were still owed are delivered, each once', async () => {
    const owed = objects.filter(isNotification).map(({ metadata }) => metadata.uid);
    expect(owed.length).toBeGreaterThan(5);
    const told = () => chat.requests.map(({ headers }) => headers['ce-id']).filter((id) => owed.includes(id));
    await expect.poll(() => told().sort()).toEqual(owed.sort());
  });

  test('rollouts that were under way go on from their stage, and a rejected value stays rejected', async () => {
    const image = async (team) => podSpec(await workload('agent', team)).containers[0].image;
    const of = async (team) => [
      ...(await Promise.all(['staged', 'staged-all', 'failed'].map((name) => reads(name, team)()))),
      await image(team),
    ];
    expect([await of('team-a'), await of('team-b')]).toEqual([
      ['two', 'two', 'one', 'agent:2'],
      ['one', 'one', 'one', 'agent:1'],
    ]);
    cluster.plane.startControllers();
    const node = await StandInNode.start(
      createRuntime(loadConfig({ env: {} }), { kubeconfig: cluster.kubeconfig }),
    );
    onTestFinished(() => node.stop());
    for (const source of ['configmap/staged -n hub', 'artifact/agent -n hub', 'rcm/staged-all'])
      expect((await cluster.cli(`approve ${source} --stage second`)).code).toBe(0);
    await expect.poll(() => of('team-b')).toEqual(['two', 'two', 'one', 'agent:2']);
    const runs = async () =>
      (await cluster.list(RECORDS)).map(({ spec, status }) => `${spec.run} ${status.phase}`).sort();
    await expect.poll(runs).toEqual(['1 Complete', '1 Complete', '1 Complete', '1 RolledBack']);
    expect((await cluster.cli('history configmap/failed -n hub')).stdout).toContain(
      'rolled back: failed-ver-2 failed in team-a',
    );
  });
});

test('state moves to a namespace of our own in the middle of a rollout, and no pod rolls', async () => {
  const cluster = await TestCluster.start({ install: false, controllers: false });
  onTestFinished(() => cluster.stop());
  await loadStore(
    cluster,
    JSON.parse(readFileSync(new URL('format-2/stored.json', import.meta.url), 'utf8')),
  );
  expect((await cluster.cli('install')).code).toBe(0);
  const everything = async (...resources) =>
    (await Promise.all(resources.map((one) => cluster.list(one)))).flat();
  const templates = async () => (await everything('deployments.apps')).map(({ spec }) => spec.template);
  const stateIn = async (namespace) =>
    (await everything('configmaps', RECORDS, 'leases.coordination.k8s.io'))
      .filter(
        ({ metadata }) =>
          metadata.namespace === namespace &&
          /^(kube-ripple-rcm|replicatedconfigmap-|ripple-)/.test(metadata.name),
      )
      .map(({ metadata, data, spec }) => [metadata.name, metadata.labels, metadata.annotations, data, spec]);
  const [before, state] = [await templates(), await stateIn('hub')];
  expect(state.length).toBeGreaterThan(10);

  const ripple = await Ripple.start(cluster.kubeconfig, { forward: false });
  onTestFinished(() => ripple.stop());
  const advice = 'kube-ripple move-state --from hub --to kube-ripple';
  await expect(ripple.sweep('rollout')).rejects.toThrow(advice);
  expect([ripple.writes, await stateIn('kube-ripple')]).toEqual([[], []]);
  await ripple.stop();
  expect(await cluster.cli(`run --port=0 --config=${scratchFile('config.yaml', '')}`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(advice),
  });

  const [command] = /(?<=kube-ripple )move-state --to [\w-]+/.exec(
    readFileSync(join(ROOT, 'CHANGELOG.md'), 'utf8'),
  );
  expect((await cluster.cli(`${command} --dry-run`)).stdout).toContain(
    'replicatedconfigmap-staged-all moved',
  );
  expect(await stateIn('kube-ripple')).toEqual([]);
  expect((await cluster.cli(command)).code).toBe(0);
  expect([await stateIn('kube-ripple'), await stateIn('hub')]).toEqual([state, []]);
  expect((await cluster.cli(command)).stderr).toContain('no state to move');

  const next = await Ripple.start(cluster.kubeconfig, { config: { healthInterval: '200ms' } });
  onTestFinished(() => next.stop());
  await next.sweep(['version', 'rollout', 'replicate', 'version', 'bind']);
  const copies = () =>
    Promise.all(
      ['team-a', 'team-b'].map(
        async (team) => Object.values((await cluster.get('configmaps', team, 'staged-all')).data)[0],
      ),
    );
  expect([await templates(), await copies()]).toEqual([before, ['two', 'one']]);

  cluster.plane.startControllers();
  const node = await StandInNode.start(
    createRuntime(loadConfig({ env: {} }), { kubeconfig: cluster.kubeconfig }),
  );
  onTestFinished(() => node.stop());
  expect((await cluster.cli('approve rcm/staged-all --stage second')).code).toBe(0);
  await expect.poll(copies).toEqual(['two', 'two']);
  expect((await cluster.get(RECORDS, 'kube-ripple', 'replicatedconfigmap-staged-all')).spec.run).toBe(1);
});
