import { createInterface } from 'node:readline';
import { InputError, messageOf } from '../../shared/kube/values/input-error.ts';
import { printable } from '../../shared/kube/values/text.ts';
import { toYaml } from '../../shared/kube/yaml/write.ts';
import { paletteFor } from '../../shared/runtime/log.ts';

export const EXIT = { failed: 1, badInput: 2, timedOut: 3, problems: 4, interrupted: 130 };

/** For results on stdout. Pass text from the cluster through `printable` before painting it. */
export const paint = paletteFor(process.stdout);

/** A result, on stdout. */
export function print(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** Progress and remarks, on stderr. Safe for text from the cluster. */
export function remark(text: string): void {
  process.stderr.write(`${text.split('\n').map(printable).join('\n')}\n`);
}

/** Throws unless the user says yes. The end of input is a no. */
export async function confirm(question: string): Promise<void> {
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const answer: unknown = (await lines[Symbol.asyncIterator]().next()).value;
  lines.close();
  if (!process.stdin.isTTY) remark('');
  if (typeof answer === 'string' && /^y(es)?$/i.test(answer.trim())) return;
  throw new Error(
    `not confirmed, so nothing was written${answer === undefined ? '; pass -y to go on unasked' : ''}`,
  );
}

const PROGRESS_EVERY_MS = 3000;

/** Returns the function to call as each item is done. Quick work says nothing. */
export function progress(doing: string, total: number): () => void {
  let [done, saidAt] = [0, Date.now()];
  return () => {
    if (++done === total || Date.now() - saidAt < PROGRESS_EVERY_MS) return;
    saidAt = Date.now();
    remark(`${doing}: ${done} of ${total}`);
  };
}

export class TimeIsUp extends Error {}

/** Prints an error without a stack, unless `RIPPLE_DEBUG` is set, and returns the exit code for it. */
export function reportError(error: unknown): number {
  process.stderr.write(paletteFor(process.stderr).red('error: '));
  remark(
    process.env.RIPPLE_DEBUG && error instanceof Error ? (error.stack ?? error.message) : messageOf(error),
  );
  if (error instanceof TimeIsUp) return EXIT.timedOut;
  return error instanceof InputError ? EXIT.badInput : EXIT.failed;
}

/** Resolves at the first SIGINT, SIGTERM or SIGHUP. A second one, a moment later, ends the process at once. */
export function interrupted(): Promise<void> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        // npm passes on the Ctrl-C that the terminal has already sent us.
        if (Date.now() - (firstAt ??= Date.now()) > 500) process.exit(EXIT.interrupted);
        resolve();
      });
    }
  });
}

/** A result as data, in the format of `-o`. */
export function printData(format: 'json' | 'yaml', value: unknown): void {
  const text = format === 'json' ? JSON.stringify(value, undefined, 2) : toYaml(value).trimEnd();
  // Inside quotes, what `printable` writes is an escape in both formats, so the value stays the same.
  print(text.split('\n').map(printable).join('\n'));
}
