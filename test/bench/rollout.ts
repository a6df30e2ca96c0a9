import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { configOf } from '../support/bindings.ts';
import { startMeter } from '../support/meter.ts';
import { VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { fleet } from '../support/rollouts.ts';
import { TestCluster } from '../support/test-cluster.ts';
import { row, until } from './measure.ts';

/** Default settings, the forwarder, real controllers and the stand-in node. Only our own requests are counted. */
async function withFleet(options, work) {
  const cluster = await TestCluster.start({ node: true });
  const meter = await startMeter(cluster);
  const ripple = await Ripple.start(meter.kubeconfig, { config: { settle: '1s', sweepInterval: 0 } });
  const requests = meter.count;
  try {
    const rig = await fleet(cluster, options);
    const quiet = async () => {
      for (let before = -1; before !== requests(); await sleep(5000)) before = requests();
    };
    await until(async () => (await rig.settled()).code === 0);
    await quiet();
    return await work({ ...rig, cluster, meter, requests, quiet });
  } finally {
    await ripple.stop();
    meter.stop();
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
      row('first crash to rollback, 50 namespaces', `${seconds.toFixed(1)} s`, '', [seconds, 2, ' s']),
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

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

/** Twelve copies of 300 KB, all in one batch. */
export function watching() {
  const stages = [{ name: 'all', batches: ['100%'], approval: true, soak: '10m' }];
  const data = { mode: 'one', bulk: randomBytes(150_000).toString('hex') };
  return withFleet({ count: 12, policy: { stages }, data }, async (rig) => {
    const { cluster, hub, meter, edit, phase, command } = rig;
    const aMinuteOf = async (wanted) => {
      await until(async () => (await phase()) === wanted);
      await sleep(5000);
      return meter.costOf(() => sleep(60_000));
    };
    await edit({ mode: 'two' });
    const waiting = await aMinuteOf('Waiting AwaitingApproval');
    await command('approve');
    const soaking = await aMinuteOf('Progressing Soaking');
    const status = await meter.costOf(() =>
      cluster.cli(`status configmap/conf -n ${hub} --kubeconfig ${meter.kubeconfig}`),
    );
    return [
      row('requests in a minute of soak, 12 namespaces', soaking.requests, '', [soaking.requests, 120]),
      row('bytes read in it, with copies of 300 KB', megabytes(soaking.bytes), '', [
        soaking.bytes / 1e6,
        3,
        ' MB',
      ]),
      row('bytes read in a minute of awaiting approval', megabytes(waiting.bytes), '', [
        waiting.bytes / 1e6,
        3,
        ' MB',
      ]),
      row('bytes read by status', megabytes(status.bytes), '', [status.bytes / 1e6, 3, ' MB']),
    ];
  });
}
