import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { ARTIFACTS } from '../support/artifacts.ts';
import { ROOT } from '../support/commands.ts';
import { GROUP, startGroup } from '../support/groups.ts';
import { configMap, secret, VERSIONED } from '../support/objects.ts';
import { RECORDS } from '../support/rollouts.ts';
import { useSink } from '../support/sink.ts';
import { TWO_STAGES, useStagedWorld } from '../support/staged-world.ts';

const chat = useSink();
const { cluster, start, settle } = useStagedWorld(async () => ({
  clusterName: 'prod-eu',
  groupSettle: '1s',
  notify: [{ to: await chat.start(), format: 'slack' }],
}));
const told = (hub) => chat.requests.map(({ text }) => text).filter((text) => text.includes(hub));

beforeAll(() =>
  cluster.kubectl('apply -f -', readFileSync(join(ROOT, 'infra/chart/generated/roles.yaml'), 'utf8')),
);

/** Runs commands as a new user with one of the shipped roles. */
async function person(namespace, role) {
  await cluster.kubectl(`create serviceaccount ${role} -n ${namespace}`);
  await cluster.kubectl(
    `create clusterrolebinding ${namespace}-${role} --clusterrole=kube-ripple-${role} --serviceaccount=${namespace}:${role}`,
  );
  const kubeconfig = await cluster.kubeconfigOf(namespace, role);
  const name = `system:serviceaccount:${namespace}:${role}`;
  return {
    name,
    run: (command) => cluster.cli(`${command} --kubeconfig=${kubeconfig}`),
    patch: (spec, metadata = {}) =>
      cluster.kubectl([
        'patch',
        RECORDS,
        'configmap-conf',
        '-n',
        namespace,
        `--as=${name}`,
        '--type=merge',
        '-p',
        JSON.stringify({ spec, metadata }),
      ]),
  };
}

test('an approval is for one run, shows what it approves, and is on record under the name of its approver', async () => {
  const { hub, edit, phase, copies, command } = await start(TWO_STAGES);
  const [approver, viewer, tenant] = [
    await person(hub, 'approver'),
    await person(hub, 'viewer'),
    await person(hub, 'tenant'),
  ];
  const printed = () => told(hub).flatMap((text) => /Next: kube-ripple (approve .*)/.exec(text)?.[1] ?? []);
  await edit({ mode: 'two' });
  await expect.poll(printed).toHaveLength(1);
  await edit({ mode: 'three' });
  await expect.poll(printed).toHaveLength(2);
  const [first, second] = printed();
  expect(await approver.run(first)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('run 1 of configmap/conf is not running: run 2 is, with conf-ver-3'),
  });
  expect((await viewer.run(second)).code).toBe(1);
  expect((await tenant.run(second)).stderr).toContain('your role may not approve');
  await expect(approver.patch({ stable: { version: 'conf-ver-3' } })).rejects.toThrow(
    'your role may only approve',
  );
  await expect(approver.patch({ approvals: ['2/prod'] })).rejects.toThrow('an approval must be on record');
  await expect(approver.patch({ actions: [{ verb: 'approve', by: 'somebody', at: 'now' }] })).rejects.toThrow(
    'must name the user',
  );
  expect([await phase(), await copies()]).toEqual(['Waiting AwaitingApproval', ['one', 'one', 'three']]);

  expect((await viewer.run(`status configmap/conf -n ${hub}`)).stdout).toContain('needs approval');
  expect((await approver.run(second)).stdout).toMatch(
    /approved for run 2\n +value +conf-ver-3\n +change +configmap\/conf ~mode, by \S+\n +evidence +1 Pod/,
  );
  await expect.poll(copies).toEqual(['three', 'three', 'three']);
  for (const verb of ['pause', 'resume', 'rollback']) await command(verb);
  expect((await viewer.run(`history configmap/conf -n ${hub}`)).stdout).toMatch(
    new RegExp(
      `${approver.name} +approved conf-ver-3 \\(run 2\\) for the stage prod.*admin +paused.*admin +resumed.*admin +rolled back to conf-ver-1`,
      's',
    ),
  );
  await expect.poll(copies).toEqual(['one', 'one', 'one']);
  const { stdout } = await command('status', '--wait --full');
  expect(stdout.match(/its source is held.*/g)).toEqual(Array(3).fill('its source is held'));
});

test('nobody approves a run ahead of its edit, or takes an action off the record', async () => {
  const { hub, edit, phase } = await start(TWO_STAGES);
  const [approver, tenant] = [await person(hub, 'approver'), await person(hub, 'tenant')];
  const recorded = async () => (await cluster.get(RECORDS, hub, 'configmap-conf')).spec.actions;
  await edit({ mode: 'two' });
  await expect.poll(phase).toBe('Waiting AwaitingApproval');
  const ahead = { verb: 'approve', by: approver.name, at: 'now', run: 2, stage: 'prod' };
  await expect(approver.patch({ approvals: ['2/prod'], actions: [ahead] })).rejects.toThrow('current run');
  await expect(approver.patch({}, { finalizers: ['example.com/keep'] })).rejects.toThrow('may only approve');

  // The record is full, so the approval takes the place of the oldest action.
  const earlier = Array.from({ length: 20 }, (_, run) => ({
    verb: 'retry',
    by: tenant.name,
    at: 'then',
    run,
  }));
  await tenant.patch({ actions: earlier });
  expect((await approver.run(`approve configmap/conf -n ${hub} --run 1`)).code).toBe(0);
  const [approval, ...rest] = await recorded();
  expect([approval.by, rest]).toEqual([approver.name, earlier.slice(0, -1)]);

  const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: 'gone' };
  for (const { name, patch } of [approver, tenant]) {
    for (const actions of [null, rest, [{ verb: 'retry', by: name, at: 'now' }, ...rest]])
      await expect(patch({ actions })).rejects.toThrow('must stay on record');
    await expect(patch({}, { ownerReferences: [owner] })).rejects.toThrow('must stay on record');
  }
  await expect.poll(phase).toBe('Complete Complete');
  expect(await recorded()).toEqual([approval, ...rest]);
});

test('history keeps who approved, and what was rolled back, as a source joins a group and leaves it', async () => {
  const policy = { stages: [{ name: 'prod', batches: [1], approval: true }] };
  const rig = await startGroup(cluster, { isGrouped: false, policy });
  onTestFinished(rig.remove);
  const { hub, annotate } = rig;
  const approver = await person(hub, 'approver');
  const approve = (run) =>
    expect
      .poll(async () => (await approver.run(`approve configmap/conf -n ${hub} --run ${run}`)).code)
      .toBe(0);
  const reason = async () => (await cluster.get(RECORDS, hub, 'configmap-conf')).status.reason;
  const setGroup = (name) =>
    Promise.all([
      annotate('configmaps', 'conf', { [GROUP]: name }),
      annotate(ARTIFACTS, 'web', { [GROUP]: name }),
    ]);
  /** Of the source alone, and of its namespace: the approved runs, and how the last edit ended. */
  const shown = () =>
    Promise.all(
      ['configmap/conf ', ''].map(async (source) => {
        const { stdout } = await cluster.cli(`history ${source}-n ${hub}`);
        const runs = [...stdout.matchAll(/approver .*approved .*\(run (\d)\)/g)].map(([, run]) => run);
        return [
          runs.join(),
          stdout
            .match(/conf-ver-\d.*(~mode|\+more).*/g)
            .at(-1)
            .includes('rolled back'),
        ];
      }),
    );

  await rig.setConfig('crash');
  await approve(1);
  await expect.poll(reason).toBe('CrashLoopBackOff');
  await setGroup('web');
  await expect.poll(reason).toBe('InGroup');
  expect(await shown()).toEqual(Array(2).fill(['1', true]));

  await expect.poll(async () => Object.keys((await rig.record()).spec.stable.sources)).toHaveLength(2);
  await cluster.patch('configmaps', hub, 'conf', { data: { more: '' } });
  await approve(2);
  await expect.poll(rig.phase).toBe('RolledBack CrashLoopBackOff');
  await setGroup(null);
  await expect.poll(rig.record).toBeUndefined();
  expect(await shown()).toEqual(Array(2).fill(['1,2', true]));
});

test('the chat message of a failure tells the whole story, and the first line of status has the worst state', async () => {
  const { hub, shops, edit, phase, command } = await start();
  await edit({ mode: 'crash' });
  await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
  await expect
    .poll(() => told(hub).map((text) => text.split(':')[0]))
    .toEqual(['Rollout started', 'Rolled back']);
  expect(told(hub)[1].split('\n')).toEqual([
    `Rolled back: ConfigMap ${hub}/conf on prod-eu (CrashLoopBackOff)`,
    `conf-ver-2 failed in ${shops[0]}: CrashLoopBackOff`,
    expect.stringMatching(/^Change: conf-ver-2, run 1: configmap\/conf ~mode, by \S+$/),
    expect.stringMatching(/^Next: correct the source/),
  ]);
  const { stdout } = await command('status');
  expect(stdout.split('\n')[0]).toMatch(/configmap\/conf.* blocked +rollout: RolledBack/);
  expect(stdout).toContain('version conf-ver-1 (here conf-ver-3)');
  expect((await cluster.cli(`history deployment/web -n ${shops[0]}`)).stdout).toContain(
    'rollback to configmap/conf at conf-ver-1 (here conf-ver-3)',
  );
  expect((await cluster.cli(`rollback deployment/web -n ${shops[0]}`)).stderr).toContain(
    'was a rollback already',
  );
});

test('paged about a workload, two commands tell what happened and mend it', async () => {
  const { hub, shops, edit, settled } = await start({ count: 2, policy: false, annotations: VERSIONED });
  await edit({ mode: 'wrong' });
  await settled();
  const recent = JSON.parse((await cluster.cli('history -A --since 10m -o json')).stdout).changes.filter(
    ({ namespace }) => namespace?.startsWith(hub),
  );
  expect(recent).toMatchObject([
    { namespace: hub, name: 'conf', change: expect.stringContaining('conf-ver-1'), outcome: 'superseded' },
    {
      namespace: hub,
      by: expect.any(String),
      change: 'conf-ver-2: ~mode',
      reach: { workloads: 2, namespaces: 2 },
      outcome: 'current',
    },
  ]);
  expect((await cluster.cli(`history -n ${shops[0]}`)).stdout).toMatch(
    /configmap\/conf +conf-ver-2: ~mode +1 workload +current/,
  );
  expect((await cluster.cli(`diff deployment/web -n ${shops[0]}`)).stdout).toMatch(/-one.*\+wrong/s);
  expect(await cluster.cli(`rollback deployment/web -n ${shops[0]}`)).toMatchObject({
    code: 0,
    stdout: 'configmap/conf held at conf-ver-1\n',
    stderr: expect.stringContaining(`For every namespace: kube-ripple rollback configmap/conf -n ${hub}`),
  });
  await expect
    .poll(() => cluster.node.starts.findLast(({ namespace }) => namespace === shops[0]).config.mode)
    .toBe('one');
  expect((await cluster.cli('history -A --since 1h')).stdout).toMatch(
    new RegExp(`admin +${shops[0]} +configmap/conf +rolled back to conf-ver-1`),
  );
  expect((await cluster.cli('history -A --since 2099-01-01')).stderr).toContain('Nothing is on record');
  expect((await cluster.cli('history --since yesterday')).code).toBe(2);
});

test('a wait that is going well says so', async () => {
  const { edit, phase, command } = await start({
    count: 1,
    policy: { stages: [{ name: 'all', soak: '1h' }] },
  });
  await edit({ mode: 'two' });
  await expect.poll(phase).toBe('Progressing Soaking');
  expect(await command('status', '--wait --timeout 1s')).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/Nothing has failed.*it is healthy, and soaks until/),
  });
});

test('one withdrawn consent sends one message', async () => {
  const { hub, shops } = await start({ count: 1, policy: false, annotations: VERSIONED });
  await cluster.patch('namespaces', shops[0], {
    metadata: { annotations: { 'kube-ripple.dev/accept-from': 'nobody' } },
  });
  await expect.poll(() => told(hub).length).toBeGreaterThan(0);
  for (const namespace of [hub, shops[0]]) await settle(namespace);
  const stored = (await cluster.list('leases.coordination.k8s.io', 'kube-public')).filter((lease) =>
    JSON.stringify(lease).includes(hub),
  );
  expect(stored).toHaveLength(1);
});

test("a source for every namespace is not blocked by Kubernetes' own, and a dry run names the one-line fix once", async () => {
  const hub = await cluster.namespace('hub');
  const teams = await Promise.all([1, 2, 3].map(() => cluster.namespace('team')));
  for (const team of teams) await cluster.create(configMap(team, 'company', { a: 'theirs' }));
  await cluster.create(
    configMap(hub, 'company', { a: 'b' }, { 'kube-ripple.dev/replicate-to': teams.join() }),
  );
  await cluster.create(secret(hub, 'pull', { a: 'b' }, { 'kube-ripple.dev/replicate-to': '*' }));
  const lines = (await cluster.cli(`sweep -n ${hub} --dry-run`)).stdout
    .split('\n')
    .filter((line) => line.includes(`${hub}/company`));
  expect(lines).toEqual([
    expect.stringMatching(
      /: in team-\S+: .* its company is not kept up to date; .* the setting trustedSources \(and 2 more namespaces/,
    ),
  ]);
  const { stdout } = await cluster.cli(`status secret/pull -n ${hub} --full`);
  expect([
    stdout.includes(teams[0]),
    stdout.match(/kube-system|kube-public|kube-node-lease|in default/),
  ]).toEqual([true, null]);
  await cluster.delete('secrets', hub, 'pull');
});
