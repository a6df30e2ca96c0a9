// Namespaces with many of something, for what cost may and may not follow.
import { configMap, deployment, VERSIONED, workload } from './objects.ts';

export const inParallel = (count, work) => {
  let next = 0;
  return Promise.all(
    Array.from({ length: 16 }, async () => {
      while (next < count) await work(next++);
    }),
  );
};

export const createAll = (cluster, count, make) => inParallel(count, (index) => cluster.create(make(index)));

export const createSources = (cluster, namespace, count, annotations = VERSIONED) =>
  createAll(cluster, count, (index) =>
    configMap(namespace, `conf-${index}`, { value: 'first' }, annotations),
  );

/** The name of the first ConfigMap that a Deployment reads. */
export const boundTo = (object) => object.spec.template.spec.containers[0].envFrom[0].configMapRef.name;

/** A new namespace with `conf-N` and a Deployment `web-N` that reads it. */
export async function pairs(cluster, count) {
  const namespace = await cluster.namespace('pairs');
  await createSources(cluster, namespace, count);
  await createAll(cluster, count, (index) => deployment(namespace, `web-${index}`, [`conf-${index}`]));
  return namespace;
}

/** A versioned `conf` in a new hub, for `count` new namespaces that each have a Deployment `web` that reads it. */
export async function hubAndTeams(cluster, count) {
  const hub = await cluster.namespace('hub');
  const teams = [];
  await inParallel(count, async () => {
    const team = await cluster.namespace(`${hub}-team`, {
      annotations: { 'kube-ripple.dev/accept-from': hub },
    });
    await cluster.create(deployment(team, 'web', ['conf']));
    teams.push(team);
  });
  const annotations = { ...VERSIONED, 'kube-ripple.dev/replicate-to': `${hub}-team-*` };
  await cluster.create(configMap(hub, 'conf', { value: 'first' }, annotations));
  return { hub, teams };
}

/** Pods that keep `conf-N-ver-1` in use. Without controllers, their ServiceAccount must be made too. */
export async function podsOnFirstVersions(cluster, namespace, count, sources) {
  await cluster.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name: 'pods' } });
  await createAll(cluster, count, (index) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace, name: `pod-${index}` },
    spec: {
      ...deployment(namespace, 'web', [`conf-${index % sources}-ver-1`]).spec.template.spec,
      serviceAccountName: 'pods',
    },
  }));
}

/** A Deployment with `count` variables, each from the key `value` of one of `conf-0` to `conf-19`. */
export function wideWorkload(namespace, name, count) {
  const env = Array.from({ length: count }, (_, index) => ({
    name: `V${index}`,
    valueFrom: { configMapKeyRef: { name: `conf-${index % 20}`, key: 'value' } },
  }));
  return workload('Deployment', namespace, name, { container: { env } });
}
