import { formatKey, formatResource, keyOf, type Key } from '../../kube/objects/key.ts';
import type { ApiResource } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { OwnerFinder, watchedId, type Watched } from '../owners/finder.ts';
import { dependentFingerprint } from '../owners/fingerprint.ts';
import type { WakeRecord } from '../owners/leases.ts';
import { ownershipOf } from '../owners/marks.ts';
import { isInScope, isSelected, listLeases, recordsOf } from '../owners/state.ts';
import type { Watch } from '../watches/watches.ts';
import { recordedFingerprint } from './cause-plan.ts';
import { Wakes, type Wake } from './wakes.ts';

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
      ...recordsOf(watch, leases, context.config).map((record) => ({
        watch,
        key: keyOf(resource, record.owner),
        record,
      })),
    ];
    for (const owner of listed) owners.set(watchedId(owner), owner);
  }
  return [...owners.values()].filter(
    ({ key }) => context.allows(key.namespace) && isInScope(context.config, key),
  );
}

interface Scanned {
  resource: ApiResource;
  key: Key;
  owner: Watched;
  fingerprint: string;
}

/** Keeps no bodies. Kinds come in the order of the chain, so most owners are known before their dependents. */
async function scanDependents(context: Context, finder: OwnerFinder): Promise<Scanned[]> {
  const scanned: Scanned[] = [];
  for (const resource of await finder.dependentResources()) {
    for await (const object of context.cluster.scan(resource)) {
      const key = keyOf(resource, object.metadata);
      if (!context.allows(key.namespace)) continue;
      const ownership = ownershipOf(object.metadata);
      finder.know(key, object, ownership);
      for (const owner of await finder.ownersOf(resource, ownership, key.namespace))
        scanned.push({
          resource,
          key,
          owner,
          fingerprint: dependentFingerprint(object, owner.watch.ignorePaths),
        });
    }
  }
  return scanned;
}

/** The recorded dependents of the kinds that the owner still follows. */
function recordedDependents(owner: ListedOwner, resources: ApiResource[]): { kind: ApiResource; key: Key }[] {
  return Object.keys(owner.record?.dependents ?? {}).flatMap((id) => {
    const [type, ...at] = id.split('/');
    const kind = resources.find((resource) => formatResource(resource) === type);
    return kind ? { kind, key: keyOf(kind, { name: at.at(-1) ?? '', namespace: at.at(-2) }) } : [];
  });
}

/**
 * Every owner, with the dependents that differ from its record. The lists only raise suspicions: each is read
 * again before it counts, so a sweep that races with events wakes nobody for nothing.
 */
export async function sweep(context: Context, watches: Watch[], namespace?: string): Promise<Wake[]> {
  if (watches.length === 0) return [];
  const finder = new OwnerFinder(context, watches);
  const listed = (await listOwners(context, finder)).filter(
    ({ key }) => !namespace || key.namespace === namespace,
  );
  if (listed.length === 0) return [];
  const owners = new Map(listed.map((owner) => [watchedId(owner), owner]));
  const wakes = new Wakes(watches);
  const present = new Set<string>();
  for (const { resource, key, owner, fingerprint } of await scanDependents(context, finder)) {
    const swept = owners.get(watchedId(owner));
    present.add(`${watchedId(owner)} ${formatKey(key)}`);
    if (swept && recordedFingerprint(swept.record, formatKey(key)) !== fingerprint)
      wakes.hint(owner, { key, kind: resource, verb: 'compare' });
  }
  const resources = await finder.dependentResources();
  for (const owner of listed) {
    wakes.add(owner, 'sweep');
    const followed = resources.filter((resource) => finder.follows(owner, resource));
    for (const { kind, key } of recordedDependents(owner, followed)) {
      if (context.allows(key.namespace) && !present.has(`${watchedId(owner)} ${formatKey(key)}`))
        wakes.hint(owner, { key, kind, verb: 'compare' });
    }
  }
  return wakes.all;
}
