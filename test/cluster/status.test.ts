import { expect, test } from 'vitest';
import { flatten } from '../../shared/reporting/tree/tree.ts';
import { ApiProxy } from '../support/api-proxy.ts';
import { artifact } from '../support/artifacts.ts';
import { configMap, deployment, secret, VERSIONED, workload } from '../support/objects.ts';
import { replicationOn, TO } from '../support/replication.ts';
import { useWorld } from '../support/world.ts';

// Nothing moves unless a test sweeps, so each step of a change can be looked at.
const { cluster, ripple } = useWorld({ forward: false, controllers: false });
const { hubAnd } = replicationOn(cluster);

async function links(args) {
  const { stdout, stderr, code } = await cluster.cli(`status ${args} -o json`);
  expect(code, stderr).toBe(0);
  return flatten(JSON.parse(stdout).sources);
}

const states = async (args) => (await links(args)).map(({ role, state }) => `${role} ${state}`).join(', ');
const sweep = (namespace, names = undefined) => ripple.sweep(names, { namespace });

async function chain() {
  const [hub, shop] = await hubAnd(1);
  await cluster.create(configMap(hub, 'conf', { a: '1' }, { ...VERSIONED, [TO]: shop }));
  await cluster.create(deployment(shop, 'web', ['conf']));
  return { hub, shop };
}

test('a change is behind at each link until it has arrived, from either end of the chain', async () => {
  const { hub, shop } = await chain();
  const seen = () => states(`deployment/web -n ${shop}`);
  expect(await seen()).toBe('source current, copy behind, workload behind');
  await sweep(hub, 'replicate');
  expect(await seen()).toBe('source current, copy current, version behind, workload behind');
  await sweep(shop, 'version');
  expect(await seen()).toBe('source current, copy current, version current, workload behind');
  await sweep(shop, 'bind');
  await sweep(hub);
  expect(
    (await cluster.cli(`status configmap/conf -n ${hub}`)).stdout.replaceAll(/ {2,}(?=current)/g, ' '),
  ).toBe(
    [
      `configmap/conf in ${hub} current`,
      '├─ version conf-ver-1 current',
      `└─ copy in ${shop} current`,
      '   └─ version conf-ver-1 current',
      '      └─ deployment/web current  pods progressing: its controller has not seen its last change',
      '',
      '1 source, 1 copy, 2 versions, 1 workload: all current. Workloads by their pods: 1 not ready yet.\n',
    ].join('\n'),
  );
  await cluster.patch('configmaps', hub, 'conf', { data: { a: '2' } });
  expect(await seen()).toBe('source current, copy behind, version behind, workload behind');
});

test('--wait times out with 3, and otherwise ends only when the last workload has the change', async () => {
  const { hub, shop } = await chain();
  const wait = (timeout) => cluster.cli(`status cm/conf -n ${hub} --wait --timeout ${timeout}`);
  await sweep(hub, ['replicate', 'version']);
  const late = await wait('1s');
  expect(late).toMatchObject({ code: 3, stdout: expect.stringContaining('it has not been made yet') });
  expect(late.stderr).toContain('Timed out');

  // The first look is followed by an outage.
  const proxy = await ApiProxy.start(cluster);
  let refused = 0;
  proxy.intercept = () =>
    proxy.calls.slice(0, -1).some(({ path }) => path.endsWith('/events')) && refused++ < 4 ? 503 : undefined;
  const waiting = wait(`2m --kubeconfig ${proxy.kubeconfig}`).finally(() => proxy.stop());
  await expect.poll(() => refused).toBeGreaterThan(4);
  await sweep(shop);
  expect((await waiting).stderr).toContain('Could not read the cluster');
  expect(await waiting).toMatchObject({ code: 0, stdout: expect.stringContaining('all current') });
});

test('held, pinned and blocked each come with the reason and the fix', async () => {
  const [shop, closed] = [await cluster.namespace('shop'), await cluster.namespace('closed')];
  await cluster.create(secret(shop, 'login', { password: 'hunter2' }, { [TO]: closed }));
  await cluster.create(configMap(shop, 'conf', { a: '1' }, VERSIONED));
  await cluster.create(deployment(shop, 'web', ['conf']));
  await cluster.create(
    deployment(shop, 'typo', [], { annotations: { 'kube-ripple.dev/bind': '\u001b[31mred' } }),
  );
  await sweep(shop);
  await cluster.patch('configmaps', shop, 'conf', { data: { a: '2' } });
  await cluster.create(deployment(shop, 'old', ['conf-ver-2']));
  await sweep(shop);
  await cluster.cli(`rollback configmap/conf -n ${shop}`);
  await sweep(shop);

  const found = await links(`-n ${shop}`);
  const named = (name, namespace = shop) =>
    found.find((link) => link.name === name && link.namespace === namespace);
  expect(named('conf')).toMatchObject({
    state: 'held',
    fix: `once the change is corrected: kube-ripple resume configmap/conf -n ${shop}`,
  });
  expect(named('web')).toMatchObject({ state: 'held', value: 'conf-ver-1' });
  expect(named('old')).toMatchObject({ state: 'pinned', fix: 'name conf to follow it' });
  expect(named('login', closed)).toMatchObject({
    state: 'blocked',
    fix: expect.stringContaining('accept-from'),
  });
  expect(named('typo')).toMatchObject({ state: 'blocked', fix: 'set it to reference, restart or off' });
  expect(JSON.stringify(found)).not.toMatch(/hunter2|aHVudGVyMg/);

  const blocked = await cluster.cli(`status -n ${shop} --wait`);
  expect(blocked.code).toBe(4);
  expect(blocked.stdout).toContain('\\u001b[31mred');
  expect(await cluster.cli(`status -n ${shop} --wait --allow-blocked -o mermaid`)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^flowchart LR\n[^]*n\d+ --> n\d+\["deployment\/old<br>pinned/),
  });
});

test('an Artifact and its workloads are behind until bind has run; a pause blocks them', async () => {
  const shop = await cluster.namespace('shop');
  await cluster.create(artifact(shop, 'app', { name: 'example.com/app', reference: 'example.com/app:2' }));
  await cluster.create(workload('Deployment', shop, 'web'));
  expect(await states(`artifact/app -n ${shop}`)).toMatch(/^source behind/);
  await cluster.cli('pause --all');
  const paused = await cluster.cli(`status -n ${shop} --wait`);
  await cluster.cli('resume --all');
  expect(paused).toMatchObject({ code: 4, stderr: expect.stringContaining('resume --all') });
  await sweep(shop, ['bind', 'bind']);
  expect(await links(`-n ${shop}`)).toMatchObject([
    { kind: 'Artifact', state: 'current', value: 'example.com/app:2' },
    { kind: 'Deployment', state: 'current', value: 'example.com/app:2' },
  ]);
});

test("a write that was refused is explained by the API server's answer", async () => {
  const shop = await cluster.namespace('full');
  await cluster.create(configMap(shop, 'conf', { a: '1' }, VERSIONED));
  const hard = { 'count/configmaps': '1' };
  await cluster.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { namespace: shop, name: 'few' },
    spec: { hard },
  });
  await cluster.patch('resourcequotas', shop, 'few/status', { status: { hard, used: hard } });
  await sweep(shop);
  expect((await links(`-n ${shop}`))[1]).toMatchObject({
    state: 'behind',
    fix: expect.stringContaining('exceeded quota'),
  });
});

test('-A writes nothing, sums up many copies, and lists each kind once for all namespaces', async () => {
  const [hub, ...shops] = await hubAnd(20);
  await cluster.create(configMap(hub, 'wide', { a: '1' }, { ...VERSIONED, [TO]: `${hub}-to-*` }));
  await Promise.all(shops.map((shop) => cluster.create(deployment(shop, 'web', ['wide']))));
  await ripple.sweep();
  const proxy = await ApiProxy.start(cluster);
  const { stdout } = await cluster.cli(`status -A --kubeconfig ${proxy.kubeconfig}`);
  proxy.stop();
  expect(stdout).toMatch(/─ 20 copies +current +with 20 versions, 20 workloads/);
  expect(proxy.writes.filter(({ path }) => !path.endsWith('/selfsubjectaccessreviews'))).toEqual([]);
  expect(proxy.calls.filter(({ path }) => path.endsWith('/configmaps/wide')).length).toBeLessThan(20);
  expect(proxy.calls.filter(({ path }) => path.endsWith('/deployments'))).toHaveLength(1);
});

test('a tenant who may read one namespace sees it, and is told what is left out', async () => {
  const { hub, shop } = await chain();
  await sweep(hub);
  await sweep(shop);
  await cluster.kubectl(`create serviceaccount dev -n ${shop}`);
  await cluster.kubectl(
    `create rolebinding dev -n ${shop} --clusterrole=cluster-admin --serviceaccount=${shop}:dev`,
  );
  const { code, stdout, stderr } = await cluster.cli(
    `status -n ${shop} --kubeconfig ${await cluster.kubeconfigOf(shop, 'dev')}`,
  );
  expect([code, stderr]).toEqual([0, expect.stringContaining('Copies are left out')]);
  expect(stdout).toMatch(/deployment\/web +current/);
});

test.each([
  ['status configmap/none', 'configmap/none not found in namespace default'],
  ['status -n nowhere', 'there is no namespace nowhere'],
  ['status cm/conf -A', 'use -n'],
  ['status --wait --timeout 30', 'with a unit'],
])('%s is bad input, and never a success', async (args, message) => {
  expect(await cluster.cli(args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});
