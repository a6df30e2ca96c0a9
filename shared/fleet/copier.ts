// The copier in a member. It is the hub's, but for the wait before several copies of a group change.
import { homeIn } from '../copies/marks.ts';
import type { GroupWait, ObservedSource } from '../copies/observation.ts';
import { pushing, readHubSource, readOccupants } from '../copies/observe.ts';
import { copyStatuses } from '../copies/plans/namespace.ts';
import { formatKey } from '../kube/objects/key.ts';
import { isTerminating } from '../kube/objects/kube-object.ts';
import { PODS, REPLICA_SETS } from '../kube/objects/resources.ts';
import { servedFromWithin } from '../members/reach.ts';
import type { Context } from '../runtime/context.ts';
import { contentFor } from '../sources/source.ts';
import { sourcesOfGroup } from '../sources/stages/record.ts';
import { offerTo, targetName } from '../sources/stages/staging.ts';
import { workloadResources } from '../workloads/kinds.ts';
import { changingTogether, type ObservedReaders, type Part, planGroupWait } from './group-plan.ts';

/** One source of a group, and whatever has its name in the member. */
type Copied = Pick<ObservedSource, 'key' | 'source' | 'occupants'>;

async function readReaders(context: Context, namespace: string): Promise<ObservedReaders> {
  const { cluster, config } = context;
  const workloads = await Promise.all(
    workloadResources(config).map((one) => cluster.list(one, { namespace })),
  );
  const [pods, replicaSets] = await Promise.all([
    cluster.list(PODS, { namespace }),
    cluster.listMetadata(REPLICA_SETS, { namespace }),
  ]);
  return {
    workloads: workloads.flat().filter((one) => !isTerminating(one)),
    running: { pods, replicaSets, now: Date.now() },
    compat: config.compat,
    healthInterval: config.healthInterval,
  };
}

async function readGroupWaits(context: Context, observed: ObservedSource): Promise<Map<string, GroupWait>> {
  const [{ key, source }, { remote }] = [observed, context];
  const waits = new Map<string, GroupWait>();
  const { staging } = source ?? {};
  // No Pod rolls in a dry run, and it is to show where the change ends.
  if (!staging?.group || !remote || observed.dryRun) return waits;
  const { group } = staging;
  const outdated = copyStatuses(observed).filter(({ reason }) => reason === 'Outdated');
  if (outdated.length === 0) return waits;
  const all = await Promise.all(
    sourcesOfGroup(key, group.spec).map(async (one): Promise<Copied> => {
      if (formatKey(one) === formatKey(key)) return observed;
      const occupants = await readOccupants(context, one, {});
      return { key: one, occupants, source: (await readHubSource(remote.hub, one))[0] };
    }),
  );
  const changing = outdated
    .map(({ namespace }) => {
      const name = targetName(staging.spec, remote, namespace);
      const { mark = '' } = offerTo(staging, [name]);
      const parts = all.flatMap((one): Part[] => {
        if (!one.source?.staging) return [];
        const { object, origin } = one.occupants.get(namespace) ?? {};
        const offer = contentFor(one.source, one.source.staging, name, true);
        const copy = origin === homeIn({ key: one.key, remote }) ? object : undefined;
        // It may have been read after the record has moved on.
        return [
          { source: one.source.object, copy, content: offer.mark === mark ? offer.content : undefined },
        ];
      });
      return { namespace, group, mark, parts };
    })
    .filter((copies) => changingTogether(copies).length > 0);
  if (changing.length === 0) return waits;
  const isTheirs = await servedFromWithin(context);
  for (const copies of changing.filter(({ namespace }) => !isTheirs(namespace))) {
    const wait = planGroupWait(copies, await readReaders(context, copies.namespace));
    if (wait) waits.set(copies.namespace, wait);
  }
  return waits;
}

export const pushingToMember: typeof pushing = {
  ...pushing,
  async observe(context, scope) {
    const observed = await pushing.observe(context, scope);
    return { ...observed, waits: await readGroupWaits(context, observed) };
  },
};
