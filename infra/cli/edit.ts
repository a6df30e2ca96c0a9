import type { Command } from 'commander';
import {
  type DeployedFamily,
  planRepointing,
  readDeployedFamilies,
} from '../../shared/deploy/app/deployed-versions.ts';
import { type Action, withAction } from '../../shared/kube/objects/actions.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { APP, isPaused, label } from '../../shared/kube/objects/metadata.ts';
import { type ApiResource, configResources, CRDS, NAMESPACES } from '../../shared/kube/objects/resources.ts';
import { patchIfChanged } from '../../shared/kube/objects/write.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { printable } from '../../shared/kube/values/text.ts';
import { memberKey } from '../../shared/members/record.ts';
import type { Context, Runtime } from '../../shared/runtime/context.ts';
import { Attempts, converge, mustWrite } from '../../shared/runtime/loop/converge.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/stops/pause-switch.ts';
import { actionNow } from './caller.ts';
import { clusterCommand, type ClusterFlags, namespaceOf } from './cluster-command.ts';
import { followUp, inChosenCluster } from './members/in-member.ts';
import {
  CLUSTERS,
  HOLDABLE,
  parseObjectArguments,
  PAUSABLE,
  requireObject,
  selectObjects,
  SELECTOR_FLAG,
  SELECTOR_HELP,
  withObjects,
  type ObjectArgument,
} from './object-argument.ts';
import { print, remark, reportError } from './terminal.ts';

/**
 * Patches the object into what `change` makes of it, and notes who did; false if it was that already. No pause stops a
 * person's command.
 */
export function edit(
  context: Context,
  target: ObjectArgument,
  { verb, value }: Pick<Action, 'verb' | 'value'>,
  change: (object: KubeObject) => KubeObject,
): Promise<boolean> {
  return mustWrite(context, async () => {
    const [object, action] = await Promise.all([
      requireObject(context, target),
      actionNow(context, verb, { value }),
    ]);
    const summary = `${verb === 'rollback' ? 'roll back' : verb} ${target.label}`;
    const [patch] = patchIfChanged({ resource: target.resource, object, desired: change(object), summary });
    return patch && { ...patch, desired: withAction(patch.desired, action) };
  });
}

export function printResult({ config }: Context, line: string): void {
  print(`${printable(line)}${config.dryRun ? ' (dry run)' : ''}`);
}

export interface ObjectFlags extends ClusterFlags {
  namespace?: string;
  all?: boolean;
  selector?: string;
  allNamespaces?: boolean;
}

/** A subcommand that edits the one source that its arguments name, or several objects of `kinds`. */
export function objectCommand(
  program: Command,
  name: string,
  description: string,
  kinds?: ApiResource[],
): Command {
  const command = withObjects(
    clusterCommand(program, name, description),
    kinds ?? HOLDABLE,
    kinds ? 'KIND/NAME... or KIND NAME...' : 'KIND/NAME or KIND NAME',
  )
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)")
    .option('--dry-run', 'say what would happen, and write nothing');
  return kinds
    ? command
        .option(SELECTOR_FLAG, SELECTOR_HELP)
        .option('-A, --all-namespaces', 'with -l, look in every namespace')
    : command;
}

async function objectsToPause(
  context: Context,
  words: string[],
  flags: ObjectFlags,
  namespace: string,
): Promise<ObjectArgument[]> {
  const { all, selector, allNamespaces } = flags;
  if (all && (words.length > 0 || (flags.namespace ?? selector) !== undefined))
    throw new InputError(
      '--all means the whole cluster, and takes no object or namespace; for one namespace, name namespace/NAME',
    );
  if (all && flags.member)
    throw new InputError('--all means every cluster', `for one, name cluster/${flags.member}`);
  if (all) return [{ resource: CRDS, key: PAUSE_SWITCH, label: 'kube-ripple' }];
  if (selector === undefined) {
    if (allNamespaces) throw new InputError('-A goes with -l', 'for everything, pass --all');
    return parseObjectArguments(words, [...PAUSABLE, CLUSTERS], namespace).map((one) =>
      one.resource === CLUSTERS ? { ...one, key: memberKey(context.config, one.key.name) } : one,
    );
  }
  const found = await selectObjects(context, words, PAUSABLE, {
    selector,
    namespace: allNamespaces ? undefined : namespace,
  });
  return found.map((one) =>
    allNamespaces && one.key.namespace ? { ...one, label: `${one.label} -n ${one.key.namespace}` } : one,
  );
}

/** Runs `work` on each object that the command line means. As with kubectl, one that fails stops no other. */
export function forEachObject(
  runtime: Runtime,
  words: string[],
  flags: ObjectFlags,
  work: (context: Context, target: ObjectArgument) => Promise<void>,
): Promise<void> {
  return inChosenCluster(runtime, flags, async (context) => {
    for (const target of await objectsToPause(context, words, flags, namespaceOf(runtime, flags)))
      await work(context, target).catch((error: unknown) => (process.exitCode = reportError(error)));
    await followUp(context);
  });
}

const pausesTold = (): Set<unknown> => new Set();

/** Tells once of each pause that keeps a command from taking effect. */
export async function remarkOnPauses(
  context: Context,
  namespace: string | undefined,
  object?: KubeObject,
): Promise<void> {
  // Someone who may edit one namespace may not be allowed to read these; their command has worked all the same.
  const [place, everything] = await Promise.all([
    namespace
      ? context.cluster.getMetadata(keyOf(NAMESPACES, { name: namespace })).catch(() => undefined)
      : undefined,
    context.paused().catch(() => false),
  ]);
  const resumes = [
    everything && '--all',
    isPaused(place) && `namespace/${namespace ?? ''}`,
    object &&
      isPaused(object) &&
      `${object.kind.toLowerCase()}/${object.metadata.name} -n ${namespace ?? ''}`,
  ];
  const toldPauses = context.member.cache(pausesTold);
  for (const what of resumes) {
    if (what && !toldPauses.has(what)) remark(`Nothing moves until: kube-ripple resume ${what}`);
    toldPauses.add(what);
  }
}

/** The versions that `deploy` made under this name, unless another's object has it. */
export async function findDeployed(
  context: Context,
  { resource, key }: ObjectArgument,
): Promise<DeployedFamily | undefined> {
  if (!configResources(context.config).includes(resource)) return undefined;
  const plain = await context.cluster.getMetadata(key);
  if (plain && label(plain, APP) === undefined) return undefined;
  const families = await readDeployedFamilies(context, key.namespace ?? '');
  return families.find(({ kind, name }) => kind === resource.kind && name === key.name);
}

/** False if every object of the app named that version already. */
export async function repointDeployed(
  context: Context,
  target: ObjectArgument,
  version: string,
): Promise<boolean> {
  const attempts = new Attempts({ ...context, log: context.log.child({}, { level: 'warn' }) });
  await converge(context, attempts, async () => {
    const family = await findDeployed(context, target);
    return { writes: family ? planRepointing(family, version) : [] };
  });
  const [failed] = attempts.failed;
  if (failed) throw new Error(`cannot ${failed[0]}: ${failed[1].message}`);
  return attempts.written.length > 0;
}
