// The tables of docs/reference.md that follow from the source. Each stands between two comments that name it.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { format, resolveConfig } from 'prettier';
import * as z from 'zod';
import { isPlainObject } from '../../shared/kube/values/fields.ts';
import { jsonSchemas } from './json-schemas.ts';

const PAGE = fileURLToPath(new URL('../../docs/reference.md', import.meta.url));
const COMMANDS = new URL('../cli/commands/', import.meta.url);

const settingsSchema = z.object({
  properties: z.record(z.string(), z.object({ description: z.string(), default: z.unknown().optional() })),
});

const code = (text: string): string => `\`${text}\``;

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '-'), ...rows].map(line).join('\n');
}

function shown(value: unknown): string {
  const text = [isPlainObject(value) ? [] : (value ?? [])].flat().map(String).join();
  return text === '' ? 'none' : code(text);
}

function settings(): string {
  const { properties } = settingsSchema.parse(
    JSON.parse(jsonSchemas()['docs/schemas/config.schema.json'] ?? ''),
  );
  const rows = Object.entries(properties).map(([key, setting]) => [
    code(key),
    shown(setting.default),
    setting.description,
  ]);
  return table(['Key', 'Default', 'Meaning'], rows);
}

/** The command's own main.ts runs when it is imported, so the program is put together again here. */
async function commands(): Promise<string> {
  const program = new Command();
  for (const file of readdirSync(COMMANDS).sort()) {
    const exported = (await import(new URL(file, COMMANDS).href)) as Record<string, (to: Command) => void>;
    for (const [name, add] of Object.entries(exported)) if (/^add[A-Z]/.test(name)) add(program);
  }
  const rows = program.commands.map((command) => [code(command.name()), command.description()]);
  return table(['Command', 'What it does'], rows);
}

export async function referencePage(): Promise<string> {
  let page = readFileSync(PAGE, 'utf8');
  for (const [name, text] of Object.entries({ commands: await commands(), settings: settings() })) {
    const [start, end] = [`<!-- generated:${name} -->`, `<!-- /generated:${name} -->`];
    const [from, to] = [page.indexOf(start), page.indexOf(end)];
    if (from < 0 || to < from) throw new Error(`docs/reference.md needs ${start} and then ${end}`);
    page = `${page.slice(0, from)}${start}\n\n${text}\n\n${page.slice(to)}`;
  }
  return format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE });
}
