import * as z from 'zod';

const MILLISECONDS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;

/** A Go duration (`90s`, `1.5h`, `2h45m`, `0`) in milliseconds. Undefined if malformed or negative. */
export function parseDuration(text: string): number | undefined {
  const unsigned = text.trim().replace(/^\+/, '');
  if (unsigned === '0') return 0;
  const terms = [...unsigned.matchAll(TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== unsigned) return undefined;
  return terms.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (MILLISECONDS[unit] ?? 0), 0);
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms % 3_600_000 === 0) return `${ms / 3_600_000}h`;
  return ms % 60_000 === 0 ? `${ms / 60_000}m` : `${Number((ms / 1000).toFixed(1))}s`;
}

const ADVICE = 'must be a duration with a unit, such as 500ms, 30s or 1h30m';

/** Reads a Go duration into milliseconds. */
export const durationSchema = z
  .union([z.string(), z.literal(0)], { error: ADVICE })
  .transform((written, context) => {
    const ms = parseDuration(String(written));
    if (ms === undefined) context.addIssue({ code: 'custom', message: `${ADVICE}, not "${written}"` });
    return ms ?? z.NEVER;
  });
