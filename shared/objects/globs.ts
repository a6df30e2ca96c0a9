import picomatch from 'picomatch';

/** Whether a name matches one of the operator's globs. Not for patterns that tenants write. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  return picomatch([...globs], { dot: true, nonegate: true });
}
