import { type Command, Option } from 'commander';
import { keyOf } from '../../../shared/kube/objects/key.ts';
import { NAMESPACES } from '../../../shared/kube/objects/resources.ts';
import { describeWrite, type Write } from '../../../shared/kube/objects/write.ts';
import { durationSchema } from '../../../shared/kube/values/duration.ts';
import { InputError, parseInput } from '../../../shared/kube/values/input-error.ts';
import { counted } from '../../../shared/kube/values/text.ts';
import { type Context, withContext } from '../../../shared/runtime/context.ts';
import { checkInstallation } from '../../../shared/runtime/settings/published.ts';
import {
  clusterCommand,
  type ClusterFlags,
  namespaceOf,
  parseControllers,
  withExamples,
} from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { sweepCluster, type SweepResult } from '../sweep-cluster.ts';
import { printSweep, sweepDocument } from '../sweep-output.ts';
import { EXIT, printData, remark } from '../terminal.ts';

interface SweepFlags extends ClusterFlags {
  namespace?: string;
  allNamespaces?: boolean;
  functions?: string[];
  output?: 'json' | 'yaml';
  timeout: string;
  strict?: boolean;
}

/** Each of these would otherwise look like a settled cluster. */
async function checkScope(context: Context, namespace: string | undefined): Promise<void> {
  await checkInstallation(context);
  if (await context.paused())
    remark('Everything is paused, so nothing is written; "kube-ripple resume --all" ends that.');
  if (namespace === undefined) return;
  if (!context.allows(namespace))
    throw new InputError(
      `the "namespaces" setting leaves out ${namespace}; choose another with -n, or use -A`,
    );
  if (!(await context.cluster.getMetadata(keyOf(NAMESPACES, { name: namespace }))))
    throw new InputError(`there is no namespace ${namespace}; choose another with -n, or use -A`);
}

function exitCodeOf(
  { failures, problems }: SweepResult,
  { signal }: Context,
  { strict }: SweepFlags,
): number {
  if (signal.aborted) return EXIT.timedOut;
  if (failures.length > 0) return EXIT.failed;
  return strict && problems.length > 0 ? EXIT.problems : 0;
}

async function sweep(flags: SweepFlags): Promise<void> {
  if (parseInput(durationSchema, flags.timeout, '--timeout') === 0)
    throw new InputError('--timeout: must be more than 0');
  // The result says all that the log would.
  const runtime = await connectAsInstalled(flags, { deadline: flags.timeout });
  const namespace = flags.allNamespaces ? undefined : namespaceOf(runtime, flags);
  await withContext(runtime, async (context) => {
    context.signal.addEventListener('abort', () =>
      remark(`Not done within ${flags.timeout}; run it again, or raise --timeout.`),
    );
    try {
      await checkScope(context, namespace);
    } catch (error) {
      if (!context.signal.aborted) throw error;
    }
    const withheld = new Set<string>();
    const withholds = (write: Write): boolean =>
      write.verb === 'delete' && Boolean(withheld.add(describeWrite(write)));
    const result = await sweepCluster(runtime.knowsSettings ? context : { ...context, withholds }, {
      namespace,
      functions: flags.functions,
      onStep: ({ name, pass, checked, report }) =>
        remark(`${name}, pass ${pass}: ${checked} checked, ${counted(report.written.length, 'write')}`),
    });
    const setting = { dryRun: context.config.dryRun, namespace };
    const document = sweepDocument(result, setting);
    if (flags.output) printData(flags.output, document);
    else printSweep(result, setting);
    if (withheld.size > 0)
      remark(
        `${counted(withheld.size, 'deletion')} left out, since the functions' settings are not known here; pass their --config, or an empty file for the defaults.`,
      );
    if (!flags.allNamespaces && !flags.namespace) remark('Use -A to sweep every namespace.');
    process.exitCode = exitCodeOf(result, context, flags);
  });
}

export function addSweep(program: Command): void {
  const command = clusterCommand(program, 'sweep', 'repair whatever a missed event left undone, from here')
    .option('-n, --namespace <name>', "the namespace to sweep (default: the context's)")
    .option('-A, --all-namespaces', 'sweep the whole cluster')
    .option('--dry-run', 'show the whole chain of writes, and make none')
    .option('--functions <names>', 'run only these functions (comma list)', parseControllers)
    .option('--watches <file>', "an Ansible operator's watches.yaml")
    .option('--settle <duration>', 'changes this close together make one rollout (default: 1s)')
    .option('--grace <duration>', 'keep superseded versions and orphaned copies this long (default: 10m)')
    .option('--timeout <duration>', 'give up after this long', '1h')
    .option('--strict', `exit with ${EXIT.problems} if an object has a problem`)
    .addOption(new Option('-o, --output <format>', 'print the result as data').choices(['json', 'yaml']))
    .addHelpText(
      'after',
      '\nIt uses the settings that the functions run with. Where it finds none and gets no --config, it deletes nothing.' +
        `\nExit codes: 0 done, 1 something failed, 2 bad input, 3 timed out, ${EXIT.problems} problems (--strict).`,
    );
  withExamples(command, {
    'See what is out of date anywhere': 'kube-ripple sweep -A --dry-run',
    'Bring one namespace up to date': 'kube-ripple sweep -n shop',
  }).action(sweep);
}
