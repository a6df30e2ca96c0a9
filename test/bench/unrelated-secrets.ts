import assert from 'node:assert/strict';
import { Daemon } from '../../infra/local/process.ts';
import { cleanEnv, CLI, scratchFile } from '../support/commands.ts';
import { inParallel } from '../support/crowds.ts';
import { deployment, encoded, secret, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import {
  bareClient,
  medianOf,
  peakMemory,
  requestCount,
  row,
  untilQuiet,
  WATCHES,
  withCluster,
} from './measure.ts';

let edits = 0;

/** One event for each step of an edit's way. Sent by hand, since how the forwarder batches depends on timing. */
async function requestsPerEdit(cluster, ripple, shop) {
  await cluster.patch('secrets', 'default', 'login', { data: encoded({ password: String(++edits) }) });
  const before = await requestCount(cluster);
  for (const [to, namespace] of [
    ['replicate', 'default'],
    ['replicate', shop],
    ['version', 'default'],
    ['version', shop],
    ['bind', shop],
    ['requeue', shop],
  ]) {
    assert.ok((await ripple.changed(to, 'secrets', { namespace, name: 'login' })).status < 300);
  }
  await ripple.changed('replicate', 'namespaces', { name: shop });
  return (await requestCount(cluster)) - before;
}

async function forwarderMemory(cluster, url, watches) {
  const flags = [
    '--port=0',
    `--deliver-to=${url}/{function}`,
    ...(watches ? [`--watches=${scratchFile('watches.yaml', watches)}`] : []),
  ];
  const forwarder = new Daemon(process.execPath, [CLI, 'forward', ...flags], {
    env: cleanEnv({ KUBECONFIG: cluster.kubeconfig }),
  });
  let log = '';
  forwarder.child.stderr.on('data', (chunk) => (log += chunk));
  await forwarder.ready(() => log.includes('"url"'));
  await forwarder.ready(async () => (await fetch(`${/"url":"([^"]+)"/.exec(log)[1]}/readyz`)).ok);
  await untilQuiet(cluster);
  const memory = peakMemory(forwarder.child.pid);
  await forwarder.stop();
  return memory;
}

export function unrelatedSecrets() {
  return withCluster(async (cluster) => {
    const shop = await cluster.namespace('shop', {
      annotations: { 'kube-ripple.dev/accept-from': 'default' },
    });
    await cluster.create(
      secret('default', 'login', {}, { ...VERSIONED, 'kube-ripple.dev/replicate-to': shop }),
    );
    await cluster.create(
      deployment(shop, 'web', [], { container: { envFrom: [{ secretRef: { name: 'login' } }] } }),
    );
    const ripple = await Ripple.start(cluster.kubeconfig, { forward: false, watches: WATCHES });
    try {
      await ripple.sweep();
      const without = await medianOf(() => requestsPerEdit(cluster, ripple, shop), { runs: 5 });
      // In the very namespaces of the source and the workload.
      const send = bareClient(cluster);
      const values = { filler: 'x'.repeat(10_240) };
      await inParallel(20_000, (index) =>
        send(
          'POST',
          `/api/v1/namespaces/${index % 2 ? shop : 'default'}/secrets`,
          secret(undefined, `unrelated-${index}`, values),
        ),
      );
      const requests = await medianOf(() => requestsPerEdit(cluster, ripple, shop), { runs: 5, warmUps: 0 });
      const memories = [
        await forwarderMemory(cluster, ripple.url),
        await forwarderMemory(cluster, ripple.url, WATCHES),
      ];
      return [
        row('requests for one edit beside 20,000 Secrets', requests, without, [requests, without]),
        row('forwarder memory there', `${Math.round(memories[0])} MB`, '', [memories[0], 150, ' MB']),
        row('the same with a watches.yaml', `${Math.round(memories[1])} MB`, '', [memories[1], 150, ' MB']),
      ];
    } finally {
      await ripple.stop();
    }
  });
}
