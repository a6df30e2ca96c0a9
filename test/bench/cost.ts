// Cost follows the change: requests, bytes and processor time, with default settings.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  boundTo,
  createAll,
  createSources,
  hubAndTeams,
  inParallel,
  pairs,
  podsOnFirstVersions,
  wideWorkload,
} from '../support/crowds.ts';
import { startMeter } from '../support/meter.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { median, medianOf, peakMemory, processorTime, row, timed, until, withCluster } from './measure.ts';

const FUNCTIONS = ['replicate', 'version', 'rollout', 'bind'];
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;
let edits = 0;

/** A cluster of its own. `run` starts the product behind the meter, and may be called again. */
function withMeter(work) {
  return withCluster(async (cluster) => {
    const meter = await startMeter(cluster);
    const rig = {
      cluster,
      meter,
      async run(options = {}) {
        await rig.ripple?.stop();
        const config = { settle: '1s', sweepInterval: 0, ...options.config };
        rig.ripple = await Ripple.start(meter.kubeconfig, { ...options, config });
        await rig.quiet();
      },
      /** For longer than `settle`. */
      async quiet() {
        for (let before = -1; before !== meter.count(); await sleep(2500)) before = meter.count();
      },
      /** Binds what is there with no waves, which would only make the set-up long. */
      async settleAtOnce() {
        await rig.run({ forward: false, config: { settle: '0s', maxRollouts: 10_000 } });
        await rig.ripple.sweep();
      },
      edit: (namespace, name) =>
        cluster.patch('configmaps', namespace, name, { data: { value: String(++edits) } }),
      rolled: (count) =>
        until(() => rig.ripple.logs.filter(({ message }) => message.includes(' is now ')).length >= count),
    };
    try {
      return await work(rig);
    } finally {
      await rig.ripple?.stop();
      meter.stop();
    }
  });
}

/** Until the rollouts of the set-up no longer count against a wave. */
const WAVE_MS = 10_000;

export function chain() {
  return withMeter(async (rig) => {
    const { hub } = await hubAndTeams(rig.cluster, 300);
    await rig.settleAtOnce();
    await rig.run();
    const edit = await rig.meter.costOf(async () => {
      await rig.edit(hub, 'conf');
      await rig.rolled(300);
      await rig.quiet();
    });
    const workloads = await rig.cluster.list('deployments.apps');
    assert.equal(workloads.filter((one) => boundTo(one) === 'conf-ver-2').length, 300);
    const sweep = await rig.meter.costOf(() => rig.ripple.sweep(FUNCTIONS));
    return [
      row('requests a namespace for one edit, 300 namespaces', edit.requests, '', [edit.requests / 300, 18]),
      row('requests a namespace for a sweep of them', sweep.requests, '', [sweep.requests / 300, 3]),
    ];
  });
}

/** The median processor time of an edit, and its requests. */
async function costOfEdits(rig, namespace) {
  let requests;
  const ms = await medianOf(
    async () => {
      rig.ripple.logs = [];
      const before = processorTime(rig.ripple);
      ({ requests } = await rig.meter.costOf(async () => {
        await rig.edit(namespace, 'conf-7');
        await rig.rolled(1);
        await rig.quiet();
      }));
      return processorTime(rig.ripple) - before;
    },
    { runs: 3 },
  );
  return { ms, requests };
}

export function neighbours() {
  return withMeter(async (rig) => {
    const namespaces = [await pairs(rig.cluster, 50), await pairs(rig.cluster, 500)];
    await rig.settleAtOnce();
    await Promise.all([rig.run(), sleep(WAVE_MS)]);
    const [few, many] = [await costOfEdits(rig, namespaces[0]), await costOfEdits(rig, namespaces[1])];
    return [
      row('requests for one edit among 500 sources', many.requests, few.requests, [
        many.requests / few.requests,
        1.2,
        'x',
      ]),
      row('processor time for it', `${many.ms} ms`, `${few.ms} ms`, [many.ms / few.ms, 3, 'x']),
    ];
  });
}

export function inUse() {
  return withMeter(async (rig) => {
    const { cluster, meter } = rig;
    await rig.run({ forward: false, config: { grace: '0s' } });
    const sweep = (namespace) => rig.ripple.sweep(FUNCTIONS, { namespace });
    const settledSweep = async (sources, pods) => {
      const namespace = await cluster.namespace('pods');
      await createSources(cluster, namespace, sources, { ...VERSIONED, 'kapp.k14s.io/num-versions': '1' });
      await sweep(namespace);
      await podsOnFirstVersions(cluster, namespace, pods, sources);
      await inParallel(sources, (index) => rig.edit(namespace, `conf-${index}`));
      await sweep(namespace);
      assert.equal((await cluster.names('configmaps', namespace)).length, 3 * sources);
      return (await meter.costOf(() => sweep(namespace))).bytes;
    };
    const firstVersions = async (count) => {
      const namespace = await pairs(cluster, count);
      const { bytes } = await meter.costOf(() => rig.ripple.sweep('version', { namespace }));
      assert.equal((await cluster.names('configmaps', namespace)).length, 2 * count);
      return bytes;
    };
    const compared = (work, few, many) => row(work, megabytes(many), megabytes(few), [many / few, 12, 'x']);
    return [
      compared(
        'settled sweep, 50 sources and 1,000 Pods',
        await settledSweep(5, 100),
        await settledSweep(50, 1000),
      ),
      compared('first versions for 500 sources', await firstVersions(50), await firstVersions(500)),
    ];
  });
}

export function waves() {
  return withMeter(async (rig) => {
    const namespace = await rig.cluster.namespace('waves');
    await createSources(rig.cluster, namespace, 1);
    await createAll(rig.cluster, 200, (index) => deployment(namespace, `web-${index}`, ['conf-0']));
    await rig.settleAtOnce();
    await Promise.all([rig.run(), sleep(WAVE_MS)]);
    const { patches, bytes } = await rig.meter.costOf(async () => {
      await rig.edit(namespace, 'conf-0');
      await rig.rolled(200);
      await rig.quiet();
    });
    return [
      row('patches for one source with 200 workloads', patches, '', [patches, 500]),
      row('bytes read for it', megabytes(bytes), '', [bytes / 1e6, 20, ' MB']),
    ];
  });
}

export function leaderElection() {
  return withMeter(async (rig) => {
    const { cluster } = rig;
    const namespace = await pairs(cluster, 50);
    await cluster.create(configMap(namespace, 'plain', { value: 'first' }));
    await cluster.create(configMap(namespace, 'leader'));
    await cluster.create(
      deployment(namespace, 'restarts', ['plain'], { annotations: { 'kube-ripple.dev/bind': 'restart' } }),
    );
    await rig.settleAtOnce();
    await rig.run();
    const { requests } = await rig.meter.costOf(async () => {
      for (let renewal = 0; renewal < 10; renewal++) {
        const annotations = { 'control-plane.alpha.kubernetes.io/leader': `renewal ${renewal}` };
        await cluster.patch('configmaps', namespace, 'leader', { metadata: { annotations } });
      }
      await rig.quiet();
    });
    return [row('requests for ten renewals of a leader-election ConfigMap', requests, '', [requests, 0])];
  });
}

export function references() {
  return withMeter(async (rig) => {
    const { cluster } = rig;
    await rig.run({ forward: false, config: { settle: '0s' } });
    const namespace = await cluster.namespace('wide');
    await createSources(cluster, namespace, 20);
    await rig.ripple.sweep('version');
    const timeToBind = (count) =>
      medianOf(async () => {
        const { metadata } = await cluster.create(wideWorkload(namespace, `wide-${++edits}`, count));
        const before = processorTime(rig.ripple);
        await rig.ripple.changed('bind', 'deployments.apps', { namespace, name: metadata.name });
        const ms = processorTime(rig.ripple) - before;
        assert.match(
          JSON.stringify((await cluster.get('deployments.apps', namespace, metadata.name)).spec),
          /conf-19-ver-1/,
        );
        await cluster.delete('deployments.apps', namespace, metadata.name);
        return ms;
      });
    const [few, many] = [await timeToBind(100), await timeToBind(1000)];
    return [
      row('processor time to bind 1,000 references', `${many} ms`, `${few} ms`, [many / few, 12, 'x']),
      row('the same, in time', `${many} ms`, '', [many, 500, ' ms']),
    ];
  });
}

export function statusOfAll() {
  const requestsAt = (count) =>
    withMeter(async (rig) => {
      await hubAndTeams(rig.cluster, count);
      await rig.settleAtOnce();
      const { requests } = await rig.meter.costOf(async () => {
        const { code } = await rig.cluster.cli(`status -A --kubeconfig ${rig.meter.kubeconfig}`);
        assert.equal(code, 0);
      });
      return requests;
    });
  return requestsAt(30).then(async (few) => {
    const many = await requestsAt(300);
    return [row('requests for status -A, 300 namespaces against 30', many, few, [many / few, 1.2, 'x'])];
  });
}

/** Apps of a versioned ConfigMap and a Deployment, created 16 at a time while the functions run. */
function costOfNewApps(count, maxRollouts) {
  return withMeter(async (rig) => {
    const { cluster, meter } = rig;
    await rig.run({ config: { maxRollouts } });
    const namespace = await cluster.namespace('apps');
    let ms;
    const { calls } = await meter.costOf(async () => {
      ms = await timed(async () => {
        await inParallel(count, async (index) => {
          await cluster.create(configMap(namespace, `conf-${index}`, { value: 'first' }, VERSIONED));
          await cluster.create(deployment(namespace, `web-${index}`, [`conf-${index}`]));
        });
        const isBound = (one) => boundTo(one).endsWith('-ver-1');
        await until(async () => (await cluster.list('deployments.apps', namespace)).every(isBound), 1000);
      });
      await rig.quiet();
    });
    const patches = calls.filter(({ method, path }) => method === 'PATCH' && path.includes('/deployments/'));
    return { ms, patches: patches.length, memory: peakMemory(rig.ripple.daemon.child.pid) };
  });
}

const seconds = ({ ms }) => `${(ms / 1000).toFixed(1)} s`;

export async function newApps() {
  const [usual, eager] = [await costOfNewApps(150), await costOfNewApps(150, 1000)];
  return [
    row('patches a workload, 150 new apps', usual.patches, '', [usual.patches / 150, 2]),
    row('the same with maxRollouts 1000', eager.patches, '', [eager.patches / 150, 2]),
    row('its time', seconds(eager), seconds(usual), [eager.ms / usual.ms, 1, 'x']),
  ];
}

export async function crowdedNamespace() {
  const runs = [];
  for (let run = 0; run < 3; run++)
    runs.push([await costOfNewApps(50, 1000), await costOfNewApps(500, 1000)]);
  const [few, many] = [0, 1].map((size) => ({
    ms: median(runs.map((run) => run[size].ms)),
    patches: Math.max(...runs.map((run) => run[size].patches)),
    memory: Math.max(...runs.map((run) => run[size].memory)),
  }));
  return [
    row('time to bind 500 new apps in one namespace, against 50', seconds(many), seconds(few), [
      many.ms / few.ms,
      10,
      'x',
    ]),
    row('patches a workload', many.patches, few.patches, [many.patches / 500, 2]),
    row('peak memory of run', `${Math.round(many.memory)} MB`, `${Math.round(few.memory)} MB`, [
      many.memory / few.memory,
      10,
      'x',
    ]),
  ];
}
