import type { ResourceId } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import { ARTIFACTS, configResources } from '../kube/objects/resources.ts';
import { slipsOn } from '../kube/objects/slips.ts';
import type { Context } from '../runtime/context.ts';
import { VERSION_OF } from '../sources/versions/scheme.ts';
import { referrerResources } from '../workloads/kinds.ts';
import { EXPLICIT_REF } from '../workloads/references/explicit-refs.ts';
import { BIND_MANAGER } from './plans/hand-back.ts';

function bearsOurMark(object: KubeObject): boolean {
  const { labels, annotations, managedFields = [] } = object.metadata;
  const names = Object.keys({ ...labels, ...annotations });
  return (
    names.some((name) => name.startsWith(OUR_PREFIX) || name.startsWith(EXPLICIT_REF)) ||
    managedFields.some(({ manager }) => manager === BIND_MANAGER) ||
    slipsOn(object).length > 0
  );
}

/** The namespaces in which there is something to bind, or something that we have bound. */
export async function boundNamespaces(
  { cluster, config, allows }: Context,
  namespace?: string,
  onError?: (error: unknown) => unknown,
): Promise<string[]> {
  const found = new Set<string>();
  const collect = async (
    resource: ResourceId,
    counts: (object: KubeObject) => boolean,
    labelSelector?: string,
  ): Promise<void> => {
    for await (const object of cluster.scan(resource, { namespace, labelSelector, metadataOnly: true })) {
      if (object.metadata.namespace && counts(object)) found.add(object.metadata.namespace);
    }
  };
  // Reloader's annotations may be on the pod template, which metadata does not show.
  const mayRestart = (object: KubeObject): boolean =>
    config.compat.includes('reloader') && object.kind !== 'ServiceAccount';
  await Promise.all([
    ...configResources(config).map((resource) => collect(resource, () => true, VERSION_OF)),
    collect(ARTIFACTS, () => true),
    ...referrerResources(config).map((resource) =>
      collect(resource, (object) => bearsOurMark(object) || mayRestart(object)).catch(onError),
    ),
  ]);
  return [...found].filter(allows);
}
