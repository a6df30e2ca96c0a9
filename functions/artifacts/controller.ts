import { keelNamespaces } from '../../shared/compat/keel/look-up.ts';
import type { Change } from '../../shared/events/change.ts';
import { namespaceStops, whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { keyOf, sameResource, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { ARTIFACTS, NAMESPACES } from '../../shared/kube/objects/resources.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { lookUpCondition, readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { isLookedUp } from '../../shared/sources/artifacts/look-up-plan.ts';
import { statusTask } from '../../shared/sources/artifacts/observe.ts';
import { WORKLOADS } from '../../shared/workloads/kinds.ts';
import { pushCommands } from './pushes.ts';
import { followTask, keelTask, lookUpTask } from './tasks.ts';

function workloadFingerprint({ metadata: { generation, labels, annotations = {} } }: KubeObject): string {
  return digest([
    generation,
    labels,
    Object.entries(annotations).filter(([name]) => name.startsWith('keel.')),
  ]);
}

function predicatesOf(config: Config): Predicate[] {
  // It only grows. The first Artifact of a namespace brings a reconcile of its own.
  const withArtifacts = new Set<string | undefined>();
  const inWorkloads = (resource: ResourceId): Predicate<{ namespace?: string; fingerprint: string }> => ({
    resource,
    remember: (object) => ({
      namespace: object.metadata.namespace,
      fingerprint: workloadFingerprint(object),
    }),
    notice(verb, before, after) {
      const isFollowed = config.compat.includes('keel') || withArtifacts.has(after?.namespace);
      const isNews = verb === 'delete' || before?.fingerprint !== after?.fingerprint;
      return isFollowed && isNews ? { module: 'artifacts' } : undefined;
    },
  });
  return [
    whenChanged(ARTIFACTS, ({ metadata }) => {
      withArtifacts.add(metadata.namespace);
      return metadata.resourceVersion;
    }),
    namespaceStops,
    ...WORKLOADS.map(inWorkloads),
  ];
}

function matters(change: Change): boolean {
  if (sameResource(change, ARTIFACTS)) return true;
  return !change.subresource && [NAMESPACES, ...WORKLOADS].some((resource) => sameResource(change, resource));
}

async function sweep(context: Context, only?: string): Promise<Task[]> {
  const { cluster, config, allows } = context;
  const tasks = (await keelNamespaces(context, { namespace: only })).map(keelTask);
  for await (const object of cluster.scan(ARTIFACTS, { namespace: only })) {
    const { namespace = '' } = object.metadata;
    if (!allows(namespace)) continue;
    tasks.push({ ...statusTask(namespace), id: `namespaces/${namespace}` });

    if (isLookedUp(readArtifact(object), config.registryHosts) || lookUpCondition(object))
      tasks.push(lookUpTask(keyOf(ARTIFACTS, object.metadata)));
  }
  return [...new Map(tasks.map((task) => [task.id, task])).values()];
}

async function tasksFor(context: Context, changes: Change[]): Promise<Task[]> {
  const tasks = changes.filter(matters).map(async (change): Promise<Task[]> => {
    const { name } = change;
    const namespace = sameResource(change, NAMESPACES) ? name : change.namespace;
    const isArtifact = sameResource(change, ARTIFACTS);
    if (namespace === undefined || (isArtifact && name === undefined))
      return (await sweep(context, namespace)).map((task) => ({ ...task, id: `unnamed/${task.id}` }));
    return [
      followTask(namespace),
      ...(context.config.compat.includes('keel') ? [keelTask(namespace)] : []),
      ...(isArtifact && name ? [lookUpTask(keyOf(ARTIFACTS, { namespace, name }))] : []),
    ];
  });
  return (await Promise.all(tasks)).flat();
}

export function create(config: Config): EventFunction {
  const predicates = (): Predicate[] => predicatesOf(config);
  return { commands: pushCommands, controller: { predicates, parallelDeliveries: 1, tasksFor, sweep } };
}
