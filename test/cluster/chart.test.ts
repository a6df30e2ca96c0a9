import { once } from 'node:events';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { GRANTS } from '../../infra/access/grants.ts';
import { rulesOf } from '../../infra/access/rules.ts';
import { Daemon, freePorts } from '../../infra/local/process.ts';
import { webhookRules } from '../../shared/binding/webhook.ts';
import { parseResource } from '../../shared/objects/key.ts';
import { cleanEnv, CLI, exec, ROOT, scratchFolder, succeed } from '../support/commands.ts';
import { CHART, helm, renderChart } from '../support/helm.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ install: false });
const NAMESPACE = 'kube-ripple';
const ROLES = 'clusterroles.rbac.authorization.k8s.io';
const EVERYTHING = {
  referrers: ['widgets.example.com'],
  config: { settle: '0s' },
  admit: { enabled: true },
  ingest: { enabled: true },
  deploy: { namespaces: ['default'], kinds: ['gadgets.example.com'] },
  operator: {
    watches: '- {group: example.com, version: v1, kind: App, sink: "http://127.0.0.1:9/"}\n',
    owners: ['apps.example.com'],
    manages: ['secrets', 'services'],
    playbookImage: 'example.com/operator:1',
  },
};
const KNATIVE = { knative: { enabled: true }, forwarder: { enabled: false } };

const release = (args, values) =>
  helm([...args, `--kubeconfig=${cluster.kubeconfig}`, `-n=${NAMESPACE}`], values);
const upgrade = (values) => release(['upgrade', '--install', 'kube-ripple', CHART], values);
const ours = (resource, name) => cluster.get(resource, NAMESPACE, `kube-ripple-${name}`);

/** There is no kubelet, so this runs a Deployment's container as a process: its arguments, files and account. */
async function runPod(name) {
  const { containers, volumes, serviceAccountName } = (await ours('deployments.apps', name)).spec.template
    .spec;
  const [{ args, env = [], volumeMounts, readinessProbe, livenessProbe }] = containers;
  const [port, httpsPort] = await freePorts(2);
  const root = scratchFolder();
  const local = (text) =>
    text
      .replaceAll('/etc/', `${root}/`)
      .replace('0.0.0.0', '127.0.0.1')
      .replace('=8080', `=${port}`)
      .replace('=8443', `=${httpsPort}`)
      .replace(/http:\/\/\S+\.svc:8080/, 'http://127.0.0.1:9');
  const secret = async (secretName) =>
    Object.entries((await cluster.get('secrets', NAMESPACE, secretName)).data).map(([key, value]) => [
      key,
      atob(value),
    ]);
  for (const volume of volumes.filter(({ emptyDir }) => !emptyDir)) {
    const files = volume.secret
      ? await secret(volume.secret.secretName)
      : Object.entries((await cluster.get('configmaps', NAMESPACE, volume.configMap.name)).data);
    const folder = local(volumeMounts.find((mount) => mount.name === volume.name).mountPath);
    symlinkSync(scratchFolder(), folder);
    for (const [file, text] of files) writeFileSync(join(folder, file), local(text));
  }
  const variables = { KUBECONFIG: await cluster.kubeconfigOf(NAMESPACE, serviceAccountName) };
  for (const {
    name: variable,
    valueFrom: { secretKeyRef },
  } of env)
    variables[variable] = new Map(await secret(secretKeyRef.name)).get(secretKeyRef.key);
  const daemon = new Daemon(process.execPath, [CLI, ...args.map(local)], { env: cleanEnv(variables) });
  if (process.env.TEST_LOGS) daemon.child.stderr.pipe(process.stderr);
  onTestFinished(() => daemon.stop());
  const url = `http://127.0.0.1:${port}`;
  for (const { httpGet } of [livenessProbe, readinessProbe])
    await daemon.ready(() =>
      fetch(url + httpGet.path).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
  return { url, httpsPort };
}

describe('a release', () => {
  test('installs with default values, and its pods meet the restricted security standard', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE, labels } });
    await upgrade();
    const containers = async () =>
      (await cluster.list('pods', NAMESPACE)).map(({ spec }) => spec.containers[0]);
    await expect
      .poll(async () => (await containers()).map(({ name }) => name))
      .toEqual(['bind', 'forwarder', 'replicate', 'version']);
    for (const { securityContext, resources } of await containers())
      expect([securityContext.readOnlyRootFilesystem, resources.limits.memory]).toEqual([true, '512Mi']);
    const { ingress } = (await ours('networkpolicies.networking.k8s.io', 'callers')).spec;
    expect(ingress.flatMap(({ from }) => from)).toEqual([
      { podSelector: { matchLabels: expect.any(Object) } },
    ]);
  });

  test('keeps its token and its certificate through upgrades', async () => {
    const { data: token } = await ours('secrets', 'token');
    await upgrade(EVERYTHING);
    const { data: certificate } = await ours('secrets', 'admit-tls');
    await upgrade(EVERYTHING);
    expect(atob(token.token)).toMatch(/^\w{48}$/);
    expect([(await ours('secrets', 'token')).data, (await ours('secrets', 'admit-tls')).data]).toEqual([
      token,
      certificate,
    ]);
  });

  test.each(['forwarder', 'replicate', 'bind', 'requeue', 'deploy', 'ingest'])(
    "starts %s, which passes its probes with the pod's own arguments and account",
    async (name) => expect((await fetch(`${(await runPod(name)).url}/readyz`)).status).toBe(200),
  );

  test('serves admit with a certificate that the webhook trusts, and a role that can make a version', async () => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    const { webhooks } = await cluster.get(
      'mutatingwebhookconfigurations.admissionregistration.k8s.io',
      'kube-ripple-admit',
    );
    const [
      {
        clientConfig: { service, caBundle },
        rules,
        failurePolicy,
      },
    ] = webhooks;
    expect(failurePolicy).toBe('Ignore');
    expect(rules).toEqual(
      expect.arrayContaining(webhookRules({ referrers: EVERYTHING.referrers.map(parseResource) })),
    );
    const call = request(`https://127.0.0.1:${(await runPod('admit')).httpsPort}${service.path}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      servername: `${service.name}.${service.namespace}.svc`,
      ca: atob(caBundle),
    });
    const review = {
      uid: '1',
      namespace,
      operation: 'CREATE',
      object: deployment(namespace, 'web', ['conf']),
    };
    call.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: review }));
    const { response } = await json((await once(call, 'response'))[0]);
    expect(atob(response.patch)).toContain('conf-ver-1');
  });

  test("without the forwarder, has a CronJob that sweeps, and fails if a function doesn't", async () => {
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    const cronJob = (await renderChart(KNATIVE)).find(({ kind }) => kind === 'CronJob');
    const [{ command, args }] = cronJob.spec.jobTemplate.spec.template.spec.containers;
    const { url } = await runPod('version');
    const { code, stderr } = await exec(process.execPath, [
      ...command.slice(1),
      ...args.map((one) => url + new URL(one).pathname),
    ]);
    expect([code, stderr]).toEqual([1, `${url}/replicate: answered 404\n${url}/bind: answered 404\n`]);
    expect(await cluster.names('configmaps', namespace)).toContain('conf-ver-1');
  });

  test.each([true, false])('has the roles of the one source, with secrets = %s', async (secrets) => {
    if (!secrets) await upgrade({ ...EVERYTHING, secrets });
    const { referrers, deploy, operator } = EVERYTHING;
    const kinds = {
      $referrers: referrers,
      $owners: operator.owners,
      $managed: operator.manages,
      $deployed: deploy.kinds,
    };
    for (const [role, grants] of Object.entries(GRANTS))
      expect((await cluster.get(ROLES, `kube-ripple:${role}`)).rules ?? [], role).toEqual(
        rulesOf(grants, { secrets, kinds }),
      );
    const all = await cluster.list(ROLES, undefined, 'app.kubernetes.io/name=kube-ripple');
    expect(JSON.stringify(all.map(({ rules }) => rules)).includes('secrets')).toBe(secrets);
  });

  test("leaves the CRDs and the users' objects when uninstalled, and can be installed again", async () => {
    const kind = { apiVersion: 'repl.k8s.isenberg.us/v1', kind: 'ReplicatedConfigMap' };
    await cluster.create({ ...kind, metadata: { name: 'kept' }, spec: { data: { a: '1' } } });
    await release(['uninstall', 'kube-ripple']);
    expect(await cluster.names(ROLES, undefined, 'app.kubernetes.io/name=kube-ripple')).toEqual([]);
    await upgrade();
    expect(await cluster.names('replicatedconfigmaps.repl.k8s.isenberg.us')).toEqual(['kept']);
  });
});

test('the chart passes strict lint with every part on', async () => {
  const values = { ...EVERYTHING, admit: { enabled: true, certManager: true } };
  expect(await helm(['lint', '--strict', CHART], values)).toContain('0 chart(s) failed');
});

test('Knative sources send references only, and name Rollouts only where they are served', async () => {
  const sources = async (flags) =>
    (await renderChart(KNATIVE, flags)).filter(({ kind }) => kind === 'ApiServerSource');
  const kindsOfBind = async (flags) => (await sources(flags)).at(-1).spec.resources.map(({ kind }) => kind);
  expect((await sources()).map(({ spec }) => [spec.mode, spec.sink.uri])).toEqual(
    ['replicate', 'version', 'bind'].map((name) => [
      'Reference',
      `http://kube-ripple-${name}.kube-ripple.svc:8080/${name}`,
    ]),
  );
  expect(await kindsOfBind()).toEqual(expect.arrayContaining(['ConfigMap', 'Deployment', 'Artifact']));
  expect(await kindsOfBind()).not.toContain('Rollout');
  expect(await kindsOfBind(['--api-versions=argoproj.io/v1alpha1/Rollout'])).toContain('Rollout');
});

test.each([
  [{ admitt: { enabled: true } }, /'admitt' not allowed/],
  [{ deploy: { namespaces: ['team-*'] } }, /deploy\/namespaces\/0/],
  [{ config: { dry_run: true } }, /config.dry_run: unknown key; the keys are .*dryRun/],
  [{ config: { token: 'value' } }, /config.token: set the value token.existingSecret instead/],
  [{ config: { trustPlatform: true } }, /nothing checks callers/],
  [{ operator: { watches: '- {}' } }, /operator.owners: list the kinds/],
  [{ forwarder: { enabled: false } }, /nothing would feed the functions/],
  [{ ...KNATIVE, referrers: ['widgets.example.com'] }, /knative.kinds: add \{resource: widgets.example.com/],
])('the values %j are refused with the fix', (values, message) =>
  expect(renderChart(values)).rejects.toThrow(message),
);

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
