import type { Command } from 'commander';
import { withContext } from '../../../shared/runtime/context.ts';
import { namespaceOf, withExamples } from '../cluster-command.ts';
import { objectCommand, type ObjectFlags, printResult, remarkOnPauses } from '../edit.ts';
import { connectAsInstalled } from '../installation.ts';
import { HOLDABLE, parseObjectArgument, requireObject } from '../object-argument.ts';

async function run(words: string[], flags: ObjectFlags & { stage?: string }): Promise<void> {
  const runtime = await connectAsInstalled(flags);
  const target = parseObjectArgument(words, HOLDABLE, namespaceOf(runtime, flags));
  await withContext(runtime, async (context) => {
    const source = await requireObject(context, target);
    const { stage, changed } = await (await import('../steering.ts')).approve(context, target, flags.stage);
    printResult(
      context,
      `the stage ${stage} of ${target.label} ${changed ? 'is approved' : 'was approved already'}`,
    );
    await remarkOnPauses(context, target.key.namespace, source);
  });
}

export function addApprove(program: Command): void {
  const command = objectCommand(
    program,
    'approve',
    'let a staged rollout enter the stage that it waits at',
  ).option('--stage <name>', 'approve this stage ahead of time, for the change that is rolling out now');
  withExamples(command, {
    'Let a change into production': 'kube-ripple approve configmap/web-conf -n hub',
  }).action(run);
}
