import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { startPrometheus } from '../../infra/local/prometheus.ts';
import { ERROR_ALERT, metricsOf } from '../../infra/local/stand-in-metrics.ts';
import { scratchFile } from '../support/commands.ts';
import { configMap, deployment } from '../support/objects.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { useSink } from '../support/sink.ts';
import { useStagedWorld } from '../support/staged-world.ts';

// A real Prometheus scrapes the stand-in node's Pods. In front of it is a gateway such as Mimir's, with a path prefix, a
// tenant header and a token, which can be made to misbehave for the queries about one hub.

const troubles = new Set();
const TROUBLE_ALERT = { alert: 'Trouble', expr: 'trouble', labels: { severity: 'warning' } };
const faults = new Map();
const queries = [];
const hooks = new Map();
const chat = useSink();
let prometheus, settings;

const gateway = createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString();
  if (request.url === '/smoke')
    return hooks.get(JSON.parse(body).object.namespace)(response, JSON.parse(body), request.headers);
  if (request.headers['x-scope-orgid'] !== 'shops' || request.headers.authorization !== 'Bearer sesame')
    return response.writeHead(401).end();
  const query = new URLSearchParams(body).get('query');
  queries.push(query);
  const [, fault] = [...faults].find(([hub]) => query.includes(hub)) ?? [];
  if (fault) return fault(response);
  const headers = { 'content-type': request.headers['content-type'] };
  const answer = await fetch(prometheus.url + request.url.replace(/^\/prometheus/, ''), {
    method: 'POST',
    headers,
    body,
  });
  response.writeHead(answer.status).end(await answer.text());
});
afterAll(() => (gateway.closeAllConnections(), gateway.close(), prometheus?.stop()));

let isUp = false;
const { cluster, start: startFleet } = useStagedWorld(async () => {
  const extra = () => [...troubles].map((namespace) => `trouble{namespace="${namespace}"} 1\n`).join('');
  prometheus = await startPrometheus(
    () => metricsOf(isUp ? cluster.node.running : [], Date.now()) + extra(),
    [ERROR_ALERT, TROUBLE_ALERT],
  );
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${gateway.address().port}`;
  const access = { headers: { 'X-Scope-OrgID': 'shops' }, tokenFile: scratchFile('token', 'sesame\n') };
  settings = {
    prometheus: { url: `${origin}/prometheus/`, delay: '3s', ...access },
    hooks: { smoke: `${origin}/smoke` },
  };
  return { ...settings, healthInterval: '500ms', notify: [{ to: await chat.start(), format: 'slack' }] };
});
const start = (policy = {}, count = 2) => (
  (isUp = true),
  startFleet({ count, policy: { deadline: '12s', ...policy } })
);

const LATENCY = { name: 'latency', query: 'app_seconds{namespace="$namespace",pod=~"$pods"}', max: 1 };
const PODS = '{namespace="$namespace",pod=~"$pods"}[3s]';
const ERRORS = {
  name: 'errors',
  query: `sum(rate(app_errors_total${PODS})) / sum(rate(app_requests_total${PODS})) # a share`,
  max: 0.1,
};
const told = (hub) =>
  chat.requests
    .map(({ text }) => text)
    .filter((text) => text.includes(`${hub}/conf`))
    .join('\n');
const messageOf = async ({ record }) => (await record()).status.message;
const isAlerting = async (namespace) =>
  (await (await fetch(`${prometheus.url}/api/v1/query?query=ALERTS_FOR_STATE`)).json()).data.result.find(
    ({ metric }) => metric.namespace === namespace,
  );

describe('with prometheus set, and nothing more', () => {
  test('a new alert holds a batch and then fails it, and status, history and chat name it', async () => {
    const { hub, shops, edit, phase, startsWith, command, copies } = await start();
    await edit({ mode: 'wrong' });
    await expect.poll(phase).toBe('Waiting AlertPending');
    await expect.poll(phase).toBe('RolledBack AlertFiring');
    expect([startsWith('wrong'), await copies()]).toEqual([[shops[0]], ['one', 'one']]);
    const words = new RegExp(`${shops[0]}: the alert HighErrorRate is firing \\(since 20\\S+Z\\)`);
    expect((await command('status')).stdout).toMatch(words);
    expect((await command('history')).stdout).toMatch(words);
    await expect.poll(() => told(hub)).toMatch(words);
  });

  test('an old alert blames nothing, and a good change completes with one query for each look', async () => {
    const rig = await start({}, 3);
    troubles.add(rig.shops[0]);
    await expect
      .poll(async () => Date.now() / 1000 - (await isAlerting(rig.shops[0]))?.value[1])
      .toBeGreaterThan(2);
    await rig.edit({ mode: 'two' });
    expect((await rig.settled()).stdout).toContain('no new alert');
    expect(await rig.copies()).toEqual(['two', 'two', 'two']);
    const own = queries.filter((query) => query.includes(rig.hub));
    expect(own.length).toBeGreaterThan(1);
    expect(own.filter((query) => !rig.shops.every((shop) => query.includes(shop)))).toEqual([]);
  });

  test('an outage that unchanged targets share holds the change without blame, and names none of them', async () => {
    const rig = await start({ deadline: '4s', stages: [{ name: 'all', batches: [1], soak: '4s' }] });
    await rig.edit({ mode: 'two' });
    await expect.poll(rig.phase).toBe('Progressing Soaking');
    for (const shop of rig.shops) troubles.add(shop);
    await expect.poll(rig.phase).toBe('Halted AlertNotBlamed');
    expect(await messageOf(rig)).toContain('it is new in unchanged targets too');
    expect(JSON.stringify(await rig.record())).not.toContain(rig.shops[1]);
    expect([(await rig.record()).spec.rejected, await rig.copies()]).toEqual([[], ['two', 'one']]);
  });

  test('config beside its workload is judged too', async () => {
    isUp = true;
    const namespace = await cluster.namespace();
    await cluster.create(rolloutPolicy(namespace, { deadline: '8s' }));
    await cluster.create(configMap(namespace, 'conf', { mode: 'one' }, { [ROLLOUT]: namespace }));
    await cluster.create(deployment(namespace, 'web', ['conf']));
    await cluster.cli(`status -n ${namespace} --wait --healthy`);
    await cluster.patch('configmaps', namespace, 'conf', { data: { mode: 'wrong' } });
    await expect
      .poll(async () => (await cluster.get(RECORDS, namespace, 'configmap-conf')).spec.history[0]?.message)
      .toContain('failed in Deployment/web: the alert HighErrorRate');
  });
});

describe('a query', () => {
  test('that is out of range on the new Pods halts if its check says so, and broken old Pods do not block the fix', async () => {
    const rig = await start({ alerts: 'off', deadline: '6s', checks: [{ ...LATENCY, onFailure: 'halt' }] });
    await rig.edit({ mode: 'slow' });
    await expect.poll(rig.phase).toBe('Halted CheckFailed');
    expect(await messageOf(rig)).toMatch(
      new RegExp(`${rig.shops[0]}: latency is 3, and must be at most 1 \\(since`),
    );
    expect(await rig.copies()).toEqual(['slow', 'one']);
    await rig.edit({ mode: 'two' });
    await expect.poll(rig.phase).toBe('Complete Complete');
    expect((await rig.command('history')).stdout).toContain('latency was 0.2 (at most 1)');
  });

  test('that gives NaN neither passes nor rejects: it waits, says why, and halts at the deadline', async () => {
    const rig = await start({ alerts: false, deadline: '4s', checks: [ERRORS] });
    await rig.edit({ mode: 'idle' });
    await expect.poll(rig.phase).toBe('Waiting NoData');
    await expect.poll(rig.phase).toBe('Halted NoData');
    expect(await messageOf(rig)).toContain(`the query errors gives NaN for ${rig.shops[0]}`);
    expect([(await rig.record()).spec.rejected, await rig.copies()]).toEqual([[], ['idle', 'one']]);
  });

  test('waits through errors and partial answers, quotes none of them, and then goes on', async () => {
    const rig = await start({ deadline: '1m', alerts: 'off', checks: [ERRORS] }, 1);
    const answering = (status, body) =>
      faults.set(rig.hub, (response) => response.writeHead(status).end(JSON.stringify(body)));
    const data = { resultType: 'vector', result: [{ metric: { ripple_part: '0' }, value: [1, '0'] }] };
    answering(422, { status: 'error', error: 'duplicate series {namespace="private"}' });
    await rig.edit({ mode: 'two' });
    await expect
      .poll(() => messageOf(rig))
      .toContain('the query errors is not known: Prometheus refuses the query');
    expect(JSON.stringify(await rig.record())).not.toContain('private');
    for (const [body, words] of [
      [{ status: 'success', data, warnings: ['a store is down'] }, 'only a partial answer'],
      [{ status: 'success', data: { resultType: 'scalar', result: [1, '0'] } }, 'not an instant vector'],
      [{ status: 'success', data, isPartial: true }, 'only a partial answer'],
      [{ status: 'success', data, padding: ' '.repeat(9_000_000) }, 'too large'],
    ]) {
      answering(200, body);
      await expect.poll(() => messageOf(rig)).toContain(words);
    }
    faults.delete(rig.hub);
    await expect.poll(rig.phase).toBe('Complete Complete');
  });
});

test('a Prometheus that hangs delays no rollback, no revert and no other rollout', async () => {
  const [hung, other] = [await start(), await start({ alerts: 'off' })];
  const open = new Set();
  faults.set(hung.hub, (response) => open.add(response.on('close', () => open.delete(response))));
  await hung.edit({ mode: 'two' });
  await expect.poll(() => open.size).toBe(1);
  const [first] = open;
  await Promise.all([other.edit({ mode: 'two' }), hung.edit({ mode: 'crash' })]);
  await expect.poll(async () => (await hung.record()).spec.rejected).toHaveLength(1);
  await expect.poll(other.copies).toContain('two');
  expect(open.has(first), 'its first call is still unanswered').toBe(true);
});

describe('a hook', () => {
  const SMOKE = { alerts: 'off', checks: [{ name: 'smoke', hook: 'smoke' }] };

  test('is told of each batch once its Pods have passed, may ask for time, and can fail it', async () => {
    const { hub, shops, edit, phase, record, copies } = await start({ ...SMOKE, maxFailures: 1 });
    const calls = [];
    hooks.set(hub, (response, data, headers) => {
      calls.push({ ...data, id: headers['ce-id'], type: headers['ce-type'] });
      const result = ['later', undefined, 'pass'][calls.length - 1];
      if (calls.length === 2) return response.writeHead(502).end();
      response.end(JSON.stringify(result ? { result } : { result: 'fail', message: 'checkout is broken' }));
    });
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('RolledBack CheckFailed');
    expect((await record()).spec.history[0].message).toBe(
      `conf-ver-2 failed in ${shops[1]}: the check smoke failed (checkout is broken)`,
    );
    expect(calls.map(({ targets }) => targets[0].name)).toEqual([shops[0], shops[0], shops[0], shops[1]]);
    expect(new Set(calls.map(({ id }) => id)).size).toBe(2);
    expect(calls[0]).toMatchObject({
      type: 'dev.kube-ripple.rollout.check',
      object: { kind: 'ConfigMap', name: 'conf' },
      value: 'conf-ver-2',
      stage: 'all',
      targets: [
        { namespace: shops[0], workloads: ['Deployment/web'], pods: [expect.stringMatching(/^web-/)] },
      ],
    });
    await expect.poll(copies).toEqual(['one', 'one']);
  });

  test('cannot be a URL', () =>
    expect(
      cluster.create(rolloutPolicy('url', { checks: [{ name: 'smoke', hook: 'http://127.0.0.1:1/' }] })),
    ).rejects.toThrow(/checks\[0\].hook/));
});

test('preview lists the checks that a change will meet', async () => {
  const { hub } = await start({ checks: [LATENCY, { name: 'smoke', hook: 'smoke', onFailure: 'halt' }] }, 1);
  const source = await cluster.get('configmaps', hub, 'conf');
  const manifest = JSON.stringify(configMap(hub, 'conf', { mode: 'two' }, source.metadata.annotations));
  expect((await cluster.cli('preview -f -', { input: manifest })).stdout).toMatch(
    /alerts +no new alert.*latency +app_seconds\S+ is at most 1.*smoke +the hook smoke says pass +halt/s,
  );
});

test('doctor reaches Prometheus, and finds a typo in a query, a metric or a hook before any rollout', async () => {
  await start({}, 1);
  const checks = [
    LATENCY,
    { ...LATENCY, name: 'syntax', query: 'sum(app_seconds' },
    { ...LATENCY, name: 'metric', query: 'app_secnods{namespace="$namespace"}' },
    { name: 'hook', hook: 'smoek' },
  ];
  await cluster.create(rolloutPolicy('typos', { checks }));
  await cluster.create(rolloutPolicy('variable', { checks: [{ ...LATENCY, query: 'up{pod=~"$pod"}' }] }));
  onTestFinished(() => cluster.kubectl('delete rolloutpolicy typos variable'));
  const doctor = async (flags = '') => (await cluster.cli(`doctor --no-probe ${flags}`.trim())).stdout;
  const config = `--config=${scratchFile('config.yaml', settings)}`;
  await expect
    .poll(() => doctor(config))
    .toMatch(/ok +checks +the check latency of RolloutPolicy typos has data/);
  const said = await doctor(config);
  expect(said).toMatch(
    /failed +checks +the check syntax of RolloutPolicy typos: Prometheus refuses the query: .*parse error/,
  );
  expect(said).toMatch(/warning +checks +the check metric of RolloutPolicy typos has no data/);
  expect(said).toMatch(/the setting hooks has no smoek\s+fix: write smoke/);
  expect(said).toContain('RolloutPolicy variable: spec.checks[0].query: has $pod; the variables are');
  expect(await doctor()).toMatch(/skipped +checks +the functions have a Prometheus/);
  expect(await doctor(`--prometheus=${settings.prometheus.url}`)).toMatch(
    /failed +checks +Prometheus answers 401/,
  );
});
