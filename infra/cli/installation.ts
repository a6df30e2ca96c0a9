import * as z from 'zod';
import type { Cluster } from '../../shared/kube/client/cluster.ts';
import { unlessForbidden } from '../../shared/kube/client/http/api-error.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { isPlainObject, listAt, stringAt } from '../../shared/kube/values/fields.ts';
import { parseYaml } from '../../shared/kube/yaml/read.ts';
import { namespaceFilter, withContext, type Runtime } from '../../shared/runtime/context.ts';
import { variableOf, type Config } from '../../shared/runtime/settings/config.ts';
import { PLAN_SETTINGS, PUBLISHED_SETTINGS } from '../../shared/runtime/settings/published.ts';
import { connect, type ClusterFlags } from './cluster-command.ts';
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

/** Like `connect`, but with no config file given, it plans with the settings of the chart's release, or those that the functions have published. */
export async function connectAsInstalled(
  flags: ClusterFlags & { namespace?: string },
  overrides: Record<string, unknown>,
): Promise<Runtime & { knowsSettings: boolean }> {
  const quiet = { logLevel: 'error', logFormat: 'text', ...overrides };
  const runtime = connect(flags, quiet);
  if (flags.config ?? process.env.RIPPLE_CONFIG) return { ...runtime, knowsSettings: true };
  const found = await withContext(runtime, ({ cluster, signal }) =>
    chartConfig(cluster)
      .catch(unlessForbidden)
      .then((chart) => chart ?? cluster.get(PUBLISHED_SETTINGS))
      .catch((error: unknown) => {
        if (signal.aborted)
          throw new TimeIsUp('the API server did not answer in time; try again, or raise --timeout');
        return unlessForbidden(error);
      }),
  );
  const written = found && parseYaml(stringAt(found, ['data', 'config.yaml']) ?? '', describeObject(found));
  const isGiven = (key: keyof Config): boolean => Boolean(process.env[variableOf(key)]) || key in flags;
  // One setting that is given says nothing of the others, and each deletion depends on several.
  const asGiven = { ...runtime, knowsSettings: false };
  if (!found || !isPlainObject(written)) return asGiven;
  // Stored format: published settings may name the state namespace only in this way.
  written.stateNamespace ??= written.leaseNamespace;
  const taken = PLAN_SETTINGS.filter((key) => !isGiven(key));
  const installed = connect(flags, {
    ...Object.fromEntries(taken.map((key) => [key, written[key]])),
    ...quiet,
  });
  const isPublished = found.metadata.name === PUBLISHED_SETTINGS.name;
  // Any installation may have published them. If they leave this namespace out, another one serves it.
  if (isPublished && !namespaceFilter(installed.config)(flags.namespace)) return asGiven;
  if (!isPublished || process.stderr.isTTY) remark(`Using the settings in ${describeObject(found)}.`);
  if (written.dryRun === true) remark('They have dryRun on, so the functions write nothing.');
  return { ...installed, knowsSettings: true };
}
