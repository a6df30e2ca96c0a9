import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ARGO_CRDS, ArgoCd } from '../support/argo-cd.ts';
import { podSpec } from '../support/bindings.ts';
import { ROOT } from '../support/commands.ts';
import { ownApp, ownNamespace } from '../support/own-config.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ node: true, crds: ARGO_CRDS });
let argo: ArgoCd;
let ripple: Ripple;
const start = async () =>
  void (ripple = await Ripple.start(cluster.kubeconfig, {
    admit: true,
    config: { healthInterval: '200ms' },
  }));

beforeAll(async () => {
  await start();
  argo = await ArgoCd.start(cluster);
}, 600_000);
afterAll(() => Promise.all([argo?.stop(), ripple?.stop()]));

test.each([
  ['its defaults', {}],
  ['server-side apply', { syncOptions: ['ServerSideApply=true'] }],
  [
    'server-side diff',
    {
      syncOptions: ['ServerSideApply=true'],
      annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' },
    },
  ],
])('under Argo CD with %s, a bad commit is taken back and the app stays Synced', async (_, options) => {
  const app = await ownNamespace(cluster);
  const manifests = (changes) => ownApp(app.namespace, changes);
  const repository = await argo.application(app.namespace, manifests(), options);
  const settles = async (pods, phase) => {
    await expect.poll(async () => [await app.running(), await app.phase()]).toEqual([pods, phase]);
    expect(await repository.state()).toBe('Synced 0');
  };
  await settles('a=one b=one c=one', 'Complete Complete');

  await repository.commit(manifests({ mode: 'two' }));
  await settles('a=two b=two c=two', 'Complete Complete');

  await repository.commit(manifests({ mode: 'crash' }));
  await settles('a=two b=two c=two', 'RolledBack CrashLoopBackOff');
  await Promise.all([app.evict('b'), app.evict('c')]);
  await settles('a=two b=two c=two', 'RolledBack CrashLoopBackOff');
  expect(app.reached('crash')).toBe('a');

  await ripple.stop('SIGKILL');
  expect([await repository.state(), await app.running()]).toEqual(['Synced 0', 'a=two b=two c=two']);
  await app.evict('c');
  await start();
  await settles('a=two b=two c=two', 'RolledBack CrashLoopBackOff');

  await repository.revert();
  await settles('a=two b=two c=two', 'RolledBack Reverted');

  await repository.commit(manifests({ mode: 'three', image: 'example.com/app:2' }));
  await settles('a=three b=three c=three', 'Complete Complete');
  const onNewImage = app.starts().filter(({ images }) => images[0].endsWith(':2'));
  expect([...new Set(onNewImage.map(({ config }) => config.mode))]).toEqual(['three']);
});

test("with the manual's recipe, an image follows its Artifact, and a new sidecar still syncs", async () => {
  const page = readFileSync(join(ROOT, 'docs/helm-and-gitops.md'), 'utf8');
  const { ignoreDifferences } = parse(/```yaml\n(spec:[^`]*)```/.exec(page)[1]).spec;
  const app = await ownNamespace(cluster);
  const { namespace } = app;
  const [conf, web] = ownApp(namespace, { workloads: ['a'] });
  web.metadata.annotations = { 'kube-ripple.dev/bind': 'reference' };
  podSpec(web).imagePullSecrets = [{ name: 'pull' }];
  const repository = await argo.application(namespace, [conf, web], { ignoreDifferences });
  const spec = { name: 'example.com/app', reference: 'example.com/app:2' };
  await cluster.create({
    apiVersion: 'kube-ripple.dev/v1',
    kind: 'Artifact',
    metadata: { namespace, name: 'app' },
    spec,
  });
  const images = async () =>
    podSpec(await cluster.get('deployments.apps', namespace, 'a')).containers.map(({ image }) => image);
  await expect.poll(images).toEqual(['example.com/app:2']);
  expect(await repository.state()).toBe('Synced 0');
  podSpec(web).containers.push({ name: 'side', image: 'example.com/side:1' });
  await repository.commit([conf, web]);
  expect([await images(), await repository.state()]).toEqual([
    ['example.com/app:2', 'example.com/side:1'],
    'Synced 0',
  ]);
});
