import { spawnSync } from 'node:child_process';
import { Registry } from 'prom-client';
import { beforeAll, describe, expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { Metrics } from '../../infra/server/metrics.ts';
import { exposeOutcomes } from '../../infra/server/outcome-metrics.ts';
import { receiversOf } from '../../shared/events/out/receiver.ts';
import {
  censusOf,
  logCensus,
  QUIET_WHEN_BEHIND,
  QUIET_WHEN_BLOCKED,
} from '../../shared/reporting/metrics/summary.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { scratchFile, succeed } from '../support/commands.ts';
import { EVERYTHING, renderChart } from '../support/helm.ts';
import { passes } from '../support/logging-query.ts';
import { Terraform } from '../support/terraform.ts';

const NOTIFY = [
  { to: 'https://events.example.com/' },
  { secret: 'slack', format: 'slack', namespaces: ['shop-*'] },
];
const SLACK_URL = 'https://hooks.example.com/secret';
const OURS = 'job="kube-ripple-metrics", namespace="kube-ripple"';

function expectReceivers(config) {
  const receivers = receiversOf(config.notify, { RIPPLE_NOTIFY_1: SLACK_URL });
  expect(receivers.map(({ to, format, hearsOf }) => [to, format, hearsOf('other')])).toEqual([
    [NOTIFY[0].to, 'cloudevents', true],
    [SLACK_URL, 'slack', false],
  ]);
}

let objects;
const find = (kind, suffix) => objects.find((one) => one.kind === kind && one.metadata.name.endsWith(suffix));
const rules = () => find('PrometheusRule', 'alerts').spec;
const queries = () =>
  JSON.parse(Object.values(find('ConfigMap', 'dashboard').data)[0]).panels.flatMap(({ targets }) =>
    targets.map(({ expr }) => expr),
  );
beforeAll(async () => {
  const monitoring = { serviceMonitor: true, rules: true, dashboard: true, labels: { release: 'stack' } };
  objects = await renderChart({
    ...EVERYTHING,
    monitoring,
    notify: NOTIFY,
    config: { stateNamespace: 'state' },
  });
});

describe('the chart', () => {
  const matches = (labels, selector) =>
    Object.entries(selector).every(([key, value]) => labels?.[key] === value);

  test('has Prometheus scrape each pod once', () => {
    const { spec, metadata } = find('ServiceMonitor', 'metrics');
    const services = objects.filter(
      ({ kind, metadata }) => kind === 'Service' && matches(metadata.labels, spec.selector.matchLabels),
    );
    expect([metadata.labels.release, services.map((one) => one.metadata.name)]).toEqual([
      'stack',
      ['kube-ripple-metrics'],
    ]);
    for (const {
      spec: { template },
    } of objects.filter(({ kind }) => kind === 'Deployment')) {
      expect(matches(template.metadata.labels, services[0].spec.selector)).toBe(true);
      expect(template.spec.containers[0].ports[0].name).toBe(spec.endpoints[0].port);
    }
  });

  test('asks only for metrics that exist, and only for those of its release', () => {
    const { registry } = new Metrics({ feeds: new Map(), outboxes: new Map() });
    const outcomes = new Registry();
    exposeOutcomes(outcomes, []);
    const known = [registry, outcomes].flatMap((one) => one.getMetricsAsArray().map(({ name }) => name));
    const text = [...rules().groups[0].rules.map(({ expr }) => expr), ...queries()].join('\n');
    const used = [...text.matchAll(/(kube_ripple_\w+?)(?:_bucket)?\b(.{0,52})/g)];
    expect(used.length).toBeGreaterThan(15);
    expect(used.filter(([, name, rest]) => !known.includes(name) || !rest.startsWith(`{${OURS}`))).toEqual(
      [],
    );
    for (const quiet of [QUIET_WHEN_BLOCKED, QUIET_WHEN_BEHIND])
      expect(text).toContain(`reason!~"${quiet.join('|')}"`);
  });

  test('gives the address and the Leases to the functions that notify, and to no other', () => {
    const file = scratchFile('config.yaml', find('ConfigMap', '-config').data['config.yaml']);
    expectReceivers(loadConfig({ env: {}, file }));
    const holders = objects
      .filter(
        ({ kind, spec }) =>
          kind === 'Deployment' && JSON.stringify(spec).includes('{"name":"slack","key":"url"}'),
      )
      .map(({ metadata }) => metadata.name);
    expect(holders.map((name) => name.slice(12))).toEqual([
      'replicate',
      'version',
      'rollout',
      'bind',
      'requeue',
      'deploy',
      'playbook',
    ]);
    const bindings = objects.filter(
      ({ kind, metadata }) => kind === 'RoleBinding' && metadata.name.endsWith(':leases'),
    );
    expect(
      bindings.map(({ metadata, subjects }) => [metadata.namespace, subjects.map(({ name }) => name)]),
    ).toEqual([['state', holders]]);
  });

  test('as one pod, has the address too, and leaves out the alerts that are named', async () => {
    const monitoring = { rules: true, disabledRules: ['KubeRippleDown'] };
    const text = JSON.stringify(await renderChart({ singlePod: true, notify: NOTIFY, monitoring }));
    expect(
      ['"name":"RIPPLE_NOTIFY_1"', 'KubeRippleWatchDown', 'KubeRippleDown'].map((one) => text.includes(one)),
    ).toEqual([true, true, false]);
  });

  test.each([
    [{ notify: [{ to: SLACK_URL, format: 'slack' }] }, /notify\[0\].to: a Slack URL is a credential/],
    [{ notify: [{ format: 'slack' }] }, /notify\[0\]: give either to or secret/],
    [{ notify: [{ to: 'news' }] }, /notify\[0\].to: must be an http/],
    [{ config: { notify: [] } }, /set the value notify instead/],
    [{ monitoring: { disabledRules: ['Down'] } }, /Down is not an alert/],
  ])('refuses the values %j with the fix', (values, message) =>
    expect(renderChart(values)).rejects.toThrow(message),
  );
});

describe('promtool', () => {
  const isMissing = spawnSync('promtool', ['--version']).status !== 0;
  function needsPromtool({ skip }) {
    skip(isMissing && !process.env.CI, 'promtool is not on PATH; .ci/run gets it from apt');
  }

  test("accepts the rules and the dashboard's queries", async (context) => {
    needsPromtool(context);
    const recorded = queries().map((expr, index) => ({ record: `panel:${index}`, expr }));
    const file = scratchFile('rules.yaml', {
      groups: [...rules().groups, { name: 'panels', rules: recorded }],
    });
    expect(await succeed('promtool', ['check', 'rules', file])).toContain('SUCCESS: 18 rules');
  });

  test('finds that each alert fires for its trouble alone, and ends with it', async (context) => {
    needsPromtool(context);
    // Trouble lasts for 30 minutes, and then its series is gone or back to normal.
    const during = (value, after = 'stale') => `${value}+0x30 ${after}`;
    const cases = [
      [
        'ObjectsBlocked',
        'objects',
        'function="replicate", kind="Secret", state="blocked", reason="Conflict"',
        during(2),
      ],
      [
        'ObjectsBehind',
        'oldest_behind_seconds',
        'function="bind", reason="AwaitingVersion"',
        '0+60x30 stale',
      ],
      ['RolloutHalted', 'rollouts', 'phase="Halted"', during(1, '0+0x30')],
      [
        'RolledBack',
        'objects',
        'function="rollout", kind="Secret", state="blocked", reason="RolledBack"',
        during(1),
      ],
      ['NotificationsPending', 'notifications_pending', 'receiver="notify[0]"', during(3, '0+0x30')],
      ['FunctionFailing', 'delivery_failures_total', 'function="bind"', '0+1x30 30+0x30'],
      ['FunctionFailing', 'invocations_total', 'function="bind", code="500"', '0+1x30 30+0x30'],
      ['WatchDown', 'watch_up', 'resource="secrets"', during(0, '1+0x30')],
      [
        undefined,
        'objects',
        'function="bind", kind="Deployment", state="blocked", reason="Paused"',
        during(9),
      ],
      [undefined, 'oldest_behind_seconds', 'function="bind", reason="AwaitingAdmission"', during(9000)],
      [
        undefined,
        'objects',
        'function="bind", kind="Deployment", state="blocked", reason="MissingKey"',
        '1+0x9 stale',
      ],
    ];
    const firing = (eval_time, alert) => ({
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time,
      exp_samples: alert ? [{ labels: `{alertname="KubeRipple${alert}"}`, value: 1 }] : [],
    });
    const run = (alert, ...input_series) => ({
      interval: '1m',
      input_series,
      promql_expr_test: [firing('0m'), firing('29m', alert), firing('45m')],
    });
    const up = (values) => ({ series: `up{${OURS}}`, values });
    const tests = [
      ...cases.map(([alert, name, labels, values]) =>
        run(alert, up('1+0x60'), { series: `kube_ripple_${name}{${OURS}, ${labels}}`, values }),
      ),
      run('Down', up(during(0, '1+0x30'))),
      run('Down', up('_x31 1+0x30')),
    ];
    const suite = { rule_files: [scratchFile('rules.yaml', rules())], evaluation_interval: '1m', tests };
    expect(await succeed('promtool', ['test', 'rules', scratchFile('tests.yaml', suite)])).toContain(
      'SUCCESS',
    );
  });
});

test("the Terraform module's functions read its receivers, and its alerts match the line that a sweep logs", async () => {
  const terraform = await Terraform.copy();
  const cluster = { name: 'test', location: 'europe-west1' };
  const { resource } = await terraform.applyWithMocks({
    cluster,
    notify: NOTIFY,
    alerts: { outcomes: true },
  });
  const [{ environment_variables: env }] = resource(
    'google_cloudfunctions2_function.this["rollout"]',
  ).service_config;
  expectReceivers(loadConfig({ env }));
  const alertsFor = (entry, owedSince = undefined) => {
    let jsonPayload;
    const log = createLog(
      { logLevel: 'info', logFormat: 'json' },
      (line) => (jsonPayload = JSON.parse(line)),
    );
    logCensus(log, censusOf([entry], owedSince, 1_000_000));
    const from = { type: 'cloud_run_revision', labels: { service_name: 'kube-ripple-rollout' } };
    return ['blocked', 'behind', 'halted', 'rolled_back', 'unnotified'].filter((name) => {
      const [{ condition_matched_log }] = resource(
        `google_monitoring_alert_policy.outcome["${name}"]`,
      ).conditions;
      return passes(condition_matched_log[0].filter, { resource: from, jsonPayload });
    });
  };
  expect([
    alertsFor({ state: 'blocked', reason: 'Conflict' }),
    alertsFor({ state: 'behind', reason: 'AwaitingVersion', behindSince: 0 }),
    alertsFor({ state: 'blocked', reason: 'RolloutHalted', phase: 'Halted' }),
    alertsFor({ state: 'blocked', reason: 'RolledBack', phase: 'RolledBack' }),
    alertsFor({ state: 'current', reason: 'Current', phase: 'RolledBack' }, 0),
    alertsFor({ state: 'behind', reason: 'AwaitingVersion', behindSince: 900_000 }),
    alertsFor({ state: 'blocked', reason: 'Paused' }),
  ]).toEqual([['blocked'], ['behind'], ['halted'], ['rolled_back'], ['unnotified'], [], []]);
});
