import * as z from 'zod';
import { whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { isPaused, PAUSED } from '../../shared/kube/objects/metadata.ts';
import { NAMESPACES, type KindId } from '../../shared/kube/objects/resources.ts';
import { changedPaths, fieldDigests, ownerFingerprint } from '../../shared/operators/owners/fingerprint.ts';
import { ownerMarks, ownershipOf, type Ownership } from '../../shared/operators/owners/marks.ts';
import { isInScope, isSelected } from '../../shared/operators/owners/state.ts';
import { GAP_MS } from '../../shared/operators/requeue/pace-plan.ts';
import { chainKinds, dependentKinds, groupKind } from '../../shared/operators/watches/dependent-kinds.ts';
import { periodOf } from '../../shared/operators/watches/period.ts';
import type { Watch } from '../../shared/operators/watches/watches.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';

/** The path in the change of an owner that is no longer paused. */
export const RESUMED = `metadata.annotations.${PAUSED}`;
/** Longer periods are left to the sweep, which a restart does not set back. */
const LONGEST_TICK_MS = 3_600_000;

const digestsSchema = z.record(z.string(), z.string());

function ownerPredicate(
  watch: Watch,
  config: Config,
): Predicate<{ state: string; paused: boolean; period: number }> {
  return {
    resource: { apiVersion: watch.apiVersion, kind: watch.kind },
    needsBody: true,
    remember(owner) {
      if (!isSelected(watch, owner) || !isInScope(config, owner.metadata)) return undefined;
      const state = ownerFingerprint(owner, watch);
      return { state, paused: isPaused(owner), period: periodOf(owner, watch, config.reconcilePeriod) };
    },
    notice(verb, before, after) {
      if (!after) return undefined;
      if (verb === 'update' && before?.paused && !after.paused) return { paths: [RESUMED] };
      return verb === 'delete' || before?.state !== after.state ? {} : undefined;
    },
    tickEvery: ({ period, paused }) =>
      paused || period === 0 || period > LONGEST_TICK_MS ? undefined : Math.max(period, GAP_MS),
  };
}

/** The digests are kept as one string, which takes a fraction of the memory of a map. */
function dependentPredicate(
  resource: KindId,
  ignorePaths: string[],
  ownerKinds: Set<string>,
): Predicate<{ ownership: Ownership; digests: string }> {
  const read = (digests: string): Record<string, string> => digestsSchema.parse(JSON.parse(digests));
  return {
    resource,
    needsBody: true,
    remember(object) {
      if (!ownerMarks(object.metadata).some((mark) => ownerKinds.has(mark.groupKind))) return undefined;
      return {
        ownership: ownershipOf(object.metadata),
        digests: JSON.stringify(fieldDigests(object, ignorePaths)),
      };
    },
    notice(verb, before, after) {
      if (!before && !after) return undefined;
      const owners = { ...(after?.ownership ?? ownershipOf({})), previous: before?.ownership };
      // A creation wakes nobody, but is noted: that is how a sweep can miss the object later.
      if (verb !== 'update' || !before || !after) return owners;
      if (before.digests === after.digests) return undefined;
      return { ...owners, paths: changedPaths(read(before.digests), read(after.digests)) };
    },
  };
}

/** For a kind that a playbook has been seen to make. */
export function learnedPredicates(watches: Watch[], config: Config, kind: KindId): Predicate[] {
  const ownerKinds = new Set([...chainKinds(watches, config), kind].map(groupKind));
  const ignored = new Map(watches.map(({ ignorePaths }) => [JSON.stringify(ignorePaths), ignorePaths]));
  return [...ignored.values()].map((ignorePaths) => dependentPredicate(kind, ignorePaths, ownerKinds));
}

export function predicatesOf(watches: Watch[], config: Config): Predicate[] {
  if (watches.length === 0) return [];
  const ownerKinds = new Set(chainKinds(watches, config).map(groupKind));
  const dependents = new Map<string, Predicate>();
  for (const watch of watches) {
    for (const kind of dependentKinds(watch, config)) {
      const id = JSON.stringify([groupKind(kind), watch.ignorePaths]);
      dependents.set(id, dependentPredicate(kind, watch.ignorePaths, ownerKinds));
    }
  }
  return [
    ...watches.map((watch) => ownerPredicate(watch, config)),
    ...dependents.values(),
    whenChanged(NAMESPACES, (namespace) => (isPaused(namespace) ? 'paused' : undefined)),
  ];
}
