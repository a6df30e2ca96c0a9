export const RCM = 'replicatedconfigmaps.repl.k8s.isenberg.us';
export const TO = 'kube-ripple.dev/replicate-to';
export const MATCHING = 'kube-ripple.dev/replicate-to-matching';
export const KEYS = 'kube-ripple.dev/replicate-keys';
export const LABELS = 'kube-ripple.dev/replicate-labels';
export const ACCEPT = 'kube-ripple.dev/accept-from';
export const PROBLEMS = 'kube-ripple.dev/replication-problems';

export function replicatedConfigMap(name, spec, annotations = undefined) {
  return {
    apiVersion: 'repl.k8s.isenberg.us/v1',
    kind: 'ReplicatedConfigMap',
    metadata: { name, annotations },
    spec,
  };
}

export function withLabels(object, labels) {
  return { ...object, metadata: { ...object.metadata, labels } };
}

/** Shorthands for replication tests. Readers return functions, for `expect.poll`. */
export function replicationOn(cluster) {
  return {
    /** A new namespace for sources, then `count` that accept copies from it and have the label `hub=<it>`. */
    async hubAnd(count) {
      const hub = await cluster.namespace('hub');
      const metadata = { labels: { hub }, annotations: { [ACCEPT]: hub } };
      const receivers = await Promise.all(
        Array.from({ length: count }, () => cluster.namespace(`${hub}-to`, metadata)),
      );
      return [hub, ...receivers.sort()];
    },
    dataOf: (resource, namespace, name) => async () => (await cluster.get(resource, namespace, name))?.data,
    problemsOf: (resource, namespace, name) => async () =>
      (await cluster.get(resource, namespace, name)).metadata.annotations?.[PROBLEMS],
    warningsOf: (namespace, name) => async () =>
      (await cluster.events(namespace, name, 'Warning')).map(
        ({ reason, message }) => `${reason}: ${message}`,
      ),
    annotate: (resource, ...rest) =>
      cluster.patch(resource, ...rest.slice(0, -1), { metadata: { annotations: rest.at(-1) } }),
  };
}
