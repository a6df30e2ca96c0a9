import { statusTask } from '../../shared/artifacts/concerns.ts';
import { WORKLOADS } from '../../shared/binding/referrers.ts';
import type { Change } from '../../shared/events/change.ts';
import { whenChanged } from '../../shared/events/interest.ts';
import { sameResource } from '../../shared/objects/key.ts';
import { isPaused } from '../../shared/objects/metadata.ts';
import { ARTIFACTS, NAMESPACES } from '../../shared/objects/resources.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { Follower } from '../../shared/runtime/ripple-function.ts';
import type { Task } from '../../shared/runtime/task.ts';

const interests = [
  whenChanged(ARTIFACTS, ({ metadata }) => metadata.resourceVersion),
  whenChanged(NAMESPACES, (namespace) => (isPaused(namespace) ? 'paused' : undefined)),
  ...WORKLOADS.map((resource) => whenChanged(resource, ({ metadata }) => String(metadata.generation))),
];

export async function artifactNamespaces(
  { cluster, allows }: Context,
  namespace?: string,
): Promise<string[]> {
  const found = await cluster.listMetadata(ARTIFACTS, { namespace });
  const namespaces = new Set(found.flatMap(({ metadata }) => metadata.namespace ?? []));
  return [...namespaces].filter(allows);
}

function matters(change: Change): boolean {
  if (sameResource(change, ARTIFACTS)) return true;
  return !change.subresource && [NAMESPACES, ...WORKLOADS].some((resource) => sameResource(change, resource));
}

async function tasksFor(context: Context, changes: Change[]): Promise<Task[]> {
  const namespaces = changes
    .filter(matters)
    .map((change) => (sameResource(change, NAMESPACES) ? change.name : change.namespace));
  const named = namespaces.filter((namespace) => namespace !== undefined);
  return (named.length < namespaces.length ? await artifactNamespaces(context) : named).map(statusTask);
}

/** The part of `bind` that keeps each Artifact's status. The workloads follow that status. */
export const artifactFollower: Pick<Follower, 'interests' | 'tasksFor'> = { interests, tasksFor };
