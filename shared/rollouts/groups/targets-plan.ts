import { identify, idOf } from '../../kube/objects/kube-object.ts';
import { lastOf } from '../../runtime/plan.ts';
import type { Value } from '../../sources/stages/spec.ts';
import type { Reader, Target } from '../targets/target.ts';

/** One source's view of a target or a reader. */
type Seen<One> = One & { id: string };

function byKey<One>(all: One[], keyOf: (one: One) => string): [One, ...One[]][] {
  const groups = new Map<string, [One, ...One[]]>();
  for (const one of all) groups.set(keyOf(one), [one, ...(groups.get(keyOf(one)) ?? [])]);
  return [...groups.values()];
}

const holdsAll =
  (views: Seen<Pick<Reader, 'holds'>>[]) =>
  (value: Value): boolean =>
    views.every(({ holds, id }) => holds(value.sources?.[id] ?? {}));

function asOneReader(views: [Seen<Reader>, ...Seen<Reader>[]]): Reader {
  const affected = views.filter(({ isAffected }) => isAffected);
  const deciding = affected.length > 0 ? affected : views;
  const reloads = deciding.map(({ reloadsAt }) => reloadsAt);
  return {
    ...views[0],
    ids: views.flatMap(({ ids }) => ids),
    holds: holdsAll(views),
    isAffected: affected.length > 0,
    hasCandidate: deciding.every(({ hasCandidate }) => hasCandidate),
    isOnStable: deciding.every(({ isOnStable }) => isOnStable),
    restarts: deciding.every(({ restarts }) => restarts),
    isReleased: views.some(({ isReleased }) => isReleased),
    isBound: views.every(({ isBound }) => isBound),
    isUndone: views.some(({ isUndone }) => isUndone),
    lacks: views.find(({ lacks }) => lacks)?.lacks,
    doubt: deciding.find(({ doubt }) => doubt)?.doubt,
    reloadsAt: reloads.includes(undefined) ? undefined : lastOf(reloads),
  };
}

/** A target has the group's value once it has each source's part. */
export function mergeTargets(bySource: [id: string, Target[]][]): Target[] {
  const all = bySource.flatMap(([id, targets]) => targets.map((target) => ({ ...target, id })));
  return byKey(all, ({ name }) => name).map((views) => {
    const readers = views.flatMap(({ readers: own, id }) => own.map((reader) => ({ ...reader, id })));
    return {
      ...views[0],
      readers: byKey(readers, ({ object }) => idOf(identify(object))).map(asOneReader),
      isWritten: views.every(({ isWritten }) => isWritten),
      isGated: views.every(({ isGated }) => isGated),
      waits: views.find(({ waits }) => waits)?.waits,
      aside: views.find(({ aside }) => aside)?.aside,
      holds: holdsAll(views),
    };
  });
}
