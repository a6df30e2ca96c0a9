import { setTimeout as sleep } from 'node:timers/promises';
import { ApiProxy } from '../support/api-proxy.ts';
import { configOf } from '../support/bindings.ts';
import { VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { fleet } from '../support/rollouts.ts';
import { TestCluster } from '../support/test-cluster.ts';
import { row, until } from './measure.ts';

/** Default settings, the forwarder, real controllers and the stand-in node. Only our own requests are counted. */
async function withFleet(options, work) {
  const cluster = await TestCluster.start({ node: true });
  const proxy = await ApiProxy.start(cluster);
  const ripple = await Ripple.start(proxy.kubeconfig, { config: { settle: '1s', sweepInterval: 0 } });
  const requests = () => proxy.calls.filter(({ watch }) => !watch).length;
  try {
    const rig = await fleet(cluster, options);
    const quiet = async () => {
      for (let before = -1; before !== requests(); await sleep(5000)) before = requests();
    };
    await until(async () => (await rig.settled()).code === 0);
    await quiet();
    return await work({ ...rig, cluster, requests, quiet });
  } finally {
    await ripple.stop();
    proxy.stop();
    await cluster.stop();
  }
}

export function rollbackTime() {
  return withFleet({ count: 50, policy: 'canary' }, async ({ cluster, shops, edit, startsWith }) => {
    await edit({ mode: 'crash' });
    await until(
      async () => configOf(await cluster.get('deployments.apps', shops[0], 'web'))[0] === 'conf-ver-3',
    );
    const seconds = (Date.now() - cluster.node.starts.find(({ outcome }) => outcome === 'crashes').at) / 1000;
    const reached = startsWith('crash').length;
    return [
      row('first crash to rollback, 50 namespaces', `${seconds.toFixed(1)} s`, '', [seconds, 15, ' s']),
      row('namespaces that start bad pods', reached, 50, [reached, 1]),
    ];
  });
}

export async function stagedCost() {
  const costOf = (policy) =>
    withFleet(
      { count: 300, policy, annotations: VERSIONED },
      async ({ edit, phase, startsWith, requests, quiet }) => {
        const before = requests();
        await edit({ mode: 'two' });
        await until(
          async () =>
            startsWith('two').length === 300 && (!policy || (await phase()) === 'Complete Complete'),
        );
        await quiet();
        return requests() - before;
      },
    );
  const [unstaged, staged] = [await costOf(false), await costOf('canary')];
  return [
    row('requests for a staged edit in 300 namespaces', staged, unstaged, [staged / unstaged, 1.5, 'x']),
  ];
}
