import { Option, type Command } from 'commander';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { clusterCommand, withExamples } from '../cluster-command.ts';
import type { HistoryFlags } from '../history/run-history.ts';
import { WITH_HISTORY, withObjects } from '../object-argument.ts';

export function addHistory(program: Command): void {
  const command = withObjects(
    clusterCommand(
      program,
      'history',
      'list recent changes, or all of one source, workload or app: when, who, what, and how each ended',
    ),
    WITH_HISTORY,
    'KIND/NAME or KIND NAME; app/NAME for what deploy made',
  )
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)")
    .option('-A, --all-namespaces', 'with no object: list the changes of every namespace')
    .option('--since <time>', 'with no object: a duration such as 1h, or a time (default: 24h)')
    .addOption(new Option('-o, --output <format>', 'print the changes as data').choices(['json', 'yaml']));
  withExamples(command, {
    'Ask what changed in the last hour': 'kube-ripple history -A --since 1h',
    'Ask why the pods restarted last night': 'kube-ripple history deployment/web -n shop',
    'See who edited a source': 'kube-ripple history configmap/web-conf -n hub',
  }).action(async (words: string[], flags: HistoryFlags) => {
    if (words.length === 0 && flags.member)
      throw new InputError('--member says where an object is', 'name one; -A covers every member');
    if (words.length === 0) return (await import('../history/run-recent.ts')).runRecent(flags);
    if (flags.allNamespaces ?? flags.since)
      throw new InputError('-A and --since list the changes of all objects', 'leave the object out');
    return (await import('../history/run-history.ts')).runHistory(words, flags);
  });
}
