import { describe, expect, test } from 'vitest';
import { healthOf } from '../../shared/workloads/kinds.ts';
import { readRunning } from '../../shared/workloads/running.ts';
import { configMap, workload } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ node: true });

const reading = (name) => ({ container: { envFrom: [{ configMapRef: { name } }] } });

/** As it would be a minute from now, when the states that the kubelet retries have lasted. */
async function health(resource, namespace) {
  const object = await cluster.get(resource, namespace, 'web');
  const { state, reason } = healthOf(object, {
    ...(await readRunning(cluster.live, namespace)),
    now: Date.now() + 61_000,
  });
  return `${state} ${reason}`;
}

describe.each(['Deployment', 'StatefulSet', 'DaemonSet'])('a %s', (kind) => {
  const resource = `${kind.toLowerCase()}s.apps`;

  test.each([
    ['a crash loop', reading('bad'), 'failed CrashLoopBackOff'],
    ['missing config', reading('none'), 'failed CreateContainerConfigError'],
    ['a pull error', { container: { image: 'example.com/app:missing' } }, 'failed ImagePullBackOff'],
  ])('is judged by its newest pods, so %s fails it while old ones run', async (_, broken, expected) => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'bad', { mode: 'crash' }));
    await cluster.create(workload(kind, namespace, 'web'));
    await expect.poll(() => health(resource, namespace)).toBe('healthy Ready');
    await cluster.patch(resource, namespace, 'web', { spec: workload(kind, namespace, 'web', broken).spec });
    expect(await health(resource, namespace)).not.toBe('healthy Ready');
    await expect.poll(() => health(resource, namespace)).toBe(expected);
    await cluster.patch(resource, namespace, 'web', { spec: workload(kind, namespace, 'web').spec });
    expect(await health(resource, namespace)).not.toBe(expected);
  });
});

test.each([
  ['example.com/app:1', 'healthy Complete'],
  ['example.com/app:crash', 'failed BackoffLimitExceeded'],
])('a Job that runs %s ends %s', async (image, expected) => {
  const namespace = await cluster.namespace();
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } };
  await cluster.create({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { namespace, name: 'web' },
    spec: { backoffLimit: 0, template },
  });
  await expect.poll(() => health('jobs.batch', namespace)).toBe(expected);
});

const timedOut = (name) => ({
  conditions: [
    {
      type: 'Progressing',
      status: 'False',
      reason: 'ProgressDeadlineExceeded',
      message: `ReplicaSet "${name}" has timed out progressing.`,
    },
  ],
});

test.each([
  ['apps/v1', 'Deployment', { replicas: 0 }, {}, 'unknown NoReplicas'],
  ['apps/v1', 'Deployment', { paused: true }, {}, 'unknown Paused'],
  ['apps/v1', 'Deployment', {}, timedOut('web-new'), 'failed ProgressDeadlineExceeded'],
  ['apps/v1', 'Deployment', {}, timedOut('web-old'), 'progressing Progressing'],
  ['apps/v1', 'Deployment', {}, { ...timedOut('web-new'), observedGeneration: 1 }, 'progressing Progressing'],
  ['apps/v1', 'StatefulSet', { updateStrategy: { type: 'OnDelete' } }, {}, 'unknown OnDelete'],
  [
    'apps/v1',
    'StatefulSet',
    { updateStrategy: { rollingUpdate: { partition: 1 } } },
    {},
    'unknown Partitioned',
  ],
  ['batch/v1', 'CronJob', {}, {}, 'unknown RunsLater'],
  ['argoproj.io/v1alpha1', 'Rollout', {}, { observedGeneration: '2', phase: 'Healthy' }, 'healthy Ready'],
  [
    'argoproj.io/v1alpha1',
    'Rollout',
    {},
    { observedGeneration: '1', phase: 'Healthy' },
    'progressing Progressing',
  ],
  ['argoproj.io/v1alpha1', 'Rollout', {}, { observedGeneration: '2', phase: 'Degraded' }, 'failed Degraded'],
])('a %s %s with %j and the status %j is %s', (apiVersion, kind, spec, status, expected) => {
  const annotations = { 'deployment.kubernetes.io/revision': '2' };
  const object = {
    apiVersion,
    kind,
    metadata: { uid: 'web', generation: 2, annotations },
    spec,
    status: { observedGeneration: 2, ...status },
  };
  const replicaSets = [{ metadata: { name: 'web-new', annotations, ownerReferences: [{ uid: 'web' }] } }];
  const { state, reason } = healthOf(object, { pods: [], replicaSets });
  expect(`${state} ${reason}`).toBe(expected);
});
