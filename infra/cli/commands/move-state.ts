import type { Command } from 'commander';
import { describeObject } from '../../../shared/kube/objects/kube-object.ts';
import { InputError, parseInput } from '../../../shared/kube/values/input-error.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { coreSettings, variableOf } from '../../../shared/runtime/settings/config.ts';
import { clusterCommand, type ClusterFlags, connect, withExamples } from '../cluster-command.ts';
import { printResult } from '../edit.ts';
import { remark } from '../terminal.ts';

interface MoveFlags extends ClusterFlags {
  from?: string;
  to?: string;
}

async function run(flags: MoveFlags): Promise<void> {
  const runtime = connect(flags);
  const named = (flag: string, name: string | undefined): string | undefined =>
    name && parseInput(coreSettings.stateNamespace, name, flag);
  // With no --to, only a setting that was really given counts: the default may not be where the functions look.
  const to = named('--to', flags.to ?? process.env[variableOf('stateNamespace')]);
  if (!to) throw new InputError('say where the functions will keep their state', 'pass --to kube-ripple');
  const { formerNamespace, moveState } = await import('../move-state.ts');
  await withContext(runtime, async (context) => {
    const from = named('--from', flags.from) ?? (await formerNamespace(context, to)) ?? to;
    const moved = from === to ? [] : await moveState(context, from, to);
    for (const object of moved) printResult(context, `${describeObject(object)} moved to ${to}`);
    if (moved.length === 0) remark('There is no state to move.');
  });
}

export function addMoveState(program: Command): void {
  const command = clusterCommand(
    program,
    'move-state',
    'move Leases, records and versions to another state namespace',
  )
    .option('--from <namespace>', 'where they are (default: where the functions last kept them)')
    .option('--to <namespace>', 'the new stateNamespace (default: $RIPPLE_STATE_NAMESPACE)')
    .option('--dry-run', 'say what would happen, and write nothing')
    .addHelpText(
      'after',
      '\nRun it once no function runs with the old setting. It rolls no pod, and is safe to run again.',
    );
  withExamples(command, {
    'Leave the namespace default': 'kube-ripple move-state --to kube-ripple',
  }).action(run);
}
