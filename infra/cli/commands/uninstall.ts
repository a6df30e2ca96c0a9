import type { Command } from 'commander';
import { clusterCommand, timeoutOption, withExamples } from '../cluster-command.ts';
import { EXIT } from '../terminal.ts';
import type { UninstallFlags } from '../uninstall/run-uninstall.ts';

export function addUninstall(program: Command): void {
  const command = clusterCommand(
    program,
    'uninstall',
    'let go of every workload and copy, then remove the CRDs',
  )
    .option('--dry-run', 'say what would happen, and write nothing')
    .option('-y, --yes', 'do not ask before writing')
    .option(
      '--keep-pinned',
      'leave pinned, held and paused workloads on their versions, whatever the source holds',
    )
    .option(
      '--check',
      `write nothing, and exit with ${EXIT.problems} if a workload still needs the functions`,
    )
    .option(
      '--backup <file>',
      'where to save Artifacts and ReplicatedConfigMaps (default: kube-ripple-backup-TIME.json)',
    )
    .addOption(timeoutOption('give up after this long', '1h'))
    .addHelpText('after', '\nIt works on the whole cluster, and is safe to interrupt and run again.');
  withExamples(command, {
    'See which workloads would roll': 'kube-ripple uninstall --dry-run',
    'Leave, and save our objects to a file of your choice': 'kube-ripple uninstall --backup ripple.json',
  }).action(async (flags: UninstallFlags) =>
    (await import('../uninstall/run-uninstall.ts')).runUninstall(flags),
  );
}
