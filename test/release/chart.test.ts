import { once } from 'node:events';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { roles } from '../../functions/catalog.ts';
import { webhooks } from '../../shared/binding/admission/webhook.ts';
import { DEPLOY_REQUESTED } from '../../shared/events/event.ts';
import { parseResource } from '../../shared/kube/objects/key.ts';
import { rulesOf } from '../../shared/runtime/grants.ts';
import { runPod } from '../support/chart-pod.ts';
import { exec, ROOT } from '../support/commands.ts';
import { CHART, EVERYTHING, helm, KNATIVE, renderChart } from '../support/helm.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

// One release goes through its life here, so the tests run in order.
const cluster = useCluster({ install: false });
const NAMESPACE = 'kube-ripple';
const FIRST_CHART = join(ROOT, 'test/release/format-1/chart.tgz');
const ROLES = 'clusterroles.rbac.authorization.k8s.io';

const release = (args, values) =>
  helm([...args, `--kubeconfig=${cluster.kubeconfig}`, `-n=${NAMESPACE}`], values);
const upgrade = (values) => release(['upgrade', '--install', 'kube-ripple', CHART], values);
const ours = (resource, name) => cluster.get(resource, NAMESPACE, `kube-ripple-${name}`);

const registered = async () =>
  (await cluster.get('mutatingwebhookconfigurations.admissionregistration.k8s.io', 'kube-ripple-admit'))
    .webhooks[0];

/** Calls the pod as the API server would, about a Deployment that reads `conf`. */
async function patchOfAdmit({ httpsPort }, namespace) {
  const { service, caBundle } = (await registered()).clientConfig;
  const call = request(`https://127.0.0.1:${httpsPort}${service.path}`, {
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
  return atob(response.patch);
}

test('installs with default values, and its pods meet the restricted security standard', async () => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE, labels } });
  await upgrade();
  const containers = async () =>
    (await cluster.list('pods', NAMESPACE)).map(({ spec }) => spec.containers[0]);
  await expect
    .poll(async () => (await containers()).map(({ name }) => name))
    .toEqual(['admit', 'admit', 'bind', 'forwarder', 'replicate', 'rollout', 'version']);
  for (const { securityContext, resources } of await containers())
    expect([securityContext.readOnlyRootFilesystem, resources.limits.memory]).toEqual([true, '512Mi']);
  const { ingress } = (await ours('networkpolicies.networking.k8s.io', 'callers')).spec;
  // No selector can name the API server, which calls admit.
  expect(ingress.map(({ ports, from }) => [ports.map(({ port }) => port), from])).toEqual([
    [[8080], [{ podSelector: { matchLabels: expect.any(Object) } }]],
    [[8443], undefined],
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

test.each(['forwarder', 'replicate', 'rollout', 'bind', 'requeue', 'ingest'])(
  "starts %s, which passes its probes with the pod's own arguments and account",
  async (name) => expect((await fetch(`${(await runPod(cluster, name)).url}/readyz`)).status).toBe(200),
);

test('serves admit with a certificate that the webhook trusts, and a role that can make a version', async () => {
  const namespace = await cluster.namespace();
  await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
  const { rules, failurePolicy } = await registered();
  expect(failurePolicy).toBe('Ignore');
  expect(rules).toEqual(
    expect.arrayContaining(webhooks({ referrers: EVERYTHING.referrers.map(parseResource) })[0].rules),
  );
  expect(await patchOfAdmit(await runPod(cluster, 'admit'), namespace)).toContain('conf-ver-1');
});

test('lets deploy write and prune in its namespaces with the generated token, and nowhere else', async () => {
  const { url, token } = await runPod(cluster, 'deploy');
  const deploy = (manifests) =>
    Object.assign(new Ripple(), { url }).send(
      'deploy',
      DEPLOY_REQUESTED,
      { app: 'shop', manifests },
      { authorization: `Bearer ${token}` },
    );
  const conf = (a) => configMap('default', 'shop', { a }, { ...VERSIONED, 'kapp.k14s.io/num-versions': '1' });
  await deploy([conf('1'), deployment('default', 'old')]);
  const answer = await deploy([conf('2'), deployment('default', 'new', ['shop'])]);
  expect(await cluster.names('deployments.apps', 'default'), JSON.stringify(answer)).toEqual(['new']);
  expect(await cluster.names('configmaps', 'default')).toContain('shop-ver-2');
  const elsewhere = ['-n=kube-public', `--as=system:serviceaccount:${NAMESPACE}:kube-ripple-deploy`];
  await expect(cluster.kubectl(['create', 'configmap', 'x', ...elsewhere])).rejects.toThrow('forbidden');
});

test("without the forwarder, has a CronJob that sweeps, and fails if a function doesn't", async () => {
  const namespace = await cluster.namespace();
  await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
  const cronJob = (await renderChart(KNATIVE)).find(({ kind }) => kind === 'CronJob');
  const [{ command, args }] = cronJob.spec.jobTemplate.spec.template.spec.containers;
  const { url } = await runPod(cluster, 'version');
  const { code, stderr } = await exec(process.execPath, [
    ...command.slice(1),
    ...args.map((one) => url + new URL(one).pathname),
  ]);
  expect([code, stderr]).toEqual([
    1,
    ['replicate', 'rollout', 'bind'].map((name) => `${url}/${name}: answered 404\n`).join(''),
  ]);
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
  for (const [role, grants] of Object.entries(roles()))
    expect((await cluster.get(ROLES, `kube-ripple:${role}`)).rules ?? [], role).toEqual(
      rulesOf(grants, { secrets, kinds }),
    );
  const all = await cluster.list(ROLES, undefined, 'app.kubernetes.io/name=kube-ripple');
  expect(JSON.stringify(all.map(({ rules }) => rules)).includes('secrets')).toBe(secrets);
});

test("leaves the CRDs and the users' objects when uninstalled, and can be installed again", async () => {
  const kind = { apiVersion: 'repl.k8s.isenberg.us/v1', kind: 'ReplicatedConfigMap' };
  await cluster.create({ ...kind, metadata: { name: 'kept' }, spec: { data: { a: '1' } } });
  await release(['uninstall', 'kube-ripple', '--no-hooks']);
  expect(await cluster.names(ROLES, undefined, 'app.kubernetes.io/name=kube-ripple')).toEqual([]);
  await upgrade();
  expect(await cluster.names('replicatedconfigmaps.repl.k8s.isenberg.us')).toEqual(['kept']);
});

test('as one pod, it admits, follows an edit and passes doctor with one account', async () => {
  await upgrade({ singlePod: true, admit: { enabled: true }, config: { settle: '0s' } });
  expect(await cluster.names('deployments.apps', NAMESPACE)).toEqual(['kube-ripple-all']);
  const { labels } = (await ours('deployments.apps', 'all')).spec.template.metadata;
  for (const { spec } of await cluster.list('services', NAMESPACE))
    expect(labels).toMatchObject(spec.selector);
  const pod = await runPod(cluster, 'all');
  const namespace = await cluster.namespace();
  await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
  expect(await patchOfAdmit(pod, namespace)).toContain('conf-ver-1');
  await cluster.create(deployment(namespace, 'web', ['conf']));
  await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
  await expect
    .poll(async () => JSON.stringify((await cluster.get('deployments.apps', namespace, 'web')).spec))
    .toContain('conf-ver-2');
  expect((await cluster.cli('doctor --no-probe')).stdout).toMatch(
    /permissions +nothing is missing for admit, bind/,
  );
});

test('upgrades from release 0.1.0 with its values, keeps its Secrets, and gets a second admit', async () => {
  await release(['uninstall', 'kube-ripple', '--no-hooks']);
  await release(['install', 'kube-ripple', FIRST_CHART], EVERYTHING);
  const secrets = () =>
    Promise.all(['token', 'admit-tls'].map(async (name) => (await ours('secrets', name)).data));
  const replicas = async () => (await ours('deployments.apps', 'admit')).spec.replicas;
  const before = await secrets();
  await release(['upgrade', 'kube-ripple', CHART, '--reset-then-reuse-values']);

  expect([await secrets(), await replicas()]).toEqual([before, 2]);
  expect((await ours('poddisruptionbudgets.policy', 'admit')).spec.maxUnavailable).toBe(1);
  expect((await registered()).clientConfig.caBundle).toBe(before[1]['ca.crt']);
  await release(['uninstall', 'kube-ripple', '--no-hooks']);
});

describe('rendered and applied, as Argo CD does', () => {
  const made = async () => [
    (await ours('secrets', 'token')).data,
    (await ours('secrets', 'admit-certificate')).data,
    (await registered()).clientConfig.caBundle,
  ];
  const asJob = async (args) => {
    const kubeconfig = await cluster.kubeconfigOf(NAMESPACE, 'kube-ripple-bootstrap');
    return cluster.cli(args, { env: { KUBECONFIG: kubeconfig } });
  };
  /** Applies the chart, runs its Job, and returns what that printed. */
  async function sync(...flags) {
    const objects = await renderChart();
    await cluster.apply(objects, ...flags);
    const [{ args }] = objects.find(({ kind }) => kind === 'Job').spec.template.spec.containers;
    const { code, stdout, stderr } = await asJob(args);
    expect(code, stderr).toBe(0);
    return stdout;
  }

  test('it is the same each time', async () => expect(await renderChart()).toEqual(await renderChart()));

  test("its Job makes a token and a certificate that the webhook trusts, also over release 0.1.0's objects", async () => {
    await cluster.apply(await renderChart({ admit: { enabled: true } }, [], FIRST_CHART));
    expect(await sync()).toBe(
      'secret/kube-ripple-token filled\nsecret/kube-ripple-admit-certificate filled\n',
    );
    expect(atob((await ours('secrets', 'token')).data.token)).toMatch(/^\w{48}$/);
    await expect
      .poll(() => cluster.names('pods', NAMESPACE, 'app.kubernetes.io/component=bootstrap'))
      .toHaveLength(1);
    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    expect(await patchOfAdmit(await runPod(cluster, 'admit'), namespace)).toContain('conf-ver-1');
  });

  test('both show as no difference, and survive a server-side sync', async () => {
    const before = await made();
    const manifests = (await renderChart()).map((one) => JSON.stringify(one)).join('\n');
    expect(await cluster.kubectl('diff -f -', manifests)).toBe('');
    expect(await sync('--server-side', '--force-conflicts')).not.toContain('filled');
    expect(await made()).toEqual(before);
  });

  test('a damaged certificate is replaced and trusted, and the token stays', async () => {
    const [token, , oldBundle] = await made();
    await cluster.patch('secrets', NAMESPACE, 'kube-ripple-admit-certificate', {
      data: { 'tls.crt': btoa('junk') },
    });
    await sync();
    const [, certificate] = await made();
    expect(await made()).toEqual([token, certificate, certificate['tls.crt']]);
    expect([oldBundle, btoa('junk')]).not.toContain(certificate['tls.crt']);
  });

  test('the Job may touch no other Secret', async () =>
    expect(await asJob(['bootstrap', `--namespace=${NAMESPACE}`, '--token-secret=other'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('403'),
    }));
});
