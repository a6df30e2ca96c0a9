import type { Command } from 'commander';
import { clusterCommand, withExamples } from '../cluster-command.ts';
import type { JoinFlags } from '../members/join.ts';

export function addJoin(program: Command): void {
  const command = clusterCommand(
    program,
    'join <name>',
    'make another cluster a member, or renew its credential',
  )
    .option('--member-kubeconfig <file>', "an administrator's kubeconfig for that cluster; it is not stored")
    .option('--member-context <name>', 'the context of that cluster')
    .option('--labels <labels>', 'what sources and stages select it by, such as env=prod,region=eu')
    .option('--member-namespaces <names>', 'give the account rights only in these (comma list), or "*"')
    .option('--server <url>', "where the functions reach it (default: the kubeconfig's server)")
    .option('--google-accounts <emails>', 'on GKE, let these accounts in, and store no credential')
    .addHelpText('after', '\nRun again, it keeps whatever it is not given anew.');
  withExamples(command, {
    'Add a cluster': 'kube-ripple join eu --member-kubeconfig eu.yaml --labels env=prod,region=eu',
    'Renew its credential': 'kube-ripple join eu --member-context eu',
  }).action(async (name: string, flags: JoinFlags) =>
    (await import('../members/join.ts')).runJoin(name, flags),
  );
}
