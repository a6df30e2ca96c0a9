// A hub whose source is staged over a few shops, each with a Deployment that reads it.
import { setTimeout as sleep } from 'node:timers/promises';
import { configMap, encoded, secret, workload } from './objects.ts';

export const ROLLOUT = 'kube-ripple.dev/rollout';
export const RECORDS = 'stagedrollouts.kube-ripple.dev';

export const rolloutPolicy = (name, spec) => ({
  apiVersion: 'kube-ripple.dev/v1',
  kind: 'RolloutPolicy',
  metadata: { name },
  spec,
});

/** `labels(index)` are a shop's; `workloads(namespace, index)` its workloads. Resolves when all have the first content. */
export async function fleet(
  cluster,
  {
    count = 3,
    policy = {},
    kind = 'ConfigMap',
    data = { mode: 'one' },
    annotations = {},
    labels = () => ({}),
    workloads,
    copiesFirst = false,
  } = {},
) {
  const hub = await cluster.namespace('hub');
  const shops = Array.from({ length: count }, (_, index) => `${hub}-${String(index).padStart(3, '0')}`);
  const resource = `${kind.toLowerCase()}s`;
  const reading = {
    container: { envFrom: [{ [kind === 'Secret' ? 'secretRef' : 'configMapRef']: { name: 'conf' } }] },
  };
  const addShop = (name, index = 0) =>
    cluster.create({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name, labels: labels(index), annotations: { 'kube-ripple.dev/accept-from': hub } },
    });
  if (typeof policy === 'object')
    await cluster.create(rolloutPolicy(hub, { stages: [{ name: 'all', batches: [1, '100%'] }], ...policy }));
  await Promise.all(shops.map(addShop));
  const staging = policy === false ? {} : { [ROLLOUT]: typeof policy === 'object' ? hub : policy };
  const marks = { 'kube-ripple.dev/replicate-to': `${hub}-*`, ...staging, ...annotations };
  await cluster.create((kind === 'Secret' ? secret : configMap)(hub, 'conf', data, marks));
  // A Pod that starts before its copy is there fails for a moment, and a wait for healthy Pods would end with that.
  if (copiesFirst)
    for (const shop of shops) while (!(await cluster.get(resource, shop, 'conf'))) await sleep(50);
  const made = shops.flatMap(
    (shop, index) => workloads?.(shop, index) ?? workload('Deployment', shop, 'web', reading),
  );
  await Promise.all(made.map((object) => cluster.create(object)));
  const record = () => cluster.get(RECORDS, hub, `${kind.toLowerCase()}-conf`);
  const rig = {
    hub,
    shops,
    addShop,
    record,
    remove: () => cluster.delete(resource, hub, 'conf'),
    edit: (values) =>
      cluster.patch(resource, hub, 'conf', { data: kind === 'Secret' ? encoded(values) : values }),
    command: (verb, flags = '') => cluster.cli(`${verb} ${kind}/conf -n ${hub} ${flags}`.trim()),
    /** The `mode` of each shop's copy. */
    async copies() {
      const copies = await Promise.all(shops.map((shop) => cluster.get(resource, shop, 'conf')));
      return copies.map((copy) => (kind === 'Secret' && copy ? atob(copy.data.mode) : copy?.data.mode));
    },
    /** `Waiting AwaitingApproval`, once the status is about the record as it is. */
    async phase() {
      const { metadata, status } = (await record()) ?? {};
      return status && status.observedGeneration === metadata.generation
        ? `${status.phase} ${status.reason}`
        : undefined;
    },
    /** The shops in which a Pod has started with this mode, in order. */
    startsWith: (mode) => [
      ...new Set(
        cluster.node.starts
          .filter(({ namespace, config }) => namespace.startsWith(hub) && config.mode === mode)
          .map(({ namespace }) => namespace),
      ),
    ],
    settled: () => cluster.cli(`status ${kind}/conf -n ${hub} --wait --healthy --timeout 2m`),
  };
  return rig;
}

/** Resolves when the API server goes by it. */
export async function fillQuota(cluster, namespace) {
  await cluster.apply([
    {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { namespace, name: 'few' },
      spec: { hard: { pods: '1' } },
    },
  ]);
  while (!(await cluster.get('resourcequotas', namespace, 'few')).status?.hard) await sleep(50);
}
