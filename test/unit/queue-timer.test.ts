import { delay, http, HttpResponse } from 'msw';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { Invoker } from '../../functions/invoker.ts';
import { kubeconfigText } from '../../infra/local/control-plane-files.ts';
import { CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { createRuntime } from '../../shared/runtime/context.ts';
import { queueTimer } from '../../shared/runtime/delivery/queue-timer.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import { scratchFile } from '../support/commands.ts';
import { useGoogleApis } from '../support/google-apis.ts';

vi.mock('../../shared/kube/client/http/google-identity.ts', () => ({
  googleAccessToken: async () => 'google-token',
}));

const QUEUE = 'projects/p/locations/europe-west1/queues/timers';
const SETTINGS = {
  timerQueue: QUEUE,
  timerUrl: 'https://ripple-{function}.invalid/',
  timerAccount: 'ripple@p.iam.gserviceaccount.com',
};
const START = Date.parse('2030-01-01T00:00:00Z');
const KEY = { group: '', resource: 'configmaps', namespace: 'shop', name: 'conf' };

/** As in Cloud Tasks, a name stays taken after its task has run. */
let tasks, names, fault, logs;
useGoogleApis(
  http.post(`https://cloudtasks.googleapis.com/v2/${QUEUE}/tasks`, async ({ request }) => {
    if (fault) return fault();
    const { task } = await request.json();
    if (names.has(task.name))
      return HttpResponse.json({ error: { status: 'ALREADY_EXISTS' } }, { status: 409 });
    names.add(task.name);
    tasks.push({ ...task, authorization: request.headers.get('authorization') });
    return HttpResponse.json(task);
  }),
);
beforeEach(() => {
  [tasks, names, fault, logs] = [[], new Set(), undefined, []];
  vi.useFakeTimers({ toFake: ['Date'], now: START });
});
afterEach(() => vi.useRealTimers());

const configWith = (settings) => loadConfig({ env: {}, flags: { ...SETTINGS, ...settings } });
const log = createLog({ logLevel: 'warn', logFormat: 'json' }, (line) => logs.push(JSON.parse(line)));
const dueTimes = () => tasks.map(({ scheduleTime }) => Date.parse(scheduleTime) - START);

/** One instance of a function, whose plan for any ConfigMap is `plan()`. */
function instance(plan, settings = {}) {
  const kubeconfig = scratchFile('kubeconfig', kubeconfigText({ server: 'http://127.0.0.1:9' }, 'unused'));
  const config = configWith(settings);
  const runtime = createRuntime(config, { kubeconfig });
  const looks = [];
  const concern = {
    keyOf: ({ name }) => ({ ...KEY, name }),
    observe: async (_, change) => looks.push(change),
    plan: () => ({ writes: [], statuses: [], ...plan() }),
  };
  const controller = {
    predicates: () => [{ resource: CONFIG_MAPS }],
    tasksFor: async (_, changes) => changes.map((change) => reconcileTask(change.name, concern, change)),
  };
  const timer = runtime.timer && queueTimer(config, log);
  // All that is read is the switch that pauses everything.
  const live = { until: () => ({ getMetadata: async () => ({ metadata: {} }) }) };
  const member = Object.assign(Object.create(runtime.member), { live });
  const invoker = new Invoker({ ...runtime, member, log, timer }, 'version', { controller });
  const call = (headers, body) => invoker.call({ path: '/', headers, body });
  return {
    looks,
    change: (key = KEY) =>
      call({ 'ce-type': 'dev.kube-ripple.resource.changed' }, Buffer.from(JSON.stringify(key))),
    run: ({ httpRequest }) => call(httpRequest.headers, Buffer.from(httpRequest.body, 'base64')),
  };
}

const lookAgainIn = (ms) => () => ({ requeueAt: Date.now() + ms });

test('a wait becomes a task for the same function, which brings a look at the same key and never early', async () => {
  const version = instance(lookAgainIn(60_000));
  await version.change();
  expect(tasks).toMatchObject([
    {
      name: expect.stringMatching(new RegExp(`^${QUEUE}/tasks/[0-9a-f]{32}$`)),
      scheduleTime: '2030-01-01T00:01:01.000Z',
      authorization: 'Bearer google-token',
      httpRequest: {
        url: 'https://ripple-version.invalid/',
        httpMethod: 'POST',
        headers: { 'ce-specversion': '1.0', 'content-type': expect.stringContaining('application/json') },
        oidcToken: { serviceAccountEmail: SETTINGS.timerAccount, audience: 'https://ripple-version.invalid' },
      },
    },
  ]);
  await version.run(tasks[0]);
  expect(version.looks[1]).toEqual({ verb: 'update', ...KEY });
});

test('instances that want the same look share one task, and each key has its own', async () => {
  const plan = () => ({ requeueAt: START + 600_000 });
  for (const key of [KEY, KEY, KEY, { ...KEY, name: 'other' }]) {
    await instance(plan).change(key);
    vi.setSystemTime(Date.now() + 7000);
  }
  expect([dueTimes(), logs]).toEqual([[601_000, 601_000], []]);
});

test('an earlier look gets a task of its own, and a later one does not', async () => {
  const waits = [60_000, 5000, 30_000];
  const version = instance(() => ({ requeueAt: START + waits.shift() }));
  while (waits.length > 0) await version.change();
  expect(dueTimes()).toEqual([61_000, 6000]);
});

test.each([0, 200])(
  "many events for a key that polls leave one chain of tasks, which goes on with the queue's clock %i ms ahead",
  async (skew) => {
    const instances = [0, 1, 2].map(() => instance(lookAgainIn(5000)));
    for (let event = 0; event < 30; event++) {
      vi.setSystemTime(START + event * 150);
      await instances[(event / 10) | 0].change();
    }
    expect(tasks).toHaveLength(3);
    for (let run = 0; run < 20; run++) {
      const task = tasks.sort((a, b) => a.scheduleTime.localeCompare(b.scheduleTime)).shift();
      vi.setSystemTime(Date.parse(task.scheduleTime) - skew);
      await instances[((run / 2) | 0) % 3].run(task);
    }
    expect(tasks).toHaveLength(1);
  },
);

test('a time that has passed gets a new task each time, although the last name is spent', async () => {
  const version = instance(() => ({ requeueAt: START - 1 }));
  await version.change();
  vi.setSystemTime(START + 1000);
  await version.run(tasks[0]);
  expect(dueTimes()).toEqual([1000, 2000]);
});

test.each([
  [
    'refuses',
    () => HttpResponse.json({ error: { message: 'lacks actAs' } }, { status: 403 }),
    /403.*lacks actAs/,
  ],
  ['is out of reach', () => HttpResponse.error(), /no answer from/],
  ['stays silent', () => delay('infinite'), /no answer from/],
])(
  'when the queue %s, the event is acknowledged, and the next look sets the timer',
  async (_, answer, reason) => {
    const version = instance(lookAgainIn(60_000), { requestTimeout: '2s' });
    fault = answer;
    expect((await version.change()).status).toBe(200);
    expect(logs).toMatchObject([{ severity: 'WARNING', message: expect.stringMatching(reason) }]);
    expect(logs[0].message).toContain('waits for the next sweep');
    fault = undefined;
    await version.change();
    expect(tasks).toHaveLength(1);
  },
);

test('writes that are held back are waited for, so that they depend on no queue and no instance', async () => {
  const plans = [{ holdsWrites: true, requeueAt: START + 20 }, {}];
  const version = instance(() => plans.shift());
  expect((await version.change()).status).toBe(204);
  expect([version.looks.length, tasks]).toEqual([2, []]);
});

test('no task is made in a dry run, without a queue, or further ahead than Cloud Tasks allows', async () => {
  await instance(lookAgainIn(1000), { dryRun: true }).change();
  await instance(lookAgainIn(1000), { timerQueue: undefined }).change();
  await instance(lookAgainIn(40 * 86_400_000)).change();
  expect([tasks, logs]).toEqual([[], []]);
});

test.each([
  [{ timerQueue: 'timers' }, /timer-queue: must be projects\/PROJECT\/locations/],
  [{ timerUrl: 'ripple.invalid' }, /timer-url: must be an https URL/],
  [{ timerAccount: undefined }, /set timerUrl and timerAccount too/],
])('the settings %j stop the start, with the fix', (settings, message) =>
  expect(() => instance(() => ({}), settings)).toThrow(message),
);
