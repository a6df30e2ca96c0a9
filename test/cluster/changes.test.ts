import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { artifact } from '../support/artifacts.ts';
import { auditEntry } from '../support/audit-entry.ts';
import { configOf } from '../support/bindings.ts';
import { CLI, exec, scratchFile, scratchFolder } from '../support/commands.ts';
import { configMap, deployment, encoded, secret, VERSIONED, workload } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { fleet } from '../support/rollouts.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({
  node: true,
  config: { namespaces: ['hub-*', 'shop-*'], healthInterval: '200ms' },
});
const HISTORY = 'kube-ripple.dev/history';
const CAUSE = 'kubernetes.io/change-cause';

const web = (namespace, name = 'web') => cluster.get('deployments.apps', namespace, name);
const boundTo = (namespace, version, name = 'web') =>
  expect.poll(async () => configOf(await web(namespace, name))).toEqual([version]);
const byKey = (namespace, name, key, options = {}) =>
  workload('Deployment', namespace, name, {
    container: { env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'conf', key } } }] },
    ...options,
  });
const scaled = (object, replicas) => ({ ...object, spec: { ...object.spec, replicas } });
const asInput = (objects) =>
  [objects]
    .flat()
    .map((one) => JSON.stringify(one))
    .join('\n');
const run = (args, objects = []) => cluster.cli(args, { input: asInput(objects) });

async function json(args, objects = []) {
  const { code, stdout, stderr } = await run(`${args} -o json`, objects);
  expect(stdout, stderr).not.toBe('');
  return { code, ...JSON.parse(stdout) };
}
const names = (rows) => rows.map(({ namespace, name }) => `${namespace}/${name}`);

describe('preview', () => {
  test('tells what an edit then does, with the right to read alone, and warns of a key that is needed', async () => {
    const hub = await cluster.namespace('hub');
    const shop = await cluster.namespace('shop', { annotations: { 'kube-ripple.dev/accept-from': hub } });
    const conf = (data) =>
      configMap(hub, 'conf', data, { ...VERSIONED, 'kube-ripple.dev/replicate-to': shop });
    await cluster.apply([
      conf({ a: '1', b: '1' }),
      scaled(deployment(shop, 'web', ['conf']), 3),
      byKey(shop, 'only-b', 'b'),
      deployment(shop, 'restarts', ['conf'], { annotations: { 'kube-ripple.dev/bind': 'restart' } }),
      deployment(shop, 'off', ['conf'], { annotations: { 'kube-ripple.dev/bind': 'off' } }),
      deployment(shop, 'unrelated'),
    ]);
    await boundTo(shop, 'conf-ver-1');
    await cluster.create(deployment(shop, 'pinned', ['conf-ver-1']));
    await ripple.sweep();
    await cluster.kubectl(`create serviceaccount reader -n ${hub}`);
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }];
    await cluster.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: hub },
      rules,
    });
    await cluster.kubectl(
      `create clusterrolebinding ${hub} --clusterrole ${hub} --serviceaccount ${hub}:reader`,
    );
    const preview = `preview -f - --kubeconfig ${await cluster.kubeconfigOf(hub, 'reader')}`;

    const edited = conf({ a: '2', b: '1' });
    const found = await json(preview, edited);
    expect(found).toMatchObject({
      code: 0,
      totals: { copies: 1, versions: 2, rolls: 2, pods: 4, spared: 3, warnings: 0 },
      copies: [{ namespace: shop, action: 'update', keys: ['~a'] }],
      rolls: [
        { name: 'restarts', causes: ['configmap/conf becomes conf-ver-2'] },
        { name: 'web', pods: 3, causes: ['configmap/conf becomes conf-ver-2'] },
      ],
      spared: [
        { name: 'off', reason: 'NotBound' },
        { name: 'only-b', reason: 'KeysUnchanged' },
        { name: 'pinned', reason: 'Pinned' },
      ],
      failures: [],
    });
    expect(await run(`${preview} --max-pods 3`, edited)).toMatchObject({
      code: 4,
      stdout: expect.stringContaining('4 pods would restart in 2 workloads'),
    });
    expect(await json(preview, conf({ a: '1' }))).toMatchObject({
      code: 4,
      warnings: [{ name: 'only-b', reason: 'MissingKey', message: expect.stringContaining('the key b') }],
    });

    const generations = async () =>
      (await cluster.list('deployments.apps', shop)).map(({ metadata, spec }) => [
        metadata.name,
        JSON.stringify(spec),
      ]);
    const before = new Map(await generations());
    await cluster.apply(edited);
    await boundTo(shop, 'conf-ver-2');
    await ripple.sweep();
    const rolled = (await generations())
      .filter(([name, spec]) => before.get(name) !== spec)
      .map(([name]) => `${shop}/${name}`);
    expect(rolled).toEqual(names(found.rolls));
    expect(await json(preview, edited)).toMatchObject({ code: 0, changes: [], rolls: [], spared: [] });
    expect((await json(`history deploy/web -n ${shop}`)).changes.at(-1)).toMatchObject({
      by: `kubectl-client-side-apply in ${hub}`,
      keys: ['~a'],
    });
  });

  test('names the batches in the order that the rollout then takes, and history tells how that ended', async () => {
    const { hub, shops, copies, settled, edit, phase, startsWith } = await fleet(cluster, {
      labels: (index) => ({ env: index === 2 ? 'staging' : 'prod' }),
      policy: {
        stages: [
          { name: 'staging', namespaceSelector: { matchLabels: { env: 'staging' } } },
          { name: 'prod', approval: true, batches: [1], soak: '5m' },
        ],
      },
    });
    await expect.poll(copies).not.toContain(undefined);
    await settled();
    const found = await json('preview -f -', configMap(hub, 'conf', { mode: 'crash' }));
    expect(found.rollouts[0].stages).toEqual([
      {
        name: 'staging',
        approval: false,
        soak: expect.any(String),
        batches: [{ targets: [shops[2]], pods: 1 }],
      },
      {
        name: 'prod',
        approval: true,
        soak: '5m',
        batches: [0, 1].map((index) => ({ targets: [shops[index]], pods: 1 })),
      },
    ]);
    expect(found.totals).toMatchObject({ copies: 3, pods: 3, warnings: 0 });
    await edit({ mode: 'crash' });
    await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
    expect(startsWith('crash')).toEqual([shops[2]]);
    expect((await json(`history cm/conf -n ${hub}`)).changes).toMatchObject([
      { number: 1, outcome: 'stable' },
      { number: 2, outcome: expect.stringMatching(/^rolled back: .*CrashLoopBackOff/) },
    ]);
  });

  test('follows a pinned image, and tells a changed template from one that is only applied again', async () => {
    const shop = await cluster.namespace('shop');
    const pinned = (tag) =>
      artifact(shop, 'app', { name: 'example.com/app', reference: `example.com/app:${tag}` });
    const resources = { limits: { cpu: 0.5, memory: '1024Mi' } };
    const plain = (args) =>
      deployment(shop, 'plain', [], {
        container: { image: 'example.com/other:1', resources, args },
        pod: { hostNetwork: false },
      });
    await cluster.apply([pinned(2), deployment(shop, 'web'), plain(['a'])], '--server-side');
    await expect.poll(async () => JSON.stringify((await web(shop)).spec)).toContain('app:2');
    expect((await json('preview -f -', [pinned(3), plain(['a'])])).rolls).toMatchObject([
      { name: 'web', causes: ['it gets example.com/app:3'] },
    ]);
    expect((await json('preview -f -', [plain(undefined), deployment(shop, 'web')])).rolls).toMatchObject([
      { name: 'plain', causes: ['its manifest changes its pod template'] },
      { name: 'web', causes: [expect.stringContaining('rolls twice')] },
    ]);
    await cluster.apply(pinned(3), '--server-side', '--force-conflicts', '--field-manager=ci');
    await expect.poll(async () => JSON.stringify((await web(shop)).spec)).toContain('app:3');
    expect((await json(`history artifact/app -n ${shop}`)).changes.map(({ by }) => by)).toEqual([
      'kubectl',
      'ci',
    ]);
    expect((await run(`diff artifact/app -n ${shop}`)).stdout).toBe(
      '-example.com/app:2\n+example.com/app:3\n',
    );
  });

  test('of a first install follows namespaces, copies, versions and images that do not exist yet', async () => {
    const found = await json(
      `preview -f examples --config ${scratchFile('config.yaml', { namespaces: ['*'] })}`,
    );
    expect(found).toMatchObject({ failures: [], totals: { copies: 4, versions: 3, rolls: 2, pods: 0 } });
    expect(await cluster.get('namespaces', 'hub')).toBeUndefined();
  });

  test('warns of a problem that the change brings, and only notes one that was there', async () => {
    const [hub, shop] = await Promise.all([cluster.namespace('hub'), cluster.namespace('shop')]);
    const conf = (a) => configMap(hub, 'conf', { a }, { 'kube-ripple.dev/replicate-to': shop });
    expect(await json('preview -f -', conf('1'))).toMatchObject({
      code: 4,
      warnings: [{ reason: 'NotAccepted' }],
    });
    await cluster.apply(conf('1'));
    expect(await json('preview -f -', conf('2'))).toMatchObject({
      code: 0,
      warnings: [],
      notes: [expect.stringContaining(shop)],
    });
  });

  test('an empty pipe or a bad manifest is bad input, and never "nothing happens"', async () => {
    expect(await run('preview -f -')).toMatchObject({ code: 2, stderr: 'error: stdin: holds no object\n' });
    expect(await run('preview -f -', configMap('default', 'conf', { a: 1 }))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('data.a: must be text'),
    });
    expect(await run('preview -f -', { ...configMap('default', 'conf'), kind: 'Configmap' })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('does not serve Configmap in v1'),
    });
    expect(await run('preview -f -', configMap('default', 'Conf'))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('metadata.name: must be lower-case letters, digits'),
    });
  });
});

describe('history and diff', () => {
  test("outlive pruned versions and Events, and kubectl shows our cause after the user's own", async () => {
    const shop = await cluster.namespace('shop');
    const annotations = { ...VERSIONED, 'kapp.k14s.io/num-versions': '1' };
    const edit = (data, manager) =>
      cluster.apply(
        configMap(shop, 'conf', data, annotations),
        '--server-side',
        '--force-conflicts',
        `--field-manager=${manager}`,
      );
    await edit({ a: 'one\ntwo\n' }, 'alice');
    await cluster.create(deployment(shop, 'web', ['conf'], { annotations: { [CAUSE]: 'release 7' } }));
    await boundTo(shop, 'conf-ver-1');
    await edit({ a: 'one\n2\u001b[2J\n', b: '1' }, 'bob');
    await boundTo(shop, 'conf-ver-2');
    await expect
      .poll(() => cluster.kubectl(`rollout history deployment/web -n ${shop}`))
      .toMatch(/release 7 \| kube-ripple: since \S+, configmap\/conf at conf-ver-2 by bob\n/);
    const diff =
      '--- conf-ver-1\n+++ conf-ver-2\n@@ a: changed @@\n one\n-two\n+2\\u001b[2J\n@@ b: added @@\n+1\n';
    expect((await run(`diff cm/conf -n ${shop}`)).stdout).toBe(diff);
    expect((await run(`diff deploy/web -n ${shop}`)).stdout).toBe(`=== configmap/conf\n${diff}`);
    expect(await run(`diff cm/conf -n ${shop} --from 9`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('its history has 1, 2'),
    });

    // Another author of the same content is no change.
    const { spec } = await web(shop);
    await edit({ a: 'one\n2\u001b[2J\n', b: '1' }, 'carol');
    await ripple.sweep();
    expect([(await web(shop)).spec, await cluster.get('configmaps', shop, 'conf-ver-3')]).toEqual([
      spec,
      undefined,
    ]);

    await cluster.kubectl(`rollout undo deployment/web -n ${shop}`);
    expect((await json(`history deploy/web -n ${shop}`)).changes).toMatchObject([
      { number: 1, by: 'alice', to: 'conf-ver-1' },
      { number: 2, by: 'bob', to: 'conf-ver-2', keys: ['~a', '+b'], outcome: 'undone' },
    ]);
    await cluster.kubectl(`delete -n ${shop} deployment/web configmap/conf-ver-1`);
    await cluster.kubectl(`delete -n ${shop} events --all --wait=false`);
    expect((await run(`history cm/conf -n ${shop}`)).stdout.split('\n')).toEqual([
      expect.stringMatching(/^NUMBER +WHEN +BY +CHANGE +KEYS +OUTCOME$/),
      expect.stringMatching(/^1 +20\S+Z +alice +conf-ver-1 +\+a +superseded$/),
      expect.stringMatching(/^2 +20\S+Z +bob +conf-ver-2 +~a, \+b +current$/),
      '',
    ]);
  });

  test('of a Secret, no command prints a value, and versions with no record still show', async () => {
    const shop = await cluster.namespace('shop');
    const login = (password) => secret(shop, 'login', { password, user: 'hush-user' }, VERSIONED);
    for (const number of [1, 2]) {
      await cluster.apply(login(`hush-${number}`));
      await expect.poll(() => cluster.get('secrets', shop, `login-ver-${number}`)).toBeDefined();
    }
    const recorded = (await cluster.get('secrets', shop, 'login-ver-2')).metadata.annotations[HISTORY];
    // As release 0.1.0 left them.
    for (const name of ['login-ver-1', 'login-ver-2'])
      await cluster.patch('secrets', shop, name, { metadata: { annotations: { [HISTORY]: null } } });
    const commands = [
      'history secret/login',
      'diff secret/login',
      'preview -f - -o markdown',
      'preview -f - -o json',
    ];
    const [history, diff, ...previews] = await Promise.all(
      commands.map((command) => run(`${command} -n ${shop}`, login('hush-3'))),
    );
    expect(history.stdout).toMatch(/\n2 +20\S+ +- +login-ver-2 +~password +current\n$/);
    expect(diff.stdout).toBe('--- login-ver-1\n+++ login-ver-2\n@@ password: changed @@\n');
    expect(previews[0].stdout).toContain(`| ${shop} | secret/login | update | \`~password\` |`);
    expect(JSON.stringify([recorded, history, diff, previews])).not.toMatch(
      new RegExp(`hush|${encoded({ a: 'hus' }).a}`),
    );
  });

  test("an app's deploys are listed with their user, their objects and their end", async () => {
    const shop = await cluster.namespace('shop');
    const deploy = (mode, flags = '') =>
      run(`deploy -a store -n ${shop} -f - -y${flags}`, [
        configMap(shop, 'conf', { mode }, VERSIONED),
        deployment(shop, 'web', ['conf']),
      ]);
    await deploy('one');
    expect((await deploy('crash', ' --wait')).code).not.toBe(0);
    await deploy('two');
    const by = await cluster.kubectl('auth whoami -o jsonpath={.status.userInfo.username}');
    expect((await json(`history app/store -n ${shop}`)).changes).toMatchObject([
      { number: 1, by, outcome: 'deployed' },
      { number: 2, by, outcome: expect.stringMatching(/^failed: .*CrashLoopBackOff/) },
      {
        number: 3,
        by,
        outcome: 'deployed',
        objects: [{ name: 'conf-ver-3', keys: ['~mode'] }, { name: 'web' }],
      },
    ]);
    expect((await json(`history cm/conf -n ${shop}`)).changes.at(-1)).toMatchObject({
      number: 3,
      by,
      outcome: expect.stringMatching(/^current; workloads: 1 /),
    });
    for (const object of ['app/store', 'cm/conf'])
      expect((await run(`diff ${object} -n ${shop}`)).stdout).toContain('-crash\n+two\n');
  });

  describe('where the user is known', () => {
    let other;
    beforeAll(async () => {
      other = await Ripple.start(cluster.kubeconfig, {
        forward: false,
        args: ['--admit'],
        config: { namespaces: ['own-*'] },
      });
    });
    afterAll(async () => {
      await other?.stop();
      await cluster.kubectl('delete mutatingwebhookconfigurations --all');
    });

    test('it is recorded, from the audit log and from admit', async () => {
      const own = await cluster.namespace('own');
      const tell = async ({ metadata }, principalEmail) => {
        const entry = auditEntry('patch', 'configmaps', `${own}/conf`, {
          payload: { authenticationInfo: { principalEmail } },
          timestamp: metadata.managedFields.at(-1).time,
        });
        expect((await other.send('version', 'google.cloud.audit.log.v1.written', entry)).status).toBeLessThan(
          300,
        );
      };
      await tell(await cluster.create(configMap(own, 'conf', { a: '1' }, VERSIONED)), 'alice@example.com');
      expect((await json(`history cm/conf -n ${own}`)).changes).toMatchObject([{ by: 'alice@example.com' }]);

      const apply = (image) =>
        cluster.apply(
          deployment(own, 'web', ['conf'], { container: { image } }),
          '--as=dora',
          '--as-group=system:masters',
        );
      await apply('example.com/app:1');
      expect((await web(own)).metadata.annotations[CAUSE]).toContain('conf-ver-1 by dora');
      // Her next rollout is not ours.
      await apply('example.com/app:2');
      expect((await web(own)).metadata.annotations[CAUSE]).toBeUndefined();
      expect((await json(`history deploy/web -n ${own}`)).changes).toMatchObject([
        { by: 'dora', to: 'conf-ver-1' },
      ]);
    });
  });
});

test('pause, resume and status take several objects and -l, and the shell completes them', async () => {
  const shop = await cluster.namespace('shop');
  await cluster.create(configMap(shop, 'conf', { a: '1' }, VERSIONED));
  for (const [name, team] of [
    ['web', 'a'],
    ['api', 'a'],
    ['db', 'b'],
  ])
    await cluster.create(deployment(shop, name, ['conf'], { labels: { team: shop + team } }));
  await boundTo(shop, 'conf-ver-1', 'db');
  const here = (args) => run(`${args} -n ${shop}`);
  expect((await here(`pause -l team=${shop}a`)).stdout).toBe(
    'deployment/api paused\ndeployment/web paused\n',
  );
  expect(await here('resume deploy nobody web')).toMatchObject({
    code: 2,
    stdout: 'deployment/web resumed\n',
    stderr: expect.stringContaining('nobody not found'),
  });
  expect((await run(`resume deploy -A -l team=${shop}a`)).stdout).toContain(
    `deployment/api -n ${shop} resumed`,
  );
  const shown = async (args) => (await here(`status ${args}`)).stdout.match(/(?<=deployment\/)\w+/gi);
  expect(await shown('deploy/web deploy/db')).toEqual(['db', 'web']);
  expect(await shown(`-l team=${shop}a`)).toEqual(['api', 'web']);
  for (const args of [
    'pause -l team=none',
    'pause -l =',
    'pause deploy/web -l a=b',
    'status deploy web nobody',
  ])
    expect((await here(args)).code, args).toBe(2);

  const bin = scratchFolder();
  symlinkSync(CLI, join(bin, 'kube-ripple'));
  const lines = {
    hist: 'hist',
    'preview --output=m': 'm',
    'diff --f': '--f',
    'pause dep': 'dep',
    [`history -n ${shop} cm/`]: 'cm/',
    [`status -n ${shop} deploy w`]: 'w',
  };
  const calls = Object.entries(lines).map(
    ([line, word]) =>
      `COMP_LINE='kube-ripple ${line}'; COMP_POINT=\${#COMP_LINE}; _kube_ripple kube-ripple '${word}'; echo "\${COMPREPLY[*]}"`,
  );
  const env = { PATH: `${bin}:${process.env.PATH}`, KUBECONFIG: cluster.kubeconfig };
  const { stdout } = await exec(
    'bash',
    ['-c', ['eval "$(kube-ripple completion bash)"', ...calls].join('\n')],
    { env },
  );
  expect(stdout.split('\n')).toEqual([
    'history',
    'markdown',
    '--from',
    'deployment/',
    expect.stringMatching(/^cm\/conf( |$)/),
    'web',
    '',
  ]);
});
