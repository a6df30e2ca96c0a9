import { keyOf } from '../../shared/objects/key.ts';
import { watchedId, type OwnerFinder, type Watched } from '../../shared/ownership/owner-finder.ts';
import { isSelected, listLeases, recordsOf } from '../../shared/ownership/owner-state.ts';
import type { WakeRecord } from '../../shared/ownership/wake-record.ts';
import type { Context } from '../../shared/runtime/context.ts';

export interface ListedOwner extends Watched {
  record?: WakeRecord;
}

/** Every watched owner, and every one that is gone but still has a record. */
export async function listOwners(context: Context, finder: OwnerFinder): Promise<ListedOwner[]> {
  const owners = new Map<string, ListedOwner>();
  const leases = await listLeases(context);
  for (const watch of finder.watches) {
    const resource = await finder.resolve({ apiVersion: watch.apiVersion, kind: watch.kind });
    if (!resource) {
      context.log.warn(
        `${watch.origin}: the cluster does not serve ${watch.kind} in ${watch.apiVersion}; install its CRD`,
      );
      continue;
    }
    const live = await context.cluster.listMetadata(resource);
    const listed: ListedOwner[] = [
      ...live
        .filter((owner) => isSelected(watch, owner))
        .map(({ metadata }) => ({ watch, key: keyOf(resource, metadata) })),
      ...recordsOf(watch, leases).map((record) => ({ watch, key: keyOf(resource, record.owner), record })),
    ];
    for (const owner of listed) owners.set(watchedId(owner), owner);
  }
  return [...owners.values()].filter(({ key }) => context.allows(key.namespace));
}
