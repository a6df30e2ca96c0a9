import { keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { ARTIFACTS, NAMESPACES } from '../../kube/objects/resources.ts';
import { reconcileTask, type Concern } from '../../runtime/loop/reconcile.ts';
import type { Task } from '../../runtime/loop/task.ts';
import { WORKLOADS } from '../../workloads/kinds.ts';
import { imageReferences } from '../../workloads/references/references.ts';
import { isImageOf, readArtifact, type Artifact } from './artifact.ts';
import { claimsOn } from './claims.ts';
import type { ObservedArtifacts, WorkloadImages } from './reference-plan.ts';
import { planArtifacts } from './status-plan.ts';

function imagesOf(object: KubeObject, artifacts: Artifact[]): WorkloadImages {
  const images = imageReferences(object).map(({ value }) => value);
  const claims = claimsOn(object, artifacts);
  const unclaimed = artifacts.flatMap((artifact): [string, string[]][] => {
    const fields = claims.find((claim) => claim.artifact === artifact)?.fields ?? [];
    const left = images.filter(
      (image) => isImageOf(artifact.repository, image) && !fields.some(({ value }) => value === image),
    );
    return left.length > 0 ? [[artifact.object.metadata.name, left]] : [];
  });
  return { name: `${object.kind}/${object.metadata.name}`, images, unclaimed: new Map(unclaimed) };
}

async function imagesIn(
  objects: AsyncIterable<KubeObject>,
  artifacts: Artifact[],
): Promise<WorkloadImages[]> {
  const workloads: WorkloadImages[] = [];
  for await (const object of objects) workloads.push(imagesOf(object, artifacts));
  return workloads;
}

/** The status of the Artifacts of one namespace. Where there are none, it costs one request. */
export const artifactStatus: Concern<ObservedArtifacts, string> = {
  keyOf: (name) => keyOf(NAMESPACES, { name }),
  async observe({ cluster, config }, name) {
    const artifacts = (await cluster.list(ARTIFACTS, { namespace: name })).map(readArtifact);
    const facts = { artifacts, historyLimit: config.artifactHistory, now: Date.now() };
    if (artifacts.length === 0) return { ...facts, workloads: [] };
    const [namespace, workloads] = await Promise.all([
      cluster.getMetadata(keyOf(NAMESPACES, { name })),
      Promise.all(
        WORKLOADS.map((resource) => imagesIn(cluster.scan(resource, { namespace: name }), artifacts)),
      ),
    ]);
    return { ...facts, namespace, workloads: workloads.flat() };
  },
  plan: planArtifacts,
  name: 'artifacts',
};

export function statusTask(namespace: string): Task {
  return reconcileTask(`artifacts/${namespace}`, artifactStatus, namespace);
}
