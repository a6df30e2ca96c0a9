import type { Change } from '../events/change.ts';
import { formatKey, sameResource } from '../objects/key.ts';
import { groupOf } from '../objects/kube-object.ts';
import { NAMESPACES } from '../objects/resources.ts';
import type { Context } from './context.ts';
import { PAUSE_SWITCH } from './pause.ts';
import type { Follower } from './ripple-function.ts';

/** What happened during a pause was acknowledged and dropped, so its end is a reason for all to sweep. */
export function touchesPauseSwitch(change: Change): boolean {
  return formatKey(change) === formatKey(PAUSE_SWITCH);
}

/** The changes to kinds that the follower watches, in namespaces where we may act. */
export async function concerning(context: Context, follower: Follower, changes: Change[]): Promise<Change[]> {
  const allowed = changes.filter((change) =>
    context.allows(sameResource(change, NAMESPACES) ? change.name : change.namespace),
  );
  const groups = new Set(allowed.map(({ group }) => group));
  // A kind whose CRD is missing is looked up anew each time, so only when a change could be about it.
  const watched = await Promise.all(
    follower.interests.map(async ({ resource }) => {
      if ('resource' in resource) return resource;
      return groups.has(groupOf(resource.apiVersion)) ? context.cluster.resolve(resource) : undefined;
    }),
  );
  return allowed.filter((change) => watched.some((resource) => resource && sameResource(resource, change)));
}
