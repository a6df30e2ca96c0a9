import type { Command } from 'commander';
import { clusterCommand, timeoutOption, withExamples } from '../cluster-command.ts';
import type { UninstallFlags } from '../uninstall/run-uninstall.ts';

export function addUninstall(program: Command): void {
  const command = clusterCommand(
    program,
    'uninstall',
    'let go of every workload and copy, then remove the CRDs',
  )
    .option('--dry-run', 'say what would happen, and write nothing')
    .option('-y, --yes', 'do not ask before writing')
    .option('--keep-pinned', 'leave pinned, held, rolled-back and paused workloads on their versions')
    .option(
      '--backup <file>',
      'where to save Artifacts and ReplicatedConfigMaps (default: kube-ripple-backup-TIME.json)',
    )
    .addOption(timeoutOption('give up after this long', '1h'))
    .addHelpText('after', '\nIt works on the whole cluster, and is safe to interrupt and run again.');
  withExamples(command, {
    'See which workloads would roll': 'kube-ripple uninstall --dry-run',
    'Leave, with the settings that the functions run with': 'kube-ripple uninstall --config config.yaml',
  }).action(async (flags: UninstallFlags) =>
    (await import('../uninstall/run-uninstall.ts')).runUninstall(flags),
  );
}
