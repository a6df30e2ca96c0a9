import { LRUCache } from 'lru-cache';
import type { LimitFunction } from 'p-limit';
import pLimit from 'p-limit';
import { keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, COPY_FROM, label, withMetadata } from '../../kube/objects/metadata.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { FIRST_UID, graceAfterCreation, isRestored, withRestoreMark } from '../../kube/objects/restore.ts';
import { patchIfChanged } from '../../kube/objects/write.ts';
import type { Context } from '../../runtime/context.ts';
import { writeOnce } from '../../runtime/loop/converge.ts';
import { emptyReport, type Report } from '../../runtime/loop/task.ts';
import { GROUP_VALUE } from '../stages/group.ts';
import { currentVersion, type Family, heldAt } from './family.ts';
import {
  followsGap,
  NUMBERED,
  reservationFor,
  reservingOnNamespace,
  reservingOnSource,
} from './numbering.ts';
import type { ObservedFamily } from './plan.ts';
import { HAS_VERSIONS, type Version } from './version.ts';

// The marks by which a restore is survived, and `admit` hears of Pods. Nothing waits for them, so one that fails is left to the next reconcile.

type Edit = (namespace: KubeObject) => KubeObject;

const NEW_FOR_MS = 60_000;
/** A source's own controller may take our mark off again. */
const MARKS_PER_VERSION = 3;

const namespaceQueues = (): Map<string, { turn: LimitFunction; edits: Edit[] }> => new Map();
const sourceMarks = (): LRUCache<string, number> => new LRUCache({ max: 1000 });

/** The sources of one namespace would only race for this write, so those that are waiting share it. */
async function markNamespace(context: Context, read: KubeObject, edit: Edit): Promise<void> {
  if (edit(read) === read || (await context.paused())) return;
  const [queues, { name }] = [context.member.cache(namespaceQueues), read.metadata];
  const queue = queues.get(name) ?? { turn: pLimit(1), edits: [] };
  queues.set(name, queue);
  queue.edits.push(edit);
  await queue.turn(async () => {
    const edits = queue.edits.splice(0);
    if (edits.length === 0) return;
    await writeOnce(context, async (hadConflict) => {
      const object = hadConflict ? await context.cluster.getMetadata(keyOf(NAMESPACES, { name })) : read;
      if (!object) return undefined;
      const desired = edits.reduce((namespace, one) => one(namespace), object);
      return patchIfChanged({ resource: NAMESPACES, object, desired, summary: 'mark it', internal: true })[0];
    });
  });
  if (queue.turn.activeCount + queue.turn.pendingCount === 0) queues.delete(name);
}

async function markSource(
  context: Context,
  { key, source }: ObservedFamily,
  current: Version,
): Promise<void> {
  // A copy is made again from its source, not from a backup. One with no uid stands in for a ReplicatedConfigMap.
  if (!source?.metadata.uid || label(source, COPY_FROM) !== undefined) return;
  // Its content has not changed since its backup, whose mark also tells `rollout` of the restore.
  if (followsGap(current) && isRestored(source, [NUMBERED])) return;
  const desired = reservingOnSource(source, reservationFor(current));
  const [counts, id] = [context.member.cache(sourceMarks), current.object.metadata.uid ?? ''];
  if (desired === source || (counts.get(id) ?? 0) >= MARKS_PER_VERSION || (await context.paused())) return;
  const write = { verb: 'patch', resource: key, object: source, desired, summary: 'mark it' } as const;
  if ((await context.cluster.write(write)).result === 'written') counts.set(id, (counts.get(id) ?? 0) + 1);
}

/** A copy is gated as it is written, so its readers need no `admit` until it is held. Those of a group are written one by one. */
function withAdmitLabel(namespace: KubeObject, family: Family): KubeObject {
  const { source } = family;
  const isGate =
    source &&
    label(source, COPY_FROM) !== undefined &&
    !heldAt(family) &&
    annotation(source, GROUP_VALUE) === undefined;
  return isGate || label(namespace, HAS_VERSIONS) === 'true'
    ? namespace
    : withMetadata(namespace, { labels: { [HAS_VERSIONS]: 'true' } });
}

/** For a family that is settled. */
export async function markFamily(context: Context, family: ObservedFamily | undefined): Promise<Report> {
  const current = family && currentVersion(family);
  if (!current || !family.namespace || context.config.dryRun) return emptyReport();
  const { key, namespace, now } = family;
  const suffix = reservationFor(current);
  const isNew = graceAfterCreation(current.object, NEW_FOR_MS, now) !== undefined;
  const edit: Edit = (one) =>
    withAdmitLabel(reservingOnNamespace(withRestoreMark(one), key, suffix, isNew), family);
  await Promise.all([markNamespace(context, namespace, edit), markSource(context, family, current)]);
  return emptyReport();
}

export function withoutVersionMarks(object: KubeObject): KubeObject {
  return withMetadata(object, {
    labels: { [HAS_VERSIONS]: undefined },
    annotations: { [FIRST_UID]: undefined, [NUMBERED]: undefined },
  });
}
