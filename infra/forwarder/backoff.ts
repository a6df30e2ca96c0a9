const FIRST_MS = 100;

/** Doubles with each failure up to `longestMs`, with jitter so that retries do not arrive together. */
export function backoffMs(failures: number, longestMs: number): number {
  return Math.min(longestMs, FIRST_MS * 2 ** failures) * (0.5 + Math.random() / 2);
}
