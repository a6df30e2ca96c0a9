import type { Command } from 'commander';
import { clusterCommand, withExamples } from '../cluster-command.ts';
import type { LeaveFlags } from '../members/leave.ts';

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
