import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configOf, podSpec } from '../support/bindings.ts';
import { ROOT, scratchFile, scratchFolder, succeed } from '../support/commands.ts';
import { CHART, helm } from '../support/helm.ts';
import { example } from '../support/manual.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { terminalOf } from '../support/terminal.ts';
import { useCluster } from '../support/world.ts';

// The command and the chart take turns on one cluster, so the tests run in order.
const cluster = useCluster({ install: false });
const NAMESPACE = 'kube-ripple';
const CRDS = 'customresourcedefinitions.apiextensions.k8s.io';
const release = (...args) => helm([...args, `--kubeconfig=${cluster.kubeconfig}`, `-n=${NAMESPACE}`]);
const upgrade = (chart = CHART) =>
  release('upgrade', '--install', 'kube-ripple', chart, '--create-namespace', '--set=admit.enabled=false');

/** The chart as a later version would be, with other CRDs. */
function laterChart() {
  const folder = join(scratchFolder(), 'chart');
  cpSync(CHART, folder, { recursive: true });
  const file = join(folder, 'generated/crds.yaml');
  const text = readFileSync(file, 'utf8');
  writeFileSync(
    file,
    text.replace(/spec-digest: .*/g, 'spec-digest: later').replaceAll('name: Age', 'name: Later'),
  );
  return folder;
}

/** `helm uninstall`, with the hook's container run as a process under its account. */
async function helmUninstall(running = release('uninstall', 'kube-ripple')) {
  const ended = running.then(
    () => 'removed',
    () => 'refused',
  );
  const pending = async () =>
    (await cluster.list('pods', NAMESPACE, 'app.kubernetes.io/component=leave')).find(
      ({ status }) => status.phase === 'Pending',
    );
  await expect.poll(pending).toBeDefined();
  const { metadata, spec } = await pending();
  const { data } = await cluster.get('configmaps', NAMESPACE, spec.volumes[0].configMap.name);
  const args = spec.containers[0].args.map((one) =>
    one.replace(/\/etc\/.*/, scratchFile('config.yaml', data['config.yaml'])),
  );
  const KUBECONFIG = await cluster.kubeconfigOf(NAMESPACE, spec.serviceAccountName);
  const { code, stderr } = await cluster.cli(args, { env: { KUBECONFIG } });
  await cluster.patch('pods', NAMESPACE, `${metadata.name}/status`, {
    status: { phase: code === 0 ? 'Succeeded' : 'Failed' },
  });
  return { outcome: await ended, stderr };
}

test('the chart installs after the command, and will not run on CRDs of another version', async () => {
  expect((await cluster.cli('install')).code).toBe(0);
  await upgrade();
  expect(await cluster.names('deployments.apps', NAMESPACE)).toContain('kube-ripple-bind');
  await expect(upgrade(laterChart())).rejects.toThrow('run `kube-ripple install` of version');
});

test('helm uninstall stops while a workload needs the functions, and goes through after uninstall', async () => {
  const shop = await cluster.namespace();
  await cluster.create(configMap(shop, 'conf', { a: '1' }, VERSIONED));
  await cluster.create(deployment(shop, 'web', ['conf']));
  expect((await cluster.cli(`sweep -n ${shop} --settle=0s`)).code).toBe(0);
  expect(await helmUninstall()).toEqual({
    outcome: 'refused',
    stderr: expect.stringContaining(`Deployment ${shop}/web: conf-ver-1 -> conf`),
  });
  expect(await cluster.names('deployments.apps', NAMESPACE)).toContain('kube-ripple-bind');
  await release('rollback', 'kube-ripple', '1');
  await upgrade();

  expect((await cluster.cli('uninstall -y', { cwd: scratchFolder() })).code).toBe(0);
  expect((await helmUninstall()).outcome).toBe('removed');
  expect(configOf(await cluster.get('deployments.apps', shop, 'web'))).toEqual(['conf']);
});

test("the manual's commands install the chart, add an operator, and leave", async () => {
  const cwd = scratchFolder();
  symlinkSync(join(ROOT, 'infra'), join(cwd, 'infra'));
  cpSync(join(ROOT, 'examples/app-service/watches.yaml'), join(cwd, 'watches.yaml'));
  const env = await terminalOf(cluster);
  const type = (script) =>
    succeed('bash', ['-ec', script.replaceAll('REGISTRY', 'registry.example.com')], { env, cwd });
  const imageOf = async (name) =>
    podSpec(await cluster.get('deployments.apps', NAMESPACE, `kube-ripple-${name}`)).containers[0].image;

  await type(example('README', 'helm install'));
  expect(await imageOf('bind')).toMatch(/^registry\.example\.com\/kube-ripple:\d/);
  await type(example('dependent-watches', 'helm upgrade'));
  expect(await imageOf('playbook')).toBe('registry.example.com/app-service:1');

  // The question needs a terminal.
  const leaving = example('operating', 'helm uninstall').replace('kube-ripple uninstall', '$& --yes');
  expect((await helmUninstall(type(leaving))).outcome).toBe('removed');
  expect(await cluster.names('deployments.apps', NAMESPACE)).toEqual([]);
});

test('the command installs after the chart, and Helm goes on upgrading the CRDs', async () => {
  await upgrade();
  const { metadata } = await cluster.get(CRDS, 'artifacts.kube-ripple.dev');
  expect((await cluster.cli('install')).code).toBe(0);
  expect((await cluster.get(CRDS, metadata.name)).metadata).toMatchObject({
    labels: metadata.labels,
    annotations: metadata.annotations,
  });
  await upgrade(laterChart());
  expect(JSON.stringify((await cluster.get(CRDS, metadata.name)).spec)).toContain('"Later"');
});
