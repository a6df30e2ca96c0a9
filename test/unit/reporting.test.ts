import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { slackMessage } from '../../shared/events/out/notification.ts';
import { receiversOf } from '../../shared/events/out/receiver.ts';
import { StatusStore } from '../../shared/reporting/metrics/store.ts';
import { FunctionReporter } from '../../shared/reporting/reporter.ts';
import { rolloutNews } from '../../shared/rollouts/plans/news.ts';
import { problem } from '../../shared/runtime/plan.ts';
import { EMPTY_SPEC } from '../../shared/sources/stages/spec.ts';
import { scratchFile } from '../support/commands.ts';
import { configMap, deployment } from '../support/objects.ts';

const SHOP = { group: '', resource: 'namespaces', name: 'shop' };
const web = (state, more = {}) => ({
  kind: 'Deployment',
  namespace: 'shop',
  name: 'web',
  state,
  reason: 'Any',
  ...more,
});

describe('the store of statuses', () => {
  /** Each finding is `[seconds, sample]`. */
  function after(...findings) {
    const store = new StatusStore();
    const seconds = [];
    store.onHealthy = (_, one) => seconds.push(one);
    for (const [at, sample] of findings)
      store.update({ concern: 'test', samples: [sample] }, SHOP, at * 1000, at * 1000);
    return { ...store.entries()[0], seconds };
  }

  test('a reconcile that read earlier and ended later does not bring a mended problem back', () => {
    expect(after([20, web('current')], [10, web('blocked')]).state).toBe('current');
  });

  test.each([
    ['after a restart, from the edit', [[900, web('behind', { changedAt: 100_000 })]], 100],
    [
      'not from before it was last current',
      [
        [800, web('current')],
        [900, web('behind', { changedAt: 1 })],
      ],
      800,
    ],
    [
      'from the first of edits that never stop',
      [100, 200].map((at) => [at, web('behind', { changedAt: at * 1000 })]),
      100,
    ],
    ["not from the future of another's clock", [[100, web('behind', { changedAt: 200_000 })]], 100],
  ])('being behind counts %s', (_, findings, since) =>
    expect(after(...findings).behindSince).toBe(since * 1000),
  );

  const rolled = (editedAt, healthyAt) => web('current', { roll: { id: 'a', editedAt, healthyAt } });
  test.each([
    [
      'once',
      [
        [90, web('current')],
        [101, rolled(100_000)],
        [400, rolled(300_000, 130_000)],
        [700, rolled(1, 130_000)],
      ],
      [30],
    ],
    [
      'not if an old edit cannot be its cause',
      [
        [90, web('current')],
        [101, rolled(1000, 100_000)],
      ],
      [],
    ],
    ['not again after a restart', [[400, rolled(100_000, 130_000)]], []],
  ])('a roll is timed %s', (_, findings, seconds) => expect(after(...findings).seconds).toEqual(seconds));
});

test.each([
  [
    'a refused write',
    { problems: [problem(deployment('shop', 'web'), 'WriteRefused', { message: 'no' })] },
    'WriteRefused',
  ],
  ['a pause of everything', { paused: true }, 'Paused'],
])('what %s keeps behind counts as blocked', async (_, facts, reason) => {
  const reporter = new FunctionReporter({ config: loadConfig({ env: {} }) }, 'bind', {});
  const plan = { statuses: [{ object: deployment('shop', 'web'), state: 'behind', reason: 'Any' }] };
  await reporter.reconciled(
    { allows: () => true },
    { concern: 'test', key: SHOP, plan, observedAt: 1, problems: [], ...facts },
  );
  expect(reporter.entries()).toMatchObject([{ state: 'blocked', reason }]);
});

describe('the news of a rollout', () => {
  const NOW = Date.parse('2030-01-01T12:00:00Z');
  const source = configMap('shop', 'conf');
  const ended = (run, result, time = '11:59') => ({
    run,
    result,
    value: { version: `v${run}` },
    reason: result,
    message: '',
    endedAt: `2030-01-01T${time}:00Z`,
  });
  function newsOf(spec, step = {}) {
    const record = { object: { metadata: { uid: 'u' } }, spec: { ...EMPTY_SPEC, ...spec } };
    return rolloutNews(source, record, { phase: 'Complete', message: '', ...step }, NOW);
  }
  const running = { run: 2, candidate: { version: 'v2' } };

  test.each([
    ['opting in is none', {}, {}, []],
    [
      'a superseded run has no end',
      { ...running, history: [ended(1, 'Superseded')] },
      {},
      ['1 started', '2 started'],
    ],
    [
      'a hold starts nothing',
      { history: [ended(1, 'RolledBack'), ended(1, 'Complete')] },
      {},
      ['1 started', '1 completed', '1 rolled-back'],
    ],
    ['a pause with nothing under way is no wait', {}, { phase: 'Waiting', reason: 'Paused' }, []],
    [
      'a wait with a Warning is told as a problem',
      running,
      { phase: 'Waiting', event: 'InvalidPolicy' },
      ['2 started'],
    ],
  ])('%s', (_, spec, step, expected) => {
    expect(newsOf(spec, step).map(({ type, data }) => `${data.run} ${type.slice(8)}`)).toEqual(expected);
  });

  test('after a long outage, an end is told to those who were told of the start', () => {
    const [start] = newsOf(running);
    expect(newsOf({ history: [ended(2, 'RolledBack', '03:00')] })).toMatchObject([
      { type: 'rollout.rolled-back', onlyAfter: start.id },
    ]);
  });

  test('a halt keeps its id whatever its words, and gets another after a retry', () => {
    const idOf = (message, resumedAt) =>
      newsOf({ ...running, progress: { resumedAt } }, { phase: 'Halted', message })[1].id;
    expect(idOf('one')).toBe(idOf('other'));
    expect(idOf('one')).not.toBe(idOf('one', 'later'));
  });
});

test("users' text stays text in Slack", () => {
  const message = '<!channel> <https://example.com|here> *now* & \nNext: forged';
  const data = {
    object: { kind: 'Secret', namespace: 'shop', name: 'tls' },
    reason: 'BadAnnotation',
    message,
  };
  expect(slackMessage({ type: 'problem.raised', data })).toMatchObject({
    mrkdwn: false,
    text: 'Problem: Secret shop/tls (BadAnnotation)\n&lt;!channel&gt; &lt;https://example.com|here&gt; *now* &amp; \\u000aNext: forged',
  });
});

describe('the setting notify', () => {
  const read = (text, env = {}) => receiversOf(loadConfig({ env: { RIPPLE_NOTIFY: text } }).notify, env);

  test('reads the same from a file as people save it and from a variable', () => {
    const text =
      '\ufeffnotify:\r\n- to: " https://a.example/x "\r\n  format: Slack\r\n  namespaces: a, b-*\r\n';
    const env = { RIPPLE_NOTIFY: '[{"to":"https://a.example/x","format":"slack","namespaces":["a","b-*"]}]' };
    expect(loadConfig({ env: {}, file: scratchFile('config.yaml', text) }).notify).toEqual(
      loadConfig({ env }).notify,
    );
    expect(read('https://a.example/x')).toMatchObject([{ to: 'https://a.example/x', format: 'cloudevents' }]);
  });

  test('a receiver that is listed twice is one, and hears of nothing cluster-scoped if it names namespaces', () => {
    const [one, ...others] = read('[{to: "http://a/", namespaces: [a]}, {to: "http://a/", namespaces: [b]}]');
    expect([others, ['a', 'b', 'c', undefined].map(one.hearsOf)]).toEqual([[], [true, true, false, false]]);
  });

  test.each([
    ['[{to: hooks.example/hush}]', 'RIPPLE_NOTIFY[0].to: must be an http(s) URL'],
    ['[{"https://hooks.example/hush": slack}]', 'must be a map with the key to'],
    ['[{to: "https://a/hush", format: teams}]', '[0].format: must be cloudevents or slack'],
    ['[{to: projects/p/topics/t, format: slack}]', '[0].to: must be the URL of an incoming webhook'],
    ['[{to: "env:HOOK"}]', 'notify[0].to: the variable HOOK must hold an http(s) URL'],
  ])('%s is refused without quoting the address', (text, message) => {
    expect(() => read(text, { HOOK: 'hush' })).toThrow(message);
    expect(() => read(text, { HOOK: 'hush' })).not.toThrow('hush');
  });
});
