import { existsSync } from 'node:fs';
import { planEveryNamespace } from '../../../shared/binding/uninstall/unbind.ts';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { formatDuration } from '../../../shared/kube/values/duration.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { counted, printable } from '../../../shared/kube/values/text.ts';
import { type Context, type Runtime, withContext } from '../../../shared/runtime/context.ts';
import type { Cleanup, UninstallChoices } from '../../../shared/runtime/module.ts';
import { PAUSE_SWITCH } from '../../../shared/runtime/stops/pause-switch.ts';
import type { ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { confirm, EXIT, paint, print, progress, remark, reportError } from '../terminal.ts';
import { blockersOf, letGo, obstaclesOf, stopFunctions, takeInventory } from './carry-out.ts';
import { installedCrds, removeCrds, saveObjects } from './remove-crds.ts';

export interface UninstallFlags extends ClusterFlags {
  dryRun?: boolean;
  yes?: boolean;
  keepPinned?: boolean;
  check?: boolean;
  backup?: string;
  /** In milliseconds. */
  timeout: number;
}

/** Everything that uninstalling will do, and what the user must see to. */
function describeInventory(cleanups: Cleanup[], crds: KubeObject[]): string {
  const { 'Tidy up': leftovers = [], ...notes } = Object.fromEntries(
    cleanups.flatMap((one) => Object.entries(one.notes ?? {})),
  );
  const tidied = cleanups.reduce((sum, { tidies = 0 }) => sum + tidies, 0);
  const sections = {
    ...notes,
    'Tidy up': [...(tidied > 0 ? [`our marks on ${counted(tidied, 'more object')}`] : []), ...leftovers],
    'Save the objects of these CRDs to a file, then delete the CRDs': crds.map(
      ({ metadata }) => metadata.name,
    ),
    'Mend these first, or the CRDs stay': obstaclesOf(cleanups),
  };
  return Object.entries(sections)
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) =>
      [paint.bold(`${title}:`), ...lines.map((line) => `  ${printable(line)}`)].join('\n'),
    )
    .join('\n\n');
}

/** The CRDs are the whole cluster's, so neither a pause nor the `namespaces` setting may hide anything. */
function everywhere<Result>(runtime: Runtime, work: (context: Context) => Promise<Result>): Promise<Result> {
  return withContext(runtime, (context) =>
    work({ ...context, allows: () => true, paused: () => Promise.resolve(false) }),
  );
}

async function uninstall(context: Context, choices: UninstallChoices, backup: string): Promise<void> {
  await stopFunctions(context);
  const failures = await letGo(context, choices);
  if (failures.length > 0)
    throw new Error(`the CRDs stay, because not all is done:\n  ${failures.join('\n  ')}`);
  const saved = await saveObjects(context, backup);
  if (saved > 0) print(`\nSaved ${counted(saved, 'object')} to ${backup}.`);
  await removeCrds(context);
  print('\nkube-ripple is uninstalled. Versions stay, for pods that still run and for rollbacks.');
  remark('Now remove the functions (helm uninstall, terraform destroy). Until then they write nothing.');
}

const MOST_LISTED = 20;

function refuse(reason: string, lines: string[]): void {
  const more = lines.length > MOST_LISTED ? [`and ${lines.length - MOST_LISTED} more`] : [];
  reportError(new Error([reason, ...lines.slice(0, MOST_LISTED), ...more].join('\n  ')));
  process.exitCode = EXIT.problems;
}

/** The chart runs this before it is removed, with the rights of `bind`. */
async function check(context: Context, choices: UninstallChoices): Promise<void> {
  const plans = (await context.cluster.getMetadata(PAUSE_SWITCH))
    ? await planEveryNamespace(context, choices)
    : [];
  const lines = [
    ...plans.flatMap(({ shielded }) => shielded),
    ...plans.flatMap(({ repointed }) => repointed),
  ];
  if (lines.length === 0) return print('No workload needs the functions.');
  refuse(
    'workloads still need the functions. Run "kube-ripple uninstall" first; if you will install again, pass --no-hooks to helm:',
    lines,
  );
}

export async function runUninstall(flags: UninstallFlags): Promise<void> {
  if (flags.backup && existsSync(flags.backup))
    throw new InputError(`--backup: ${flags.backup} exists; name another file`);
  const runtime = await connectAsInstalled(flags, { deadline: `${flags.timeout}ms` });
  const choices = {
    keepPinned: flags.keepPinned ?? false,
    secrets: runtime.config.secrets,
    remark,
    progress,
  };
  if (flags.check) return withContext(runtime, (context) => check(context, choices));
  const inventory = await everywhere(runtime, (context) => takeInventory(context, choices));
  if (blockersOf(inventory).length > 0)
    return refuse('leaving now would change what Pods run, so nothing was written:', blockersOf(inventory));
  const crds = await everywhere(runtime, installedCrds);
  if (
    crds.length + obstaclesOf(inventory).length === 0 &&
    inventory.every(({ writes }) => writes.length === 0)
  )
    return remark('kube-ripple is not installed here, and nothing of it is left to undo.');
  print(describeInventory(inventory, crds));
  if (!runtime.knowsSettings && runtime.config.referrers.length === 0)
    remark(
      '\nOnly the built-in kinds were read. If the functions ran with "referrers", pass their --config.',
    );
  if (runtime.config.dryRun) return remark('Dry run: nothing was written.');
  if (!flags.yes)
    await confirm(`Uninstall kube-ripple from ${runtime.member.live.transport.credentials.server}?`);
  const backup = flags.backup ?? `kube-ripple-backup-${timestamp(Date.now()).replace(/[-:]/g, '')}.json`;
  await everywhere(runtime, (context) =>
    uninstall(context, choices, backup).catch((error: unknown) => {
      const { aborted } = context.signal;
      reportError(aborted ? new Error(`not done within ${formatDuration(flags.timeout)}`) : error);
      remark('Nothing is lost. Run it again to go on; if the functions were stopped, they stay so.');
      process.exitCode = aborted ? EXIT.timedOut : EXIT.failed;
    }),
  );
}
