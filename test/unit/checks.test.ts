import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { anyOf, readQuery, requestsFor, valuesByTarget } from '../../shared/rollouts/checks/query-plan.ts';
import { checkPolicy, parsePolicy } from '../../shared/rollouts/policy.ts';
import { MINUTE, SimulatedFleet } from '../support/simulated-fleet.ts';
import { SimulatedMonitor } from '../support/simulated-monitor.ts';

const CANARY = { stages: [{ name: 'all', batches: [1, '100%'], soak: '1m' }] };

function watched(policy = {}, ...rules) {
  const fleet = new SimulatedFleet({ ...CANARY, ...policy });
  const monitor = new SimulatedMonitor(fleet);
  monitor.rules.push(...rules.map((rule) => ({ name: 'Odd', for: 0, ...rule })));
  return { fleet: fleet.run(20 * MINUTE), monitor };
}
const onceChanged = (labelsOf) => ({ labelsIn: (shop) => (shop.value === 'two' ? [labelsOf(shop)] : []) });

describe('alerts', () => {
  test('one that is pending for longer than the deadline holds the batch until it fires', () => {
    const { fleet } = watched();
    fleet.edit('wrong').until('RolledBack');
    expect(fleet.story.slice(-3)).toEqual([
      'Waiting AlertPending',
      'RollingBack AlertFiring',
      'RolledBack AlertFiring',
    ]);
    expect(fleet.shops.map(({ made }) => made > 2)).toEqual([true, false, false]);
  });

  test('a stage with no soak still waits until Prometheus could have seen a fault', () => {
    const { fleet } = watched({ stages: [] });
    expect(fleet.edit('wrong').until(/RolledBack|Complete/).phase).toBe('RolledBack AlertFiring');
  });

  test('one that clears lets the change go on', () => {
    const { fleet, monitor } = watched({}, { ...onceChanged(() => ({})), for: 15 * MINUTE });
    fleet.edit('two').until('Waiting AlertPending');
    monitor.rules.pop();
    expect(fleet.until('Complete').values).toEqual(['two', 'two', 'two']);
  });

  test.each([
    ['a new Pod', (shop) => ({ pod: shop.pods.at(-1).name }), 'RolledBack'],
    [
      'the workload, by an exporter that adds its own Pod',
      () => ({ deployment: 'web', pod: 'exporter-0' }),
      'RolledBack',
    ],
    ['its Service', () => ({ service: 'web-http' }), 'RolledBack'],
    ['a Pod of it that is gone', () => ({ pod: 'web-7d9c8b5f6-x2x4z' }), 'Complete'],
    ["another workload's Pod", () => ({ pod: 'web-cache-0' }), 'Halted'],
    ['another Service', () => ({ service: 'billing' }), 'Halted'],
  ])('one about %s', (_, labelsOf, phase) => {
    const { fleet } = watched({}, onceChanged(labelsOf));
    expect(fleet.edit('two').until(/RolledBack|Complete|Halted/).step.phase).toBe(phase);
  });

  test.each([[{ ignore: ['O*'] }], ['off'], [false]])('none counts with alerts: %j', (alerts) => {
    const { fleet } = watched(
      { alerts },
      onceChanged(() => ({})),
    );
    expect(fleet.edit('two').until(/RolledBack|Complete/).step.phase).toBe('Complete');
  });

  test.each([
    ['a new one fails the change', onceChanged(() => ({})), 'RolledBack'],
    ['an old one blames nothing', { labelsIn: () => [{}] }, 'Complete'],
  ])('where the server keeps no time for an alert, %s', (_, rule, phase) => {
    const { fleet, monitor } = watched({}, rule);
    monitor.keepsTimes = false;
    expect(fleet.edit('two').until(/RolledBack|Complete|Halted/).step.phase).toBe(phase);
  });

  test('an old one stays old through a restart of Prometheus, and when it moves to the new Pods', () => {
    const { fleet, monitor } = watched(
      {},
      { labelsIn: ({ pods }) => [{}, ...pods.map(({ name }) => ({ pod: name }))] },
    );
    fleet.edit('two').until('Soaking');
    monitor.restart();
    expect(fleet.until('Complete').story.filter((phase) => /Alert/.test(phase))).toEqual([]);
  });

  test('one that came and went before holds the first target without blame, so that it hides no bad change', () => {
    const { fleet, monitor } = watched();
    monitor.hasOutage = true;
    fleet.run(2 * MINUTE);
    monitor.hasOutage = false;
    fleet
      .run(5 * MINUTE)
      .edit('wrong')
      .until('Halted AlertNotBlamed');
    expect([fleet.values, fleet.spec.rejected]).toEqual([['wrong', 'one', 'one'], []]);
  });

  test('one that a restart of Prometheus loses for a moment lets nothing through', () => {
    const { fleet, monitor } = watched();
    fleet
      .edit('wrong')
      .until('AlertPending')
      .run(5 * MINUTE);
    monitor.restart();
    expect(fleet.until('RolledBack').shops.map(({ made }) => made > 2)).toEqual([true, false, false]);
  });

  test('an outage in the last batch, when no target is unchanged, is not blamed either', () => {
    const { fleet, monitor } = watched();
    fleet.edit('two');
    while (fleet.values.includes('one')) fleet.tick();
    monitor.hasOutage = true;
    expect(fleet.until('Halted').run(30 * MINUTE).spec.rejected).toEqual([]);
    monitor.hasOutage = false;
    expect(fleet.until('Complete').values).toEqual(['two', 'two', 'two']);
  });

  test.each(['Waiting AlertPending', 'RolledBack'])(
    'one that a change set off is not old for the next, made while %s',
    (phase) => {
      const [{ fleet: bad }, { fleet: mended }] = [watched(), watched()];
      expect(
        bad
          .edit('wrong')
          .until(phase)
          .edit('wrong too')
          .run(60 * MINUTE)
          .values.slice(1),
      ).toEqual(['one', 'one']);
      expect(mended.edit('wrong').until(phase).edit('two').until('Complete').values).toEqual([
        'two',
        'two',
        'two',
      ]);
    },
  );

  test('while Prometheus is down an approval promotes nothing, and a revert waits for nobody', () => {
    const first = { name: 'first', namespaceSelector: { matchLabels: { name: 'shop-0' } } };
    const { fleet, monitor } = watched({ stages: [first, { name: 'prod', approval: true }] });
    fleet.edit('two').until('AwaitingApproval');
    monitor.isDown = true;
    fleet.approve('prod');
    expect(fleet.until('Halted NoData').values).toEqual(['two', 'one', 'one']);
    monitor.isDown = false;
    fleet.until('Complete');
    monitor.isDown = true;
    expect(fleet.edit('one').run(5 * MINUTE).values).toEqual(['one', 'one', 'one']);
  });

  test('a soak in which nothing changes writes nothing', () => {
    const { fleet } = watched({ stages: [{ name: 'all', soak: '1h' }] });
    fleet.edit('two').run(5 * MINUTE);
    fleet.onWrite = () => expect.unreachable();
    expect(fleet.run(30 * MINUTE).phase).toBe('Progressing Soaking');
  });
});

describe('queries', () => {
  const subject = (name, more) => ({
    target: { name, namespace: { metadata: { name } } },
    readers: [{ object: { metadata: { name: 'web.v2' } } }],
    pods: ['web-0', 'web-1'],
    ...more,
  });

  test.each([
    [[0.5, 0.9], {}, 'passed'],
    [[2, 0.5], {}, 'breached'],
    [[Infinity], {}, 'breached'],
    [[-1], { min: 0 }, 'breached'],
    [[], {}, 'unknown'],
    [[0.5, NaN], {}, 'unknown'],
    [[NaN], { noData: 'pass' }, 'passed'],
    [[NaN, 2], { noData: 'pass' }, 'breached'],
    [undefined, { noData: 'pass' }, 'unknown'],
  ])('the series %j under %j are %s', (series, more, state) => {
    const check = { name: 'latency', max: 1, noData: 'wait', ...more };
    const readings = readQuery(check, { values: new Map(series && [['a', series]]) }, [subject('a')]);
    expect(readings.map((one) => one.state)).toEqual([state]);
  });

  test('one request covers a hundred targets, and each is judged by its own series', () => {
    const subjects = Array.from({ length: 100 }, (_, index) => subject(`shop-${index}`));
    const [request, another] = requestsFor(
      'sum(errors{namespace="${namespace}",pod=~"$pods",app=~"$workloads"})',
      subjects,
    );
    expect(another).toBeUndefined();
    expect(request.query).toContain('{namespace="shop-7",pod=~"web-0|web-1",app=~"web[.]v2"}');
    const values = new Map(valuesByTarget(request, [{ labels: { ripple_part: '7' }, value: 3 }]));
    expect([values.get('shop-7'), values.get('shop-8')]).toEqual([[3], []]);
  });

  test('no name can leave its quotes, or match more than its own length', () => {
    fc.assert(
      fc.property(fc.string({ minLength: 1 }), (name) => {
        expect(anyOf([name])).toMatch(/^([\w.-]|\[\.\])+$/);
        expect(name).toMatch(new RegExp(`^${anyOf([name])}$`));
      }),
      { seed: 1 },
    );
  });
});

test.each([
  [{ checks: [{ name: 'a', query: 'up' }] }, 'needs min, max or both'],
  [{ checks: [{ name: 'a', query: 'up', hook: 'b', max: 1 }] }, 'either query or hook'],
  [
    { checks: [{ name: 'a', query: 'up{namespace="$namespace",pod="$pods"}', max: 1 }] },
    'checks[0].query: must match $pods',
  ],
  [{ checks: [{ name: 'a', query: 'up{pod=~"$pods"}', max: 1 }] }, 'must also select by $namespace'],
  [{ checks: [{ name: 'a', query: 'up', min: 2, max: 1 }] }, 'checks[0].min'],
  [{ alerts: { ignored: ['A'] } }, 'write off, or {ignore'],
  [{ alerts: { labels: { namespace: 'a"}' } } }, 'spec.alerts.labels.namespace'],
])('the policy %j is refused', (spec, words) => expect(() => checkPolicy('p', spec)).toThrow(words));

test('prometheus alone switches alerts on, and no error quotes its address', () => {
  const env = { RIPPLE_PROMETHEUS: 'http://prometheus:9090' };
  expect(loadConfig({ env })).toMatchObject({ judgeByAlerts: true, prometheus: { delay: 120_000 } });
  expect([loadConfig({ env: {} }).judgeByAlerts, parsePolicy('p', {}).alerts.ignore]).toEqual([false, []]);
  expect(() => loadConfig({ env: { RIPPLE_PROMETHEUS: 'me:secret@host' } })).toThrow(
    /^RIPPLE_PROMETHEUS.url: must be an http\(s\) URL, or env:NAME$/,
  );
});
