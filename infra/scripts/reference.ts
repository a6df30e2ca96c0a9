// The table of settings in docs/reference.md follows from the source.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import * as z from 'zod';
import { isPlainObject } from '../../shared/kube/values/fields.ts';
import { jsonSchemas } from './json-schemas.ts';

const PAGE = fileURLToPath(new URL('../../docs/reference.md', import.meta.url));
const [START, END] = ['<!-- generated:settings -->', '<!-- /generated:settings -->'];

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

export async function referencePage(): Promise<string> {
  const page = readFileSync(PAGE, 'utf8');
  const [from, to] = [page.indexOf(START), page.indexOf(END)];
  if (from < 0 || to < from) throw new Error(`docs/reference.md needs ${START} and then ${END}`);
  const text = `${page.slice(0, from)}${START}\n\n${settings()}\n\n${page.slice(to)}`;
  return format(text, { ...(await resolveConfig(PAGE)), filepath: PAGE });
}
