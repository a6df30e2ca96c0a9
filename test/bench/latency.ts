import { setTimeout as sleep } from 'node:timers/promises';
import { watch } from '../../shared/kube/client/watch.ts';
import { CONFIG_MAPS, DEPLOYMENTS } from '../../shared/kube/objects/resources.ts';
import { configOf } from '../support/bindings.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { bareClient, medianOf, row, timed, withCluster, withRipple } from './measure.ts';

const KEPT = 5;
const SAMPLES = { runs: 31, warmUps: 20 };

async function startWatch(cluster, resource, resourceVersion, onChange) {
  const stop = new AbortController();
  await new Promise((onOpen, reject) => {
    const options = {
      resourceVersion,
      timeoutMs: 600_000,
      signal: stop.signal,
      onOpen,
      onProgress() {},
      onChange: (_, object) => onChange(object),
    };
    watch(cluster.live.transport, resource, options).catch(reject);
  });
  return () => stop.abort();
}

/** From sending the edit until a watch shows the Deployment with a new name. */
async function editToRepoint(cluster, namespace) {
  let edits = 0;
  let onRepoint;
  const web = await cluster.patch('deployments.apps', namespace, 'web', {
    metadata: { labels: { measured: 'yes' } },
  });
  let [named] = configOf(web);
  const stop = await startWatch(cluster, DEPLOYMENTS, web.metadata.resourceVersion, (object) => {
    if (configOf(object)[0] !== named) onRepoint();
    [named] = configOf(object);
  });
  const measure = async () => {
    // As pruning would once grace had passed, so that a family has its usual size.
    await cluster.delete('configmaps', namespace, `conf-ver-${edits - KEPT}`).catch(() => {});
    // Each edit meets an idle system.
    await sleep(300);
    return timed(() =>
      Promise.all([
        new Promise((resolve) => (onRepoint = resolve)),
        cluster.patch('configmaps', namespace, 'conf', { data: { edit: String(++edits) } }),
      ]),
    );
  };
  return medianOf(measure, SAMPLES).finally(stop);
}

async function bareScript(cluster) {
  const namespace = await cluster.namespace();
  const send = bareClient(cluster);
  await cluster.create(deployment(namespace, 'web', ['conf']));
  const { metadata } = await cluster.create(configMap(namespace, 'conf'));
  const stop = await startWatch(
    cluster,
    CONFIG_MAPS,
    metadata.resourceVersion,
    async ({ metadata: { name }, data }) => {
      if (name !== 'conf') return;
      const value = `conf-ver-${data.edit}`;
      await send('POST', `/api/v1/namespaces/${namespace}/configmaps`, configMap(namespace, value, data));
      const path = '/spec/template/spec/containers/0/envFrom/0/configMapRef/name';
      await send(
        'PATCH',
        `/apis/apps/v1/namespaces/${namespace}/deployments/web`,
        [{ op: 'replace', path, value }],
        'application/json-patch+json',
      );
    },
  );
  return editToRepoint(cluster, namespace).finally(stop);
}

export function latency() {
  return withCluster(async (cluster) => {
    const bare = await bareScript(cluster);
    const namespace = await cluster.namespace();
    await cluster.create(deployment(namespace, 'web', ['conf']));
    await cluster.create(configMap(namespace, 'conf', {}, VERSIONED));
    const ms = await withRipple(cluster, () => editToRepoint(cluster, namespace));
    return [
      row('edit to re-pointed Deployment', `${ms.toFixed(1)} ms`, `${bare.toFixed(1)} ms`, [
        ms / bare,
        3.5,
        'x',
      ]),
    ];
  });
}
