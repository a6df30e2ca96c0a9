import { timestamp } from '../../kube/objects/conditions.ts';
import { contentOf } from '../../kube/objects/content.ts';
import { FIELD_MANAGER } from '../../kube/objects/field-owners.ts';
import {
  authorName,
  differingKeys,
  historyAnnotation,
  keyChanges,
  keyFields,
  lastAuthor,
  historyOn,
  type Authorship,
  type HistoryEntry,
} from '../../kube/objects/history.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { HOLD, type Entries } from '../../kube/objects/metadata.ts';
import { heldAt, type Family } from './family.ts';
import type { Version } from './version.ts';

/** How far an audit log's time may be from the one in managedFields, which is cut to the second. */
const SAME_WRITE_MS = 2000;

/** Who gave the source its content. `heard` is the write that the feed reported, which may be another one. */
function contentAuthor(
  source: KubeObject,
  previous: Version | undefined,
  heard: Authorship | undefined,
): Authorship | undefined {
  const keys = differingKeys(previous && contentOf(previous.object), contentOf(source));
  const since = Date.parse(historyOn(previous?.object)[0]?.at ?? '') || 0;
  const owner = lastAuthor(source, keyFields(keys.filter((key) => !key.startsWith('-'))));
  // Nobody owns a key that was removed. An apply leaves its time behind all the same; an edit leaves nothing.
  const last = owner ?? lastAuthor(source, [['data'], ['binaryData']]);
  const manager = owner ?? (last && last.at > since ? last : undefined);
  const isThatWrite = (at: number): boolean =>
    manager ? Math.abs(at - manager.at) < SAME_WRITE_MS : at > since;
  return heard && manager?.by !== FIELD_MANAGER && isThatWrite(heard.at) ? heard : manager;
}

/** The history for the version that becomes current: that of the one before it, and this change. So it outlives pruning. */
export function versionHistory(
  family: Family & { now: number; heard?: Authorship },
  source: KubeObject,
  next: Pick<Version, 'name' | 'sequence'> & { object?: KubeObject },
): Entries {
  const [previous] = family.versions;
  const earlier = historyOn(previous?.object);
  const wasHeld = earlier[0]?.cause === 'rollback';
  const cause = heldAt(family) ? 'rollback' : wasHeld && next.object ? 'resume' : undefined;
  const { by, at } =
    (cause === 'rollback'
      ? lastAuthor(source, [['metadata', 'annotations', HOLD]])
      : contentAuthor(source, previous, family.heard)) ?? {};
  const record: HistoryEntry = {
    n: next.sequence,
    // An edit that was made during a hold takes effect when that ends.
    at: timestamp(at && !wasHeld ? at : family.now),
    by: cause === 'resume' ? undefined : authorName(by),
    to: next.name,
    cause,
    ...keyChanges(previous && contentOf(previous.object), contentOf(next.object ?? source)),
  };
  // A copy's past is its source's. A thousand copies need not each carry it.
  const isCopy = !cause && record.by === FIELD_MANAGER;
  return historyAnnotation([record, ...(isCopy ? [] : earlier)]);
}
