// `npx tsx test/release/record.ts CHECKOUT NAME`: runs the release that is built in CHECKOUT, and saves what it stores
// and what it offers in test/release/NAME. Do this once for each release; the fixtures are never edited.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { replicaSetsOf } from '../support/bindings.ts';
import { ROOT, succeed } from '../support/commands.ts';
import { configMap, deployment, encoded, secret, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { TestCluster } from '../support/test-cluster.ts';
import { appManifests, IMAGE, NOTIFIED, publish, settingsFor } from './scenario.ts';
import { stageRollouts } from './staged-scenario.ts';
import { dumpStore } from './store.ts';
import { surfaceOf } from './surface.ts';

const KEPT =
  /^\/registry\/(apiextensions|repl\.k8s|kube-ripple\.dev\/rolloutpolicies|namespaces\/(hub|shop|apps|team-.)$|(?!events|serviceaccounts).*\/(hub|shop|apps|team-.)\/|configmaps\/kube-public\/kube-ripple)/;

const [root, name] = [resolve(process.argv[2]), process.argv[3]];
const cli = join(root, 'dist/cli.js');
const sink = createServer((_, response) => response.writeHead(204).end());
await once(sink.listen(0, '127.0.0.1'), 'listening');
const cluster = await TestCluster.start({
  apiServerFlags: ['--storage-media-type=application/json'],
  install: false,
  controllers: false,
});
const command = (line, input = '') =>
  succeed(process.execPath, [cli, ...line.split(' ')], { input, env: { KUBECONFIG: cluster.kubeconfig } });
await command('install');
await cluster.kubectl(['apply', '-f', join(ROOT, 'examples/app-service/crd.yaml')]);
await cluster.kubectl('wait --for=condition=Established crd --all');
cluster.plane.startControllers();
const config = { ...settingsFor(`http://127.0.0.1:${sink.address().port}`), notify: [{ to: NOTIFIED }] };
const ripple = await Ripple.start(cluster.kubeconfig, { cli, config, forward: false });
async function settle() {
  await ripple.sweep(['replicate', 'version', 'bind', 'version', 'requeue']);
  for (const one of await cluster.names('deployments.apps', 'shop'))
    await replicaSetsOf(cluster, 'shop', one);
}

const namespace = (metadata) => ({ apiVersion: 'v1', kind: 'Namespace', metadata });
const toShop = { 'kube-ripple.dev/replicate-to': 'shop' };
const login = { envFrom: [{ secretRef: { name: 'login' } }] };
const artifact = (metadata, spec) => ({ apiVersion: 'kube-ripple.dev/v1', kind: 'Artifact', metadata, spec });
await cluster.apply([
  namespace({ name: 'hub' }),
  namespace({ name: 'apps' }),
  namespace({
    name: 'shop',
    labels: { 'rcm-sync': 'true' },
    annotations: { 'kube-ripple.dev/accept-from': 'hub' },
  }),
  configMap('hub', 'conf', { a: '1' }, { ...toShop, ...VERSIONED }),
  configMap('hub', 'held-at-source', { a: '1' }, { ...toShop, ...VERSIONED }),
  secret('hub', 'login', { a: '1' }, { ...toShop, 'strategy.spinnaker.io/versioned': 'true' }),
  configMap('shop', 'limits', { a: '1' }, VERSIONED),
  configMap('shop', 'plain', { a: '1' }),
  {
    apiVersion: 'repl.k8s.isenberg.us/v1',
    kind: 'ReplicatedConfigMap',
    metadata: { name: 'company' },
    spec: { data: { a: '1' } },
  },
  artifact({ namespace: 'shop', name: 'web' }, { name: IMAGE, follow: { semver: '^1' } }),
  artifact({ namespace: 'shop', name: 'cache' }, { name: 'redis', reference: 'redis:7.2' }),
  deployment('shop', 'bound', ['conf'], { container: { image: `${IMAGE}:1.0.0` } }),
  deployment('shop', 'bound-to-secret', [], { container: { ...login, image: 'redis:7.0' } }),
  deployment('shop', 'undone', ['conf']),
  deployment('shop', 'held', ['limits']),
  deployment('shop', 'below-hold', ['held-at-source']),
  deployment('shop', 'restarted', [], {
    annotations: { 'kube-ripple.dev/bind': 'restart' },
    container: { envFrom: [{ configMapRef: { name: 'plain' } }, ...login.envFrom] },
  }),
]);
await cluster.kubectl(['apply', '-n', 'shop', '-f', join(ROOT, 'examples/app-service/app-service.yaml')]);
await publish(ripple, '1.1.0');
await settle();

for (const at of ['hub/conf', 'hub/held-at-source', 'shop/limits', 'shop/plain'])
  await cluster.patch('configmaps', ...at.split('/'), { data: { a: '2' } });
await cluster.patch('secrets', 'hub', 'login', { data: encoded({ a: '2' }) });
await publish(ripple, '1.2.0');
await settle();

await cluster.kubectl('rollout undo deployment/undone -n shop');
await command('rollback configmap/limits -n shop');
await command('rollback configmap/held-at-source -n hub');
for (const value of '12') await command('deploy -a shop -n apps -f - -y', appManifests(value));
await settle();
await settle();
await stageRollouts(cluster, ripple, command);

const folder = join(ROOT, 'test/release', name);
const save = (file, value) => writeFileSync(join(folder, file), `${JSON.stringify(value, undefined, 1)}\n`);
mkdirSync(folder, { recursive: true });
save('stored.json', await dumpStore(cluster, KEPT));
const forwarding = await Ripple.start(cluster.kubeconfig, { cli, config });
save('offered.json', await surfaceOf(root, { kubeconfig: cluster.kubeconfig, url: forwarding.url }));
// Exiting ends the processes that we started.
process.exit(0);
