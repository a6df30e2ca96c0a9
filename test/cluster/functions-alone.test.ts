import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { FUNCTION_NAMES } from '../../functions/catalog.ts';
import { SWEEP } from '../../shared/events/event.ts';
import { ROOT } from '../support/commands.ts';
import { startFramework } from '../support/framework.ts';
import { configMap, VERSIONED } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false });

async function alone(name, env = {}) {
  const framework = await startFramework({
    args: [`--target=${name}`],
    env: { KUBECONFIG: cluster.kubeconfig, RIPPLE_SETTLE: '0s', RIPPLE_LOG_LEVEL: 'debug', ...env },
  });
  onTestFinished(() => framework.stop());
  return framework;
}

test.each(FUNCTION_NAMES)('%s starts alone under the framework, and survives junk', async (name) => {
  const framework = await alone(name);
  const { status } = await framework.post({ junk: true }, { type: 'com.example.junk' });
  expect(status).toBe({ ingest: 401, admit: 400 }[name] ?? 204);
});

test('a function that runs alone does its job, and logs in the form that Cloud Logging reads', async () => {
  const namespace = await cluster.namespace();
  await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
  const framework = await alone('version');
  await framework.post({}, { type: SWEEP });
  expect(await cluster.names('configmaps', namespace)).toEqual(['conf', 'conf-ver-1']);
  await expect
    .poll(() =>
      framework
        .logs()
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    )
    .toContainEqual(expect.objectContaining({ severity: 'INFO', function: 'version', sweep: 'done' }));
});

test.each([
  ['on loopback', {}, false],
  ['everywhere on Cloud Run', { K_SERVICE: 'version' }, true],
])('a function that runs alone listens %s', async (_, env, everywhere) => {
  const framework = await alone('version', env);
  await framework.post({}, { type: SWEEP });
  await expect.poll(framework.logs).toContain('sweep done');
  expect(framework.logs().includes('kept from listening on every interface')).toBe(everywhere);
});

test('a function reads one bundle, with no code of the others and no library that it does not use', async () => {
  const framework = await alone('version', { NODE_DEBUG: 'esm,module' });
  await framework.post({}, { type: SWEEP });
  await expect.poll(framework.logs).toContain('sweep done');
  const read = new Set(framework.logs().match(/(?<=dist\/)functions[\w/-]*\.\w+/g));
  expect([...read].sort()).toEqual([
    'functions/client-node.cjs',
    'functions/start.mjs',
    'functions/version.js',
  ]);
  const codeOf = (name) => readFileSync(join(ROOT, `dist/functions/${name}.js`), 'utf8');
  expect(['version', 'rollout'].map((name) => codeOf(name).includes('AwaitingTurn'))).toEqual([false, true]);
});

test('each export that the functions take from a library on first use is there', () => {
  const load = createRequire(join(ROOT, 'dist/functions.js'));
  const code = readFileSync(join(ROOT, 'dist/functions.js'), 'utf8');
  const offered = [...code.matchAll(/require\("(\.\/functions\/[\w-]+\.cjs)"\)\.(?!default)(\w+)/g)];
  const used = [
    'KubeConfig',
    'GoogleAuth',
    'CloudEvent',
    'Cron',
    'RE2JS',
    'Registry',
    'Composer',
    'ProxyAgent',
    'SocksProxyAgent',
  ];
  const working = offered.filter(([, file, name]) => typeof load(file)[name] === 'function');
  expect(working.map(([, , name]) => name)).toEqual(expect.arrayContaining(used));
});

test('a bad setting stops the start, and is named', async () => {
  await expect(alone('version', { RIPPLE_GRACE: 'long' })).rejects.toThrow(
    /cannot start: RIPPLE_GRACE: must be/,
  );
});
