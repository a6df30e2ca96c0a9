// Cost follows the change, and no tenant slows or crashes the others. These count; `npm run bench` measures time and memory.
import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ReadBatcher, BatchingCluster } from '../../shared/kube/client/batching-cluster.ts';
import { loadCredentials } from '../../shared/kube/client/http/credentials.ts';
import { Transport } from '../../shared/kube/client/http/transport.ts';
import { LiveCluster } from '../../shared/kube/client/live-cluster.ts';
import { CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { flatten } from '../../shared/reporting/tree/tree.ts';
import {
  boundTo,
  createAll,
  createSources,
  hubAndTeams,
  inParallel,
  pairs,
  podsOnFirstVersions,
  wideWorkload,
} from '../support/crowds.ts';
import { hangingSink, hangingWebhook, ownersWithSinks } from '../support/hangs.ts';
import { startMeter } from '../support/meter.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { TestCluster } from '../support/test-cluster.ts';

let cluster, meter, ripple;

beforeAll(async () => {
  cluster = await TestCluster.start({ controllers: false });
  meter = await startMeter(cluster);
  ripple = await Ripple.start(meter.kubeconfig, {
    forward: false,
    config: { grace: '0s', maxRollouts: 1000 },
  });
});
afterAll(async () => {
  await ripple?.stop();
  meter?.stop();
  await cluster?.stop();
});

async function another(options) {
  const started = await Ripple.start(meter.kubeconfig, options);
  onTestFinished(() => started.stop());
  return started;
}

const edit = (namespace, name, value = 'second') =>
  cluster.patch('configmaps', namespace, name, { data: { value } });
const boundIn = async (namespace) => (await cluster.list('deployments.apps', namespace)).map(boundTo);
const readiness = async ({ url }) => (await fetch(`${url}/readyz`)).text();
const metered = () => new LiveCluster(new Transport(loadCredentials({ kubeconfig: meter.kubeconfig })));

test('an edit among 40 sources takes no more requests than among 2', async () => {
  const costAmong = async (count) => {
    const namespace = await pairs(cluster, count);
    await ripple.sweep(['version', 'bind'], { namespace });
    const fresh = await another({ forward: false, config: { maxRollouts: 1000 } });
    await edit(namespace, 'conf-1');
    const { calls } = await meter.costOf(async () => {
      await fresh.changed('version', 'configmaps', { namespace, name: 'conf-1' });
      await fresh.changed('bind', 'configmaps', { namespace, name: 'conf-1-ver-2' });
    });
    expect(await boundIn(namespace)).toContain('conf-1-ver-2');
    return calls.filter(({ path }) => path.includes(namespace)).length;
  };
  expect(await costAmong(40)).toBe(await costAmong(2));
});

test('a copy is updated whole only if nothing of it is lost', async () => {
  const { hub, teams } = await hubAndTeams(cluster, 2);
  const [plain, applied] = teams;
  const replicate = () => ripple.changed('replicate', 'configmaps', { namespace: hub, name: 'conf' });
  await replicate();
  const lastApplied = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
  const theirs = { labels: { team: 'theirs' }, finalizers: ['example.com/theirs'] };
  await cluster.patch('configmaps', plain, 'conf', { metadata: theirs });
  await cluster.patch('configmaps', applied, 'conf', { metadata: { annotations: lastApplied } });

  await edit(hub, 'conf');

  const { calls } = await meter.costOf(replicate);
  const writesTo = (team) =>
    calls.filter(({ method, path }) => method !== 'GET' && path.includes(team)).map(({ method }) => method);
  expect(teams.map(writesTo)).toEqual([['PUT'], ['PATCH']]);
  const copies = await Promise.all(teams.map((team) => cluster.get('configmaps', team, 'conf')));
  expect(copies.map(({ data }) => data.value)).toEqual(['second', 'second']);
  expect(copies[0].metadata).toMatchObject(theirs);
  expect(copies[0].metadata.managedFields.map(({ manager }) => manager)).toContain('test');
  expect(copies[1].metadata.annotations).toMatchObject(lastApplied);
});

test('sources that are edited at once share one wave', async () => {
  const namespace = await pairs(cluster, 12);
  await ripple.sweep(['version', 'bind'], { namespace });
  await inParallel(12, async (index) => {
    await edit(namespace, `conf-${index}`);
    const annotations = { 'kube-ripple.dev/rolled-at': null };
    await cluster.patch('deployments.apps', namespace, `web-${index}`, { metadata: { annotations } });
  });
  await ripple.sweep('version', { namespace });
  const capped = await another({
    forward: false,
    config: { maxRollouts: 4, rolloutInterval: '1h', timers: true, settle: '1s' },
  });
  await inParallel(12, (index) =>
    capped.changed('bind', 'configmaps', { namespace, name: `conf-${index}-ver-2` }),
  );
  const rolled = async () => (await boundIn(namespace)).filter((name) => name.endsWith('-ver-2'));
  await expect.poll(rolled).toHaveLength(4);
  await capped.sweep('bind', { namespace });
  expect(await rolled()).toHaveLength(4);
});

test('a sweep reads the Pods of a namespace once, however many sources they keep versions of', async () => {
  const namespace = await cluster.namespace('pods');
  const podLists = async () =>
    (await meter.costOf(() => ripple.sweep('version', { namespace }))).calls.filter(({ path }) =>
      path.endsWith('/pods'),
    ).length;
  await createSources(cluster, namespace, 10, { ...VERSIONED, 'kapp.k14s.io/num-versions': '1' });
  expect(await podLists()).toBe(1);
  await podsOnFirstVersions(cluster, namespace, 10, 10);
  await inParallel(10, (index) => edit(namespace, `conf-${index}`));
  await podLists();
  expect(await podLists()).toBe(1);
  await cluster.delete('pods', namespace, 'pod-3');
  await podLists();
  const kept = (await cluster.names('configmaps', namespace)).filter((name) => name.endsWith('-ver-1'));
  expect([kept.length, kept.includes('conf-3-ver-1')]).toEqual([9, false]);
});

test('the sources of one namespace share their reads of it', async () => {
  const namespace = await cluster.namespace('shared');
  await createSources(cluster, namespace, 40);
  await ripple.sweep('version', { namespace });
  const { calls } = await meter.costOf(() => ripple.sweep('version', { namespace }));
  expect(calls.filter(({ path }) => path === `/api/v1/namespaces/${namespace}`).length).toBeLessThan(5);
});

test('one question about many namespaces takes one list, and each gets its own answer', async () => {
  const names = await Promise.all(Array.from({ length: 20 }, () => cluster.namespace('batched')));
  await createAll(cluster, 19, (index) => configMap(names[index], 'batched', { home: names[index] }));
  const homes = async () => {
    const live = metered();
    const gathering = new BatchingCluster(live, new ReadBatcher(live));
    const found = await Promise.all(
      names.map((namespace) => gathering.get({ ...CONFIG_MAPS, namespace, name: 'batched' })),
    );
    expect(found.map((one) => one?.data.home)).toEqual([...names.slice(0, 19), undefined]);
  };
  expect((await meter.costOf(homes)).requests).toBe(1);
  meter.proxy.intercept = ({ path }) => (path === '/api/v1/configmaps' ? 403 : undefined);
  onTestFinished(() => void (meter.proxy.intercept = undefined));
  expect((await meter.costOf(homes)).requests).toBe(21);
});

test('a wave patches each workload twice, and a leader that renews its ConfigMap costs nothing', async () => {
  const namespace = await cluster.namespace('waves');
  await createSources(cluster, namespace, 1);
  await createAll(cluster, 12, (index) => deployment(namespace, `web-${index}`, ['conf-0']));
  await cluster.create(configMap(namespace, 'plain'));
  await cluster.create(configMap(namespace, 'leader'));
  await cluster.create(
    deployment(namespace, 'restarts', ['plain'], { annotations: { 'kube-ripple.dev/bind': 'restart' } }),
  );
  await ripple.sweep(['version', 'bind'], { namespace });
  const running = await another({
    config: { namespaces: [namespace], maxRollouts: 4, rolloutInterval: '1s', sweepInterval: 0 },
  });
  const figures = async (name) =>
    (await (await fetch(`${running.url}/metrics`)).text())
      .split('\n')
      .filter((line) => line.startsWith(`kube_ripple_${name}{`));
  await expect
    .poll(() => figures('last_sweep_timestamp_seconds'))
    .not.toContainEqual(expect.stringMatching(/ 0$/));

  const delivered = async () =>
    Number((await figures('events_delivered_total')).find((line) => line.includes('"bind"')).split(' ')[1]);
  const before = await delivered();
  for (let renewal = 0; renewal < 5; renewal++) await edit(namespace, 'leader', String(renewal));
  // Heard after the renewals. It causes no write, which would bring events of its own.
  await cluster.patch('configmaps', namespace, 'plain', { metadata: { labels: { touched: 'yes' } } });
  await expect.poll(delivered).toBeGreaterThan(before);
  expect(await delivered()).toBe(before + 1);
  await edit(namespace, 'plain');
  await expect.poll(() => running.writes).toContain(`patch deployments.apps/${namespace}/restarts`);

  const { calls } = await meter.costOf(async () => {
    await edit(namespace, 'conf-0');
    await expect.poll(() => running.writes.filter((write) => write.includes('/web-'))).toHaveLength(24);
  });
  // A patch that loses a race with the Deployment controller's status write is sent again.
  const landed = calls.filter(
    ({ method, path, status }) => method === 'PATCH' && path.includes('/web-') && status === 200,
  );
  expect(landed).toHaveLength(24);
});

test('pages of large objects are bounded in bytes, and a plan gets the content of the versions that it needs', async () => {
  const namespace = await cluster.namespace('large');
  const data = (index) => ({
    value: 'same',
    large: String(index).padEnd(800_000, randomBytes(4).toString('hex')),
  });
  const contents = Array.from({ length: 7 }, (_, index) => data(index));
  await cluster.create(
    configMap(namespace, 'conf-0', contents[0], { 'strategy.spinnaker.io/versioned': 'true' }),
  );
  const change = async (content) => {
    await cluster.patch('configmaps', namespace, 'conf-0', { data: content });
    await ripple.sweep(['version', 'bind'], { namespace });
  };
  for (const content of contents.slice(0, 5)) await change(content);
  await cluster.create(wideWorkload(namespace, 'one-key', 1));
  await cluster.create(deployment(namespace, 'whole', ['conf-0']));
  for (const content of [contents[4], contents[5], contents[6], contents[3]]) await change(content);

  const [oneKey, whole] = await cluster.list('deployments.apps', namespace);
  expect(oneKey.spec.template.spec.containers[0].env[0].valueFrom.configMapKeyRef.name).toBe('conf-0-v004');
  expect(boundTo(whole)).toBe('conf-0-v003');
  let listed;
  const { calls } = await meter.costOf(
    async () => (listed = await metered().list(CONFIG_MAPS, { namespace })),
  );
  expect(listed.slice(1).map((one) => one.data)).toEqual(contents);
  expect(calls.length).toBeGreaterThan(2);
  await inParallel(8, (index) => cluster.delete('configmaps', namespace, listed[index].metadata.name));
});

test('a workload with 3,000 references is bound; one beyond the limit gets a Warning, and admit lets it pass', async () => {
  const namespace = await cluster.namespace('wide');
  await createSources(cluster, namespace, 20);
  await cluster.create(wideWorkload(namespace, 'wide', 3000));
  const object = await cluster.create(wideWorkload(namespace, 'wider', 5001));
  await ripple.sweep(['version', 'bind'], { namespace });
  const versionsIn = async (name) =>
    JSON.stringify((await cluster.get('deployments.apps', namespace, name)).spec.template.spec).split(
      '-ver-1',
    ).length - 1;
  expect([await versionsIn('wide'), await versionsIn('wider')]).toEqual([3000, 0]);
  const limit = expect.stringContaining('5001 references');
  expect(await cluster.events(namespace, 'wider')).toMatchObject([
    { reason: 'TooManyReferences', message: limit },
  ]);
  const review = { request: { uid: '1', operation: 'CREATE', namespace, object } };
  const answer = await fetch(`${ripple.url}/admit`, { method: 'POST', body: JSON.stringify(review) });
  expect((await answer.json()).response).toEqual({ uid: '1', allowed: true, warnings: [limit] });
  for (const name of ['wide', 'wider']) await cluster.delete('deployments.apps', namespace, name);
});

test('a body of millions of values is refused before it is parsed', async () => {
  const small = await another({ forward: false, env: { NODE_OPTIONS: '--max-old-space-size=128' } });
  const body = `[${'{},'.repeat(5_000_000)}{}]`;
  for (const name of ['bind', 'admit']) {
    const answer = await fetch(`${small.url}/${name}`, { method: 'POST', body });
    expect((await answer.json()).error).toContain('more than 1000000 values');
  }
});

test('a webhook or a sink that hangs holds up nobody else, shows in /readyz, and is caught up with afterwards', async () => {
  const sink = await hangingSink();
  onTestFinished(sink.stop);
  const { watches, createOwner } = await ownersWithSinks(cluster, sink.url);
  const [troubled, other] = [await hubAndTeams(cluster, 2), await hubAndTeams(cluster, 1)];
  const running = await another({ watches, config: { namespaces: ['hub-*', 'default'] } });
  const copyIn = async (namespace) => (await cluster.get('configmaps', namespace, 'conf'))?.data.value;
  await expect
    .poll(() => Promise.all([...troubled.teams, ...other.teams].map(copyIn)))
    .toEqual(['first', 'first', 'first']);

  const webhook = await hangingWebhook(cluster, troubled.teams[0], 30);
  onTestFinished(webhook.stop);
  await edit(troubled.hub, 'conf');
  await inParallel(40, (index) => createOwner('Slow', `owner-${index}`));
  await expect.poll(() => webhook.calls > 0 && sink.hanging >= 32).toBe(true);
  await edit(other.hub, 'conf');
  await createOwner('Quick', 'one');
  await expect
    .poll(() => Promise.all([troubled.teams[1], other.teams[0]].map(copyIn)))
    .toEqual(['second', 'second']);
  await expect.poll(() => sink.answered).toBeGreaterThan(0);
  expect(webhook.ended, 'the first write is hanging still').toBe(0);
  await expect.poll(() => readiness(running)).toContain(`slow: configmaps in ${troubled.teams[0]}`);
  await expect.poll(() => readiness(running)).toContain(`slow: the sink ${sink.url}/Slow`);

  await webhook.remove();
  webhook.stop();
  sink.mend();
  await expect.poll(() => copyIn(troubled.teams[0])).toBe('second');
  await expect.poll(() => sink.subjects.size).toBe(41);
  await expect.poll(() => readiness(running)).toBe('ok\n');
});

test('large config is read again only where it has changed, and no change is missed', async () => {
  const bulk = randomBytes(100_000).toString('hex');
  const namespaces = await Promise.all([0, 1, 2, 3].map(() => cluster.namespace('large')));
  for (const namespace of namespaces)
    await cluster.create(configMap(namespace, 'bulky', { bulk, value: 'first' }));
  const live = metered();
  const [edited, replaced, deleted] = namespaces;
  const read = async () => {
    let values;
    const { bytes } = await meter.costOf(async () => {
      const all = await live.list(CONFIG_MAPS, { name: 'bulky' });
      const one = await live.get({ ...CONFIG_MAPS, namespace: edited, name: 'bulky' });
      expect([...all, one].every(({ data }) => data.bulk === bulk)).toBe(true);
      values = [...all, one].map(({ data }) => data.value).sort();
    });
    return [Math.floor(bytes / bulk.length), values.join()];
  };
  expect(await read()).toEqual([4, 'first,first,first,first,first']);
  expect(await read()).toEqual([0, 'first,first,first,first,first']);
  const otherQuery = await meter.costOf(() =>
    live.list(CONFIG_MAPS, { namespace: edited, labelSelector: '!team' }),
  );
  expect(otherQuery.bytes).toBeLessThan(bulk.length);
  await edit(edited, 'bulky');
  expect(await read()).toEqual([1, 'first,first,first,second,second']);
  for (const namespace of [replaced, deleted]) await cluster.delete('configmaps', namespace, 'bulky');
  await cluster.create(configMap(replaced, 'bulky', { bulk, value: 'new' }));
  expect(await read()).toEqual([1, 'first,new,second,second']);
});

test('status reads large content once however many copies have it, and still finds each one that was changed', async () => {
  const bulk = randomBytes(100_000).toString('hex');
  const { hub, teams } = await hubAndTeams(cluster, 12);
  const settle = async () => {
    await ripple.sweep('replicate', { namespace: hub });
    for (const namespace of [hub, ...teams]) await ripple.sweep(['version', 'bind'], { namespace });
  };
  const status = async () => {
    let stdout;
    const { calls } = await meter.costOf(async () => {
      ({ stdout } = await cluster.cli(`status cm/conf -n ${hub} -o json --kubeconfig ${meter.kubeconfig}`));
    });
    // The workloads and large versions of other tests are in lists of the whole cluster.
    const bytes = calls
      .filter(({ path, url }) => path.includes(`/namespaces/${hub}`) || url.includes('metadata.name%3Dconf'))
      .reduce((sum, call) => sum + call.bytes, 0);
    const links = flatten(JSON.parse(stdout).sources);
    expect(links.filter(({ role }) => role === 'copy')).toHaveLength(12);
    const odd = links.filter(({ role, state }) => role === 'copy' && state !== 'current');
    return { contents: bytes / bulk.length, odd: odd.map(({ namespace }) => namespace).sort(), links };
  };
  await cluster.patch('configmaps', hub, 'conf', { data: { bulk } });
  await settle();
  const settled = await status();
  expect(settled.links.filter(({ state }) => state !== 'current')).toEqual([]);
  // Of 26 objects: the source, a copy and a version, and all the metadata.
  expect(settled.contents).toBeGreaterThan(3);
  expect(settled.contents).toBeLessThan(6);

  const changes = [{ value: 'by hand' }, { value: null }, { added: 'by hand' }];
  const changed = [0, 4, 7].map((index) => teams.toSorted()[index]);
  for (const [index, data] of changes.entries())
    await cluster.patch('configmaps', changed[index], 'conf', { data });
  expect((await status()).odd).toEqual(changed);
  await settle();
  expect((await status()).odd).toEqual([]);
  await edit(hub, 'conf');
  expect((await status()).odd).toHaveLength(12);
});

test('of racing patches from one resourceVersion, the API server gets one', async () => {
  const object = await cluster.create(configMap(await cluster.namespace('race'), 'conf', { value: 'first' }));
  const live = metered();
  const patch = (value) =>
    live.write({
      verb: 'patch',
      resource: CONFIG_MAPS,
      object,
      desired: { ...object, data: { value } },
      summary: 'edit',
    });
  // A patch that is refused has moved nothing.
  expect((await patch(1)).result).toBe('refused');
  let outcomes;
  const { patches } = await meter.costOf(
    async () => (outcomes = await Promise.all(['a', 'b', 'c'].map(patch))),
  );
  expect([patches, outcomes.map(({ result }) => result)]).toEqual([1, ['written', 'conflict', 'conflict']]);
});
