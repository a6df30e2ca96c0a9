import { type Command, Option } from 'commander';
import { clusterCommand, withExamples } from '../cluster-command.ts';
import type { ClustersFlags } from '../members/list.ts';
import { SELECTOR_FLAG } from '../object-argument.ts';

export function addClusters(program: Command): void {
  const command = clusterCommand(program, 'clusters', 'list the member clusters, and how each stands')
    .option(SELECTOR_FLAG, 'choose members by label, such as env=prod')
    .addOption(new Option('-o, --output <format>', 'print them as data').choices(['json', 'yaml']));
  withExamples(command, {
    'See which members a selector chooses': 'kube-ripple clusters -l env=prod',
  }).action(async (flags: ClustersFlags) => (await import('../members/list.ts')).runClusters(flags));
}
