import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { ensureTools } from '../../infra/local/tools.ts';
import { FLUX } from '../../infra/local/toolsets.ts';
import { exec, scratchFolder } from '../support/commands.ts';
import { ownApp, ownNamespace } from '../support/own-config.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

// Flux's controllers do not run here. Its command makes their comparison, and kubectl their apply.
const cluster = useCluster({ node: true });

test('under Flux, a bad change is taken back, and flux diff shows no drift at any point', async () => {
  const [program, folder] = [(await ensureTools(FLUX))('flux'), scratchFolder()];
  const flux = (...args) => exec(program, args, { env: { KUBECONFIG: cluster.kubeconfig, HOME: folder } });
  const exported = parseAllDocuments(
    (await flux('install', '--export', '--components=kustomize-controller')).stdout,
  );
  await cluster.applyCrd(
    exported.map((document) => document.toJS()).find(({ kind }) => kind === 'CustomResourceDefinition'),
  );
  const start = async () => {
    const started = await Ripple.start(cluster.kubeconfig, {
      admit: true,
      config: { healthInterval: '200ms' },
    });
    onTestFinished(() => started.stop());
    return started;
  };
  const ripple = await start();
  const app = await ownNamespace(cluster);
  const { namespace } = app;
  const spec = { interval: '1m', prune: true, sourceRef: { kind: 'GitRepository', name: 'app' } };
  await cluster.create({
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { namespace, name: 'app' },
    spec,
  });
  const path = join(folder, 'app');
  mkdirSync(path);
  const commit = (mode) =>
    writeFileSync(
      join(path, 'app.yaml'),
      ownApp(namespace, { mode })
        .map((object) => stringify(object))
        .join('---\n'),
    );
  const kustomization = (verb) =>
    flux(verb, 'kustomization', 'app', `--path=${path}`, `--namespace=${namespace}`);
  const reconcile = async () =>
    cluster.apply(
      (await kustomization('build')).stdout,
      '--server-side',
      '--force-conflicts',
      '--field-manager=kustomize-controller',
    );
  const settles = async (mode, phase) => {
    await expect
      .poll(async () => [await app.running(), await app.phase()])
      .toEqual([`a=${mode} b=${mode} c=${mode}`, phase]);
    expect(await kustomization('diff')).toMatchObject({ code: 0 });
  };

  for (const mode of ['one', 'two']) {
    commit(mode);
    await reconcile();
    await settles(mode, 'Complete Complete');
  }
  commit('crash');
  expect(await kustomization('diff')).toMatchObject({ code: 1, stdout: expect.stringContaining('drifted') });
  await reconcile();
  await settles('two', 'RolledBack CrashLoopBackOff');
  await app.evict('b');
  await ripple.stop('SIGKILL');
  await reconcile();
  await settles('two', 'RolledBack CrashLoopBackOff');
  expect(app.reached('crash')).toBe('a');
  await app.evict('c');
  await start();
  await settles('two', 'RolledBack CrashLoopBackOff');
});
