import { hostname } from 'node:os';
import type { Cluster } from '../../kube/client/cluster.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { formatKey } from '../../kube/objects/key.ts';
import { placeholder } from '../../kube/objects/kube-object.ts';
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { replacement } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { InputError, messageOf } from '../../kube/values/input-error.ts';
import { CLUSTER_SOURCE_PREFIX, type Context } from '../context.ts';
import { mustWrite } from '../loop/converge.ts';
import {
  conflictWith,
  entryKey,
  type Installation,
  installationOf,
  installationsIn,
  joined,
  predecessorOf,
  PUBLISHED_SETTINGS,
} from './installation-plan.ts';

/** One with no name is often somebody's laptop, which must soon give way to a real installation. */
const UNNAMED_CHECK_MS = 5000;

const thisProcess = (): string => `${hostname()} (process ${process.pid})`;

export async function readInstallations(cluster: Cluster): Promise<Installation[]> {
  return installationsIn(await cluster.get(PUBLISHED_SETTINGS).catch(unlessForbidden));
}

export function updateInstallations(
  context: Context,
  change: (all: Installation[]) => Installation[] | Promise<Installation[]>,
): Promise<boolean> {
  return mustWrite(context, async () => {
    const read = await context.cluster.get(PUBLISHED_SETTINGS);
    const all = installationsIn(read);
    const changed = await change(all);
    if (digest(changed) === digest(all)) return undefined;
    const data = Object.fromEntries(changed.map((one) => [entryKey(one), JSON.stringify(one, undefined, 2)]));
    const desired = { ...(read ?? placeholder(CONFIG_MAPS.kind, PUBLISHED_SETTINGS)), data };
    const summary = `store ${formatKey(PUBLISHED_SETTINGS)}`;
    return replacement({ resource: CONFIG_MAPS, summary }, read, desired);
  });
}

/** Ends when somebody has run `move-state`. */
export class StateElsewhere extends InputError {}

/** Without its record, a rollout would begin anew, and take a value that is unproven or rejected for stable. */
async function requireState({ cluster }: Context, from: string, to: string): Promise<void> {
  const versions = await cluster.listMetadata(CONFIG_MAPS, {
    namespace: from,
    labelSelector: `${OUR_PREFIX}version-of`,
  });
  if (versions.some(({ metadata }) => metadata.name.startsWith(CLUSTER_SOURCE_PREFIX)))
    throw new StateElsewhere(
      `the state of staged ReplicatedConfigMaps is in the namespace ${from}, and stateNamespace is ${to}`,
      `once no function runs with the old setting: kube-ripple move-state --from ${from} --to ${to}`,
    );
}

async function check(context: Context, all: Installation[]): Promise<void> {
  const mine = installationOf(context.config);
  const conflict = conflictWith(all, mine);
  if (conflict) throw new InputError(conflict.message, conflict.fix);
  const from = predecessorOf(all, mine)?.stateNamespace ?? mine.stateNamespace;
  if (from !== mine.stateNamespace) await requireState(context, from, mine.stateNamespace);
}

const lastPassed = (): { at?: number } => ({});

/** Throws an InputError unless these settings may act on this cluster. Asked at the first event, and at each sweep. */
export async function checkInstallation(context: Context, afresh = true, publishes = false): Promise<void> {
  const { config, cluster, member } = context;
  const passed = member.cache(lastPassed);
  const holds = passed.at !== undefined && (config.managedBy ?? Date.now() - passed.at < UNNAMED_CHECK_MS);
  if (config.dryRun || (holds && !afresh)) return;
  const all = await readInstallations(cluster);
  await check(context, all).catch((error: unknown) => {
    passed.at = undefined;
    throw error;
  });
  passed.at = Date.now();
  // While its entry is missing, nothing keeps a second installation out.
  const isMissing = !all.some(({ managedBy }) => managedBy === config.managedBy);
  if (publishes && isMissing && !(await context.paused()))
    await publishSettings(context).catch((error: unknown) => context.log.warn(messageOf(error)));
}

/** Leaves the settings where commands and other processes find them. Of two that race, one is refused. */
export async function publishSettings(context: Context): Promise<void> {
  await updateInstallations(context, async (all) => {
    await check(context, all);
    return joined(all, installationOf(context.config), thisProcess(), Date.now());
  });
}

/** Commands go on using its settings, but the next process may bring others. */
export async function markStopped(context: Context): Promise<void> {
  await updateInstallations(context, (all) =>
    all.map((one) => (one.runBy === thisProcess() ? { ...one, runBy: undefined } : one)),
  );
}
