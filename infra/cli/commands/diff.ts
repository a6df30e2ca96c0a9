import type { Command } from 'commander';
import { clusterCommand, parseCount, withExamples } from '../cluster-command.ts';
import type { DiffFlags } from '../history/run-diff.ts';
import { WITH_HISTORY, withObjects } from '../object-argument.ts';

export function addDiff(program: Command): void {
  const command = withObjects(
    clusterCommand(
      program,
      'diff',
      'show what a change in the history changed; of a Secret, only which keys',
    ),
    WITH_HISTORY,
    'KIND/NAME or KIND NAME; app/NAME for what deploy made',
  )
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)")
    .option('--from <number>', 'a number from its history (default: the one before --to)', parseCount)
    .option('--to <number>', 'a number from its history (default: the last)', parseCount);
  withExamples(command, {
    'See the last edit': 'kube-ripple diff configmap/web-conf -n hub',
    'See all that a workload got after its change 2': 'kube-ripple diff deployment/web -n shop --from 2',
  }).action(async (words: string[], flags: DiffFlags) =>
    (await import('../history/run-diff.ts')).runDiff(words, flags),
  );
}
