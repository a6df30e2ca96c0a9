import { Option, type Command } from 'commander';
import { clusterCommand, withExamples } from '../cluster-command.ts';
import type { HistoryFlags } from '../history/run-history.ts';
import { WITH_HISTORY, withObjects } from '../object-argument.ts';

export function addHistory(program: Command): void {
  const command = withObjects(
    clusterCommand(
      program,
      'history',
      'list the changes of a source, workload or app: when, who, which keys, and how each ended',
    ),
    WITH_HISTORY,
    'KIND/NAME or KIND NAME; app/NAME for what deploy made',
  )
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)")
    .addOption(new Option('-o, --output <format>', 'print the changes as data').choices(['json', 'yaml']));
  withExamples(command, {
    'Ask why the pods restarted last night': 'kube-ripple history deployment/web -n shop',
    'See who edited a source': 'kube-ripple history configmap/web-conf -n hub',
  }).action(async (words: string[], flags: HistoryFlags) =>
    (await import('../history/run-history.ts')).runHistory(words, flags),
  );
}
