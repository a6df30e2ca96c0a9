import { expect, test } from 'vitest';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { findingOf } from '../../shared/rollouts/plans/finding.ts';
import { healthOf, replicasOf } from '../../shared/workloads/kinds.ts';
import { podHealthOf } from '../../shared/workloads/pods.ts';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const ago = (seconds) => timestamp(NOW - seconds * 1000);
const condition = (type, status, more = {}) => ({ type, status, lastTransitionTime: ago(300), ...more });
const [READY, UNREADY] = [condition('Ready', 'True'), condition('Ready', 'False')];
const RUNNING = { state: { running: { startedAt: ago(300) } } };
const waiting = (reason) => ({ state: { waiting: { reason } } });
const restarted = (restartCount, reason, seconds = 5) => ({
  state: { running: { startedAt: ago(seconds) } },
  restartCount,
  lastState: { terminated: { reason, exitCode: 137, finishedAt: ago(seconds) } },
});
const podWith = (conditions, status = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web-0', creationTimestamp: ago(300), ownerReferences: [{ uid: 'web' }], ...metadata },
  spec: { nodeName: 'n1' },
  status: { conditions, containerStatuses: [RUNNING], ...status },
});
const ON_DEAD_NODE = [UNREADY, condition('ContainersReady', 'True')];

function health(object, pods = [], replicaSets = []) {
  const { state, reason, message } = healthOf(object, { pods, replicaSets, now: NOW });
  return `${state} ${reason}: ${message}`;
}

test.each([
  ['killed again and again', [READY], { containerStatuses: [restarted(3, 'OOMKilled')] }, 'failed OOMKilled'],
  ['that restarted long ago', [READY], { containerStatuses: [restarted(30, 'Error', 200)] }, 'healthy'],
  [
    'whose sidecar keeps restarting',
    [READY],
    { initContainerStatuses: [restarted(3, 'Error')] },
    'failed Restarting',
  ],
  [
    'whose init container crashes',
    [UNREADY],
    { initContainerStatuses: [waiting('CrashLoopBackOff')], containerStatuses: [waiting('PodInitializing')] },
    'failed CrashLoopBackOff',
  ],
  [
    'whose init container took four tries',
    [READY],
    {
      initContainerStatuses: [
        { restartCount: 3, state: { terminated: { exitCode: 0, finishedAt: ago(5) } } },
      ],
    },
    'healthy',
  ],
  [
    'with a pull error for ten seconds',
    [condition('Ready', 'False', { lastTransitionTime: ago(10) })],
    { containerStatuses: [waiting('ErrImagePull')] },
    'progressing',
  ],
  [
    'with a pull error for minutes',
    [UNREADY],
    { containerStatuses: [waiting('ErrImagePull')] },
    'failed ErrImagePull',
  ],
  [
    'whose security profile the runtime refuses',
    [UNREADY],
    { containerStatuses: [waiting('SecurityProfileRejected')] },
    'failed SecurityProfileRejected',
  ],
  [
    'whose image is still being pulled',
    [UNREADY],
    { containerStatuses: [waiting('ContainerCreating')] },
    'progressing',
  ],
])('a Pod %s', (_, conditions, status, expected) =>
  expect(health(podWith(conditions, status))).toMatch(expected),
);

test.each([
  ['on a dead node', podWith(ON_DEAD_NODE), 'lost'],
  ['that its kubelet has never reported', podWith([], { containerStatuses: [] }), 'lost'],
  [
    'that waits for a readiness gate',
    podWith([condition('Ready', 'False', { reason: 'ReadinessGatesNotReady' }), ON_DEAD_NODE[1]]),
    'starting',
  ],
  ['that no node takes', podWith([condition('PodScheduled', 'False')]), 'unplaced'],
  ['that has been ready', podWith([condition('Ready', 'False', { lastTransitionTime: ago(10) })]), 'unready'],
])('the state of a Pod %s', (_, pod, state) => expect(podHealthOf(pod, NOW).state).toBe(state));

test("a node's reboot is no restart of the Pod's own", () => {
  expect(podHealthOf(podWith([READY], { containerStatuses: [restarted(1, 'Unknown')] }), NOW).restarts).toBe(
    0,
  );
});

const owner = (apiVersion, kind, spec, status, annotations = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'web', uid: 'web', generation: 2, annotations },
  spec,
  status: { observedGeneration: 2, ...status },
});
const revised = (conditions, hash, name = 'web-0') =>
  podWith(
    conditions,
    {},
    { name, labels: { 'controller-revision-hash': hash, 'pod-template-generation': hash } },
  );

test('a DaemonSet is ready when the Pods of its live nodes are, and names the dead one', () => {
  const set = owner(
    'apps/v1',
    'DaemonSet',
    {},
    { desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 1 },
    { 'deprecated.daemonset.template.generation': '2' },
  );
  expect(health(set, [revised([READY], '2'), revised(ON_DEAD_NODE, '1')])).toMatch(
    /^healthy.*node n1, which does not answer/,
  );
  expect(health(set, [revised([UNREADY], '2'), revised(ON_DEAD_NODE, '1')])).toMatch(/^progressing/);
});

test('a StatefulSet is not ready while it scales down', () => {
  const set = (replicas) =>
    owner(
      'apps/v1',
      'StatefulSet',
      { replicas: 1 },
      { replicas, readyReplicas: replicas, updateRevision: '2' },
    );
  const pods = [revised([READY], '2'), revised([READY], '2', 'web-1')];
  expect([health(set(2), pods), health(set(1), pods.slice(0, 1))]).toEqual([
    expect.stringMatching(/^progressing/),
    expect.stringMatching(/^healthy/),
  ]);
});

test.each([
  ['True', 'web-2', 'healthy'],
  ['True', 'web-1', 'progressing'],
  ['False', 'web-1', 'failed RevisionFailed'],
])(
  'a Knative Service whose conditions are %s, with %s ready, is %s',
  (status, latestReadyRevisionName, expected) => {
    const conditions = ['Ready', 'ConfigurationsReady'].map((type) =>
      condition(type, status, { reason: 'RevisionFailed' }),
    );
    const service = owner(
      'serving.knative.dev/v1',
      'Service',
      {},
      { conditions, latestCreatedRevisionName: 'web-2', latestReadyRevisionName },
    );
    expect(health(service)).toMatch(expected);
  },
);

test('an Argo Rollout at its own pause step has no deadline', () => {
  const rollout = owner(
    'argoproj.io/v1alpha1',
    'Rollout',
    { replicas: 5 },
    { phase: 'Paused', currentPodHash: 'new' },
  );
  const replicaSets = [
    {
      metadata: {
        uid: 'new',
        labels: { 'rollouts-pod-template-hash': 'new' },
        ownerReferences: [{ uid: 'web' }],
      },
    },
  ];
  const pods = [podWith([READY], {}, { ownerReferences: [{ uid: 'new' }] })];
  const trial = { baseline: { restarts: 0, hourly: 0 }, clockFrom: 0, deadline: 1000, soak: 0, now: NOW };
  expect(findingOf(replicasOf(rollout, { pods, replicaSets, now: NOW }), trial)).toMatchObject({
    is: 'pending',
    reason: 'AwaitingPromotion',
  });
});
