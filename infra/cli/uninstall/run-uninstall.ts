import { existsSync } from 'node:fs';
import pLimit from 'p-limit';
import { planEveryNamespace } from '../../../shared/binding/uninstall/unbind.ts';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import { formatDuration } from '../../../shared/kube/values/duration.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { counted } from '../../../shared/kube/values/text.ts';
import { isMemberPaused, readFleet, type Joined } from '../../../shared/members/fleet.ts';
import { MEMBERS_AT_ONCE } from '../../../shared/members/reach.ts';
import { type Context, type Runtime, withContext } from '../../../shared/runtime/context.ts';
import type { Cleanup, UninstallChoices } from '../../../shared/runtime/module.ts';
import { PAUSE_SWITCH } from '../../../shared/runtime/stops/pause-switch.ts';
import type { ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { prepareLeaving } from '../members/leave.ts';
import { confirm, EXIT, print, progress, remark, reportError } from '../terminal.ts';
import { blockersOf, letGo, obstaclesOf, stopFunctions, takeInventory, UNINSTALLING } from './carry-out.ts';
import { describeInventory } from './inventory.ts';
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

/** The CRDs are the whole cluster's, so neither a pause nor the `namespaces` setting may hide anything. */
function everywhere<Result>(runtime: Runtime, work: (context: Context) => Promise<Result>): Promise<Result> {
  return withContext(runtime, (context) =>
    work({ ...context, allows: () => true, paused: () => Promise.resolve(false) }),
  );
}

/** One of another tool's that is paused has left already. */
async function membersStillIn(context: Context): Promise<Joined[]> {
  return (await readFleet(context)).filter((joined) => joined.format === 'join' || !isMemberPaused(joined));
}

async function leavingMembers(
  context: Context,
  choices: UninstallChoices,
): Promise<(Awaited<ReturnType<typeof prepareLeaving>> & { name: string })[]> {
  return pLimit(MEMBERS_AT_ONCE).map(await membersStillIn(context), async (joined) => ({
    name: joined.name,
    ...(await prepareLeaving(context, joined, choices)),
  }));
}

/** With a line for each member. `leave --dry-run` has the details. */
async function inventoryOf(context: Context, choices: UninstallChoices): Promise<Cleanup[]> {
  const lines = (await leavingMembers(context, choices)).map(
    ({ name, cleanups }) =>
      `${name}: ${counted(cleanups.flatMap(({ writes }) => writes).length, 'write')}, which kube-ripple leave ${name} --dry-run lists`,
  );
  return [
    { writes: [], notes: { 'Let these member clusters leave': lines } },
    ...(await takeInventory(context, UNINSTALLING, choices)),
  ];
}

async function uninstall(context: Context, choices: UninstallChoices, backup: string): Promise<void> {
  await stopFunctions(context);
  for (const { carryOut } of await leavingMembers(context, choices)) await carryOut();
  const failures = await letGo(context, UNINSTALLING, choices);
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
    ...(await membersStillIn(context)).map(({ name }) => `those of the member cluster ${name}`),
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
  const inventory = await everywhere(runtime, (context) => inventoryOf(context, choices));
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
