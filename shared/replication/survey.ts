import type { Query } from '../cluster/cluster.ts';
import { InputError } from '../objects/input-error.ts';
import { keyOf, type Key, type ResourceId } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { annotation } from '../objects/metadata.ts';
import { configResources, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../objects/resources.ts';
import type { Context } from '../runtime/context.ts';
import { VERSION_OF } from '../versioning/scheme.ts';
import { Agenda } from './agenda.ts';
import { CLUSTER_HOME, COPY_FROM, PROBLEMS, PULLS, SOURCE } from './marks.ts';
import { FEW_NAMESPACES } from './observe.ts';
import { honoursPeers, loadPolicy } from './policy.ts';
import { orFault } from './read-annotation.ts';
import { rolesOf } from './roles.ts';
import { targetsOf } from './rule.ts';
import { storedStatus } from './status-plan.ts';
import { parseTroubles } from './trouble-list.ts';

/** Adds whatever the listed objects take part in, from their metadata and a page at a time. */
export async function addListed(
  { cluster }: Context,
  agenda: Agenda,
  resource: ResourceId,
  query: Query,
): Promise<void> {
  for await (const object of cluster.scan(resource, { ...query, metadataOnly: true }))
    agenda.object(resource, object);
}

async function* knownSources({ cluster, config }: Context): AsyncGenerator<[Key, KubeObject]> {
  for await (const source of cluster.scan(REPLICATED_CONFIG_MAPS))
    yield [keyOf(REPLICATED_CONFIG_MAPS, source.metadata), source];
  for (const resource of configResources(config))
    for await (const source of cluster.scan(resource, { labelSelector: SOURCE, metadataOnly: true }))
      yield [keyOf(resource, source.metadata), source];
}

/** The namespaces that a source's status speaks of; undefined if it does not name them all. */
function namespacesOnRecord(source: KubeObject): Set<string> | undefined {
  if (source.kind !== CLUSTER_HOME)
    return new Set(parseTroubles(annotation(source, PROBLEMS)).troubles.map(({ namespace }) => namespace));
  const { namespaces, namespacesTruncated, conflicts } = storedStatus(source);
  return namespacesTruncated
    ? undefined
    : new Set([...namespaces, ...conflicts.map(({ namespace }) => namespace)]);
}

/** Adds the sources that target these namespaces, have copies or a record there, or live there. */
export async function addNamespaces(context: Context, agenda: Agenda, names: string[]): Promise<void> {
  const { cluster, config } = context;
  if (names.length > FEW_NAMESPACES) return addLabelled(context, agenda);
  const policy = await loadPolicy(config);
  const live = await Promise.all(names.map((name) => cluster.getMetadata(keyOf(NAMESPACES, { name }))));
  for await (const [key, source] of knownSources(context)) {
    const targets = orFault(() => targetsOf(source, policy));
    const onRecord = namespacesOnRecord(source);
    for (const [index, name] of names.entries()) {
      const namespace = live[index];
      const targeted = namespace !== undefined && !(targets instanceof InputError) && targets(namespace);
      // A source follows its own Namespace's pause, which may just have ended.
      if (name === key.namespace) agenda.push(key);
      else if (targeted || onRecord?.has(name) !== false) agenda.push(key, name);
    }
  }
  const labels = honoursPeers(config.compat) ? [COPY_FROM, PULLS] : [COPY_FROM];
  const queries = names.flatMap((namespace) => labels.map((labelSelector) => ({ namespace, labelSelector })));
  await Promise.all(
    configResources(config).flatMap((resource) =>
      queries.map((query) => addListed(context, agenda, resource, query)),
    ),
  );
}

async function addLabelled(context: Context, agenda: Agenda): Promise<void> {
  for await (const [key] of knownSources(context)) agenda.push(key);
  if (!honoursPeers(context.config.compat)) return;
  for (const resource of configResources(context.config))
    await addListed(context, agenda, resource, { labelSelector: PULLS });
}

/** Adds all replication there is, or all that touches one namespace. It relies on none of our labels. */
export async function addEverything(context: Context, agenda: Agenda, namespace?: string): Promise<void> {
  for (const resource of configResources(context.config)) {
    await addListed(context, agenda, resource, { namespace });
    if (namespace) await addListed(context, agenda, resource, { labelSelector: `${COPY_FROM}=${namespace}` });
  }
  if (namespace) return addNamespaces(context, agenda, [namespace]);
  for (const { metadata } of await context.cluster.listMetadata(REPLICATED_CONFIG_MAPS))
    agenda.push(keyOf(REPLICATED_CONFIG_MAPS, metadata));
}

/** A new source or pull has none of our labels yet, so a look at one namespace would miss it. */
async function addUnlabelled({ cluster, config }: Context, agenda: Agenda, namespace: string): Promise<void> {
  const query = { labelSelector: `!${SOURCE},!${COPY_FROM},!${VERSION_OF}`, metadataOnly: true };
  for (const resource of configResources(config)) {
    for await (const object of cluster.scan(resource, query)) {
      const { pushes, pulls } = rolesOf(object, config.compat);
      if (pulls) agenda.object(resource, object);
      else if (pushes) agenda.push(keyOf(resource, object.metadata), namespace);
    }
  }
}

/** Every source, orphaned copy and pull: the subjects for `pushing` and `pulling`. */
export async function surveyReplication(context: Context, namespace?: string): Promise<Agenda> {
  const agenda = new Agenda(context);
  if (namespace) await addUnlabelled(context, agenda, namespace);
  await addEverything(context, agenda, namespace);
  return agenda;
}
