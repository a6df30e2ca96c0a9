import { once } from 'node:events';
import { expect, test } from 'vitest';
import { Daemon } from '../../infra/local/process.ts';
import { cleanEnv, CLI, scratchFile } from '../support/commands.ts';
import { renderChart } from '../support/helm.ts';
import { configMap } from '../support/objects.ts';
import { TO } from '../support/replication.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

// The tests go through the life of one installation, in order.
const cluster = useCluster({ install: false, controllers: false });

async function doctor(args) {
  const { code, stdout } = await cluster.cli(`doctor -o json ${args}`);
  const { findings } = JSON.parse(stdout);
  const of = (wanted) =>
    findings.filter(({ check }) => check === wanted).map(({ result, message }) => `${result}: ${message}`);
  return { code, findings, of };
}

async function leftovers(namespace) {
  const names = await Promise.all(
    ['configmaps', 'serviceaccounts', 'deployments.apps'].map((kind) => cluster.names(kind, namespace)),
  );
  return names.flat();
}

test('missing CRDs and a silent probe fail it, each with its fix, and the probe is removed', async () => {
  const shop = await cluster.namespace();
  const { code, stdout } = await cluster.cli(`doctor -n ${shop} --timeout 1s`);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /failed +crds +artifacts.kube-ripple.dev is not installed\n +fix: kube-ripple install/,
  );
  expect(stdout).toMatch(/failed +probe +no function answered within 1s\n +fix: /);
  expect(await leftovers(shop)).toEqual([]);
});

test('Ctrl-C during the probe removes it too', async () => {
  const shop = await cluster.namespace();
  const { child } = new Daemon(process.execPath, [CLI, 'doctor', '-n', shop], {
    env: cleanEnv({ KUBECONFIG: cluster.kubeconfig }),
  });
  await expect.poll(() => leftovers(shop)).toHaveLength(2);
  child.kill('SIGINT');
  expect((await once(child, 'exit'))[0]).toBe(130);
  expect(await leftovers(shop)).toEqual([]);
});

test('a healthy installation passes, with the time that each function and the webhook took', async () => {
  await cluster.cli('install');
  const ripple = await Ripple.start(cluster.kubeconfig, { args: ['--admit'] });
  try {
    const shop = await cluster.namespace();
    const { code, findings } = await doctor(`-n ${shop}`);
    expect(findings.filter(({ result }) => result !== 'ok')).toEqual([]);
    expect(code).toBe(0);
    const timed = findings
      .filter(({ milliseconds }) => milliseconds > 0)
      .map(({ message }) => message.split(' ')[0]);
    expect(timed).toEqual(['replicate', 'version', 'bind', 'admit']);
    expect(await leftovers(shop)).toEqual([]);
  } finally {
    await ripple.stop();
  }
});

test('it names the one function that is down, and a webhook that is registered but dead', async () => {
  const ripple = await Ripple.start(cluster.kubeconfig, { args: ['--functions=replicate,version'] });
  const { code, of } = await doctor(`-n ${await cluster.namespace()} --timeout 8s`).finally(() =>
    ripple.stop(),
  );
  expect(code).toBe(1);
  expect(of('probe')).toContain('failed: bind did not answer within 8s');
  expect(of('probe')).toContain('failed: admit is registered, but let a Deployment through unbound');
});

test('it warns of an outdated CRD, a pause, and a kind in the config that is not served', async () => {
  const patch = '[{"op":"remove","path":"/spec/versions/0/additionalPrinterColumns"}]';
  await cluster.kubectl(['patch', 'crd', 'artifacts.kube-ripple.dev', '--type=json', '-p', patch]);
  await cluster.cli('pause --all');
  const { code, of } = await doctor(
    `--no-probe --config ${scratchFile('config.yaml', 'referrers: [widgets.example.com]')}`,
  );
  await cluster.cli('resume --all');
  expect(code).toBe(0);
  expect(of('crds')).toContain("warning: artifacts.kube-ripple.dev differs from this release's");
  expect(of('config')).toEqual([
    'warning: referrers: widgets.example.com is not served',
    expect.stringContaining('the installation test has other settings: referrers'),
    'warning: everything is paused',
  ]);
  expect(of('webhook')).toEqual(['warning: kube-ripple is not called for widgets']);
});

test("it checks the rights of the chart's accounts, and commands take the chart's settings", async () => {
  const hub = await cluster.namespace('hub');

  const objects = await renderChart({ config: { trustedSources: [hub] } });
  await cluster.apply(objects.filter(({ kind }) => /Role|ServiceAccount|ConfigMap/.test(kind)));
  await expect
    .poll(async () => (await doctor('--no-probe')).of('permissions'))
    .toEqual(['ok: nothing is missing for admit, bind, forwarder, replicate, rollout, version']);

  const { rules } = await cluster.get('clusterroles.rbac.authorization.k8s.io', 'kube-ripple:bind');
  await cluster.patch('clusterroles.rbac.authorization.k8s.io', 'kube-ripple:bind', {
    rules: rules.filter(({ resources }) => resources[0] !== 'cronjobs'),
  });
  await expect
    .poll(async () => (await doctor('--no-probe')).of('permissions'))
    .toEqual([
      'failed: bind (kube-ripple-bind) may not get cronjobs.batch, list cronjobs.batch, patch cronjobs.batch',
    ]);

  await cluster.create(configMap(hub, 'conf', {}, { [TO]: 'default' }));
  expect(await cluster.cli(`status -n ${hub}`)).toMatchObject({
    stdout: expect.stringMatching(/copy in default +behind/),
    stderr: 'Using the settings in ConfigMap kube-ripple/kube-ripple-config.\n',
  });
});

test('it names a setting that matches no namespace, and a state namespace that is missing or open to tenants', async () => {
  const withSettings = async (settings) =>
    (await doctor(`--no-probe --config=${scratchFile('config.yaml', settings)}`)).of('config');
  expect(await withSettings({ trustedSources: ['kube-sytem'], stateNamespace: 'gone' })).toEqual(
    expect.arrayContaining([
      'warning: trustedSources: no namespace matches kube-sytem',
      'failed: stateNamespace: there is no namespace gone',
    ]),
  );
  expect((await withSettings({ stateNamespace: 'default' })).join()).toContain(
    'whoever may edit that namespace',
  );
});
