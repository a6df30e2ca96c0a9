import * as z from 'zod';
import { SHARED_FUNCTIONS } from '../../functions/catalog.ts';
import type { Cluster } from '../../shared/kube/client/cluster.ts';
import { unlessForbidden } from '../../shared/kube/client/http/api-error.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { listAt, stringAt } from '../../shared/kube/values/fields.ts';
import { InputError, messageOf } from '../../shared/kube/values/input-error.ts';
import { type Context, namespaceFilter, type Runtime, withContext } from '../../shared/runtime/context.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import {
  describeInstallation,
  type Installation,
  PLAN_SETTINGS,
  readInstallation,
} from '../../shared/runtime/settings/installation-plan.ts';
import type { ConfigSources } from '../../shared/runtime/settings/load.ts';
import {
  checkInstallation,
  markStopped,
  publishSettings,
  readInstallations,
  StateElsewhere,
} from '../../shared/runtime/settings/published.ts';
import { type ClusterFlags, connect, namespaceOf } from './cluster-command.ts';
import { remark, TimeIsUp } from './terminal.ts';

const RBAC = 'rbac.authorization.k8s.io';
const labelSelector = 'app.kubernetes.io/name=kube-ripple';

const subjectSchema = z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() });
export type Subject = z.infer<typeof subjectSchema>;

/** One identity that the chart or the Terraform module has given one of our roles. */
export interface Holder {
  release: string;
  role: string;
  subject: Subject;
  /** Where the role holds. Undefined: everywhere. */
  namespace?: string;
}

function holdersOf(binding: KubeObject): Holder[] {
  const { name, namespace } = binding.metadata;
  const [release = '', role = ''] = name.split(':');
  return listAt(binding, ['subjects'])
    .flatMap((subject) => subjectSchema.safeParse(subject).data ?? [])
    .map((subject) => ({ release, role, subject, namespace }));
}

export async function roleHolders(
  cluster: Cluster,
  resource: 'clusterrolebindings' | 'rolebindings',
): Promise<Holder[]> {
  return (await cluster.list({ group: RBAC, resource }, { labelSelector })).flatMap(holdersOf);
}

/** Found through a ClusterRoleBinding, which no tenant can forge. With two releases, none is guessed. */
async function chartConfig(cluster: Cluster): Promise<KubeObject | undefined> {
  const holders = await roleHolders(cluster, 'clusterrolebindings');
  const [bind, another] = holders.filter(({ role, subject }) => role === 'bind' && subject.namespace);
  if (!bind || another) return undefined;
  return cluster.get(
    keyOf(CONFIG_MAPS, { namespace: bind.subject.namespace, name: `${bind.release}-config` }),
  );
}

interface Found {
  installation: Installation;
  origin: string;
  isChart?: boolean;
}

/** The chart's release comes first: it has settings before its functions have started, and in a dry run. */
async function findAll({ cluster }: Context): Promise<Found[]> {
  const [chart, published] = await Promise.all([
    chartConfig(cluster).catch(unlessForbidden),
    readInstallations(cluster),
  ]);
  const origin = chart ? describeObject(chart) : '';
  const release = readInstallation(stringAt(chart, ['data', 'config.yaml']) ?? '', origin);
  return [
    ...(release ? [{ installation: release, origin, isChart: true }] : []),
    ...published
      .filter(({ managedBy }) => !release || managedBy !== release.managedBy)
      .map((installation) => ({ installation, origin: describeInstallation(installation) })),
  ];
}

/** The one that serves the namespace that is meant. */
function choose(all: Found[], runtime: Runtime, flags: { namespace?: string }): Found | undefined {
  const serving = all.find(({ installation }) => namespaceFilter(installation)(namespaceOf(runtime, flags)));
  const [only, another] = all;
  return serving ?? (!another && (only?.isChart ?? !flags.namespace) ? only : undefined);
}

function settingsOf({ installation, origin }: Found, except: string[]): ConfigSources['installed'] {
  const keys = PLAN_SETTINGS.filter((key) => !except.includes(key));
  return { origin, settings: Object.fromEntries(keys.map((key) => [key, installation[key]])) };
}

const hasFile = (flags: ClusterFlags): boolean => Boolean(flags.config ?? process.env.RIPPLE_CONFIG);

/** Like `connect`, but each setting that is not given, and not among `except`, is that of the installed functions. */
export async function connectAsInstalled(
  flags: ClusterFlags & { namespace?: string },
  overrides: Record<string, unknown> = {},
  except: (keyof Config)[] = [],
): Promise<Runtime & { knowsSettings: boolean }> {
  const quiet = { logLevel: 'error', logFormat: 'text', ...overrides };
  const runtime = connect(flags, quiet);
  const all = await withContext(runtime, (context) =>
    findAll(context).catch((error: unknown) => {
      if (!context.signal.aborted) throw error;
      throw new TimeIsUp('the API server did not answer in time; try again, or raise --timeout');
    }),
  );
  const found = choose(all, runtime, flags);
  if (!found) {
    // What any of them binds may name a version.
    const every = (key: string): unknown[] => all.flatMap(({ installation }) => listAt(installation, [key]));
    const settings = { referrers: [...new Set(every('referrers'))], templateRules: every('templateRules') };
    return {
      ...connect(flags, quiet, { origin: 'the installed settings', settings }),
      knowsSettings: hasFile(flags),
    };
  }
  if (found.isChart) remark(`Using the settings in ${found.origin}.`);
  else if (all.length > 1 || process.stderr.isTTY) remark(`Using the settings of ${found.origin}.`);
  if (found.installation.dryRun === true) remark('They have dryRun on, so the functions write nothing.');
  return { ...connect(flags, quiet, settingsOf(found, except)), knowsSettings: true };
}

/**
 * For a command that installs, serves or feeds the functions. A config file or a name stands for a whole installation, so that a
 * setting can be taken out again. With neither, it shares the installed settings.
 */
export async function connectToServe(
  flags: ClusterFlags & { functions?: string[] },
  overrides: Record<string, unknown> = {},
): Promise<Runtime> {
  const runtime = connect(flags, overrides);
  if (hasFile(flags) || runtime.config.managedBy || !servesShared(flags)) return runtime;
  // Each function asks again before it acts.
  const found = choose(await withContext(runtime, findAll).catch(() => []), runtime, {});
  if (!found) return runtime;
  runtime.log.info(`using the settings of ${found.origin}; for others, pass --config`);
  return connect(
    flags,
    overrides,
    settingsOf(found, isInDefault(found.installation) ? ['stateNamespace'] : []),
  );
}

/** Stored format: earlier releases kept their state there unasked, and published no `since`. */
function isInDefault({ stateNamespace, since }: Installation): boolean {
  return stateNamespace === 'default' && !since;
}

function servesShared({ functions = SHARED_FUNCTIONS }: { functions?: string[] }): boolean {
  return functions.some((name) => SHARED_FUNCTIONS.includes(name));
}

/** Throws if `run` must not start. Returns what to do once it has stopped. */
export async function enterCluster(
  runtime: Runtime,
  flags: { functions?: string[] },
): Promise<() => Promise<void>> {
  const { config, log } = runtime;
  const isUnnamed = !config.managedBy && !config.dryRun && flags.functions?.includes('replicate') !== false;
  const attempt = (work: (context: Context) => Promise<void>): Promise<void> =>
    withContext({ ...runtime, config: { ...config, deadline: config.requestTimeout } }, work).catch(
      (error: unknown) => {
        // One that is being deployed must come up, so that the one before it ends and its state can move.
        if (error instanceof InputError && !(error instanceof StateElsewhere && config.managedBy))
          throw error;
        log.warn(messageOf(error));
      },
    );
  if (servesShared(flags)) await attempt(isUnnamed ? publishSettings : checkInstallation);
  return () => (isUnnamed ? attempt(markStopped) : Promise.resolve());
}
