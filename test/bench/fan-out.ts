import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel } from '../support/crowds.ts';
import { startFramework } from '../support/framework.ts';
import { configMap } from '../support/objects.ts';
import {
  bareClient,
  median,
  medianOf,
  peakMemory,
  requestCount,
  row,
  RUNS,
  timed,
  untilQuiet,
  withCluster,
  withRipple,
} from './measure.ts';

let edits = 0;
const kilobyte = () => ({ payload: String(++edits).padEnd(1024, 'x') });
const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

async function addNamespaces(send, from, to) {
  const annotations = { 'kube-ripple.dev/accept-from': 'default' };
  await inParallel(to - from, (index) =>
    send('POST', '/api/v1/namespaces', { metadata: { name: `team-${from + index}`, annotations } }),
  );
}

async function createSource(cluster) {
  await cluster.create(
    configMap('default', 'shared', kilobyte(), { 'kube-ripple.dev/replicate-to': 'team-*' }),
  );
}

/** From the edit until the last copy's write has been answered. Afterwards the cluster is checked. */
async function fanOut(cluster, ripple, count) {
  const data = kilobyte();
  ripple.logs = [];
  const ms = await timed(async () => {
    await cluster.patch('configmaps', 'default', 'shared', { data });
    while (ripple.logs.length < count || ripple.writes.length < count) await sleep(5);
  });
  const requests = await untilQuiet(cluster);
  const copies = await cluster.list('configmaps', undefined, 'kube-ripple.dev/copy-of=shared');
  assert.equal(copies.filter((copy) => copy.data.payload === data.payload).length, count);
  return { ms, requests };
}

/** The bare loop has a control plane of its own, so that the product's watches do not slow it. */
function withBareLoop(work) {
  return withCluster(async (cluster) => {
    const send = bareClient(cluster);
    const path = (index) => `/api/v1/namespaces/team-${index}/configmaps`;
    await addNamespaces(send, 0, 1000);
    await inParallel(1000, (index) => send('POST', path(index), configMap(undefined, 'bare', kilobyte())));
    return work((body = configMap(undefined, 'bare', kilobyte())) =>
      timed(() => inParallel(1000, (index) => send('PUT', `${path(index)}/bare`, body))),
    );
  });
}

export const thousandCopies = () => withBareLoop(againstBareLoop);

/** The two take turns, since a machine's speed drifts. */
function againstBareLoop(putAll) {
  return withCluster(async (cluster) => {
    await addNamespaces(bareClient(cluster), 0, 1000);
    await createSource(cluster);
    return withRipple(cluster, async (ripple) => {
      const runs = [];
      for (let run = 0; run <= RUNS; run++) {
        const bare = await putAll();
        const before = await requestCount(cluster);
        const { ms, requests } = await fanOut(cluster, ripple, 1000);
        if (run > 0) runs.push({ bare, ms, requests: requests - before });
      }
      const [bare, ms, requests] = ['bare', 'ms', 'requests'].map((name) =>
        median(runs.map((run) => run[name])),
      );
      const writes = /POST|PUT|PATCH|APPLY|DELETE/;
      const before = await requestCount(cluster, writes);
      await ripple.sweep(['replicate', 'version', 'bind', 'requeue']);
      const written = (await requestCount(cluster, writes)) - before;
      return [
        row('one edit to 1,000 copies', seconds(ms), seconds(bare), [ms / bare, 1.4, 'x']),
        row('requests for that edit', requests, 1000, [requests, 1300]),
        row('peak memory of run there', '', '', [peakMemory(ripple.daemon.child.pid), 110, ' MB']),
        row('writes by a sweep when settled', written, '', [written, 0]),
      ];
    });
  });
}

/** The replicate function alone, as Cloud Run would hold it, through fan-outs and sweeps. */
async function functionMemory(cluster) {
  const env = { KUBECONFIG: cluster.kubeconfig };
  const replicate = await startFramework({ args: ['--target=replicate'], env });
  const deliver = async (type, data) =>
    assert.ok((await replicate.post(data, { type: `dev.kube-ripple.${type}` })).status < 300);
  try {
    for (let run = 0; run < 2; run++) {
      await cluster.patch('configmaps', 'default', 'shared', { data: kilobyte() });
      await deliver('resource.changed', { resource: 'configmaps', namespace: 'default', name: 'shared' });
      await deliver('sweep', {});
    }
    return peakMemory(replicate.pid);
  } finally {
    await replicate.stop();
  }
}

export function tenThousandNamespaces() {
  return withCluster(async (cluster) => {
    await createSource(cluster);
    const sizes = [];
    for (const [from, count] of [
      [0, 1000],
      [1000, 10_000],
    ]) {
      await addNamespaces(bareClient(cluster), from, count);
      const measure = async (ripple) => ({
        fanOut: await medianOf(async () => (await fanOut(cluster, ripple, count)).ms, {
          runs: 5,
          warmUps: from === 0 ? 1 : 0,
        }),
        sweep: await medianOf(() => timed(() => ripple.sweep(['replicate', 'version', 'bind', 'requeue'])), {
          runs: 5,
        }),
      });
      sizes.push(await withRipple(cluster, measure));
    }
    const [small, large] = sizes;
    const memory = await functionMemory(cluster);
    return [
      row('fan-out at 10,000 namespaces', seconds(large.fanOut), seconds(small.fanOut), [
        large.fanOut / small.fanOut,
        12,
        'x',
      ]),
      row('sweep at 10,000 namespaces', seconds(large.sweep), seconds(small.sweep), [
        large.sweep / small.sweep,
        12,
        'x',
      ]),
      row('function memory there', `${Math.round(memory)} MB`, '', [memory, 256, ' MB']),
    ];
  });
}
