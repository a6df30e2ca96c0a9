import { InvalidArgumentError, type Command } from 'commander';
import { createRuntime, type Runtime } from '../../shared/runtime/context.ts';
import { loadConfig } from '../../shared/runtime/load-config.ts';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  config?: string;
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
export function connect(flags: ClusterFlags, overrides: Record<string, unknown> = {}): Runtime {
  const config = loadConfig({ file: flags.config, flags: { ...flags, ...overrides } });
  return createRuntime(config, { kubeconfig: flags.kubeconfig, context: flags.context });
}

/** `-n`, else the context's namespace. */
export function namespaceOf(runtime: Runtime, flags: { namespace?: string }): string {
  return flags.namespace ?? runtime.live.transport.credentials.namespace;
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0 to 65535.');
}
