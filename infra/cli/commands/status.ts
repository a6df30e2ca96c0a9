import { Option, type Command } from 'commander';
import { clusterCommand, timeoutOption, withExamples } from '../cluster-command.ts';
import { PAUSABLE, SELECTOR_FLAG, SELECTOR_HELP, withObjects } from '../object-argument.ts';
import type { StatusFlags } from '../status/run-status.ts';

export function addStatus(program: Command): void {
  const command = withObjects(
    clusterCommand(program, 'status', 'show each source with its copies, versions and workloads'),
    PAUSABLE,
    'only the chains through KIND/NAME... or KIND NAME...',
  )
    .option(SELECTOR_FLAG, SELECTOR_HELP)
    .option('-n, --namespace <name>', "the chains through this namespace (default: the context's)")
    .option('-A, --all-namespaces', 'every chain in the cluster')
    .addOption(
      new Option('-o, --output <format>', 'print data or a picture').choices(['json', 'yaml', 'mermaid']),
    )
    .option('--full', 'list everything; by default, more than ten that stand alike are summed up')
    .option('-w, --watch', 'keep the picture up to date until Ctrl-C')
    .option('--wait', 'wait until nothing is behind, and follow a staged rollout to its end')
    .option('--healthy', 'with --wait, also wait until the pods are ready')
    .addOption(timeoutOption('how long --wait waits', '5m'))
    .option('--allow-blocked', 'with --wait, succeed even if something is blocked')
    .addHelpText(
      'after',
      '\nExit codes with --wait: 0 all has arrived, 3 timed out, 4 something is blocked, has failed or was rolled back.',
    );
  withExamples(command, {
    'See everything': 'kube-ripple status -A',
    'Ask why one workload has not rolled': 'kube-ripple status deployment/web -n shop',
    'In CI, wait until an edit has reached every workload':
      'kube-ripple status configmap/web-conf -n hub --wait --timeout 2m',
  }).action(async (words: string[], flags: StatusFlags) =>
    (await import('../status/run-status.ts')).runStatus(words, flags),
  );
}
