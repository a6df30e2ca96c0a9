import { honoursPeers } from '../../compat/replicators.ts';
import type { Query } from '../../kube/client/cluster.ts';
import { FEW_NAMESPACES } from '../../kube/client/read-many.ts';
import { type Key, keyOf, type ResourceId } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, COPY_FROM } from '../../kube/objects/metadata.ts';
import { NAMESPACES, REPLICATED_CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import { CLUSTER_HOME, PROBLEMS, PULLS, SOURCE } from '../marks.ts';
import { storedStatus } from '../plans/source-status.ts';
import { copiedResources } from '../policy.ts';
import { parseProblems } from '../problems.ts';
import { rolesOf, targetsOf } from '../rule.ts';
import { WorkList } from './work-list.ts';

/** Adds whatever the listed objects take part in, from their metadata and a page at a time. */
export async function addListed(
  { cluster }: Context,
  work: WorkList,
  resource: ResourceId,
  query: Query,
): Promise<void> {
  for await (const object of cluster.scan(resource, { ...query, metadataOnly: true }))
    work.object(resource, object);
}

export async function* knownSources({ cluster, config }: Context): AsyncGenerator<[Key, KubeObject]> {
  for await (const source of cluster.scan(REPLICATED_CONFIG_MAPS))
    yield [keyOf(REPLICATED_CONFIG_MAPS, source.metadata), source];
  for (const resource of copiedResources(config))
    for await (const source of cluster.scan(resource, { labelSelector: SOURCE, metadataOnly: true }))
      yield [keyOf(resource, source.metadata), source];
}

/** The namespaces that a source's status speaks of; undefined if it does not name them all. */
function namespacesOnRecord(source: KubeObject): Set<string> | undefined {
  if (source.kind !== CLUSTER_HOME)
    return new Set(parseProblems(annotation(source, PROBLEMS)).problems.map(({ namespace }) => namespace));
  const { namespaces, namespacesTruncated, conflicts } = storedStatus(source);
  return namespacesTruncated
    ? undefined
    : new Set([...namespaces, ...conflicts.map(({ namespace }) => namespace)]);
}

/** Adds the sources that target these namespaces, have copies or a record there, or live there. */
export async function addNamespaces(context: Context, work: WorkList, names: string[]): Promise<void> {
  const { cluster, config } = context;
  if (names.length > FEW_NAMESPACES) return addLabelled(context, work);

  const live = await Promise.all(names.map((name) => cluster.getMetadata(keyOf(NAMESPACES, { name }))));
  for await (const [key, source] of knownSources(context)) {
    const targets = orFault(() => targetsOf(source, config.compat));
    const onRecord = namespacesOnRecord(source);
    for (const [index, name] of names.entries()) {
      const namespace = live[index];
      const targeted = namespace !== undefined && !(targets instanceof InputError) && targets(namespace);
      // A source follows its own Namespace's pause, which may just have ended.
      if (name === key.namespace) work.source(key, source);
      else if (targeted || onRecord?.has(name) !== false) work.push(key, name);
    }
  }
  const labels = honoursPeers(config.compat) ? [COPY_FROM, PULLS] : [COPY_FROM];
  const queries = names.flatMap((namespace) => labels.map((labelSelector) => ({ namespace, labelSelector })));
  await Promise.all(
    copiedResources(config).flatMap((resource) =>
      queries.map((query) => addListed(context, work, resource, query)),
    ),
  );
}

async function addLabelled(context: Context, work: WorkList): Promise<void> {
  for await (const [key, source] of knownSources(context)) work.source(key, source);
  if (!honoursPeers(context.config.compat)) return;
  for (const resource of copiedResources(context.config))
    await addListed(context, work, resource, { labelSelector: PULLS });
}

/** Adds all replication there is, or all that touches one namespace. It relies on none of our labels. */
export async function addEverything(context: Context, work: WorkList, namespace?: string): Promise<void> {
  for (const resource of copiedResources(context.config)) {
    await addListed(context, work, resource, { namespace });
    if (namespace) await addListed(context, work, resource, { labelSelector: `${COPY_FROM}=${namespace}` });
  }
  if (namespace) return addNamespaces(context, work, [namespace]);
  for (const source of await context.cluster.listMetadata(REPLICATED_CONFIG_MAPS))
    work.source(keyOf(REPLICATED_CONFIG_MAPS, source.metadata), source);
}

/** A new source or pull has none of our labels yet, so a list of one namespace would miss it. */
async function addUnlabelled({ cluster, config }: Context, work: WorkList, namespace: string): Promise<void> {
  const query = { labelSelector: `!${SOURCE},!${COPY_FROM},!${VERSION_OF}`, metadataOnly: true };
  for (const resource of copiedResources(config)) {
    for await (const object of cluster.scan(resource, query)) {
      const { pushes, pulls } = rolesOf(object, config.compat);
      if (pulls) work.object(resource, object);
      else if (pushes) work.push(keyOf(resource, object.metadata), namespace);
    }
  }
}

/** Every source, orphaned copy and pull: the subjects for `pushing` and `pulling`. */
export async function surveyReplication(context: Context, namespace?: string): Promise<WorkList> {
  const work = new WorkList(context);
  if (namespace) await addUnlabelled(context, work, namespace);
  await addEverything(context, work, namespace);
  return work;
}
