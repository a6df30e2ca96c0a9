// What the hub learns about members from others, and what it tells people. Each function has only the role that the chart gives it.
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startPrometheus } from '../../infra/local/prometheus.ts';
import { ERROR_ALERT, metricsOf } from '../../infra/local/stand-in-metrics.ts';
import { ApiProxy } from '../support/api-proxy.ts';
import { exec, scratchFolder } from '../support/commands.ts';
import { blocksOf, example } from '../support/manual.ts';
import { BY_REGION, TO_CLUSTERS, useMembers } from '../support/members.ts';
import { deployment, secret } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useSink } from '../support/sink.ts';
import { terminalOf } from '../support/terminal.ts';

const chat = useSink();
const servers = [];
let scrapedAs = 'eu';
const metricsIn = (name) => metricsOf(world.members[name].node.running, Date.now());
afterAll(() => Promise.all(servers.map((server) => server.stop())));

// eu is in the shared Prometheus, and us has its own.
const world = useMembers(
  async () => {
    const alert = { ...ERROR_ALERT, expr: ERROR_ALERT.expr.replace('(namespace)', '(cluster, namespace)') };
    const shared = () => `up{pod="any"} 1\n${metricsIn('eu')}`.replaceAll('{', `{cluster="${scrapedAs}",`);
    servers.push(
      await startPrometheus(shared, [alert]),
      await startPrometheus(() => metricsIn('us'), [alert]),
    );
    return {
      healthInterval: '500ms',
      prometheus: { url: servers[0].url, delay: '3s', members: { us: servers[1].url } },
      notify: [{ to: await chat.start(), format: 'slack' }],
      clusterSecrets: ['argo-cd', 'cluster-api'].map((format) => ({ format, namespace: 'default' })),
    };
  },
  { asInstalled: true },
);
const told = () => chat.requests.map(({ text }) => text).join('\n');

test.each([
  ['by a label in one Prometheus', 'eu', BY_REGION],
  ['by a Prometheus of its own', 'us', BY_REGION.toReversed()],
])('an alert in a member takes a change back, %s', async (_, first, stages) => {
  const rig = await world.start({ policy: { stages, deadline: '12s' } });
  await rig.edit('wrong');
  await expect.poll(rig.phase).toBe('RolledBack AlertFiring');
  expect(rig.startsWith('wrong')).toEqual([`${first}/0`]);
  await expect.poll(told).toContain(`${first}/${rig.names[0]}: the alert HighErrorRate is firing`);
});

const query = 'app_seconds{cluster=~"$cluster|",namespace="$namespace",pod=~"$pods"}';
const checks = [{ name: 'latency', query, max: 1 }];

test('a member that no Prometheus scrapes passes nothing, and is judged once one does', async () => {
  scrapedAs = 'another';
  onTestFinished(() => void (scrapedAs = 'eu'));
  const rig = await world.start({ policy: { checks } });
  await rig.edit('slow');
  await expect
    .poll(async () => (await rig.record()).status.message)
    .toContain('no series up whose cluster is eu');
  scrapedAs = 'eu';
  await expect.poll(rig.phase).toMatch(/^(Waiting CheckPending|Roll)/);
  expect(rig.startsWith('slow')).toEqual(['eu/0']);
});

test('a query that selects by cluster takes a change in a member back', async () => {
  const rig = await world.start({ policy: { checks, deadline: '12s' } });
  await rig.edit('slow');
  await expect.poll(rig.phase).toMatch(/^RolledBack/);
  expect([(await rig.record()).status.message, rig.startsWith('slow')]).toEqual([
    expect.stringContaining('latency'),
    ['eu/0'],
  ]);
});

test('chat names a member that is down once, and nothing shows the old error when it is back', async () => {
  const rig = await world.start();
  world.wires.us.set('cut');
  await rig.edit('two');
  await expect.poll(told).toMatch(/the cluster us does not answer.*kube-ripple pause cluster\/us/s);
  expect(await rig.copies()).toEqual(['two', 'one']);
  world.wires.us.set('open');
  await expect.poll(world.states).toEqual({ eu: 'Ready', us: 'Ready' });
  expect((await rig.settled()).stdout).not.toContain('answer');
  expect([await rig.copies(), told().match(/does not answer/g).length]).toEqual([['two', 'two'], 1]);
});

test('a failed listing of members, a bad selector, a bad Secret and a wrong label delete nothing', async () => {
  const rig = await world.start();
  const { hub } = world;
  const proxy = await ApiProxy.start(hub);
  proxy.intercept = ({ url }) => (url.includes('/kube-ripple/secrets') ? 500 : undefined);
  const blind = await Ripple.start(proxy.kubeconfig, { config: world.config, forward: false });
  onTestFinished(() => (proxy.stop(), blind.stop()));
  await expect(blind.sweep('replicate')).rejects.toThrow('answered 500');
  const { data } = await hub.get('secrets', 'kube-ripple', 'kube-ripple-member-eu');
  const onSource = (value) => [
    'configmaps',
    rig.home,
    'conf',
    { metadata: { annotations: { [TO_CLUSTERS]: value } } },
  ];
  const onSecret = (patch) => ['secrets', 'kube-ripple', 'kube-ripple-member-eu', patch];
  const mistakes = [
    [onSource('env in prod'), onSource('env=prod'), TO_CLUSTERS],
    [onSource('env=prd'), onSource('env=prod'), 'matches no member cluster'],
    [onSecret({ data: { kubeconfig: btoa('{') } }), onSecret({ data }), 'its kubeconfig is not YAML or JSON'],
  ];
  for (const [mistake, correction, words] of mistakes) {
    await hub.patch(...mistake);
    await world.ripple.sweep('replicate');
    expect([(await rig.command('status')).stdout, await rig.copies()]).toEqual([
      expect.stringContaining(words),
      ['one', 'one'],
    ]);
    await hub.patch(...correction);
  }
  await hub.patch(...onSecret({ metadata: { labels: { env: 'prd' } } }));
  await world.ripple.sweep('replicate');
  expect(await rig.copies()).toEqual(['one', 'one']);
  await hub.patch(...onSecret({ metadata: { labels: { env: 'prod' } } }));
});

test('status and doctor sum up a hundred members that are in the same trouble', async () => {
  const rig = await world.start();
  const broken = Array.from({ length: 98 }, (_, index) => {
    const object = secret('kube-ripple', `kube-ripple-member-c${index}`, { kubeconfig: '{' });
    const labels = { 'kube-ripple.dev/member': `c${index}`, env: 'prod', broken: 'yes' };
    return { ...object, metadata: { ...object.metadata, labels } };
  });
  await Promise.all(broken.map((one) => world.hub.create(one)));
  onTestFinished(() =>
    world.hub.kubectl('delete --raw /api/v1/namespaces/kube-ripple/secrets?labelSelector=broken'),
  );
  expect((await rig.command('status')).stdout).toContain('and 88 clusters more like these');
  expect((await world.hub.cli('doctor --no-probe')).stdout).toMatch(/failed +members +and 88 more/);
});

test('a workload that is first bound during a bad change does not count as reached by it', async () => {
  const rig = await world.start({ policy: {} });
  await rig.edit('crash');
  await expect.poll(rig.phase).toBe('RolledBack CrashLoopBackOff');
  await world.members.us.create(deployment(rig.names[0], 'late', ['conf']));
  await world.ripple.sweep('replicate');
  expect((await world.hub.cli(`history -n ${rig.home}`)).stdout).toMatch(
    /~mode +1 workload in 1 cluster +rolled back/,
  );
});

async function type(script) {
  const cwd = scratchFolder();
  copyFileSync(world.members.eu.kubeconfig, join(cwd, 'eu.yaml'));
  const { code, stdout, stderr } = await exec('bash', ['-ec', script], {
    env: await terminalOf(world.hub),
    cwd,
  });
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

test('the manual: a cluster leaves, joins and gets a copy', async () => {
  expect(await type(example('clusters', 'leave'))).toContain('cluster/eu has left');
  expect(await type(example('clusters', 'join'))).toMatch(/copy in shop +current.*eu +Ready/s);
  expect((await world.members.eu.get('configmaps', 'shop', 'site')).data).toEqual({ banner: 'hello' });
  await world.hub.apply(blocksOf('clusters', 'yaml')[0]);
});

test("Argo CD's and Cluster API's Secrets name members, but not a tenant's, and none that needs a program", async () => {
  const { hub, members } = world;
  for (const name of ['eu', 'us']) await hub.cli(`leave ${name} --yes`);
  const labelled = (name, data, labels) => {
    const object = secret('default', name, data);
    return { ...object, metadata: { ...object.metadata, labels: { ...labels, env: 'prod' } } };
  };
  const { server, files } = members.eu.plane;
  const access = {
    bearerToken: files.token,
    tlsClientConfig: { caData: readFileSync(files.caFile, 'base64') },
  };
  const argo = (name, config, more) =>
    labelled(
      name,
      { name, server, config: JSON.stringify(config), ...more },
      { 'argocd.argoproj.io/secret-type': 'cluster' },
    );
  await hub.apply([
    argo('argo', access),
    argo('tenant', access, { project: 'shop' }),
    argo('aws', { execProviderConfig: { command: 'false' } }),
    labelled(
      'capi-kubeconfig',
      { value: await members.us.kubectl('config view --raw --flatten') },
      { 'cluster.x-k8s.io/cluster-name': 'capi' },
    ),
  ]);
  await expect.poll(world.states).toEqual({ argo: 'Ready', aws: 'Invalid', capi: 'Ready' });
  await hub.delete('secrets', 'default', 'aws');
  const rig = await world.start();
  await rig.edit('two');
  await expect.poll(() => rig.startsWith('two')).toEqual(['eu/0', 'us/0']);
});
