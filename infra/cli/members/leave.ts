import { setTimeout as sleep } from 'node:timers/promises';
import { leavingSteps } from '../../../shared/fleet/leave.ts';
import { describeObject, placeholder } from '../../../shared/kube/objects/kube-object.ts';
import { PAUSED, withMetadata } from '../../../shared/kube/objects/metadata.ts';
import { CONFIG_MAPS, SECRETS } from '../../../shared/kube/objects/resources.ts';
import { replacement } from '../../../shared/kube/objects/write.ts';
import { readFleet, type Joined } from '../../../shared/members/fleet.ts';
import { isFault, memberNamed, reach } from '../../../shared/members/reach.ts';
import { asMemberRecord, describeFault, memberKey } from '../../../shared/members/record.ts';
import { withContext, type Context } from '../../../shared/runtime/context.ts';
import { mustWrite } from '../../../shared/runtime/loop/converge.ts';
import type { Cleanup, UninstallChoices } from '../../../shared/runtime/module.ts';
import type { ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { confirm, print, progress, remark } from '../terminal.ts';
import { letGo, PAUSE_TAKES_MS, takeInventory } from '../uninstall/carry-out.ts';
import { describeInventory } from '../uninstall/inventory.ts';
import { deleteObject, removeAccount } from './account.ts';

export interface LeaveFlags extends ClusterFlags {
  yes?: boolean;
  force?: boolean;
  dryRun?: boolean;
  keepPinned?: boolean;
}

/** Stops the functions there. A member whose Secret is another tool's stays so, which is how it has left. */
async function stopServing(hub: Context, { name }: Joined): Promise<void> {
  const key = memberKey(hub.config, name);
  const wrote = await mustWrite(hub, async () => {
    const read = await hub.cluster.get(key);
    const base = read ?? asMemberRecord(placeholder(CONFIG_MAPS.kind, key), { name });
    return replacement(
      { resource: CONFIG_MAPS, summary: `pause cluster/${name}` },
      read,
      withMetadata(base, { annotations: { [PAUSED]: 'true' } }),
    );
  });
  if (wrote) await sleep(PAUSE_TAKES_MS);
}

async function forget(hub: Context, { name, format, secret }: Joined): Promise<void> {
  if (format !== 'join')
    return remark(`${describeObject(secret)} is not ours, so ${name} stays listed, as paused.`);
  await deleteObject(hub, SECRETS, secret);
  await deleteObject(hub, CONFIG_MAPS, { metadata: memberKey(hub.config, name) });
}

/** What leaving would do, and the way to do it. Throws if the member does not answer. */
export async function prepareLeaving(
  hub: Context,
  joined: Joined,
  choices: UninstallChoices,
): Promise<{ cleanups: Cleanup[]; carryOut: () => Promise<void> }> {
  const { name, format } = joined;
  const context = await reach(hub, joined);
  if (isFault(context))
    throw new Error(
      `${describeFault(name, context)}; to forget it and leave it as it is: kube-ripple leave ${name} --force`,
    );
  const steps = await leavingSteps(context);
  const carryOut = async (): Promise<void> => {
    await stopServing(hub, joined);
    const failures = await letGo({ ...context, paused: () => Promise.resolve(false) }, steps, choices);
    if (failures.length > 0)
      throw new Error(
        `${name} stays a member, and is paused, because not all is done:\n  ${failures.join('\n  ')}`,
      );
    if (format === 'join') await removeAccount(context, name);
    await forget(hub, joined);
  };
  return { cleanups: await takeInventory(context, steps, choices), carryOut };
}

export async function runLeave(name: string, flags: LeaveFlags): Promise<void> {
  const runtime = await connectAsInstalled(flags, { deadline: '1h' });
  const choices = {
    keepPinned: flags.keepPinned ?? false,
    secrets: runtime.config.secrets,
    remark,
    progress,
  };
  await withContext(runtime, async (hub) => {
    const fleet = await readFleet(hub);
    if (flags.force && !fleet.some((one) => one.name === name)) return remark(`${name} is not a member.`);
    const joined = memberNamed(fleet, name);
    const isGone = flags.force && isFault(await reach(hub, joined));
    const { cleanups, carryOut } = isGone
      ? { cleanups: [], carryOut: () => stopServing(hub, joined).then(() => forget(hub, joined)) }
      : await prepareLeaving(hub, joined, choices);
    print(
      isGone
        ? `${name} cannot be reached, so its copies, its workloads and our account there stay as they are.`
        : describeInventory(cleanups, []) || `${name} has nothing of ours.`,
    );
    if (hub.config.dryRun) return remark('Dry run: nothing was written.');
    if (!flags.yes) await confirm(`Let ${name} leave?`);
    await carryOut();
    print(`cluster/${name} has left`);
  });
}
