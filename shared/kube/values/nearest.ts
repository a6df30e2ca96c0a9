const plain = (name: string): string => name.toLowerCase().replace(/[-_ ]/g, '');

/** How many letters must be added, dropped, changed or swapped to make one into the other. */
function editsBetween(one: string, other: string): number {
  let [before, last]: [number[], number[]] = [[], Array.from({ length: other.length + 1 }, (_, at) => at)];
  for (let row = 1; row <= one.length; row++) {
    const next = [row];
    for (let at = 1; at <= other.length; at++) {
      const isSwap = one[row - 1] === other[at - 2] && one[row - 2] === other[at - 1];
      next[at] = Math.min(
        (last[at] ?? 0) + 1,
        (next[at - 1] ?? 0) + 1,
        (last[at - 1] ?? 0) + Number(one[row - 1] !== other[at - 1]),
        isSwap ? (before[at - 2] ?? Infinity) + 1 : Infinity,
      );
    }
    [before, last] = [last, next];
  }
  return last[other.length] ?? 0;
}

/** The known name that `written` is most likely a slip for, if any. Case, dashes and underscores do not count. */
export function nearestName(written: string, known: Iterable<string>): string | undefined {
  const typed = plain(written);
  let [nearest, least]: [string | undefined, number] = [undefined, typed.length < 7 ? 2 : 3];
  for (const name of known) {
    if (Math.abs(plain(name).length - typed.length) >= least) continue;
    const edits = editsBetween(typed, plain(name));
    if (edits < least) [nearest, least] = [name, edits];
  }
  return nearest;
}
