import { type Command, InvalidArgumentError, Option } from 'commander';
import { CONTROLLER_NAMES, loadConfig } from '../../functions/catalog.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { NAMESPACES } from '../../shared/kube/objects/resources.ts';
import { parseDuration } from '../../shared/kube/values/duration.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { parseList } from '../../shared/kube/values/text.ts';
import { type Context, createRuntime, type Runtime } from '../../shared/runtime/context.ts';
import type { ConfigSources } from '../../shared/runtime/settings/load.ts';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  config?: string;
  /** Of the commands that take objects. */
  member?: string;
}

/** Ends `--help` with examples: a comment, then its command. */
export function withExamples(command: Command, examples: Record<string, string>): Command {
  const lines = Object.entries(examples).map(([comment, line]) => `  # ${comment}\n  ${line}`);
  return command.addHelpText('after', `\nExamples:\n${lines.join('\n\n')}`);
}

/** A subcommand with the flags that every command on a cluster has. */
export function clusterCommand(program: Command, usage: string, description: string): Command {
  return program
    .command(usage)
    .description(description)
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--config <file>', "kube-ripple's config file (default: $RIPPLE_CONFIG)");
}

/** A flag that is named like a config key sets that key; so does an entry of `overrides`. */
export function connect(
  flags: ClusterFlags,
  overrides: Record<string, unknown> = {},
  installed?: ConfigSources['installed'],
): Runtime {
  const config = loadConfig({ file: flags.config, flags: { ...flags, ...overrides }, installed });
  return createRuntime(config, { kubeconfig: flags.kubeconfig, context: flags.context });
}

/** `-n`, else the context's namespace. */
export function namespaceOf(runtime: Runtime, flags: { namespace?: string }): string {
  return flags.namespace ?? runtime.member.live.transport.credentials.namespace;
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0 to 65535.');
}

export function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, 0 or more.');
}

/** Throws unless the namespace exists and the functions act there. Either would look like a settled one. */
export async function requireNamespace({ cluster, allows }: Context, name: string): Promise<KubeObject> {
  if (!allows(name))
    throw new InputError(`the "namespaces" setting leaves out ${name}; choose another with -n`);
  const namespace = await cluster.getMetadata(keyOf(NAMESPACES, { name }));
  if (!namespace) throw new InputError(`there is no namespace ${name}; choose another with -n`);
  return namespace;
}

/** Node.js fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function parseTimeout(text: string): number {
  const ms = parseDuration(text);
  if (!ms) throw new InvalidArgumentError('It must be a duration above 0 with a unit, such as 30s or 5m.');
  return Math.min(ms, LONGEST_TIMER_MS);
}

/** `--timeout`, read into milliseconds. */
export function timeoutOption(description: string, byDefault: string): Option {
  return new Option('--timeout <duration>', description)
    .argParser(parseTimeout)
    .default(parseTimeout(byDefault), byDefault);
}

/** A comma list of functions that follow the cluster, put in the order that a change ripples. */
export function parseControllers(text: string): string[] {
  const asked = new Set(parseList(text));
  const names = CONTROLLER_NAMES.filter((name) => asked.has(name));
  if (names.length > 0 && names.length === asked.size) return names;
  throw new InvalidArgumentError(`Choose from ${CONTROLLER_NAMES.join(', ')}.`);
}
