import { expect, onTestFinished, test } from 'vitest';
import { podSpec } from '../support/bindings.ts';
import { deployment } from '../support/objects.ts';
import { helmIn, ownApp, ownNamespace } from '../support/own-config.ts';
import { Ripple } from '../support/ripple.ts';
import { TRACKED } from '../support/staged-world.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ node: true });
const WEBHOOKS = 'mutatingwebhookconfigurations.admissionregistration.k8s.io';

async function start(options = {}) {
  const ripple = await Ripple.start(cluster.kubeconfig, {
    admit: true,
    config: { healthInterval: '200ms' },
    ...options,
  });
  onTestFinished(() => ripple.stop('SIGTERM'));
  return ripple;
}

async function rolledBack(options) {
  const app = await ownNamespace(cluster);
  onTestFinished(() => cluster.delete('namespaces', app.namespace));
  const apply = (mode) =>
    cluster.apply(ownApp(app.namespace, { annotations: TRACKED.annotations, mode, ...options }));
  await apply('one');
  await expect.poll(app.phase).toBe('Complete Complete');
  await app.command('status --wait --healthy');
  return { ...app, apply };
}

test('while it is down nothing that runs is harmed, and a Pod that slipped through is then replaced', async () => {
  const ripple = await start();
  const app = await rolledBack();
  await app.apply('crash');
  await expect.poll(app.phase).toBe('RolledBack CrashLoopBackOff');
  await ripple.stop('SIGKILL');
  await app.apply('crash');
  await Promise.all([app.evict('b'), app.evict('c')]);
  await expect.poll(app.running).toBe('a=one b=crash! c=crash!');
  await start();
  await expect.poll(app.running).toBe('a=one b=one c=one');
  await expect.poll(app.phase).toBe('RolledBack CrashLoopBackOff');
});

test('under Helm, a kill in the middle of a rollout spreads no bad change, and loses no good one', async () => {
  const first = await start();
  const app = await ownNamespace(cluster);
  onTestFinished(() => cluster.delete('namespaces', app.namespace));
  const upgrade = (mode) =>
    helmIn(
      cluster,
      app.namespace,
      ['upgrade', '--install', 'app'],
      ownApp(app.namespace, { checksum: true, mode }),
    );
  const killOnceItRuns = async (ripple, mode) => {
    await upgrade(mode);
    await expect.poll(() => app.reached(mode), { interval: 5 }).not.toBe('');
    await ripple.stop('SIGKILL');
    return start();
  };
  await upgrade('one');
  await expect.poll(app.phase).toBe('Complete Complete');
  await app.command('status --wait --healthy');

  const second = await killOnceItRuns(first, 'two');
  await expect
    .poll(async () => [await app.running(), await app.phase()])
    .toEqual(['a=two b=two c=two', 'Complete Complete']);
  await killOnceItRuns(second, 'crash');
  await expect.poll(app.phase).toBe('RolledBack CrashLoopBackOff');
  await app.evict('c');
  await expect.poll(app.running).toBe('a=two b=two c=two');
  expect(app.reached('crash')).toBe('a');
});

test('a ready Pod that slipped through is evicted only as its disruption budget allows', async () => {
  const ripple = await start();
  const app = await rolledBack({ workloads: ['a'] });
  await cluster.patch('rolloutpolicies.kube-ripple.dev', app.namespace, {
    spec: { stages: [{ name: 'all', approval: true }] },
  });
  await app.apply('two');
  await expect.poll(app.phase).toBe('Waiting AwaitingApproval');
  const spec = { maxUnavailable: 0, selector: { matchLabels: { app: 'a' } } };
  await cluster.create({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { namespace: app.namespace, name: 'a' },
    spec,
  });
  await cluster.patch('poddisruptionbudgets.policy', app.namespace, 'a/status', {
    status: {
      observedGeneration: 1,
      currentHealthy: 2,
      desiredHealthy: 2,
      expectedPods: 2,
      disruptionsAllowed: 0,
    },
  });
  await ripple.stop('SIGKILL');
  await cluster.patch('deployments.apps', app.namespace, 'a/scale', { spec: { replicas: 2 } });
  await expect.poll(app.running).toBe('a=one a=two');
  await start();
  await expect
    .poll(async () => (await cluster.events(app.namespace, 'a', 'Warning')).map(({ message }) => message))
    .toContainEqual(expect.stringContaining('disruption budget'));
  expect(await app.running()).toBe('a=one a=two');
  await cluster.delete('poddisruptionbudgets.policy', app.namespace, 'a');
  await expect.poll(app.running).toBe('a=one a=one');
});

test('without it no Pod is replaced in vain, and nothing says that pods were taken back', async () => {
  const ripple = await start({ admit: false });
  const app = await rolledBack({ workloads: ['a', 'c'] });
  await app.apply('crash');
  await expect.poll(app.phase).toBe('Halted Exposed');
  const advice = expect.stringMatching(/Deployment\/a.*cannot be taken back.*git revert/s);
  expect(await app.command('rollback configmap/conf')).toMatchObject({ code: 1, stderr: advice });
  expect([app.reached('crash'), ripple.writes.filter((write) => write.startsWith('delete pods'))]).toEqual([
    'a',
    [],
  ]);
});

test('only a Pod that may read a version waits for it', async () => {
  await start();
  const [app, elsewhere] = [await rolledBack({ workloads: ['a'] }), await cluster.namespace()];
  const { webhooks } = await cluster.get(WEBHOOKS, 'kube-ripple');
  const dead = webhooks.map((one) => ({
    ...one,
    failurePolicy: 'Fail',
    clientConfig: { url: 'https://127.0.0.1:1/' },
  }));
  await cluster.patch(WEBHOOKS, 'kube-ripple', { webhooks: dead.slice(1) });
  onTestFinished(() => cluster.delete(WEBHOOKS, 'kube-ripple').catch(() => undefined));
  const calls = (namespace, names, annotations = undefined) =>
    cluster
      .create({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { namespace, generateName: 'p', annotations },
        spec: podSpec(deployment(namespace, 'p', names)),
      })
      .then(
        () => false,
        (error) => /failed calling webhook/.test(error.message) || error,
      );
  const stamp = { 'kube-ripple.dev/bound': '{"configmap/conf":"conf-ver-1"}' };
  await expect.poll(() => calls(app.namespace, ['conf'])).toBe(true);
  expect({
    stamped: await calls(elsewhere, ['conf'], stamp),
    noConfig: await calls(app.namespace, []),
    bound: await calls(app.namespace, ['conf-ver-1'], stamp),
    otherNamespace: await calls(elsewhere, ['conf']),
  }).toEqual({ stamped: true, noConfig: false, bound: false, otherNamespace: false });
});

test('run leaves no webhook that the API server cannot reach, and says what that means', async () => {
  const ripple = await start({ args: ['--admit-url=https://127.0.0.1:1', '--admit-port=0'] });
  expect(ripple.logs.map(({ message }) => message)).toContainEqual(
    expect.stringContaining('admit is off, since the API server does not reach'),
  );
  expect(await cluster.names(WEBHOOKS)).toEqual([]);
});

test('with a key, it answers at no other path', async () => {
  const { url } = await start({ admit: false, env: { RIPPLE_ADMIT_KEY: 'k3y' } });
  const body = JSON.stringify({ request: { uid: '1', operation: 'CREATE' } });
  const statusAt = async (path) => (await fetch(`${url}/admit${path}`, { method: 'POST', body })).status;
  expect([await statusAt('/k3y'), await statusAt(''), await statusAt('/key')]).toEqual([200, 401, 401]);
});
