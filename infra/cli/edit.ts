import type { KubeObject } from '../../shared/objects/kube-object.ts';
import { patchIfChanged, type Write } from '../../shared/objects/write.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { print } from './terminal.ts';
import { requireTarget, type Target } from './target.ts';
import { printable } from '../../shared/objects/text.ts';

const MAX_ATTEMPTS = 10;

/**
 * Makes the write that `decide` returns, deciding afresh while the object moves. False if there was none.
 * Not `reconcile`: a person's command is made once, and neither a pause nor the `namespaces` setting stops it.
 */
export async function writeOnce(
  context: Context,
  decide: () => Promise<Write | undefined>,
): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    const write = await decide();
    if (!write) return false;
    const outcome = await context.cluster.write(write);
    if (outcome.result === 'written') return true;
    if (outcome.result !== 'conflict' || attempt === MAX_ATTEMPTS)
      throw new Error(`cannot ${write.summary}: ${outcome.message}`);
  }
}

/** Patches the target into what `change` makes of it. False if it was that already. */
export function edit(
  context: Context,
  target: Target,
  verb: string,
  change: (object: KubeObject) => KubeObject,
): Promise<boolean> {
  return writeOnce(context, async () => {
    const object = await requireTarget(context, target);
    const summary = `${verb} ${target.label}`;
    return patchIfChanged({ resource: target.resource, object, desired: change(object), summary })[0];
  });
}

export function printResult({ config }: Context, line: string): void {
  print(`${printable(line)}${config.dryRun ? ' (dry run)' : ''}`);
}
