import { expect, onTestFinished, test } from 'vitest';
import { behaveByWords } from '../../infra/local/stand-in-node.ts';
import { isReady } from '../../shared/workloads/health.ts';
import { configOf } from '../support/bindings.ts';
import { configMap, deployment, openCrd, workload } from '../support/objects.ts';
import { fillQuota, fleet, RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { useStagedWorld } from '../support/staged-world.ts';
import { playUnrulyHistories } from './unruly-history.ts';

const { cluster, start } = useStagedWorld();

const podsOf = async (namespace) =>
  (await cluster.list('pods', namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);
const stage = (more) => ({ stages: [{ name: 'all', batches: [1], ...more }] });

function withLuck(luck) {
  cluster.node.luck = luck;
  onTestFinished(() => void (cluster.node.luck = () => ({})));
}

test('in 100 unruly histories, no good change is rejected, and no bad one goes beyond the first target that can show it', () => {
  const { totals, broken } = playUnrulyHistories(100);
  expect(broken).toEqual([]);
  expect(totals.badRolledBack).toBeGreaterThan(10);
}, 300_000);

test('a canary that has an unready Pod as it is admitted, and whose new Pods never get ready, fails', async () => {
  const { shops, edit, phase } = await start({ count: 1, policy: { deadline: '4s' } });
  withLuck(() => ({ warmUpMs: 600_000 }));
  await cluster.patch('deployments.apps', shops[0], 'web', { spec: { replicas: 2 } });
  await expect.poll(() => podsOf(shops[0])).toHaveLength(2);
  await edit({ mode: 'hang' });
  await expect.poll(phase).toMatch(/^Roll\w+ DeadlineExceeded/);
});

test('a scale-up after the deadline, and errors that the kubelet retries, reject nothing', async () => {
  const { shops, edit, phase, record } = await start({
    count: 1,
    policy: { ...stage({ soak: '14s' }), deadline: '8s' },
  });
  withLuck(() => ({ hiccup: 'cache', waitMs: 1000 }));
  await edit({ mode: 'two' });
  await expect.poll(phase).toBe('Progressing Soaking');
  const { admittedAt } = (await record()).spec.progress;
  await expect.poll(() => Date.now() - Date.parse(admittedAt)).toBeGreaterThan(9000);
  withLuck(() => ({ hiccup: 'pull', waitMs: 1000 }));
  await cluster.patch('deployments.apps', shops[0], 'web', { spec: { replicas: 2 } });
  await expect.poll(async () => (await record()).spec.history[0]?.result).toBe('Complete');
});

test('a quota that keeps the new Pod out is named, and rejects nothing', async () => {
  const namespace = await cluster.namespace();
  await cluster.create(rolloutPolicy(namespace, { deadline: '10s' }));
  await cluster.create(configMap(namespace, 'conf', { mode: 'one' }, { [ROLLOUT]: namespace }));
  await cluster.create(deployment(namespace, 'web', ['conf']));
  await cluster.cli(`status -n ${namespace} --wait --healthy`);
  await fillQuota(cluster, namespace);
  await cluster.patch('configmaps', namespace, 'conf', { data: { mode: 'two' } });
  const status = async () => (await cluster.get(RECORDS, namespace, 'configmap-conf')).status;
  await expect.poll(status).toMatchObject({
    phase: 'Waiting',
    message: expect.stringContaining('the ResourceQuota few allows no new Pod'),
  });
  await cluster.delete('configmaps', namespace, 'conf');
});

test('a rollback mends a StatefulSet with no rollingUpdate whose Pods all got ready and then crashed', async () => {
  const database = (shop) => {
    const container = { image: 'example.com/reloads:1', envFrom: [{ configMapRef: { name: 'conf' } }] };
    const object = workload('StatefulSet', shop, 'db', { container });
    return { ...object, spec: { ...object.spec, replicas: 3, updateStrategy: { type: 'RollingUpdate' } } };
  };
  const {
    shops: [shop],
    edit,
    phase,
  } = await start({ count: 1, policy: stage({ soak: '1h' }), workloads: database });
  await edit({ mode: 'late' });
  await expect.poll(phase).toBe('Progressing Soaking');
  cluster.node.behave = (program) => (program.config.mode === 'late' ? 'crashes' : behaveByWords(program));
  onTestFinished(() => void (cluster.node.behave = behaveByWords));
  await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
  expect((await podsOf(shop)).map(isReady)).toEqual([true, true, true]);
});

test('an Argo Rollout that takes its template from a Deployment is judged in its place', async () => {
  await cluster.applyCrd(openCrd('argoproj.io', 'Rollout', { version: 'v1alpha1' }));
  const workloads = (shop) => {
    const template = deployment(shop, 'web', ['conf']);
    const spec = { workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } };
    return [
      { ...template, spec: { ...template.spec, replicas: 0 } },
      {
        apiVersion: 'argoproj.io/v1alpha1',
        kind: 'Rollout',
        metadata: { namespace: shop, name: 'web' },
        spec,
      },
    ];
  };
  const {
    shops: [shop],
    edit,
    phase,
    copies,
  } = await fleet(cluster, { count: 1, workloads, copiesFirst: true });
  const template = () => cluster.get('deployments.apps', shop, 'web');
  async function argoSays(phase) {
    const status = {
      phase,
      observedGeneration: '1',
      workloadObservedGeneration: String((await template()).metadata.generation),
    };
    await cluster.patch('rollouts.argoproj.io', shop, 'web/status', { status });
  }
  await expect.poll(async () => configOf(await template())).toEqual(['conf-ver-1']);
  await expect.poll(phase).toBe('Complete Complete');
  await argoSays('Healthy');
  await edit({ mode: 'two' });
  await expect.poll(async () => configOf(await template())).toEqual(['conf-ver-2']);
  await expect.poll(() => argoSays('Degraded').then(phase)).toMatch(/^(Roll\w+|Halted) Degraded/);
  await expect.poll(copies).toEqual(['one']);
});
