import type { Command } from 'commander';
import { InputError } from '../../shared/objects/input-error.ts';
import { keyOf } from '../../shared/objects/key.ts';
import type { KubeObject } from '../../shared/objects/kube-object.ts';
import { isPaused } from '../../shared/objects/metadata.ts';
import { CRDS, NAMESPACES } from '../../shared/objects/resources.ts';
import type { Context, Runtime } from '../../shared/runtime/context.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/pause.ts';
import { clusterCommand, namespaceOf, type ClusterFlags } from './cluster-command.ts';
import { parseTarget, PAUSABLE, type Target } from './target.ts';
import { remark } from './terminal.ts';

export interface TargetFlags extends ClusterFlags {
  namespace?: string;
  all?: boolean;
}

/** A subcommand that edits the one object that its arguments name. */
export function targetCommand(program: Command, name: string, description: string): Command {
  return clusterCommand(program, name, description)
    .argument('[object...]', 'KIND/NAME or KIND NAME')
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)")
    .option('--dry-run', 'say what would happen, and write nothing');
}

export function pauseTarget(runtime: Runtime, words: string[], flags: TargetFlags): Target {
  if (!flags.all) return parseTarget(words, PAUSABLE, namespaceOf(runtime, flags));
  if (words.length > 0 || flags.namespace !== undefined)
    throw new InputError(
      '--all means the whole cluster, and takes no object or namespace; for one namespace, name namespace/NAME',
    );
  return { resource: CRDS, key: PAUSE_SWITCH, label: 'kube-ripple' };
}

/** Tells of each pause that keeps a command from taking effect. */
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
  for (const what of resumes) if (what) remark(`Nothing moves until: kube-ripple resume ${what}`);
}
