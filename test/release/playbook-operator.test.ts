import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { StandInKubelet } from '../../infra/local/stand-in-kubelet.ts';
import { ensureTools } from '../../infra/local/tools.ts';
import { ANSIBLE } from '../../infra/local/toolsets.ts';
import { RECONCILE_REQUESTED } from '../../shared/events/event.ts';
import { scratchFolder } from '../support/commands.ts';
import { openCrd, secret } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useSink } from '../support/sink.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({
  node: true,
  crds: [openCrd('shop.io', 'Till'), openCrd('shop.io', 'Drawer')],
});
const [north, south] = [useSink(), useSink()];
const LEASES = 'leases.coordination.k8s.io';
const TILL = { group: 'shop.io', version: 'v1', kind: 'Till' };
let kubelet, ansiblePlaybook;

beforeAll(async () => {
  kubelet = await StandInKubelet.start(cluster.live);
  ansiblePlaybook = (await ensureTools(ANSIBLE))('ansible-playbook');
  await Promise.all([north.start(), south.start()]);
});
afterAll(() => kubelet?.stop());

const till = (namespace, name = 'main') =>
  cluster.create({ apiVersion: 'shop.io/v1', kind: 'Till', metadata: { namespace, name }, spec: {} });

/** An operator in the SDK's layout whose role has these tasks, and one owner. It is started from another folder. */
async function operator(tasks, files = {}, entry = { playbook: 'playbooks/till.yml' }) {
  const [folder, playbookArtifacts] = [scratchFolder(), scratchFolder()];
  const namespace = await cluster.namespace();
  const write = (name, content) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content.replaceAll('HOME', namespace));
  };
  const layout = {
    'watches.yaml': JSON.stringify([{ ...TILL, ...entry }]),
    'playbooks/till.yml':
      '[{ hosts: localhost, gather_facts: false, collections: [operator_sdk.util], roles: [till] }]',
    'roles/till/tasks/main.yml': tasks,
  };
  for (const [name, content] of Object.entries({ ...layout, ...files })) write(name, content);
  const owner = await till(namespace);
  const watches = join(folder, 'watches.yaml');
  const runs = join(playbookArtifacts, 'tills.shop.io', namespace);
  return {
    namespace,
    owner,
    watches,
    write,
    runs,
    output: () => readFileSync(join(runs, 'main', readdirSync(join(runs, 'main')).at(-1), 'stdout'), 'utf8'),
    request: async (ripple, about = owner) =>
      (await ripple.send('playbook', RECONCILE_REQUESTED, { owner: { ...about, ...about.metadata } })).body,
    async start({ kubeconfig = cluster.kubeconfig, forward = false, env = {}, args = [], ...config } = {}) {
      const ripple = await Ripple.start(kubeconfig, {
        watches,
        forward,
        cwd: scratchFolder(),
        args: ['--functions=requeue,playbook', ...args],
        env: { WATCH_NAMESPACE: namespace, TMPDIR: scratchFolder(), POD_NAME: '', ...env },
        config: { ansiblePlaybook, playbookArtifacts, stateNamespace: namespace, ...config },
      });
      onTestFinished(() => ripple.stop());
      return ripple;
    },
  };
}

async function runningPod(namespace, name) {
  await expect.poll(() => cluster.get('serviceaccounts', namespace, 'default')).toBeDefined();
  await cluster.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace, name },
    spec: { containers: [{ name: 'db', image: 'db' }] },
  });
  await expect.poll(async () => (await cluster.get('pods', namespace, name)).status.phase).toBe('Running');
}

/** An account that may do all that the functions need, and get and make Drawers, but neither list those nor exec. */
async function limitedAccount(namespace) {
  const rule = (apiGroups, resources, verbs) => ({ apiGroups, resources, verbs });
  const builtIn = [
    'apps',
    'batch',
    'networking.k8s.io',
    'autoscaling',
    'policy',
    'rbac.authorization.k8s.io',
    'apiextensions.k8s.io',
  ];
  await cluster.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: namespace },
    rules: [
      rule(builtIn, ['*'], ['get', 'list', 'watch']),
      rule(
        [''],
        [
          'pods',
          'services',
          'configmaps',
          'secrets',
          'serviceaccounts',
          'persistentvolumeclaims',
          'namespaces',
        ],
        ['get', 'list', 'watch'],
      ),
      rule(['', 'coordination.k8s.io', 'shop.io'], ['events', 'leases', 'tills', 'tills/status'], ['*']),
      rule(['shop.io'], ['drawers'], ['get', 'create', 'patch']),
    ],
  });
  await cluster.kubectl(`create serviceaccount limited -n ${namespace}`);
  await cluster.kubectl(
    `create clusterrolebinding ${namespace} --clusterrole=${namespace} --serviceaccount=${namespace}:limited`,
  );
  return cluster.kubeconfigOf(namespace, 'limited');
}

const DRAWER =
  '- kubernetes.core.k8s: { definition: { apiVersion: shop.io/v1, kind: Drawer, metadata: { name: cash, namespace: HOME } } }\n';
const EXEC = '- kubernetes.core.k8s_exec: { namespace: HOME, pod: till-db-0, command: count coins }\n';

test("an operator in the SDK's layout runs with its config, collections, arguments, variables and metrics", async () => {
  const { start, request, output } = await operator(
    `
- debug: { msg: "{{ greeting }} at {{ ansible_verbosity }} in {{ lookup('env', 'WATCH_NAMESPACE') == 'HOME' }}" }
  when: greeting | length
- { fail: {}, tags: [slow] }
- include_role: { name: shelf }
`,
    {
      'ansible.cfg': '[defaults]\r\nstdout_callback = yaml\r\nroles_path = ./vendor ; ours\r\n',
      'vendor/shelf/tasks/main.yml':
        '- operator_sdk.util.osdk_metric: { name: sales_total, counter: { add: 2.5 } }',
      // Stands in for the collection's module, with its address and its way to post.
      'collections/ansible_collections/operator_sdk/util/plugins/modules/osdk_metric.py': `#!/usr/bin/python
import requests
from ansible.module_utils.basic import AnsibleModule
task = AnsibleModule({"name": {}, "counter": {"type": "dict"}, "address": {"required": True}})
requests.post(task.params["address"], json=task.params).raise_for_status()
task.exit_json()
`,
    },
  );
  const ripple = await start({
    args: [`--ansible-args=--skip-tags slow -e '{"greeting": "good day"}'`],
    env: { ANSIBLE_VERBOSITY_TILL_SHOP_IO: '1' },
  });
  expect(await request(ripple)).toEqual({ result: 'succeeded' });
  expect(output()).toContain('msg: good day at 1 in True');
  expect(await (await fetch(`${ripple.url}/metrics`)).text()).toMatch(/^sales_total 2.5$/m);
});

test('exec, copies, logs, attach and port-forward reach a Pod, and only within the namespaces setting', async () => {
  const { namespace, start, request, output, write } = await operator(
    `${EXEC}  register: counted
  failed_when: counted.rc != 3
- kubernetes.core.k8s_cp: { namespace: HOME, pod: till-db-0, remote_path: /prices, content: tea costs 2 }
- kubernetes.core.k8s_log: { namespace: HOME, name: till-db-0 }
  register: logs
- command: { argv: ['{{ ansible_playbook_python }}', '{{ role_path }}/forward.py'] }
  register: forwarded
# It speaks SPDY, so all that the stand-in can do is to turn it down.
- command: ${cluster.plane.tools('kubectl')} --cache-dir={{ lookup('env', 'TMPDIR') }} exec till-db-0 -- true
  register: spdy
  failed_when: "'Invalid HTTP method' not in spdy.stderr"
- debug: { msg: '{{ counted.stdout }}|{{ logs.log | trim }}|{{ forwarded.stdout }}' }
`,
    {
      'roles/till/forward.py': `
from kubernetes import client, config, stream
config.load_kube_config()
port = stream.portforward(client.CoreV1Api().connect_get_namespaced_pod_portforward, "till-db-0", "HOME", ports="5432").socket(5432)
port.sendall(b"ping")
print(port.recv(4).decode(), stream.stream(client.CoreV1Api().connect_get_namespaced_pod_attach, "till-db-0", "HOME", stdout=True), sep="|")
`,
    },
  );
  await runningPod(namespace, 'till-db-0');
  const sessions = [];
  kubelet.answer = async ({ command, stdin }) => {
    sessions.push([command.join(' '), command[0] === 'tar' ? await text(stdin) : '']);
    return (
      { count: { stdout: '12 coins', code: 3 }, test: { code: 1 }, tar: {} }[command[0]] ?? {
        stdout: 'attached',
      }
    );
  };
  const ripple = await start({ namespaces: [namespace] });
  expect(await request(ripple)).toEqual({ result: 'succeeded' });
  expect(output()).toContain(`12 coins|${namespace}/till-db-0/db is a stand-in|ping|attached`);
  expect(sessions).toContainEqual(['count coins', '']);
  expect(sessions).toContainEqual([expect.stringMatching(/^tar/), expect.stringContaining('tea costs 2')]);

  const away = await cluster.namespace('away');
  await runningPod(away, 'till-db-0');
  sessions.length = 0;
  write('roles/till/tasks/main.yml', EXEC.replace('HOME', away));
  expect((await request(ripple)).message).toContain(
    `pods/exec, was refused: the namespaces setting leaves out ${away}`,
  );
  expect(sessions).toEqual([]);
});

test('a kind that a playbook makes is watched from then on, also after a restart', async () => {
  const { namespace, start } = await operator(DRAWER);
  const uid = async () => (await cluster.get('drawers.shop.io', namespace, 'cash'))?.metadata.uid;
  const deleteAndWait = async (ripple) => {
    await expect.poll(() => ripple.logs.some(({ learned }) => learned?.kind === 'Drawer')).toBe(true);
    await expect.poll(() => cluster.list(LEASES, namespace, 'kube-ripple.dev/lease=run')).toEqual([]);
    await cluster.delete('drawers.shop.io', namespace, 'cash');
    await expect.poll(uid).toBeDefined();
    expect(ripple.logs.findLast(({ cause }) => cause).cause).toMatchObject({
      verb: 'delete',
      dependent: { kind: 'Drawer' },
    });
    await ripple.stop('SIGTERM');
  };
  await deleteAndWait(await start({ forward: true }));
  await deleteAndWait(await start({ forward: true }));
  expect(await cluster.events(namespace, 'main', 'Warning')).toEqual([]);
});

test('a missing right is named, by doctor before the first run and on the owner afterwards', async () => {
  const { namespace, start, watches } = await operator(`${DRAWER}${EXEC}  no_log: true\n`, {
    'roles/till/tasks/later.yml': `[{ include_role: { name: absent } }, { acme.shop.count: {} }, { debug: { msg: "{{ lookup('env', 'POD_NAME') }}" } }]`,
  });
  await runningPod(namespace, 'till-db-0');
  const kubeconfig = await limitedAccount(namespace);
  const env = { KUBECONFIG: kubeconfig, RIPPLE_ANSIBLE_PLAYBOOK: ansiblePlaybook, POD_NAME: '' };
  const { code, stdout } = await cluster.cli(['doctor', '--no-probe', '-o', 'json', '--watches', watches], {
    env,
  });
  expect(code).toBe(1);
  const findings = JSON.parse(stdout).findings.filter(
    ({ check, message }) => check === 'playbooks' && !message.startsWith('ansible-core'),
  );
  expect(findings.map(({ result, message, fix }) => `${result}: ${message}: ${fix}`)).toEqual([
    expect.stringMatching(/^failed: .*uses the role absent, which was not found/),
    expect.stringMatching(/^failed: .*ansible-galaxy collection install acme.shop/),
    expect.stringMatching(/^warning: POD_NAME is not set/),
    expect.stringMatching(/^warning: .*add pods\/exec to operator.manages/),
    expect.stringMatching(/^warning: .*add drawers.shop.io to operator.dependents/),
  ]);

  const ripple = await start({ kubeconfig, forward: true });
  const told = async () =>
    Object.fromEntries(
      (await cluster.events(namespace, 'main')).map(({ reason, message }) => [reason, message]),
    );
  await expect.poll(told).toEqual({
    PlaybookFailed: expect.stringMatching(
      /no_log hides why\n.*main.yml:2.*\n.*add pods\/exec to operator.manages.*\n.*set POD_NAME/,
    ),
    DependentNotWatched: expect.stringContaining('add drawers.shop.io to operator.dependents'),
  });
  expect((await fetch(`${ripple.url}/readyz`)).status).toBe(200);
});

test("a failure keeps a Pod's name and what it rescued, a restart ends its backoff, and a deleted owner's runs are removed", async () => {
  const { namespace, start, request, write, runs } = await operator(`
- kubernetes.core.k8s_info: { namespace: HOME, kind: '{{ item }}' }
  loop: [Secret, Pod]
- block: [{ name: pay, fail: { msg: no coins } }]
  rescue: [{ fail: { msg: till-db-0 does not know till-db } }]
`);
  await cluster.create(secret(namespace, 'login', { host: 'till-db' }));
  await runningPod(namespace, 'till-db-0');
  const before = await start();
  await before.sweep('requeue');
  expect((await cluster.events(namespace, 'main'))[0].message).toMatch(
    /^till-db-0 does not know \[secret\]\n.*\nThat was the rescue of 'till : pay' .*: no coins$/,
  );
  const [{ metadata }] = await cluster.list(LEASES, namespace, 'kube-ripple.dev/lease=run');
  await cluster.patch(LEASES, namespace, metadata.name, { spec: { leaseDurationSeconds: 600 } });
  await before.sweep('requeue');
  expect(readdirSync(join(runs, 'main'))).toHaveLength(1);

  write('roles/till/tasks/main.yml', '[]');
  const after = await start({ grace: '0s' });
  await after.sweep('requeue');
  expect(await cluster.list(LEASES, namespace, 'kube-ripple.dev/lease=run')).toEqual([]);

  await cluster.delete('tills.shop.io', namespace, 'main');
  await request(after, await till(namespace, 'second'));
  expect(readdirSync(runs)).toEqual(['second']);
});

test('WATCH_NAMESPACE leaves the owners of other namespaces alone', async () => {
  const { namespace, start, request, runs } = await operator('[]');
  const away = await cluster.namespace('away');
  const ripple = await start({ env: { WATCH_NAMESPACE: `elsewhere, ${away}` } });
  await ripple.sweep('requeue');
  await ripple.changed('requeue', 'tills.shop.io', { namespace, name: 'main' });
  expect((await request(ripple)).result).toBe('skipped');
  expect([existsSync(runs), await cluster.list(LEASES, namespace)]).toEqual([false, []]);
  expect((await request(ripple, await till(away))).result).toBe('succeeded');
});

test('installations that share Leases are told so; with names each gets every wake, and the Lease carries over', async () => {
  const { namespace, owner, start, write } = await operator('[]');
  const startFor = (sink, installation = undefined) => {
    write('watches.yaml', JSON.stringify([{ ...TILL, sink: sink.url }]));
    return start({ installation });
  };
  let size = 0;
  const edit = async (...ripples) => {
    await cluster.patch('tills.shop.io', namespace, 'main', { spec: { size: ++size } });
    for (const ripple of ripples) await ripple.sweep('requeue');
  };
  const verbs = (sink) => sink.requestsFor(owner).map(({ cause }) => cause.verb);
  const [one, other] = [await startFor(north), await startFor(south)];
  for (const ripple of [one, other, one]) await edit(ripple);
  expect(await cluster.events(namespace, 'main')).toMatchObject([{ reason: 'LeaseShared' }]);
  expect([verbs(north), verbs(south)]).toEqual([['create', 'update'], ['update']]);

  const named = [await startFor(south, 'south'), await startFor(north, 'north')];
  for (const ripple of named) await ripple.sweep('requeue');
  expect([verbs(north).slice(2), verbs(south).slice(1)]).toEqual([[], ['create']]);
  expect(await cluster.list(LEASES, namespace)).toHaveLength(2);
  await edit(...named);
  await edit(...named.toReversed());
  await cluster.delete('tills.shop.io', namespace, 'main');
  for (const ripple of named) await ripple.sweep('requeue');
  for (const told of [verbs(north).slice(2), verbs(south).slice(2)])
    expect(told).toEqual(['update', 'update', 'delete']);
  expect(await cluster.list(LEASES, namespace)).toEqual([]);
});

test('a limit that the platform puts on runs is told at start', async () => {
  const { start } = await operator('[]');
  const { logs } = await start({ playbookTimeout: '20m', deadline: '8m' });
  expect(logs.map(({ message }) => message)).toContainEqual(
    expect.stringContaining('playbookTimeout is 20m, but runs are stopped after 465s'),
  );
});
