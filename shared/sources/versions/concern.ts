import { whyUnlisted } from '../../kube/client/http/api-error.ts';
import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForStages } from '../../kube/objects/metadata.ts';
import type { Context } from '../../runtime/context.ts';
import type { Concern } from '../../runtime/loop/reconcile.ts';
import type { Plan } from '../../runtime/plan.ts';
import { namesInUse } from '../../workloads/references/uses.ts';
import { readRolloutRecord } from '../stages/record.ts';
import { versionsNamedBy } from '../stages/spec.ts';
import { markFamily } from './marking.ts';
import { observeSource, SHARED_FOR_MS, sourceKeyOf } from './observe.ts';
import { isTidyable, type ObservedFamily, planVersions } from './plan.ts';
import { surplusVersions } from './retention.ts';
import { parseVersionName } from './scheme.ts';

/** An earlier read of this invocation is enough to keep versions. One is pruned only by a read that starts now. */
async function versionsInUse(context: Context, due: KubeObject[], like: KubeObject): Promise<Set<string>> {
  const now = performance.now();
  const readSince = (since: number): Promise<string[]> =>
    context.sharedReads.startedSince(`used ${like.kind} ${like.metadata.namespace ?? ''}`, since, async () =>
      [...(await namesInUse(context.cluster, context.config, like))].filter(parseVersionName),
    );
  const earlier = new Set(await readSince(now - SHARED_FOR_MS));
  return due.every(({ metadata }) => earlier.has(metadata.name)) ? earlier : new Set(await readSince(now));
}

async function observe(context: Context, key: Key, hadConflict?: boolean): Promise<ObservedFamily> {
  const observed = await observeSource(context, key, hadConflict);
  const due = surplusVersions(observed, observed.now, observed.graceMs).flatMap(({ version, waitMs }) =>
    waitMs === 0 ? [version.object] : [],
  );
  if (!due[0] || !isTidyable(observed)) return observed;
  // The record first: a workload is given a version only while the record names it.
  const sourceKey = sourceKeyOf(context.config, key);
  const record = await readRolloutRecord(context, sourceKey);
  const inUse = await versionsInUse(context, due, due[0]).catch(whyUnlisted);
  if (typeof inUse === 'string') return { ...observed, unreadable: inUse };
  for (const version of record ? versionsNamedBy(record.spec) : []) inUse.add(version);
  // Until its record is made, any version of a staged source may turn out to be the stable one.
  return asksForStages(observed.source) && !record?.spec.stable ? observed : { ...observed, inUse };
}

/** One source and its versions. */
export const versioning: Concern<ObservedFamily, Key, Plan & { toMark?: ObservedFamily }> = {
  name: 'versioning',
  keyOf: (key) => key,
  observe,
  plan: (observed) => ({
    ...planVersions(observed),
    toMark: isTidyable(observed) ? observed : undefined,
  }),

  act: (context, { toMark }) => markFamily(context, toMark),
};
