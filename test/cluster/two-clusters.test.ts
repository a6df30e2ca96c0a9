import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { createFunctions, loadConfig } from '../../functions/catalog.ts';
import { Invoker } from '../../functions/invoker.ts';
import { Forwarder } from '../../infra/forwarder/forwarder.ts';
import { close, listen, routeToFunctions } from '../../infra/server/router.ts';
import { createRuntime } from '../../shared/runtime/context.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { controllersAmong } from '../../shared/runtime/module.ts';
import { toRolloutRecord } from '../../shared/sources/stages/record.ts';
import { artifact } from '../support/artifacts.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const planes = [useCluster({ controllers: false }), useCluster({ controllers: false })];
const config = loadConfig({
  env: {},
  flags: { settle: '50ms', logLevel: 'error', trustedSources: ['hub'], trustedImageSources: ['hub'] },
});

/** Serves these very functions for one cluster, fed by a forwarder of its own. */
async function serveFor({ kubeconfig }, functions) {
  const runtime = createRuntime(config, { kubeconfig });
  const invokers = [...functions].map(([name, definition]) => new Invoker(runtime, name, definition));
  const server = createServer(
    routeToFunctions(invokers, (_, response) => response.end(), { log: runtime.log, onAnswer() {} }),
  );
  const port = await listen(server, '127.0.0.1', 0);
  const forwarder = new Forwarder(
    runtime,
    controllersAmong(functions),
    `http://127.0.0.1:${port}/{function}`,
  );
  await forwarder.start();
  onTestFinished(() => forwarder.stop().then(() => close(server)));
  return invokers;
}

test('the same functions serve two clusters in one process, and nothing crosses over', async () => {
  const functions = await createFunctions({ config, log: createLog(config) }, [
    'replicate',
    'version',
    'rollout',
    'bind',
  ]);
  const served = await Promise.all(planes.map((cluster) => serveFor(cluster, functions)));
  const to = { 'kube-ripple.dev/replicate-to': 'shop-*' };
  // Enough namespaces for reads to be batched, and every name is the same in both.
  const shops = Array.from({ length: 20 }, (_, index) => `shop-${index}`);
  const both = (work) => Promise.all(planes.map((cluster, index) => work(cluster, ['east', 'west'][index])));
  await both(async (cluster, side) => {
    for (const name of ['hub', ...shops])
      await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    for (const shop of shops) await cluster.create(deployment(shop, 'web', ['conf']));
    await cluster.create(configMap('hub', 'conf', { side }, { ...to, ...VERSIONED }));
    await cluster.create(
      artifact('hub', 'app', { name: 'example.com/app', reference: `example.com/app:${side}` }, to),
    );
  });
  const running = () =>
    both(async (cluster) => {
      const lines = (await cluster.list('deployments.apps')).map(async (web) => {
        const [version] = configOf(web);
        const { data } = (await cluster.get('configmaps', web.metadata.namespace, version)) ?? {};
        return `${podSpec(web).containers[0].image} ${version} ${data?.side}`;
      });
      return [...new Set(await Promise.all(lines))];
    });
  await expect
    .poll(running)
    .toEqual([['example.com/app:east conf-ver-1 east'], ['example.com/app:west conf-ver-1 west']]);

  const [east, west] = planes;
  await east.cli('pause --all');
  await both((cluster, side) =>
    cluster.patch('configmaps', 'hub', 'conf', { data: { side: `${side} again` } }),
  );
  await expect
    .poll(running)
    .toEqual([['example.com/app:east conf-ver-1 east'], ['example.com/app:west conf-ver-2 west again']]);
  const paused = () =>
    served.map(([replicate]) => replicate.reporter.entries().some(({ reason }) => reason === 'Paused'));
  await expect.poll(paused).toEqual([true, false]);
  await west.cli('pause --all');
  await east.cli('resume --all');
  await expect
    .poll(running)
    .toEqual([
      ['example.com/app:east conf-ver-2 east again'],
      ['example.com/app:west conf-ver-2 west again'],
    ]);
});

test('the API server stores a record of several sources whole', async () => {
  const stable = {
    sources: {
      'ConfigMap/conf': { version: 'conf-ver-1', keys: 'a' },
      'Artifact/web': { image: 'web:1', sequence: 1 },
    },
  };
  const metadata = { namespace: 'default', name: 'shop' };
  const stored = await planes[0].create({
    apiVersion: 'kube-ripple.dev/v1',
    kind: 'StagedRollout',
    metadata,
    spec: { stable },
  });
  expect([stored.spec, toRolloutRecord(stored).spec.stable]).toEqual([{ stable }, stable]);
});
