import { ACCEPT_IMAGES_FROM } from '../../shared/copies/artifact-copy-plan.ts';
import type { Change } from '../../shared/events/change.ts';
import { authoredState, whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { keyOf, sameResource, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { annotation, isPaused } from '../../shared/kube/objects/metadata.ts';
import { ARTIFACTS, NAMESPACES, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { EventFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { lookUpCondition, readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { isLookedUp } from '../../shared/sources/artifacts/look-up-plan.ts';
import { statusTask } from '../../shared/sources/artifacts/observe.ts';
import { WORKLOADS } from '../../shared/workloads/kinds.ts';
import { copiesTask, copyTasksFor, mayAcceptImages, sourcesAmong } from './copies.ts';
import { pushCommands } from './pushes.ts';
import { followTask, keelIfHonoured, lookUpTask } from './tasks.ts';

function workloadFingerprint({ metadata: { generation, labels, annotations = {} } }: KubeObject): string {
  return digest([
    generation,
    labels,
    Object.entries(annotations).filter(([name]) => name.startsWith('keel.')),
  ]);
}

function predicatesOf(config: Config): Predicate[] {
  const namespaceFingerprint = (namespace: KubeObject): string | undefined => {
    if (isPaused(namespace)) return 'paused';
    const facts = [namespace.metadata.labels, annotation(namespace, ACCEPT_IMAGES_FROM)];
    return mayAcceptImages(config, namespace) ? digest(facts) : undefined;
  };
  // It only grows. The first Artifact of a namespace brings a look of its own.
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
    whenChanged(NAMESPACES, namespaceFingerprint),
    whenChanged(STAGED_ROLLOUTS, authoredState),
    ...WORKLOADS.map(inWorkloads),
  ];
}

function matters(change: Change): boolean {
  if (sameResource(change, ARTIFACTS)) return true;
  return !change.subresource && [NAMESPACES, ...WORKLOADS].some((resource) => sameResource(change, resource));
}

async function sweep(context: Context, only?: string): Promise<Task[]> {
  const { cluster, config, allows } = context;
  const tasks = (await (await keelIfHonoured(config))?.keelSweep(context, only)) ?? [];
  for await (const object of cluster.scan(ARTIFACTS, { namespace: only })) {
    const { namespace = '' } = object.metadata;
    if (!allows(namespace)) continue;
    tasks.push({ ...statusTask(namespace), id: `namespaces/${namespace}` });
    tasks.push(...sourcesAmong(context, [object]).map(copiesTask));
    if (isLookedUp(readArtifact(object), config.registryHosts) || lookUpCondition(object))
      tasks.push(lookUpTask(keyOf(ARTIFACTS, object.metadata)));
  }
  return [...new Map(tasks.map((task) => [task.id, task])).values()];
}

async function tasksFor(context: Context, changes: Change[]): Promise<Task[]> {
  const keel = await keelIfHonoured(context.config);
  const tasks = changes.filter(matters).map(async (change): Promise<Task[]> => {
    const { name } = change;
    const namespace = sameResource(change, NAMESPACES) ? name : change.namespace;
    const isArtifact = sameResource(change, ARTIFACTS);
    if (namespace === undefined || (isArtifact && name === undefined))
      return (await sweep(context, namespace)).map((task) => ({ ...task, id: `unnamed/${task.id}` }));
    return [
      followTask(namespace),
      ...(keel ? [keel.keelTask(namespace)] : []),
      ...(isArtifact && name ? [lookUpTask(keyOf(ARTIFACTS, { namespace, name }))] : []),
    ];
  });
  return (await Promise.all([...tasks, copyTasksFor(context, changes)])).flat();
}

export function create(config: Config): EventFunction {
  const predicates = predicatesOf(config);
  return { commands: pushCommands, controller: { predicates, parallelDeliveries: 1, tasksFor, sweep } };
}
