import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../../shared/kube/values/duration.ts';
import { printable } from '../../../shared/kube/values/text.ts';
import { paint, print } from '../../cli/terminal.ts';

const STEP_LIMIT_MS = 120_000;

/** Prints a line for each step, once the cluster shows that it has happened. */
export class Narrator {
  private since = Date.now();

  constructor(private readonly signal: AbortSignal) {}

  heading(text: string): void {
    print(`\n${paint.bold(text)}`);
    this.since = Date.now();
  }

  /** `find` reads the cluster, and says what it found there or gives undefined. */
  async step(actor: string, awaited: string, find: () => Promise<string | undefined>): Promise<void> {
    const giveUpAt = Date.now() + STEP_LIMIT_MS;
    let found = await find();
    for (; found === undefined; found = await find()) {
      if (Date.now() > giveUpAt) {
        print(`  ${paint.red('✗')} ${actor.padEnd(10)} ${awaited}`);
        throw new Error(`the tour waited ${formatDuration(STEP_LIMIT_MS)} for ${awaited}`);
      }
      await sleep(20, undefined, { signal: this.signal });
    }
    const after = paint.dim(`+${formatDuration(Date.now() - this.since)}`);
    print(`  ${paint.green('✓')} ${paint.cyan(actor.padEnd(10))} ${printable(found)} ${after}`);
  }
}
