import pLimit from 'p-limit';
import { readBody } from '../../shared/kube/client/http/body.ts';
import { configMap, VERSIONED, workload } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { TRACKED } from '../support/staged-world.ts';
import { bareClient, row, timed, untilQuiet, withCluster } from './measure.ts';

const PODS = 1000;

/** The API server's own figures for our webhooks: calls, their mean in milliseconds, the bucket of the slowest, and failures. */
async function webhookCalls(cluster) {
  const lines = (await readBody(await cluster.live.transport.open({ path: '/metrics' }))).split('\n');
  const sum = (pattern) =>
    lines
      .filter((line) => line.includes('pods.admit') && pattern.test(line))
      .reduce((all, line) => all + Number(line.split(' ').at(-1)), 0);
  const calls = sum(/admission_duration_seconds_count/);
  const within = ['0.025', '0.1', '0.5', '1', '2.5', '10'].find(
    (le) => sum(new RegExp(`admission_duration_seconds_bucket.*le="${le}"`)) === calls,
  );
  return {
    calls,
    mean: (sum(/admission_duration_seconds_sum/) * 1000) / calls,
    within,
    failed: sum(/webhook_fail_open_count/),
  };
}

/** Creates a Pod for each of 1,000 replicas, all asked for at once, as the controller manager would: 100 in flight. */
async function burst(cluster, workloads) {
  const sets = await Promise.all(
    workloads.map(({ namespace, name }) => cluster.get('statefulsets.apps', namespace, name)),
  );
  const pods = Array.from({ length: PODS }, (_, index) => {
    const { apiVersion, kind, metadata, spec } = sets[index % sets.length];
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    return {
      apiVersion: 'v1',
      kind: 'Pod',
      ...spec.template,
      metadata: {
        ...spec.template.metadata,
        namespace: metadata.namespace,
        generateName: 'p-',
        ownerReferences,
      },
    };
  });
  const send = bareClient(cluster, 100);
  return timed(() =>
    Promise.all(pods.map((pod) => send('POST', `/api/v1/namespaces/${pod.metadata.namespace}/pods`, pod))),
  );
}

async function measure(cluster, count) {
  const ripple = await Ripple.start(cluster.kubeconfig, { admit: true, config: { sweepInterval: 0 } });
  const workloads = await pLimit(8).map(Array.from({ length: count }), async () => {
    const namespace = await cluster.namespace();
    await cluster.create({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace, name: 'default' },
    });
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    const container = { envFrom: [{ configMapRef: { name: 'conf' } }] };
    return (await cluster.create(workload('StatefulSet', namespace, 'web', { container, ...TRACKED })))
      .metadata;
  });
  await untilQuiet(cluster);
  const ms = await burst(cluster, workloads);
  const bound = (await cluster.list('pods')).filter((pod) =>
    JSON.stringify(pod.spec).includes('conf-ver-1'),
  ).length;
  const { mean, within, failed } = await webhookCalls(cluster);
  await ripple.stop('SIGTERM');
  return row(
    `admit: 1,000 Pods at once of ${count} workloads; timed out or unbound`,
    `mean ${mean.toFixed(0)} ms, all within ${within} s; ${(ms / 1000).toFixed(1)} s in all`,
    `${((await burst(cluster, workloads)) / 1000).toFixed(1)} s`,
    [Math.max(failed, PODS - bound), 0],
  );
}

export async function admitLatency() {
  const rows = [];
  for (const count of [10, 1000]) rows.push(await withCluster((cluster) => measure(cluster, count)));
  return rows;
}
