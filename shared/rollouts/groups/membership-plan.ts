import { KEPT_ACTIONS, mergeActions } from '../../kube/objects/actions.ts';
import { type Key, keyOf } from '../../kube/objects/key.ts';
import { annotation, asksForStages, HOLD } from '../../kube/objects/metadata.ts';
import { STAGED_ROLLOUTS } from '../../kube/objects/resources.ts';
import { patchIfChanged, type Write } from '../../kube/objects/write.ts';
import {
  groupAskedBy,
  groupRecordName,
  sourcesInGroup,
  specOfPart,
  withPart,
  withoutPart,
} from '../../sources/stages/group.ts';
import {
  groupKey,
  idInGroup,
  type Records,
  type RolloutRecord,
  storeSpec,
} from '../../sources/stages/record.ts';
import { EMPTY_SPEC, type RolloutSpec } from '../../sources/stages/spec.ts';
import type { ObservedRollout } from '../observation.ts';
import { expiryOf, isOver } from '../plans/expiry.ts';

// Joining and leaving take three writes each. Whichever is the last before a crash, one record decides about the source,
// and offers what its targets have.

interface Membership extends Records {
  key: Key;
  recordKey: Key;
  /** The group that the source is to be in. */
  wanted?: string;
  /** It has a hold of its own, which a group would not keep. */
  isHeld: boolean;
  /** It is no longer staged, so it waits for no run to end. */
  hasEnded: boolean;
  orphanedAt?: string;
}

/** An annotation that a replace has dropped, or a source that is gone, leaves its group only after `grace`. */
export function membershipOf(observed: ObservedRollout, group: RolloutRecord | undefined): Membership {
  const { key, recordKey, record: own, source } = observed;
  const expiry = expiryOf(observed);
  const hasEnded = isOver(observed, expiry);
  const stays = hasEnded ? undefined : own?.spec.group;
  return {
    ...{ key, recordKey, own, group },
    wanted: asksForStages(source) ? groupAskedBy(source) : stays,
    isHeld: source !== undefined && annotation(source, HOLD) !== undefined,
    hasEnded,
    orphanedAt: expiry.orphanedAt,
  };
}

const isAtRest = ({ candidate, returning, held }: RolloutSpec): boolean => !candidate && !returning && !held;

/** Its last phase would otherwise stand for ever, and satisfy a `kubectl wait`. */
function pointingStatus(
  { object: { apiVersion, kind, metadata, status } }: RolloutRecord,
  group: string,
): Write[] {
  const object = { apiVersion, kind, metadata, status };
  const message = `it rolls out with its group: see the StagedRollout ${groupRecordName(group)}`;
  const desired = { ...object, status: { reason: 'InGroup', message } };
  return patchIfChanged({
    resource: STAGED_ROLLOUTS,
    subresource: 'status',
    object,
    desired,
    summary: message,
  });
}

/** Takes a source's part out of the group's record, and with the last the record itself. */
export function planDrop(group: RolloutRecord, id: string): Write[] {
  const { object, spec } = group;
  const summary = `${id} leaves the group`;
  return sourcesInGroup(spec).length > 1
    ? storeSpec(keyOf(STAGED_ROLLOUTS, object.metadata), group, withoutPart(spec, id), { summary })
    : [{ verb: 'delete', resource: STAGED_ROLLOUTS, object, summary }];
}

/** First the group's record takes the source's values, and then its own record gives them up. */
function planJoining(
  { key, recordKey, group, orphanedAt }: Membership,
  own: RolloutRecord,
  name: string,
): Write[] {
  const [id, { spec }] = [idInGroup(key), own];
  if (!group || !sourcesInGroup(group.spec).includes(id))
    return spec.stable
      ? storeSpec(groupKey(key, name), group, withPart(group?.spec ?? EMPTY_SPEC, id, spec), {
          summary: `${id} joins the group`,
        })
      : [];
  // Values that stayed here would grow old, and be offered again if the group's record were lost.
  const { history, actions, run } = spec;
  const emptied = storeSpec(
    recordKey,
    own,
    { ...EMPTY_SPEC, group: name, history, actions, run, orphanedAt },
    { summary: 'its group decides now' },
  );
  return emptied.length > 0 ? emptied : pointingStatus(own, name);
}

/** The group's record goes with its last source, so each takes the actions along. */
function withPartBack(own: RolloutSpec, part: RolloutSpec): RolloutSpec {
  const { stable, previous, rejected, unbound, bindsMounts, digests } = part;
  return {
    ...own,
    ...{ stable, previous, rejected, unbound, bindsMounts, digests },
    run: Math.max(own.run, part.run),
    actions: mergeActions(part.actions, own.actions).slice(0, KEPT_ACTIONS),
  };
}

/** The next write; none if the source is where it should be, or must wait for a run to end. */
export function planMembership(membership: Membership): Write[] {
  const { key, recordKey, own, group, wanted, isHeld, hasEnded } = membership;
  if (!own) return [];
  const [id, { spec }] = [idInGroup(key), own];
  const store = (next: RolloutSpec, summary: string): Write[] => storeSpec(recordKey, own, next, { summary });
  if (spec.group === undefined)
    return wanted && spec.stable && isAtRest(spec) && !isHeld
      ? store({ ...spec, group: wanted }, `it joins the group ${wanted}`)
      : [];
  const isInGroup = group !== undefined && sourcesInGroup(group.spec).includes(id);
  if (wanted === spec.group) return planJoining(membership, own, wanted);
  if (!isInGroup) return store({ ...spec, group: undefined }, `it has left the group ${spec.group}`);
  if (!isAtRest(group.spec) && !hasEnded) return [];
  const taken = store(
    withPartBack(spec, specOfPart(group.spec, id)),
    'it takes its values back from its group',
  );
  return taken.length > 0 ? taken : planDrop(group, id);
}
