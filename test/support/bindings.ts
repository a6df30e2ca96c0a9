// What tests ask of a bound workload.

export const podSpec = (object) => (object.spec.jobTemplate ?? object).spec.template.spec;

/** The ConfigMaps that the first container reads whole. */
export const configOf = (object) =>
  podSpec(object).containers[0].envFrom.map(({ configMapRef }) => configMapRef.name);

/** Whether bind still owns a field of the pod's spec, on which an apply would conflict. */
export const holdsFields = (object) =>
  /f:(containers|volumes|imagePullSecrets)/.test(
    JSON.stringify(object.metadata.managedFields.filter(({ manager }) => manager === 'kube-ripple-bind')),
  );

/** The Deployment's ReplicaSets, once its controller has seen its latest generation. */
export async function replicaSetsOf(cluster, namespace, name) {
  for (;;) {
    const { metadata, status } = await cluster.get('deployments.apps', namespace, name);
    if (status.observedGeneration === metadata.generation)
      return cluster.list('replicasets.apps', namespace, `app=${name}`);
  }
}
