import { describe, expect, test } from 'vitest';
import { bindObject } from '../../shared/binding/plans/workload.ts';
import { findingOf } from '../../shared/rollouts/plans/finding.ts';
import { readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { describeEvidence } from '../../shared/sources/stages/spec.ts';
import { podHealthOf } from '../../shared/workloads/pods.ts';
import { isSameImage } from '../../shared/workloads/references/image.ts';
import { artifact } from '../support/artifacts.ts';
import { podSpec } from '../support/bindings.ts';
import { deployment } from '../support/objects.ts';
import { MINUTE, SECOND, SimulatedFleet } from '../support/simulated-fleet.ts';

const policy = (soak = '1m', more = {}) => ({
  stages: [{ name: 'all', batches: [1, '100%'], soak }],
  ...more,
});
const staged = (prod = {}, more = {}) => ({
  stages: [
    { name: 'staging', namespaceSelector: { matchLabels: { name: 'shop-0' } }, soak: '1m' },
    { name: 'prod', ...prod },
  ],
  ...more,
});
const AFTER_APPROVAL = staged({ approval: true });
const ALL_OLD = ['one', 'one', 'one'];
const alarms = ({ story }) => story.filter((phase) => /^(Halted|Roll)/.test(phase));

describe('a bad change stops at the first target', () => {
  test.each([
    ['crash', 'RolledBack CrashLoopBackOff'],
    ['hang', 'RolledBack DeadlineExceeded'],
    ['oom', 'RolledBack OOMKilled'],
    ['flap', 'Halted Unsteady'],
  ])('%s ends in %s', (value, phase) => {
    const fleet = new SimulatedFleet(policy()).edit(value).until(phase);
    expect(fleet.shops.map(({ rolledAt }) => rolledAt !== undefined)).toEqual([true, false, false]);
  });

  test('although that was scaling up as it was admitted', () => {
    const fleet = new SimulatedFleet(staged());
    Object.assign(fleet.shops[0], { replicas: 3, luck: () => ({ warmUpMs: 2 * MINUTE }) });
    expect(
      fleet
        .run(5 * SECOND)
        .edit('hang')
        .until('RolledBack DeadlineExceeded').values,
    ).toEqual(ALL_OLD);
  });

  test('although its Pods are ready whenever we look, after an hour in which we did not', () => {
    const fleet = new SimulatedFleet(policy()).edit('oom').run(10 * SECOND);
    fleet.awayUntil = fleet.now + 60 * MINUTE;
    expect(fleet.until('RolledBack').spec.history[0].evidence).toMatchObject({ pods: 0, restarts: 360 });
  });

  test('or with maxFailures at the second, since a failure is no evidence', () => {
    const fleet = new SimulatedFleet(policy('1m', { maxFailures: 1 }), 5).edit('crash').until('RolledBack');
    expect(fleet.shops.filter(({ rolledAt }) => rolledAt)).toHaveLength(2);
  });

  test('that has Pods: after one that is scaled away comes one more, and not the next batch', () => {
    const fleet = new SimulatedFleet(policy(), 5).edit('hang').run(MINUTE);
    fleet.shops[0].replicas = 0;
    expect(fleet.run(MINUTE).values).toEqual(['hang', 'hang', ...ALL_OLD]);
  });
});

describe('a good change is not blamed', () => {
  test.each([
    ['a scale-up', (shop) => (shop.replicas = 4)],
    ['an eviction', (shop) => shop.pods.pop()],
    ['a dead node', (shop, now) => (shop.pods[0].life.lostAt = now)],
    ['one restart', (shop, now) => (shop.pods[0].life.crashedAt = now)],
  ])('for %s, long after the deadline', (_, befall) => {
    const fleet = new SimulatedFleet(AFTER_APPROVAL, 3, (shop) => (shop.luck = () => ({ warmUpMs: MINUTE })));
    fleet
      .edit('two')
      .until('AwaitingApproval')
      .run(60 * MINUTE);
    befall(fleet.shops[0], fleet.now);
    fleet.run(20 * MINUTE).approve('prod');
    expect(alarms(fleet.until('Complete'))).toEqual([]);
  });

  test.each(['pull', 'cache'])('for a %s error that the kubelet retries', (hiccup) => {
    const fleet = new SimulatedFleet(
      policy(),
      3,
      (shop) => (shop.luck = () => ({ hiccup, waitMs: 5 * MINUTE })),
    );
    expect(alarms(fleet.edit('two').until('Complete'))).toEqual([]);
  });

  test('for a registry that stays down: it halts, and goes on when that is back', () => {
    const fleet = new SimulatedFleet(policy(), 3, (shop) => (shop.replicas = 1));
    fleet.shops[0].luck = () => ({ hiccup: 'pull', waitMs: 30 * MINUTE });
    fleet.edit('two').until('Complete');
    expect([alarms(fleet), fleet.story.includes('Waiting ErrImagePull')]).toEqual([
      ['Halted ErrImagePull'],
      true,
    ]);
  });

  test('for a roll that is steady, and takes much longer than the deadline', () => {
    const fleet = new SimulatedFleet(policy('1m', { deadline: '3m' }), 1, (shop) =>
      Object.assign(shop, { replicas: 3, luck: () => ({ warmUpMs: 170 * SECOND }) }),
    );
    expect(alarms(fleet.edit('two').until('Complete'))).toEqual([]);
  });

  test.each([
    ['QuotaExceeded', { quota: 2 }],
    ['Unschedulable', { hasRoom: false }],
  ])('where no Pod can start: it waits with %s, and at the deadline tries another target', (reason, lack) => {
    const fleet = new SimulatedFleet(policy());
    Object.assign(fleet.shops[0], lack);
    fleet.edit('two').until(`Waiting ${reason}`).until('Complete');
    expect([alarms(fleet), describeEvidence(fleet.spec.history[0].evidence)]).toEqual([
      [],
      expect.stringContaining(`none from shop-0 (${reason})`),
    ]);
  });

  test("for a neighbour's bad image, which halts it until that is mended", () => {
    const fleet = new SimulatedFleet(policy('5m')).edit('two').until('Soaking');
    fleet.shops[0].image = 'app:crash';
    fleet.until('Halted CrashLoopBackOff').run(30 * MINUTE).shops[0].image = 'app:2';
    expect(fleet.until('Complete').values).toEqual(['two', 'two', 'two']);
  });
});

test('a new checksum in the template casts no doubt, before the batch or during it', () => {
  const fleet = new SimulatedFleet(staged(), 3, (shop) => (shop.luck = () => ({ warmUpMs: 2 * MINUTE })));
  fleet.shops[0].checksum++;
  fleet
    .run(5 * SECOND)
    .edit('hang')
    .run(5 * MINUTE).shops[0].checksum++;
  expect(fleet.until('RolledBack DeadlineExceeded').values).toEqual(ALL_OLD);
});

describe('without evidence', () => {
  test('a stage halts, until one of its workloads runs the change', () => {
    const fleet = new SimulatedFleet(staged(), 3, (shop, index) => (shop.replicas = index));
    expect(fleet.edit('two').until('Halted NoEvidence').step.message).toContain('shop-0 (NoReplicas)');
    fleet.shops[0].replicas = 1;
    expect(fleet.until('Complete').values).toEqual(['two', 'two', 'two']);
  });

  test('a source that no Pod reads passes as not tested', () => {
    const fleet = new SimulatedFleet(staged(), 3, (shop) => (shop.replicas = 0));
    expect(fleet.edit('two').until('Complete').spec.history[0].message).toContain('not tested');
  });

  test('a change to workloads that were all failing halts, unless it mends them', () => {
    const broken = () => {
      const fleet = new SimulatedFleet(policy(), 3, (shop) => (shop.value = 'crash'));
      return Object.assign(fleet, { spec: { ...fleet.spec, stable: { version: 'crash' } } });
    };
    expect(broken().edit('crash too').until('Halted NoEvidence').spec.rejected).toEqual([]);
    expect(broken().edit('two').until('Complete').spec.history[0].evidence.pods).toBeGreaterThan(0);
  });
});

test.each(['Paused', 'Held'])(
  'a tenant that is %s is left out, and the next bad change goes back one value only',
  (aside) => {
    const fleet = new SimulatedFleet(policy());
    fleet.shops[0].aside = aside;
    expect(fleet.edit('two').until('Complete').spec.history[0].message).toContain('but shop-0');
    expect(fleet.edit('crash').until('RolledBack').values).toEqual(['one', 'two', 'two']);
    fleet.shops[0].aside = undefined;
    expect(fleet.run(MINUTE).values).toEqual(['two', 'two', 'two']);
  },
);

test('a target that fails on a superseded candidate goes back to stable while the newer one waits', () => {
  const fleet = new SimulatedFleet(staged({ approval: true, soak: '1h' }));
  fleet.edit('two').until('AwaitingApproval').approve('prod');
  fleet.until('Soaking').edit('three').until('AwaitingApproval');
  Object.assign(fleet.shops[1].pods[0].life, { outcome: 'crashes', startedAt: fleet.now });
  expect(fleet.run(MINUTE).values).toEqual(['three', 'one', 'one']);
  expect([fleet.phase, fleet.spec.history[0].message]).toEqual([
    'Waiting AwaitingApproval',
    'two failed in shop-1: CrashLoopBackOff',
  ]);
});

test('a rollback is under way until the pods are back, and then names those that are not', () => {
  const fleet = new SimulatedFleet(policy()).edit('crash').run(5 * SECOND);
  const [shop] = fleet.shops;
  shop.pods = shop.pods.filter(({ value }) => value === 'crash');
  shop.luck = () => ({ warmUpMs: 15 * MINUTE });
  fleet.until('NotRecovered');
  expect(fleet.step.message).toContain('these have not recovered: shop-0');
  expect(alarms(fleet.until('RolledBack'))).toEqual([
    'RollingBack CrashLoopBackOff',
    'Halted NotRecovered',
    'RolledBack CrashLoopBackOff',
  ]);
});

test('the end of a pause starts the deadline again', () => {
  const fleet = new SimulatedFleet(policy()).edit('hang').run(9 * MINUTE);
  fleet.spec = { ...fleet.spec, progress: { ...fleet.spec.progress, paused: true } };
  expect(fleet.run(9 * MINUTE).phase).toBe('Progressing AwaitingPods');
  expect(fleet.run(2 * MINUTE).spec.rejected).toEqual([{ version: 'hang' }]);
});

test('restarts count only beyond what the old Pods had', () => {
  const trial = {
    baseline: { was: 'h', restarts: 0, hourly: 0 },
    clockFrom: 0,
    deadline: 10 * MINUTE,
    soak: 0,
    now: 60 * MINUTE,
  };
  const pod = { name: 'web', state: 'ready', since: 0, createdAt: 0, crashedAt: 0 };
  const finding = (restarts, before) =>
    findingOf(
      { wanted: 1, updated: [{ ...pod, restarts }], outdated: [] },
      { ...trial, baseline: { ...trial.baseline, ...before } },
    ).is;
  expect([finding(1), finding(2)]).toEqual(['evidence', 'failure']);
  expect([finding(20, { restarts: 240, hourly: 10 }), finding(30, { restarts: 240, hourly: 10 })]).toEqual([
    'evidence',
    'failure',
  ]);
  expect(finding(7, { restarts: 500, hourly: 1 })).toBe('failure');
});

test.each([
  ['the image of the candidate', 'app:2', 'manifest unknown', 'docker.io/library/app', 'failure'],
  ['the same under load', 'app:2', 'pull QPS exceeded', 'docker.io/library/app', 'pending'],
  ["a sidecar's image", 'proxy:2', 'manifest unknown', 'docker.io/library/app', 'pending'],
  ['any image, if the candidate is config', 'app:2', 'manifest unknown', undefined, 'pending'],
])('a pull error that lasts, of %s', (_, image, message, repository, expected) => {
  const status = {
    conditions: [{ type: 'Ready', status: 'False' }],
    containerStatuses: [{ image, state: { waiting: { reason: 'ErrImagePull', message } } }],
  };
  const replicas = {
    wanted: 1,
    updated: [podHealthOf({ metadata: { name: 'web' }, status }, 0)],
    outdated: [],
  };
  const after = (now) =>
    findingOf(replicas, {
      baseline: { restarts: 0, hourly: 0 },
      repositories: repository ? [repository] : [],
      clockFrom: 0,
      deadline: 10 * MINUTE,
      soak: 0,
      now,
    }).is;
  expect([after(50 * SECOND), after(70 * SECOND)]).toEqual(['pending', expected]);
});

test('a digest that a policy webhook adds to our image is that image, and a rollback still replaces it', () => {
  const inputs = (reference, sequence) => {
    const object = {
      ...artifact('shop', 'app', { name: 'example.com/app', reference }),
      status: { reference, sequence },
    };
    return { families: [], artifacts: [readArtifact(object)], templateRules: [], compat: [] };
  };
  const { desired } = bindObject(deployment('shop', 'web'), inputs('example.com/app:2', 2));
  podSpec(desired).containers[0].image += `@sha256:${'a'.repeat(64)}`;
  const again = bindObject(desired, inputs('example.com/app:2', 2));
  expect([again.decisions[0].state, podSpec(again.desired)]).toEqual(['current', podSpec(desired)]);
  expect(isSameImage(podSpec(desired).containers[0].image, 'example.com/app:2')).toBe(true);
  expect(podSpec(bindObject(desired, inputs('example.com/app:1', 1)).desired).containers[0].image).toBe(
    'example.com/app:1',
  );
});
