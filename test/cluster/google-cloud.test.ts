import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unzipSync } from 'fflate';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { roles } from '../../functions/catalog.ts';
import { zipFunctions } from '../../infra/scripts/function-source.ts';
import { webhooks } from '../../shared/binding/admission/webhook.ts';
import { PUBSUB_MESSAGE } from '../../shared/events/event.ts';
import { rulesOf } from '../../shared/runtime/grants.ts';
import { auditEntry } from '../support/audit-entry.ts';
import { ROOT, ROOT_CERTIFICATES, scratchFolder, succeed } from '../support/commands.ts';
import { startFramework } from '../support/framework.ts';
import { configMap, deployment, VERSIONED, workload } from '../support/objects.ts';
import { Terraform } from '../support/terraform.ts';
import { startTokenServer } from '../support/token-server.ts';
import { useCluster } from '../support/world.ts';

// The cluster half of the module is applied for real. The Google half is applied with mocks, for its settings.
const cluster = useCluster({ install: false, controllers: false });
const FUNCTIONS = ['replicate', 'version', 'rollout', 'bind', 'requeue', 'deploy', 'playbook'];
const KINDS = {
  $referrers: ['widgets.example.com'],
  $owners: ['apps.example.com'],
  $managed: ['secrets', 'services'],
};
const ROLES = 'clusterroles.rbac.authorization.k8s.io';
const WATCHES = '- {group: example.com, version: v1, kind: App, sink: "http://127.0.0.1:9/"}\n';
let terraform, google, source, admin, access;

function inCluster(command, secrets = true) {
  const root = {
    provider: { kubernetes: { config_path: cluster.kubeconfig } },
    module: { cluster: { source: '../modules/cluster', name: 'kube-ripple', secrets, ...access } },
  };
  writeFileSync(join(terraform.folder, 'real/main.tf.json'), JSON.stringify(root));
  if (command === 'init') return terraform.init('real');
  return terraform.run([command, '-auto-approve'], { at: 'real', env: admin.env });
}

beforeAll(async () => {
  terraform = await Terraform.copy();
  admin = await startTokenServer(() => cluster.plane.files.token);
  const endpoint = new URL(cluster.plane.server).host;
  const ca = readFileSync(cluster.plane.files.caFile, 'base64');
  // A ServiceAccount's token stands for a Google account's: to RBAC, both are a user.
  for (const name of FUNCTIONS)
    await cluster.create({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: 'default', name },
    });
  access = {
    users: Object.fromEntries(FUNCTIONS.map((name) => [name, [`system:serviceaccount:default:${name}`]])),
    kinds: KINDS,
    deploy_namespaces: ['kube-public'],
    state_namespace: 'kube-ripple',
    crds: { endpoint, ca, project: 'sample-project', revision: '1' },
  };
  mkdirSync(join(terraform.folder, 'real'));
  await inCluster('init');
  await inCluster('apply');

  google = await terraform.applyWithMocks(
    {
      cluster: { name: 'main', location: 'europe-west1', endpoint: 'ip' },
      settings: { settle: '0s' },
      // With a queue, the functions would call Cloud Tasks.
      timers: null,
      deploy: { namespaces: ['kube-public'] },
      operator: { watches: WATCHES, owners: KINDS.$owners },
    },
    {
      endpoint,
      master_auth: [
        { cluster_ca_certificate: ca, client_certificate: '', client_key: '', client_certificate_config: [] },
      ],
    },
  );

  source = scratchFolder();
  for (const [path, content] of Object.entries(unzipSync(readFileSync(terraform.zip)))) {
    mkdirSync(dirname(join(source, path)), { recursive: true });
    writeFileSync(join(source, path), content);
  }
  await succeed('npm', ['ci', '--omit=dev', '--no-audit', '--prefer-offline'], {
    cwd: source,
    env: ROOT_CERTIFICATES,
  });
}, 600_000);
afterAll(() => admin?.stop());

const tokenOf = async (name) => (await cluster.kubectl(['create', 'token', name])).trim();

/** Starts a function from the zip as the platform does, and returns how to publish to it. */
async function deployed(name, nextToken = () => tokenOf(name), options = {}) {
  const { build_config, service_config } = google.resource(`google_cloudfunctions2_function.this["${name}"]`);
  const tokens = await startTokenServer(nextToken, options);
  const platform = { FUNCTION_TARGET: build_config[0].entry_point, FUNCTION_SIGNATURE_TYPE: 'cloudevent' };
  const env = {
    ...service_config[0].environment_variables,
    ...platform,
    ...tokens.env,
    NODE_ENV: 'production',
  };
  const framework = await startFramework({ cwd: source, env });
  onTestFinished(() => framework.stop().then(tokens.stop));
  const publish = async (message, as = { type: PUBSUB_MESSAGE }) => {
    const sent = { messageId: '1', publishTime: new Date().toISOString(), ...message };
    const { status } = await framework.post(
      { subscription: 'projects/p/subscriptions/s', message: sent },
      as,
    );
    expect(status, framework.logs()).toBeLessThan(300);
  };
  return { publish, tokens, logs: framework.logs };
}

const json = (value) => ({ data: Buffer.from(JSON.stringify(value)).toString('base64') });
const sweepOf = (name) => {
  const { data, attributes } = google.resource(`google_cloud_scheduler_job.sweep["${name}"]`)
    .pubsub_target[0];
  return { data, attributes };
};
const podOf = async (namespace) =>
  (await cluster.get('deployments.apps', namespace, 'web')).spec.template.spec;

test('the zip has no script for the platform to run, and the same bytes each time', () => {
  const { scripts, dependencies } = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8'));
  expect([scripts, Object.keys(dependencies)]).toEqual([undefined, ['@google-cloud/functions-framework']]);
  expect(Buffer.from(zipFunctions(ROOT)).equals(readFileSync(terraform.zip))).toBe(true);
});

test('audit log entries make a version and re-point a workload, each function with its own identity', async () => {
  const namespace = await cluster.namespace();
  await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
  await cluster.create(deployment(namespace, 'web', ['conf']));
  const [version, bind] = await Promise.all([deployed('version'), deployed('bind')]);
  await version.publish(json(auditEntry('create', 'configmaps', `${namespace}/conf`)));
  await bind.publish(json(auditEntry('create', 'configmaps', `${namespace}/conf-ver-1`)));
  expect((await podOf(namespace)).containers[0].envFrom[0].configMapRef.name).toBe('conf-ver-1');
  expect(version.tokens.scopes).toEqual([expect.stringMatching(/cloud-platform,.*userinfo\.email/)]);
});

test("Cloud Scheduler's message is a sweep, and a token that has run out is replaced", async () => {
  const namespace = await cluster.namespace('test', { labels: { 'rcm-sync': 'true' } });
  const kind = { apiVersion: 'repl.k8s.isenberg.us/v1', kind: 'ReplicatedConfigMap' };
  await cluster.create({ ...kind, metadata: { name: 'shared' }, spec: { data: { a: '1' } } });
  const tokens = ['run-out', await tokenOf('replicate')];
  const replicate = await deployed('replicate', () => tokens.shift() ?? tokenOf('replicate'), {
    expiresIn: 1,
  });
  await replicate.publish(sweepOf('replicate'));
  expect((await cluster.get('configmaps', namespace, 'shared')).data).toEqual({ a: '1' });
});

test("a push subscription's message from Artifact Registry moves an image, with no token", async () => {
  const namespace = await cluster.namespace();
  const name = 'europe-docker.pkg.dev/p/r/web';
  const digest = `sha256:${'a'.repeat(64)}`;
  const spec = { type: 'docker/image', name, follow: { tag: 'main' } };
  await cluster.create({
    apiVersion: 'kube-ripple.dev/v1',
    kind: 'Artifact',
    metadata: { namespace, name: 'web' },
    spec,
  });
  await cluster.create(workload('Deployment', namespace, 'web', { container: { image: name } }));
  const bind = await deployed('bind');
  await bind.publish(json({ action: 'INSERT', digest: `${name}@${digest}`, tag: `${name}:main` }), {});
  await bind.publish(json(auditEntry('patch', 'artifacts.kube-ripple.dev', `${namespace}/web/status`)));
  expect((await podOf(namespace)).containers[0].image).toContain(digest);
});

test('requeue starts from the watches in its environment, and sweeps with its role', async () => {
  const requeue = await deployed('requeue');
  await requeue.publish(sweepOf('requeue'));
  expect(requeue.logs()).not.toMatch(/ERROR|ignored/);
});

test.each([true, false])('the roles are those of the one source, with secrets = %s', async (secrets) => {
  if (!secrets) await inCluster('apply', secrets);
  for (const role of [...FUNCTIONS, 'deploy-objects', 'leases']) {
    const { rules } = await cluster.get(ROLES, `kube-ripple:${role}`);
    expect(rules, role).toEqual(rulesOf(roles()[role], { secrets, kinds: KINDS }));
    if (!secrets) expect(JSON.stringify(rules)).not.toContain('secrets');
  }
});

test("destroy takes the roles, and leaves the CRDs and the users' objects", async () => {
  const kind = { apiVersion: 'repl.k8s.isenberg.us/v1', kind: 'ReplicatedConfigMap' };
  await cluster.create({ ...kind, metadata: { name: 'kept' }, spec: { data: { a: '1' } } });
  await inCluster('destroy');
  expect(await cluster.names(ROLES, undefined, 'app.kubernetes.io/name=kube-ripple')).toEqual([]);
  expect(await cluster.names('replicatedconfigmaps.repl.k8s.isenberg.us')).toContain('kept');
});

test("the webhook's module registers what the API server takes, and a second plan finds nothing to do", async () => {
  const url = '${sensitive("https://127.0.0.1:1/key")}';
  const webhook = {
    source: '../modules/webhook',
    name: 'from-terraform',
    url,
    referrers: KINDS.$referrers,
    excluded_namespaces: ['gke'],
  };
  const root = { provider: { kubernetes: { config_path: cluster.kubeconfig } }, module: { webhook } };
  mkdirSync(join(terraform.folder, 'hook'));
  writeFileSync(join(terraform.folder, 'hook/main.tf.json'), JSON.stringify(root));
  await terraform.init('hook');
  const run = (...args) => terraform.run(args, { at: 'hook' });
  expect(await run('apply', '-auto-approve')).not.toContain('/key');
  const stored = await cluster.get(
    'mutatingwebhookconfigurations.admissionregistration.k8s.io',
    'from-terraform',
  );
  expect(stored.webhooks).toMatchObject(
    webhooks({ referrers: [] }).map(({ name, matchConditions }) => ({ name, matchConditions })),
  );
  expect(stored.webhooks[0].rules.at(-1)).toMatchObject({
    apiGroups: ['example.com'],
    resources: ['widgets'],
  });
  expect(await run('plan')).toContain('No changes.');
  await run('destroy', '-auto-approve');
});
