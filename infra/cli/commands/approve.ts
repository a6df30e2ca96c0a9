import type { Command } from 'commander';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { namespaceOf, parseCount, withExamples } from '../cluster-command.ts';
import { objectCommand, type ObjectFlags, printResult, remarkOnPauses } from '../edit.ts';
import { connectAsInstalled } from '../installation.ts';
import { HOLDABLE, parseObjectArgument } from '../object-argument.ts';
import { alignedLines } from '../table.ts';
import { print } from '../terminal.ts';

async function run(words: string[], flags: ObjectFlags & { stage?: string; run?: number }): Promise<void> {
  const runtime = await connectAsInstalled(flags);
  const target = parseObjectArgument(words, HOLDABLE, namespaceOf(runtime, flags));
  await withContext(runtime, async (context) => {
    const {
      stage,
      run: number,
      facts,
      isNew,
    } = await (await import('../approving.ts')).approve(context, target, flags);
    printResult(
      context,
      `the stage ${stage} of ${target.label} ${isNew ? 'is approved' : 'was approved already'} for run ${number}`,
    );
    for (const line of alignedLines(facts)) print(`  ${line}`);
    await remarkOnPauses(
      context,
      target.key.namespace,
      await context.cluster.getMetadata(target.key).catch(unlessForbidden),
    );
  });
}

export function addApprove(program: Command): void {
  const command = objectCommand(program, 'approve', 'let a staged rollout enter the stage that it waits at')
    .option('--stage <name>', 'approve this stage ahead of time, for the change that is rolling out now')
    .option('--run <number>', 'refuse if another run has taken the place of this one', parseCount);
  withExamples(command, {
    'See what is waiting': 'kube-ripple approve configmap/web-conf -n hub --dry-run',
    'Let that change into production, and no later one':
      'kube-ripple approve configmap/web-conf -n hub --run 7',
  }).action(run);
}
