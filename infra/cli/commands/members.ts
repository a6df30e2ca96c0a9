import { type Command, Option } from 'commander';
import { clusterCommand, withExamples } from '../cluster-command.ts';
import type { JoinFlags } from '../members/join.ts';
import type { LeaveFlags } from '../members/leave.ts';
import type { ClustersFlags } from '../members/list.ts';
import { SELECTOR_FLAG } from '../object-argument.ts';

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

export function addLeave(program: Command): void {
  const command = clusterCommand(
    program,
    'leave <name>',
    'let go of a member cluster; its pods keep their config',
  )
    .option('--dry-run', 'say what would happen, and write nothing')
    .option('-y, --yes', 'do not ask before writing')
    .option('--keep-pinned', 'leave pinned, held and paused workloads on their versions')
    .option('--force', 'if it cannot be reached, forget it and leave it as it is');
  withExamples(command, { 'See which workloads would roll': 'kube-ripple leave eu --dry-run' }).action(
    async (name: string, flags: LeaveFlags) => (await import('../members/leave.ts')).runLeave(name, flags),
  );
}

export function addClusters(program: Command): void {
  const command = clusterCommand(program, 'clusters', 'list the member clusters, and how each stands')
    .option(SELECTOR_FLAG, 'choose members by label, such as env=prod')
    .addOption(new Option('-o, --output <format>', 'print them as data').choices(['json', 'yaml']));
  withExamples(command, {
    'See which members a selector chooses': 'kube-ripple clusters -l env=prod',
  }).action(async (flags: ClustersFlags) => (await import('../members/list.ts')).runClusters(flags));
}
