import { InputError, messageOf } from '../../shared/objects/input-error.ts';
import { printable } from '../../shared/objects/text.ts';
import { paletteFor } from '../../shared/runtime/log.ts';

export const EXIT = { failed: 1, badInput: 2, timedOut: 3 };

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

/** Prints an error without a stack, unless `RIPPLE_DEBUG` is set, and returns the exit code for it. */
export function reportError(error: unknown): number {
  process.stderr.write(paletteFor(process.stderr).red('error: '));
  remark(
    process.env.RIPPLE_DEBUG && error instanceof Error ? (error.stack ?? error.message) : messageOf(error),
  );
  return error instanceof InputError ? EXIT.badInput : EXIT.failed;
}

/** Resolves at the first SIGINT, SIGTERM or SIGHUP. A second one, a moment later, ends the process at once. */
export function interrupted(): Promise<void> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        // npm passes on the Ctrl-C that the terminal has already sent us.
        if (Date.now() - (firstAt ??= Date.now()) > 500) process.exit(130);
        resolve();
      });
    }
  });
}
