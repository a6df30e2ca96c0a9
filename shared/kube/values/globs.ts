import picomatch from 'picomatch';

/** Whether a name matches one of the operator's globs. Not for patterns that tenants write. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  return picomatch([...globs], { dot: true, nonegate: true });
}

/** `*` and `?`, safe for patterns that tenants write: it only ever returns to the last star. */
export function matchesGlob(glob: string, name: string): boolean {
  let [inGlob, inName, star, resume] = [0, 0, -1, 0];
  while (inName < name.length) {
    if (glob[inGlob] === '*') [star, resume] = [inGlob++, inName];
    else if (glob[inGlob] === '?' || glob[inGlob] === name[inName])
      [inGlob, inName] = [inGlob + 1, inName + 1];
    else if (star < 0) return false;
    else [inGlob, inName] = [star + 1, ++resume];
  }
  while (glob[inGlob] === '*') inGlob++;
  return inGlob === glob.length;
}

const WILDCARD = /[^a-z0-9-]/;

/** Whether some name could match both of the operator's globs. In doubt, yes. */
export function mayOverlap(one: string, other: string): boolean {
  if (!WILDCARD.test(one)) return globMatcher([other])(one);
  if (!WILDCARD.test(other)) return globMatcher([one])(other);
  if (`${one}${other}`.includes('|')) return true;
  const [[start = '', ...rest], [otherStart = '', ...otherRest]] = [
    one.split(WILDCARD),
    other.split(WILDCARD),
  ];
  const [end = '', otherEnd = ''] = [rest.at(-1), otherRest.at(-1)];
  return (
    (start.startsWith(otherStart) || otherStart.startsWith(start)) &&
    (end.endsWith(otherEnd) || otherEnd.endsWith(end))
  );
}
