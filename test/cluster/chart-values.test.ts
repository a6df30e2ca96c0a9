import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { ROOT, scratchFile, scratchFolder, succeed } from '../support/commands.ts';
import { CHART, EVERYTHING, helm, KNATIVE, renderChart } from '../support/helm.ts';

test('the chart passes strict lint with every part on', async () => {
  const values = { ...EVERYTHING, admit: { enabled: true, certManager: true } };
  expect(await helm(['lint', '--strict', CHART], values)).toContain('0 chart(s) failed');
});

test('Knative sources send references only, and name Rollouts only where they are served', async () => {
  const sources = async (flags) =>
    (await renderChart(KNATIVE, flags)).filter(({ kind }) => kind === 'ApiServerSource');
  const kindsOfBind = async (flags) => (await sources(flags)).at(-1).spec.resources.map(({ kind }) => kind);
  expect((await sources()).map(({ spec }) => [spec.mode, spec.sink.uri])).toEqual(
    ['replicate', 'version', 'rollout', 'bind'].map((name) => [
      'Reference',
      `http://kube-ripple-${name}.kube-ripple.svc:8080/${name}`,
    ]),
  );
  expect(await kindsOfBind()).toEqual(expect.arrayContaining(['ConfigMap', 'Deployment', 'Artifact']));
  expect(await kindsOfBind()).not.toContain('Rollout');
  expect(await kindsOfBind(['--api-versions=argoproj.io/v1alpha1/Rollout'])).toContain('Rollout');
});

test.each([
  [{}, 2, true],
  [{ admit: { replicas: 1 } }, 1, false],
  [{ admit: { replicas: 0 }, functions: { replicas: 3 } }, 3, true],
])(
  'with the values %j, admit has %i replicas; a PodDisruptionBudget: %s',
  async (values, replicas, hasBudget) => {
    const objects = (await renderChart(values)).filter(
      ({ metadata }) => metadata.name === 'kube-ripple-admit',
    );
    const specOf = (kind) => objects.find((one) => one.kind === kind)?.spec;
    expect(specOf('Deployment').replicas).toBe(replicas);
    expect(specOf('PodDisruptionBudget')?.selector).toEqual(
      hasBudget ? specOf('Deployment').selector : undefined,
    );
  },
);

test.each([
  ['kube-ripple', {}],
  ['state', { config: { stateNamespace: 'state' } }],
])('the config that all pods share keeps rollout state in the namespace %s', async (expected, values) => {
  const { data } = (await renderChart(values)).find(({ kind }) => kind === 'ConfigMap');
  expect(data['config.yaml']).toContain(`stateNamespace: ${expected}\n`);
});

test('a rendered chart has no Job and no Secret when the token and the certificate come from elsewhere', async () => {
  const objects = await renderChart({
    admit: { enabled: true, certManager: true },
    token: { existingSecret: 'mine' },
  });
  expect(objects.filter(({ kind }) => ['Job', 'Secret', 'Role'].includes(kind))).toEqual([]);
  const { secretName } = objects.find(({ kind }) => kind === 'Certificate').spec;
  expect(JSON.stringify(objects.filter(({ kind }) => kind === 'Deployment'))).toContain(
    `"secretName":"${secretName}"`,
  );
});

test.each([
  [{ admitt: { enabled: true } }, /'admitt' not allowed/],
  [{ deploy: { namespaces: ['team-*'] } }, /deploy\/namespaces\/0/],
  [{ config: { dry_run: true } }, /config.dry_run: unknown key; the keys are .*dryRun/],
  [{ config: { token: 'value' } }, /config.token: set the value token.existingSecret instead/],
  [{ config: { trustPlatform: true } }, /nothing checks callers/],
  [{ operator: { watches: '- {}' } }, /operator.owners: list the kinds/],
  [{ singlePod: true, functions: { replicas: 2 } }, /singlePod: it runs the functions, once/],
  [{ ...EVERYTHING, singlePod: true }, /singlePod: playbooks need their own image/],
  [{ forwarder: { enabled: false } }, /nothing would feed the functions/],
  [{ ...KNATIVE, referrers: ['widgets.example.com'] }, /knative.kinds: add \{resource: widgets.example.com/],
])('the values %j are refused with the fix', (values, message) =>
  expect(renderChart(values)).rejects.toThrow(message),
);

test('only rollout gets the tokens of checks, every pod gets extra variables and CAs, and none names a user', async () => {
  const objects = await renderChart({
    prometheus: {
      url: 'http://mimir/prometheus',
      headers: { 'X-Scope-OrgID': 'shop' },
      tokenSecret: 'mimir',
    },
    hooks: { smoke: { url: 'http://tests/smoke', tokenSecret: 'smoke' } },
    caBundle: { configMap: 'company-ca' },
    extraEnv: [{ name: 'HTTPS_PROXY', value: 'http://proxy:3128' }],
    extraVolumes: [{ name: 'more', emptyDir: {} }],
    extraVolumeMounts: [{ name: 'more', mountPath: '/more' }],
  });
  const file = scratchFile(
    'config.yaml',
    objects.find(({ kind }) => kind === 'ConfigMap').data['config.yaml'],
  );
  const { prometheus, hooks, judgeByAlerts } = loadConfig({ file, env: {} });
  const pods = objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template.spec);
  const mounting = (path) =>
    pods.flatMap(({ containers: [one] }) =>
      one.volumeMounts.some(({ mountPath }) => path.startsWith(`${mountPath}/`)) ? one.name : [],
    );
  expect([judgeByAlerts, mounting(prometheus.tokenFile), mounting(hooks.smoke.tokenFile)]).toEqual([
    true,
    ['rollout'],
    ['rollout'],
  ]);
  for (const {
    containers: [{ name, env, volumeMounts }],
    volumes,
    securityContext,
  } of pods) {
    const variables = Object.fromEntries(env.map((one) => [one.name, one.value]));
    expect([variables.HTTPS_PROXY, securityContext.runAsUser]).toEqual(['http://proxy:3128', undefined]);
    expect(mounting(variables.NODE_EXTRA_CA_CERTS)).toContain(name);
    expect(volumeMounts.map((one) => one.name).sort()).toEqual(volumes.map((one) => one.name).sort());
  }
});

test("the files that the Dockerfile copies are enough to build the image's command", async () => {
  const [, buildStage] = readFileSync(join(ROOT, 'infra/Dockerfile'), 'utf8').split(/^FROM /m);
  const copied = [...buildStage.matchAll(/^COPY (.*) \S+$/gm)].flatMap(([, paths]) => paths.split(' '));
  const allowed = readFileSync(join(ROOT, '.dockerignore'), 'utf8').split('\n');
  expect(allowed).toEqual(expect.arrayContaining(copied.map((path) => `!${path}`)));
  const cwd = scratchFolder();
  for (const path of copied) cpSync(join(ROOT, path), join(cwd, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  await succeed(process.execPath, ['infra/scripts/build.js'], { cwd });
  expect(await succeed(process.execPath, ['dist/cli.js', 'run', '--help'], { cwd })).toContain('--host');
});

test('playbooks can find their own Pod, and may exec only when that is asked for', async () => {
  const rendered = async (manages) => {
    const objects = await renderChart({ operator: { ...EVERYTHING.operator, manages } });
    return (kind, name) => objects.find((one) => one.kind === kind && one.metadata.name === name);
  };
  const [plain, asked] = [await rendered(['pods']), await rendered(['pods/exec'])];
  const { env } = plain('Deployment', 'kube-ripple-playbook').spec.template.spec.containers[0];
  expect(env.map(({ name, valueFrom }) => [name, valueFrom.fieldRef?.fieldPath])).toEqual(
    expect.arrayContaining([
      ['POD_NAME', 'metadata.name'],
      ['POD_NAMESPACE', 'metadata.namespace'],
    ]),
  );
  expect(plain('ClusterRole', 'kube-ripple:own-pod').rules).toEqual([
    { apiGroups: [''], resources: ['pods'], verbs: ['get'] },
  ]);
  expect(plain('RoleBinding', 'kube-ripple:own-pod').subjects).toMatchObject([
    { name: 'kube-ripple-playbook' },
  ]);
  const exec = (find) =>
    find('ClusterRole', 'kube-ripple:playbook').rules.filter(({ resources }) => resources[0] === 'pods/exec');
  expect(exec(plain)).toEqual([]);
  expect(exec(asked)).toMatchObject([{ apiGroups: [''], verbs: expect.arrayContaining(['get', 'create']) }]);
});
