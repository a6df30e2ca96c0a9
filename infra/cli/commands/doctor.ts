import { Option, type Command } from 'commander';
import { clusterCommand, timeoutOption, withExamples } from '../cluster-command.ts';
import type { DoctorFlags } from '../doctor/run-doctor.ts';

export function addDoctor(program: Command): void {
  const command = clusterCommand(program, 'doctor', 'check the installation, and that events really arrive')
    .option('-n, --namespace <name>', "where the probe is written (default: the context's)")
    .option('--watches <file>', "an Ansible operator's watches.yaml")
    .option('--prometheus <url>', "where to try the policies' queries")
    .option('--no-probe', 'write nothing, and so do not check that events arrive')
    .addOption(timeoutOption('how long the probe waits for an answer', '1m'))
    .addOption(new Option('-o, --output <format>', 'print the findings as data').choices(['json']))
    .addHelpText(
      'after',
      '\nThe probe is a ConfigMap and a ServiceAccount, removed at the end. Exits with 1 if a check fails.',
    );
  withExamples(command, {
    'Check everything, and probe in one namespace': 'kube-ripple doctor -n shop',
    'Check a config file before it is deployed': 'kube-ripple doctor --config config.yaml --no-probe',
  }).action(async (flags: DoctorFlags) => (await import('../doctor/run-doctor.ts')).runDoctor(flags));
}
