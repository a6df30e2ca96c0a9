import { Cron } from 'croner';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { planRollout } from '../../shared/rollouts/plans/rollout.ts';
import { checkPolicy, nextOpening, parsePolicy } from '../../shared/rollouts/policy.ts';
import { EMPTY_SPEC } from '../../shared/sources/stages/spec.ts';
import { stagingOf } from '../../shared/sources/stages/staging.ts';
import { gate } from '../../shared/workloads/gate.ts';
import { deployment } from '../support/objects.ts';

const at = (time) => Date.parse(time);
const NOW = at('2030-01-01T12:00:00Z');
const OFFICE = { kind: 'allow', schedule: '0 9 * * 1-4', duration: '7h', timeZone: 'Europe/Berlin' };
const LUNCH = { kind: 'deny', schedule: '0 11 * * *', duration: '1h' };

test.each([
  ['none', [], '2030-01-01T03:00:00Z', '2030-01-01T03:00:00Z'],
  ['at its first moment', [OFFICE], '2030-01-01T08:00:00Z', '2030-01-01T08:00:00Z'],
  ['a moment before', [OFFICE], '2030-01-01T07:59:59Z', '2030-01-01T08:00:00Z'],
  ['at its end', [OFFICE], '2030-01-01T15:00:00Z', '2030-01-02T08:00:00Z'],
  ['on a Friday', [OFFICE], '2030-01-04T10:00:00Z', '2030-01-07T08:00:00Z'],
  ['in summer time', [OFFICE], '2030-07-01T06:00:00Z', '2030-07-01T07:00:00Z'],
  ['deny within allow', [OFFICE, LUNCH], '2030-01-01T11:30:00Z', '2030-01-01T12:00:00Z'],
  ['deny alone', [LUNCH], '2030-01-01T03:00:00Z', '2030-01-01T03:00:00Z'],
])('windows, %s: the next opening is right', (_, windows, now, expected) => {
  expect(nextOpening(parsePolicy('p', { windows }).windows, at(now))).toBe(at(expected));
});

test.each([
  [{ stages: [{ name: 'a', batches: ['0%'] }] }, 'spec.stages[0].batches[0]: must be more than 0'],
  [{ stages: [{ name: 'a', soak: '10' }] }, 'spec.stages[0].soak: must be a duration'],
  [
    { stages: [{ name: 'a', namespaceSelector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }] },
    'namespaceSelector.matchExpressions[0].values',
  ],
  [{ windows: [{ ...LUNCH, schedule: '2030-01-01T00:00:00' }] }, 'spec.windows[0].schedule'],
])('the policy %j is refused by its field', (spec, message) =>
  expect(() => parsePolicy('p', spec)).toThrow(message),
);

const source = {
  apiVersion: 'kube-ripple.dev/v1',
  kind: 'Artifact',
  metadata: { namespace: 'hub', name: 'app', annotations: { 'kube-ripple.dev/rollout': 'p' } },
};
const [OLD, NEW] = [{ image: 'app:1' }, { image: 'app:2' }];

const POD = { name: 'web-0', reason: 'Why', since: NOW, createdAt: NOW, restarts: 0 };
const STATES = { healthy: 'ready', progressing: 'starting', failed: 'crashing' };

/** Carries out plans until the record stands still. `health(name, isAdmitted)` is how each target's pods are. */
function settle(spec, { names, policy, health, now = NOW }) {
  for (;;) {
    const record = { object: { metadata: { name: 'artifact-app' } }, spec };
    const staging = stagingOf(source, record, { isCurrent: ({ image }) => image === NEW.image });
    const targets = names.map((name) => {
      const isAdmitted = staging.admitted.has(name);
      const object = deployment(name, 'web');
      const reader = {
        object,
        ids: [],
        isAffected: true,
        isOnStable: !isAdmitted,
        hasCandidate: isAdmitted,
        replicas: { wanted: 1, updated: [{ ...POD, state: STATES[health(name, isAdmitted)] }], outdated: [] },
      };
      const namespace = {
        kind: 'Namespace',
        metadata: { name },
      };
      return { name, namespace, readers: [reader], isWritten: true, holds: () => false };
    });
    const settings = { grace: 1, healthInterval: 5000 };
    const observed = {
      recordKey: {},
      record,
      source,
      staging,
      latest: NEW,
      policy: { name: 'p', spec: policy },
      targets,
      hasAllTargets: true,
      settings,
      now,
    };
    const { writes, step } = planRollout(observed);
    if (!writes[0]?.desired.spec) return { spec, step };
    spec = writes[0].desired.spec;
  }
}
const START = { ...EMPTY_SPEC, stable: OLD };
const namesFor = (count, width = 3) =>
  Array.from({ length: count }, (_, index) => String(index).padStart(width, '0'));

test('whatever the batches, none is admitted until all before it are healthy, and a failure admits nobody', () => {
  const amount = fc.oneof(
    fc.integer({ min: 1, max: 30 }),
    fc.integer({ min: 1, max: 100 }).map((share) => `${share}%`),
  );
  const property = fc.property(
    fc.integer({ min: 1, max: 25 }),
    fc.array(amount, { maxLength: 4 }),
    fc.nat(40),
    (count, batches, broken) => {
      const [names, ready] = [namesFor(count), new Set()];
      const health = (name, isAdmitted) =>
        !isAdmitted
          ? 'healthy'
          : !ready.has(name)
            ? 'progressing'
            : name === names[broken]
              ? 'failed'
              : 'healthy';
      const scene = { names, policy: { stages: [{ name: 'all', batches }] }, health };
      let { spec } = settle(START, scene);
      while (spec.candidate) {
        const waiting = spec.admitted.filter((name) => !ready.has(name));
        expect(waiting.length).toBeGreaterThan(0);
        ready.add(waiting[0]);
        const before = spec.admitted;
        ({ spec } = settle(spec, scene));
        if (waiting.length > 1 && spec.candidate) expect(spec.admitted).toEqual(before);
      }
      expect(spec).toMatchObject(
        broken < count ? { stable: OLD, rejected: [NEW], admitted: [] } : { stable: NEW, rejected: [] },
      );
    },
  );
  fc.assert(property, { seed: 14, numRuns: 60 });
});

test('the record of 10,000 targets with the longest names fits in one object', () => {
  const { spec } = settle(START, {
    names: namesFor(10_000, 63),
    policy: {},
    health: (_, isAdmitted) => (isAdmitted ? 'progressing' : 'healthy'),
  });
  expect(spec.admitted).toHaveLength(10_000);
  expect(JSON.stringify(spec).length).toBeLessThan(1_200_000);
});

test('a rollback passes a full wave, but no pause', () => {
  const facts = {
    startedAt: [NOW],
    maxRollouts: 1,
    rolloutIntervalMs: 10_000,
    now: NOW,
    namespace: { metadata: {} },
  };
  const object = deployment('shop', 'web');
  const paused = deployment('shop', 'web', [], { annotations: { 'kube-ripple.dev/paused': 'true' } });
  const requests = [{ object }, { object, isRollback: true }, { object: paused, isRollback: true }].map(
    (one) => ({ ...one, rolls: true }),
  );
  expect(gate(requests, facts).map((wait) => wait?.reason)).toEqual(['AwaitingWave', undefined, 'Paused']);
});

test.each([
  [{ stages: [{ name: 'a', soak: '9999999999h' }] }, 'spec.stages[0].soak: must be at most 366d'],
  [{ stages: [{ name: 'a', batches: ['50%', 3, '10%'] }] }, 'spec.stages[0].batches: must grow'],
  [{ windows: [{ ...LUNCH, timeZone: 'BST' }] }, 'spec.windows[0].timeZone: is ambiguous'],
])('no run begins with the policy %j, and one that has goes on', (spec, message) => {
  expect(() => checkPolicy('p', spec)).toThrow(message);
  expect(settle(START, { names: ['a'], policy: spec, health: () => 'healthy' }).spec.run).toBe(1);
});

test('a soak may have days, or be 0', () => {
  const stages = ['1d', '1.5d2h', 0].map((soak, name) => ({ name: String(name), soak }));
  expect(parsePolicy('p', { stages }).stages.map(({ soak }) => soak / 3_600_000)).toEqual([24, 38, 0, 0]);
});

test('fifty windows that never open cost no more looks at a schedule than one', () => {
  const { windows } = parsePolicy('p', { windows: Array(50).fill({ ...LUNCH, schedule: '* * * * *' }) });
  const looks = vi.spyOn(Cron.prototype, 'nextRun');
  onTestFinished(() => looks.mockRestore());
  expect(nextOpening(windows, NOW)).toBeGreaterThan(NOW);
  expect(looks.mock.calls.length).toBeLessThanOrEqual(200);
});
