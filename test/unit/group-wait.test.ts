import fc from 'fast-check';
import { expect, test } from 'vitest';
import { planGroupWait } from '../../shared/fleet/group-plan.ts';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { GROUP_VALUE, GROUP_WAIT, groupMark, waitMark } from '../../shared/sources/stages/group.ts';
import { EMPTY_SPEC } from '../../shared/sources/stages/spec.ts';
import { BOUND } from '../../shared/workloads/marks.ts';
import { artifact } from '../support/artifacts.ts';
import { configMap, deployment, workload } from '../support/objects.ts';
import { TRACKED } from '../support/staged-world.ts';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const NAMES = ['conf', 'flags'];
const valueAt = (number) => ({
  sources: Object.fromEntries(
    NAMES.map((name) => [`ConfigMap/${name}`, { version: `${name}-ver-${number}` }]),
  ),
});
const [OLD, NEW] = [1, 2].map((number) => groupMark('web', valueAt(number)));
const ALLOWED = { 'kube-ripple.dev/allow-mixed-pair': 'true' };
const OVERDUE = { [GROUP_WAIT]: waitMark('AwaitingBinding', NOW - 600_000, NEW) };

const part = (name, { due = 'two', marks = {}, asks = undefined } = {}) => ({
  source: configMap('hub', name, {}, asks),
  copy: configMap('shop', name, { mode: 'one', same: '' }, { [GROUP_VALUE]: OLD, ...marks }),
  content: { data: { mode: due, same: '' } },
});
const reference = (tag) => ({ name: 'example.com/app', reference: `example.com/app:${tag}` });
const IMAGE = {
  source: artifact('hub', 'app', reference(2)),
  copy: artifact('shop', 'app', reference(1), { [GROUP_VALUE]: OLD }),
  content: { spec: reference(2) },
};

const plain = (options = {}) => deployment('shop', 'web', NAMES, options);
/** A StatefulSet that is bound to the copies in `bound`. */
function boundTo(bound) {
  const envFrom = NAMES.map((name) => ({
    configMapRef: { name: bound.includes(name) ? `${name}-ver-1` : name },
  }));
  const object = workload('StatefulSet', 'shop', 'web', { container: { envFrom } });
  const stamp = Object.fromEntries(bound.map((name) => [`configmap/${name}`, `${name}-ver-1`]));
  object.spec.template.metadata.annotations = { [BOUND]: JSON.stringify(stamp) };
  return {
    ...object,
    metadata: { ...object.metadata, uid: 'web' },
    status: { observedGeneration: 1, updateRevision: 'new' },
  };
}
const podOf = (object, { crashes = false, ...metadata } = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: {
    name: 'web-0',
    creationTimestamp: timestamp(NOW),
    ownerReferences: [{ uid: 'web' }],
    ...metadata,
  },
  spec: { ...object.spec.template.spec, nodeName: 'n1' },
  status: {
    conditions: [{ type: 'Ready', status: crashes ? 'False' : 'True' }],
    containerStatuses: [{ state: crashes ? { waiting: { reason: 'CrashLoopBackOff' } } : { running: {} } }],
  },
});
const BOUND_BOTH = boundTo(NAMES);
const FAILING = podOf(BOUND_BOTH, {
  crashes: true,
  name: 'web-1',
  labels: { 'controller-revision-hash': 'new' },
});
const byKey = (key) =>
  workload('Deployment', 'shop', 'web', {
    container: { env: NAMES.map((name) => ({ name, valueFrom: { configMapKeyRef: { name, key } } })) },
  });
const OF_A_JOB = podOf(plain(), { ownerReferences: [{ kind: 'Job' }] });

function waitOf({ parts = NAMES.map((name) => part(name)), workloads = [plain()], pods = [], history = [] }) {
  return planGroupWait(
    { group: { name: 'web', spec: { ...EMPTY_SPEC, history } }, mark: NEW, parts },
    { workloads, running: { pods, replicaSets: [], now: NOW }, compat: [], healthInterval: 1000 },
  );
}

const withFlags = (options) => [part('conf'), part('flags', options)];
const takenBack = (number) => [{ result: 'RolledBack', value: valueAt(number) }];

test.each([
  ['a workload names both copies', {}, 'AwaitingBinding'],
  ['it is bound to one of them', { workloads: [boundTo(['conf'])] }, 'AwaitingBinding'],
  ['the other change is its image', { parts: [IMAGE, part('conf')] }, 'AwaitingBinding'],
  ['it reads a key of each that changes', { workloads: [byKey('mode')] }, 'AwaitingBinding'],
  ['an old Pod is left', { workloads: [BOUND_BOTH], pods: [podOf(plain())] }, 'AwaitingBinding'],
  ['a Job still runs', { workloads: [], pods: [OF_A_JOB] }, 'AwaitingBinding'],
  ['a bare Pod does', { workloads: [], pods: [podOf(plain(), { ownerReferences: [] })] }, 'AwaitingBinding'],
  ['a Job has ended', { workloads: [], pods: [{ ...OF_A_JOB, status: { phase: 'Succeeded' } }] }, undefined],
  [
    'an old Pod serves while the new fail',
    { workloads: [BOUND_BOTH], pods: [podOf(plain()), FAILING] },
    'AwaitingBinding',
  ],
  ['a later value was taken back', { history: takenBack(3) }, 'AwaitingBinding'],
  ['a mixed pair is allowed, but can be avoided', { parts: withFlags({ asks: ALLOWED }) }, 'AwaitingBinding'],
  ['Argo CD tracks it', { workloads: [plain(TRACKED)] }, 'MixedPair'],
  ['it is not bound after ten minutes', { parts: withFlags({ marks: OVERDUE }) }, 'MixedPair'],
  ['that is allowed', { parts: withFlags({ marks: OVERDUE, asks: ALLOWED }) }, undefined],
  [
    'a tracked one is allowed',
    { parts: withFlags({ asks: ALLOWED }), workloads: [plain(TRACKED)] },
    undefined,
  ],
  ['it is bound, with its Pods', { workloads: [BOUND_BOTH], pods: [podOf(BOUND_BOTH)] }, undefined],
  [
    'its old Pod is being deleted',
    { workloads: [BOUND_BOTH], pods: [podOf(plain(), { deletionTimestamp: timestamp(NOW) })] },
    undefined,
  ],
  [
    'all of its Pods crash anyway',
    { workloads: [BOUND_BOTH], pods: [podOf(plain(), { crashes: true }), FAILING] },
    undefined,
  ],
  ['only one copy changes', { parts: withFlags({ due: 'one' }) }, undefined],
  ['it reads only one', { workloads: [deployment('shop', 'web', ['conf'])] }, undefined],
  ['it reads no key that changes', { workloads: [byKey('same')] }, undefined],
  [
    'its author has opted out',
    { workloads: [plain({ annotations: { 'kube-ripple.dev/bind': 'off' } })] },
    undefined,
  ],
  [
    'the writes have begun',
    { parts: [...withFlags(), part('more', { marks: { [GROUP_VALUE]: NEW } })] },
    undefined,
  ],
  ['a copy is lost', { parts: [IMAGE, part('conf'), { ...part('flags'), copy: undefined }] }, undefined],
  ['what they hold was taken back', { history: takenBack(1) }, undefined],
])("whether a group's copies in a member wait, if %s", (_, given, reason) => {
  expect(waitOf(given)?.reason).toBe(reason);
});

test('a wait keeps its mark from one look to the next, so it writes each copy once', () => {
  const parts = fc.array(fc.constantFrom('one', 'two'), { minLength: 2, maxLength: 4 });
  const marked = fc.integer({ min: 0, max: 3 });
  const age = fc.integer({ min: 0, max: 1200 });
  fc.assert(
    fc.property(parts, marked, age, (dues, index, seconds) => {
      const marks = { [GROUP_WAIT]: waitMark('AwaitingBinding', NOW - seconds * 1000, NEW) };
      const names = ['conf', 'flags', 'c', 'd'];
      const look = (marksOf) =>
        waitOf({
          parts: dues.map((due, at) => part(names[at], { due, marks: marksOf(at) })),
          workloads: [deployment('shop', 'web', names)],
        });
      const first = look((at) => (at === index % dues.length ? marks : {}));
      expect(first !== undefined).toBe(dues.filter((due) => due === 'two').length > 1);
      if (!first) return;
      expect(first.mark).toContain(timestamp(NOW - seconds * 1000));
      expect(look(() => ({ [GROUP_WAIT]: first.mark }))).toEqual(first);
    }),
    { seed: 7 },
  );
});
