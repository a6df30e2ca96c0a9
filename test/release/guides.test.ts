// These tests type the manual's examples as they are written, and check what it says will happen. They run in order.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Daemon } from '../../infra/local/process.ts';
import { ensureTools } from '../../infra/local/tools.ts';
import { ANSIBLE } from '../../infra/local/toolsets.ts';
import { checkPolicy } from '../../shared/rollouts/policy.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { cleanEnv, exec, ROOT, scratchFolder } from '../support/commands.ts';
import { blocksOf, example } from '../support/manual.ts';
import { configMap, deployment, encoded, VERSIONED } from '../support/objects.ts';
import { chartOf } from '../support/own-config.ts';
import { TOKEN } from '../support/ripple.ts';
import { terminalOf } from '../support/terminal.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ node: true, config: { healthInterval: '200ms' } });

async function type(script, { code = 0, cwd = scratchFolder(), env = {} } = {}) {
  const typed = script.replaceAll('http://127.0.0.1:8080', ripple.url);
  const result = await exec('bash', ['-o', 'pipefail', '-ec', typed], {
    env: { ...(await terminalOf(cluster)), ...env },
    cwd,
  });
  expect(result.code, result.stdout + result.stderr).toBe(code);
  return result;
}

/** For a command that serves until it is stopped. */
function start(line, env) {
  const daemon = new Daemon('bash', ['-c', `exec ${line}`], { env: cleanEnv(env), cwd: ROOT });
  onTestFinished(() => daemon.stop('SIGTERM'));
}

const unspaced = (text) => text.trim().replace(/ +/g, ' ');

/** What a `$ command` prints, and what the manual shows beneath it. */
async function transcript(block) {
  const [line, ...shown] = block.split('\n');
  return [(await type(line.slice(2))).stdout, shown.join('\n')].map(unspaced);
}

const containerOf = async (namespace, name = 'web') =>
  podSpec(await cluster.get('deployments.apps', namespace, name)).containers[0];

test('versioning: an edit rolls the Deployment to the second version', async () => {
  await type(example('versioning', 'create namespace blog'));
  expect((await containerOf('blog')).env[0].valueFrom.configMapKeyRef.name).toBe('web-conf-ver-2');
  expect((await cluster.get('configmaps', 'blog', 'web-conf-ver-2')).data).toEqual({ greeting: 'bonjour' });
});

test('replication: the Secret reaches the namespace that agrees, and the ReplicatedConfigMap the one that it selects', async () => {
  await type(example('replication', 'create namespace platform'));
  expect((await cluster.get('secrets', 'team-a', 'login')).data).toEqual(encoded({ password: 'example' }));
  await cluster.kubectl('label namespace team-a tier=web');
  await cluster.apply(blocksOf('replication', 'yaml')[0]);
  await expect
    .poll(async () => (await cluster.get('configmaps', 'team-a', 'site-settings'))?.data)
    .toEqual({ region: 'north' });
});

test('replication: a revoked Secret goes at once', async () => {
  await type(example('replication', 'revoke-from'));
  await expect.poll(() => cluster.get('secrets', 'team-a', 'login')).toBeUndefined();
});

test('artifacts: the Deployment follows the push that the guide reports', async () => {
  await type(example('artifacts', 'create namespace store'));
  const { stdout } = await type(example('artifacts', 'curl'), { env: { RIPPLE_TOKEN: TOKEN, BUILD: '1' } });
  expect(JSON.parse(stdout).followedBy).toEqual(['store/web']);
  await expect.poll(async () => (await containerOf('store')).image).toBe('registry.example.com/web:1.6.0');
});

test('deploy: the app runs the image of the artifact', async () => {
  await type(example('deploy', 'create namespace prod'));
  expect((await containerOf('prod')).image).toBe('nginx:1.28');
});

test('deploy: render binds a chart to the version that a deploy has made', async () => {
  const cwd = chartOf([deployment(undefined, 'till', ['prices'])]);
  writeFileSync(join(cwd, 'config.yaml'), JSON.stringify(configMap(undefined, 'prices', {}, VERSIONED)));
  await type(example('deploy', 'outputs.json'), { cwd });
  expect(configOf(await cluster.get('deployments.apps', 'default', 'till'))).toEqual(['prices-ver-1']);
});

test('artifacts: an image is taken back, resumed and promoted', async () => {
  const image = 'registry.example.com/web:1.7.0';
  await ripple.send('bind', 'dev.kube-ripple.artifact.published', { type: 'docker/image', reference: image });
  await cluster.kubectl('create namespace staging');
  const spec = { name: 'registry.example.com/web', reference: image };
  await cluster.create({
    apiVersion: 'kube-ripple.dev/v1',
    kind: 'Artifact',
    metadata: { namespace: 'staging', name: 'web' },
    spec,
  });
  await type('kube-ripple status -n store --wait && kube-ripple status -n staging --wait');
  expect((await type(example('artifacts', 'promote'))).stdout).toContain('web:1.6.0');
  expect((await cluster.get('artifacts.kube-ripple.dev', 'prod', 'web')).spec).toMatchObject(spec);
  await expect.poll(async () => (await containerOf('store')).image).toBe(image);
});

test('rollouts: the bad edit reaches one Deployment and is taken back, and the policy is valid', async () => {
  expect((await type(example('rollouts', 'create namespace jobs'), { code: 4 })).stderr).toContain(
    'was rolled back',
  );
  const crashed = cluster.node.starts.filter(({ outcome }) => outcome === 'crashes');
  expect(new Set(crashed.map(({ pod }) => pod.split('-')[0]))).toEqual(new Set(['one']));
  for (const name of ['one', 'two'])
    expect((await containerOf('jobs', name)).env[0].valueFrom.configMapKeyRef.name).toBe('conf-ver-1');
  await cluster.apply(blocksOf('rollouts', 'yaml')[0]);
});

test('checks: the policy is valid', async () => {
  await cluster.apply(blocksOf('checks', 'yaml')[1]);
  const { spec } = await cluster.get('rolloutpolicies.kube-ripple.dev', 'checked');
  await cluster.delete('rolloutpolicies.kube-ripple.dev', 'checked');
  expect(spec.checks).toHaveLength(3);
  expect(() => checkPolicy('checked', spec)).not.toThrow();
});

test('operating: the first commands work, and the probe is answered', async () => {
  expect((await type(example('operating', 'doctor'))).stdout).toContain('bind answered');
});

test('operating: status prints the tree that the page shows', async () => {
  await cluster.kubectl('create namespace hub');
  await cluster.kubectl('create namespace shop-eu');
  await cluster.kubectl('annotate namespace shop-eu kube-ripple.dev/accept-from=hub');
  await cluster.create(
    configMap('hub', 'web-conf', {}, { ...VERSIONED, 'kube-ripple.dev/replicate-to': 'shop-eu' }),
  );
  await cluster.create(deployment('shop-eu', 'web', ['web-conf']));
  await type('kube-ripple status configmap/web-conf -n hub --wait');
  await cluster.patch('configmaps', 'hub', 'web-conf', { data: { greeting: 'bonjour' } });
  await type('kube-ripple status configmap/web-conf -n hub --wait --healthy');
  const [printed, shown] = await transcript(example('operating', '$ kube-ripple status'));
  expect(printed).toContain(shown);
});

test('changes: an edit is previewed, told, compared and taken back', async () => {
  const app = (a) => [
    configMap('shop', 'conf', { a }, VERSIONED),
    ...['web', 'api'].map((name) => deployment('shop', name, ['conf'])),
  ];
  const boundIn = async (name) => configOf(await cluster.get('deployments.apps', 'shop', name));
  await cluster.kubectl('create namespace shop');
  await cluster.apply(app('one'));
  await type('kube-ripple status -n shop --wait --healthy');
  const preview = await type(example('changes', 'preview'), { cwd: chartOf(app('two')) });
  expect(preview.stdout).toContain('2 pods would restart');

  await cluster.patch('configmaps', 'shop', 'conf', { data: { a: 'two' } });
  await type('kube-ripple status -n shop --wait');
  const [printed, shown] = await transcript(example('changes', '$ kube-ripple history'));
  expect(printed.split('\n')).toEqual([
    shown.split('\n')[0],
    expect.stringContaining('conf-ver-1 +a'),
    expect.stringContaining('conf-ver-2 ~a'),
  ]);
  expect((await type(example('changes', 'kube-ripple diff'))).stdout).toMatch(/-.*one\n\+.*two/);

  expect((await type(example('changes', '--since'))).stdout).toContain('conf-ver-2');
  await expect.poll(() => boundIn('api')).toEqual(['conf-ver-1']);
  await cluster.kubectl('label deployment web team=web -n shop');
  expect((await type(example('changes', 'completion'))).stdout).toMatch(/deployment\/web .*paused/);
});

test('monitoring: the Secret has the key that the chart reads', async () => {
  await type(example('monitoring', 'create secret'), { env: { WEBHOOK_URL: 'http://127.0.0.1:9/' } });
  const { data } = await cluster.get('secrets', 'kube-ripple', 'slack');
  expect(data).toEqual(encoded({ url: 'http://127.0.0.1:9/' }));
});

test('reference: the sweep is taken', async () => {
  const sweep = example('reference', 'dev.kube-ripple.sweep').trim();
  expect((await type(`${sweep} --silent --write-out '%{http_code}'`)).stdout).toMatch(/20[04]$/);
});

test("install: the forwarder publishes to each function's topic", async () => {
  const paths = new Set();
  const emulator = createServer((request, response) => {
    paths.add(request.url);
    request.resume().on('end', () => response.end('{}'));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void emulator.close());
  await once(emulator, 'listening');
  start(example('install', 'kube-ripple forward').replace(/#.*/s, '--port 0'), {
    ...(await terminalOf(cluster)),
    PUBSUB_EMULATOR_HOST: `127.0.0.1:${emulator.address().port}`,
  });
  await expect.poll(() => [...paths]).toContain('/v1/projects/my-project/topics/ripple-bind:publish');
});

test('dependent watches: the Service is put back', async () => {
  const lines = example('dependent-watches', 'crd.yaml').trim().split('\n');
  await type(lines.slice(0, -1).join('\n'), { cwd: ROOT });
  const env = await terminalOf(cluster);
  const ansible = dirname((await ensureTools(ANSIBLE))('ansible-playbook'));
  start(lines.at(-1), { ...env, PATH: [env.PATH, ansible].join(delimiter), TMPDIR: scratchFolder() });
  const service = () => cluster.get('services', 'default', 'storefront');
  await expect.poll(service).toBeDefined();
  await cluster.delete('services', 'default', 'storefront');
  await expect.poll(service).toBeDefined();
});
