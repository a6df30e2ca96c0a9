import type { Command, Option } from 'commander';
import { RECORD_PREFIX } from '../../shared/deploy/app/record.ts';
import { NAMESPACES, type ApiResource } from '../../shared/kube/objects/resources.ts';
import { withContext } from '../../shared/runtime/context.ts';
import { VERSION_OF } from '../../shared/sources/versions/scheme.ts';
import { connect, namespaceOf, type ClusterFlags } from './cluster-command.ts';
import { APPS, isNamedBy, KINDS_TAKEN } from './object-argument.ts';

export interface Completion {
  word: string;
  description?: string;
}

/** A person waits at the Tab key. */
const PATIENCE = '2s';
/** Any other name would need quoting in the shell. */
const PLAIN_NAME = /^[\w.-]+$/;

/** A command line, as far as it is typed. */
interface Line {
  command: Command;
  flags: ClusterFlags & { namespace?: string };
  operands: string[];
  /** The flag whose value comes next. */
  open?: Option;
}

function optionNamed(command: Command, word: string): Option | undefined {
  return command.options.find(({ short, long }) => word === short || word === long);
}

function readLine(program: Command, words: string[]): Line {
  const line: Line = { command: program, flags: {}, operands: [] };
  for (const word of words.flatMap((one) => /^(--[\w-]+)=(.*)/.exec(one)?.slice(1) ?? one)) {
    const { command, open } = line;
    line.open = undefined;
    const subcommand = command.commands.find((one) => one.name() === word);
    const option = optionNamed(command, word);
    if (open) Object.assign(line.flags, { [open.attributeName()]: word });
    else if (option?.required) line.open = option;
    else if (subcommand) line.command = subcommand;
    else if (!word.startsWith('-')) line.operands.push(word);
  }
  return line;
}

/** None if the cluster does not answer. */
async function namesInCluster({ flags }: Line, resource: ApiResource): Promise<string[]> {
  try {
    const { kubeconfig, context } = flags;
    const runtime = connect({ kubeconfig, context }, { deadline: PATIENCE, logLevel: 'error' });
    const query = { namespace: namespaceOf(runtime, flags), labelSelector: `!${VERSION_OF}` };
    const objects = await withContext(runtime, ({ cluster }) => cluster.listMetadata(resource, query));
    const prefix = resource.kind === APPS.kind ? RECORD_PREFIX : '';
    return objects
      .flatMap(({ metadata: { name } }) => (name.startsWith(prefix) ? name.slice(prefix.length) : []))
      .filter((name) => PLAIN_NAME.test(name));
  } catch {
    return [];
  }
}

async function valuesFor(line: Line, { argChoices, flags, long }: Option): Promise<string[] | 'files'> {
  if (/<(file|path)>/.test(flags)) return 'files';
  return long === '--namespace' ? namesInCluster(line, NAMESPACES) : (argChoices ?? []);
}

async function operandsFor(line: Line, typed: string): Promise<string[]> {
  const { command, operands } = line;
  const kinds = KINDS_TAKEN.get(command);
  if (!kinds) return command.registeredArguments[operands.length]?.argChoices ?? [];
  const [word = operands[0] ?? '', prefix = ''] = /^([^/]*)\//.exec(typed)?.reverse() ?? [];
  const resource = kinds.find((kind) => isNamedBy(word.toLowerCase(), kind));
  if (!resource) return kinds.map(({ kind }) => `${kind.toLowerCase()}/`);
  return (await namesInCluster(line, resource)).map((name) => prefix + name);
}

async function candidates(line: Line, typed: string): Promise<Completion[] | 'files'> {
  const { command } = line;
  const [prefix = '', flag = ''] = /^(--[\w-]+)=/.exec(typed) ?? [];
  const option = line.open ?? optionNamed(command, flag);
  if (option) {
    const values = await valuesFor(line, option);
    return values === 'files' ? values : values.map((value) => ({ word: prefix + value }));
  }
  const help = command.createHelp();
  if (typed.startsWith('-'))
    return help
      .visibleOptions(command)
      .map(({ long, short = '', description }) => ({ word: long ?? short, description }));
  if (command.commands.length > 0)
    return help.visibleCommands(command).map((one) => ({ word: one.name(), description: one.description() }));
  return (await operandsFor(line, typed)).map((word) => ({ word }));
}

/** What the last of `words` may become, by the program's own commands and flags. */
export async function completionsOf(program: Command, words: string[]): Promise<Completion[] | 'files'> {
  const typed = words.at(-1) ?? '';
  const all = await candidates(readLine(program, words.slice(0, -1)), typed);
  return all === 'files' ? all : all.filter(({ word }) => word.startsWith(typed));
}
