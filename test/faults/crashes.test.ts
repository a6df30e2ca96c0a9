import { afterAll, beforeAll, expect, test } from 'vitest';
import { configMap, deployment, encoded, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { checkEveryMoment } from './invariants.ts';
import { Rig } from './rig.ts';
import { empty, fill, push, RCM, RESOURCES, SECRET_MARK } from './shop.ts';

const options = { forward: false, config: { grace: '0s', deployNamespaces: ['green'] } };
let rig: Rig;
beforeAll(async () => {
  rig = await Rig.start();
  await rig.run(1, options);
});
afterAll(() => rig?.stop());

const changed = (to, resource, namespace, name) => (ripple) =>
  ripple.changed(to, resource, { namespace, name });
const editConf = (cluster) => cluster.patch('configmaps', 'hub', 'conf', { data: { a: 'a1' } });
async function stageAnEdit(cluster, ripple) {
  await cluster.patch('configmaps', 'hub', 'conf', {
    metadata: { annotations: { 'kube-ripple.dev/rollout': 'canary' } },
  });
  await ripple.sweep('rollout');
  await editConf(cluster);
  await ripple.sweep('version');
}
const deploy = (value, names) => (ripple) => {
  const manifests = [
    configMap('green', 'flags', { value }, VERSIONED),
    ...names.map((name) => deployment('green', name, ['flags'])),
  ];
  const headers = { 'ce-id': value, 'ce-time': `2026-01-0${value}T00:00:00Z` };
  return ripple.send(
    'deploy',
    'dev.kube-ripple.deploy.requested',
    { app: 'shop', namespace: 'green', manifests },
    headers,
  );
};

/** Each sets the stage on a settled cluster, and returns the delivery that is then cut short. */
const SCENES = {
  async 'replicate, on an edit that also withdraws a target'(cluster) {
    await editConf(cluster);
    await cluster.patch('namespaces', 'blue', { metadata: { labels: { tier: null } } });
    return changed('replicate', 'configmaps', 'hub', 'conf');
  },
  async 'replicate, on a ReplicatedConfigMap with a new target'(cluster) {
    await cluster.patch(RCM, 'company', { spec: { data: { motto: '1' } } });
    await cluster.patch('namespaces', 'blue', { metadata: { labels: { 'rcm-sync': 'true' } } });
    return changed('replicate', RCM, undefined, 'company');
  },
  async 'version, on new content with an old version to prune'(cluster, ripple) {
    await cluster.patch('secrets', 'hub', 'login', { data: encoded({ password: `${SECRET_MARK}1` }) });
    await ripple.sweep('replicate');
    return changed('version', 'secrets', 'blue', 'login');
  },
  async 'bind, on a new version'(cluster, ripple) {
    await editConf(cluster);
    await ripple.sweep(['replicate', 'version']);
    return changed('bind', 'configmaps', 'red', 'conf-ver-2');
  },
  async 'rollout, on an edit of a staged source'(cluster, ripple) {
    await stageAnEdit(cluster, ripple);
    return changed('rollout', 'configmaps', 'hub', 'conf');
  },
  async 'rollout, on an edit back to stable'(cluster, ripple) {
    await stageAnEdit(cluster, ripple);
    await ripple.sweep(['rollout', 'replicate']);
    await cluster.patch('configmaps', 'hub', 'conf', { data: { a: 'a0' } });
    return changed('rollout', 'configmaps', 'hub', 'conf');
  },
  'bind, on a push': () => push(3),
  async 'deploy, on a request that makes, changes and prunes'(_, ripple) {
    await deploy('1', ['api', 'old'])(ripple);
    return deploy('2', ['api']);
  },
};

/** Everything that is the same in two good runs: no ids, times or revisions. */
async function endState() {
  const objects = await Promise.all(RESOURCES.map((resource) => rig.cluster.list(resource)));
  const ours = objects.flat().filter(({ metadata }) => !metadata.namespace?.startsWith('kube-'));
  const text = JSON.stringify(ours, (key, value) =>
    ['resourceVersion', 'generation'].includes(key)
      ? undefined
      : key === 'baselines'
        ? Object.keys(value)
        : value,
  );
  const plain = JSON.parse(
    text
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
      .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'UID')
      .replace(/UID [\d.]+/g, 'HEARTBEAT')
      // A salt follows from a uid.
      .replace(/(?<=dev\/salt":")\w+/g, 'SALT'),
  );
  for (const { metadata } of plain)
    metadata.managedFields?.sort((one, other) => (JSON.stringify(one) < JSON.stringify(other) ? -1 : 1));
  return plain;
}

/** Kills the process once the API server has carried out its `crashAfter`th write, then delivers again. */
async function play(scene, crashAfter = Infinity) {
  const { cluster, proxy, journal, instances } = rig;
  await empty(cluster);
  await journal.take();
  await fill(cluster);
  await instances[0].sweep();
  const deliver = await scene(cluster, instances[0]);
  let writes = 0;
  proxy.onAnswered = ({ method, url }) =>
    method !== 'GET' && !url.includes('dryRun') && ++writes === crashAfter && instances[0].stop('SIGKILL');
  const answer = await deliver(instances[0]).catch(() => undefined);
  proxy.onAnswered = undefined;
  expect(answer === undefined).toBe(writes >= crashAfter);
  if (!answer) instances[0] = await Ripple.start(proxy.kubeconfig, options);
  const last = answer ?? (await deliver(instances[0]));
  expect([last.status < 300, last.body.error]).toEqual([true, undefined]);
  checkEveryMoment(await journal.take());
  return { writes, state: await endState() };
}

test.each(Object.keys(SCENES))(
  '%s: a crash after any write, then redelivery, ends like a clean run',
  async (name) => {
    const clean = await play(SCENES[name]);
    expect(clean.writes).toBeGreaterThan(1);
    for (let crashAfter = 1; crashAfter <= clean.writes; crashAfter++) {
      expect((await play(SCENES[name], crashAfter)).state, `after write ${crashAfter}`).toEqual(clean.state);
    }
  },
  // Each redelivered deploy waits for the dead one's lock to lapse.
  600_000,
);
