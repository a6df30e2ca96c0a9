import fc from 'fast-check';
import { expect, test } from 'vitest';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { SERVICES } from '../../shared/kube/objects/resources.ts';
import { changedPaths, fieldDigests, ownerFingerprint } from '../../shared/operators/owners/fingerprint.ts';
import { ownerMarks } from '../../shared/operators/owners/marks.ts';
import { answered, returned } from '../../shared/operators/requeue/pace-plan.ts';
import { planWake } from '../../shared/operators/requeue/wake-plan.ts';
import { periodOf } from '../../shared/operators/watches/period.ts';
import { parseWatches } from '../../shared/operators/watches/watches.ts';

const [watch] = parseWatches('- {group: a.io, version: v1, kind: Till, role: x}', 'w', {}).watches;
const PERIOD = 'ansible.sdk.operatorframework.io/reconcile-period';
const ownerWith = (metadata = {}) => ({
  apiVersion: 'a.io/v1',
  kind: 'Till',
  metadata: { namespace: 'shop', name: 'one', uid: 'u', generation: 1, ...metadata },
});
const START = 1e12;

function plan(record, now, { occasion = 'dependents', dependents = [], owner = ownerWith(), ...rest } = {}) {
  const settings = { reconcilePeriod: 36_000_000, wakeLimit: 3 };
  return planWake({
    watch,
    owner,
    record,
    dependents,
    occasions: new Set([occasion]),
    settings,
    now,
    ...rest,
  });
}
const settle = ({ record }, now) => answered(record, record, now);
const SETTLED = settle(plan(undefined, START), START);
const seen = (verb, fingerprint, name = 'web') => ({
  key: keyOf(SERVICES, { namespace: 'shop', name }),
  kind: SERVICES,
  verb,
  uid: `uid-${name}`,
  exists: fingerprint !== undefined,
  fingerprint,
});

const DEPENDENT = {
  apiVersion: 'v1',
  kind: 'Thing',
  metadata: { name: 'a', uid: 'x', resourceVersion: '1', managedFields: [{ time: '1' }] },
  spec: { ports: [{ port: 80 }], rules: [] },
  status: { phase: 'Up', count: 1, conditions: [{ type: 'Ready', status: 'True', lastProbeTime: '1' }] },
};

test.each([
  ['a count in its status', (it) => (it.status.count = 2), []],
  ['its resourceVersion', (it) => (it.metadata.resourceVersion = '2'), []],
  ['a time in managedFields', (it) => (it.metadata.managedFields[0].time = '2'), []],
  ['a heartbeat', (it) => (it.status.conditions[0].lastProbeTime = '2'), []],
  ['an ignored annotation', (it) => (it.metadata.annotations = { 'a.io/stamp': '1' }), []],
  ['an ignored subtree', (it) => (it.spec.ports[0].clock = { at: 1 }), []],
  [
    'a name that only starts like an ignored one',
    (it) => (it.spec.ports[0].clocks = 1),
    ['spec.ports[0].clocks'],
  ],
  ['a port', (it) => (it.spec.ports[0].port = 81), ['spec.ports[0].port']],
  ['an empty rule', (it) => it.spec.rules.push({}), ['spec.rules', 'spec.rules[0]']],
  ['a label', (it) => (it.metadata.labels = { a: 'b' }), ['metadata.labels.a']],
  ['its phase', (it) => (it.status.phase = 'Down'), ['status.phase']],
  ['a condition', (it) => (it.status.conditions[0].status = 'False'), ['status.conditions.Ready']],
])('a change of %s in a dependent counts as these paths', (_, edit, paths) => {
  const ignored = ["metadata.annotations['a.io/stamp']", 'spec.ports[*].clock'];
  const after = structuredClone(DEPENDENT);
  edit(after);
  expect(changedPaths(fieldDigests(DEPENDENT, ignored), fieldDigests(after, ignored))).toEqual(paths);
});

test('the digest of a value is salted with the uid', () => {
  const digestIn = (uid) =>
    fieldDigests({ kind: 'Secret', metadata: { uid }, data: { pin: 'MTIzNA==' } }, [])['data.pin'];
  expect(digestIn('one')).not.toBe(digestIn('two'));
});

test.each([
  [{ generation: 2 }, false, true],
  [{ deletionTimestamp: 'now' }, false, true],
  [{ labels: { a: 'b' } }, true, false],
  [{ annotations: { a: 'b' } }, false, false],
  [{ annotations: { a: 'b' } }, true, true],
])(
  'an owner that gets %j, with watchAnnotationsChanges %s, is woken: %s',
  (edit, watchAnnotationsChanges, woken) => {
    const [before, after] = [ownerWith(), ownerWith(edit)].map((it) =>
      ownerFingerprint(it, { watchAnnotationsChanges }),
    );
    expect(before !== after).toBe(woken);
  },
);

test.each([
  ['hub/main', { namespace: 'hub', name: 'main' }],
  ['/main', { name: 'main' }],
  [' main\n', { name: 'main' }],
  ['', undefined],
])('the primary-resource annotation %j is read', (value, expected) => {
  const annotations = {
    'operator-sdk/primary-resource': value,
    'operator-sdk/primary-resource-type': 'Till.a.io',
  };
  expect(ownerMarks({ annotations }, 'edge')[0]).toEqual(expected && { groupKind: 'Till.a.io', ...expected });
});

test.each([
  [20_000, '7s', 7000],
  [20_000, '0s', 0],
  [20_000, 'soon', 20_000],
  [0, undefined, 99],
])('a period of %i ms and the annotation %s make %i ms', (reconcilePeriod, written, expected) => {
  const owner = ownerWith({ annotations: written && { [PERIOD]: written } });
  expect(periodOf(owner, { ...watch, reconcilePeriod }, 99)).toBe(expected);
});

test('a sweep serves a long period once it is up, and a short one always and without a write', () => {
  expect(plan(SETTLED, START + 35_000_000, { occasion: 'sweep' }).request).toBeUndefined();
  expect(plan(SETTLED, START + 36_000_000, { occasion: 'sweep' }).request.cause).toEqual({
    reason: 'period',
  });
  const short = plan(SETTLED, START + 1, { occasion: 'sweep', watch: { ...watch, reconcilePeriod: 5000 } });
  expect([short.request.cause, short.record]).toEqual([{ reason: 'period' }, SETTLED]);
});

test("an edit wakes the owner even if the creation's event was handled after it", () => {
  const noted = plan(SETTLED, START + 5000, { dependents: [seen('compare', 'edited')] });
  expect(noted.request).toBeUndefined();
  expect(plan(noted.record, START + 5001, { dependents: [seen('update', 'edited')] }).request).toBeDefined();
});

test("a path that only another watch cares for does not wake this one's owner", () => {
  const dependents = [{ ...seen('update', 'a'), paths: ['data.stamp'] }];
  const ignoring = { ...watch, ignorePaths: ['data.stamp'] };
  expect(plan(SETTLED, START + 5000, { dependents, watch: ignoring }).request).toBeUndefined();
  expect(plan(SETTLED, START + 5000, { dependents }).request).toBeDefined();
});

test('a request that was never answered is sent again by a sweep', () => {
  const { record, request } = plan(SETTLED, START + 5000, { dependents: [seen('update', 'a')] });
  expect(plan(record, START + 9000, { occasion: 'sweep' }).request).toEqual(request);
});

test('a loop is slowed ever more, an edit of the owner gets through, and a quiet spell ends it', () => {
  let [record, now] = [SETTLED, START];
  const gaps = [];
  for (let round = 0; round < 11; round++) {
    const held = plan(record, now, { dependents: [seen('update', `stamp ${round}`)] });
    gaps.push(held.heldForMs / 1000);
    now += held.heldForMs;
    record = settle(plan(held.record, now), now);
  }
  expect(gaps).toEqual([1, 1, 2, 4, 8, 16, 32, 64, 120, 120, 120]);
  expect(plan(record, now + 1000, { owner: ownerWith({ generation: 2 }) }).request).toBeDefined();
  expect(plan(record, now + 31_000, { dependents: [seen('update', 'later')] }).request).toBeDefined();
});

test('whatever comes and whichever requests fail, the last change is told, and a repeat changes nothing', () => {
  const step = fc.record({
    name: fc.constantFrom('a', 'b', 'c'),
    deleted: fc.boolean(),
    fails: fc.boolean(),
    afterMs: fc.integer({ min: 0, max: 3000 }),
  });
  const property = fc.property(fc.array(step, { minLength: 1, maxLength: 40 }), (steps) => {
    let [record, now, untold] = [SETTLED, START, false];
    for (const [index, { name, deleted, fails, afterMs }] of steps.entries()) {
      now += afterMs;
      const dependents = [
        {
          ...(deleted ? seen('delete', undefined, name) : seen('update', `v${index}`, name)),
          uid: `${index}`,
        },
      ];
      const made = plan(record, now, { dependents });
      if (made.request) expect(now - record.requestedAt).toBeGreaterThanOrEqual(1000);
      record = made.request ? (fails ? returned : answered)(made.record, made.record, now) : made.record;
      untold = !made.request || fails;
      expect(plan(record, now, { dependents }).record).toEqual(record);
    }
    expect(plan(record, now + 120_000, { occasion: 'sweep' }).request !== undefined).toBe(untold);
  });
  fc.assert(property, { seed: 7 });
});
