import * as z from 'zod';
import type { KindId } from '../../kube/objects/resources.ts';
import { formatPath, isPlainObject, stringAt } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import { parseYaml } from '../../kube/yaml/read.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { readUserFile } from '../../runtime/settings/load.ts';
import { watchesSchema, type GroupVersionKind, type WatchEntry } from './schema.ts';

/** One entry of a watches.yaml. */
export interface Watch extends WatchEntry {
  apiVersion: string;
  /** `watches.yaml: entry 2 (AppService)`, for messages. */
  origin: string;
  /** Kinds (`plural.group`) that its playbook makes, and that we may not read. */
  unreadable?: string[];
}

export interface Watches {
  watches: Watch[];
  warnings: string[];
}

export function kindIdOf({ group, version, kind }: GroupVersionKind): KindId {
  return { apiVersion: group ? `${group}/${version}` : version, kind };
}

/** As the operator SDK does it: before parsing, and an unset variable stays as `${NAME}`. */
function expandVariables(text: string, env: NodeJS.ProcessEnv): string {
  return text.replace(/\$(?:\{(\w+)\}|([A-Za-z_]\w*))/g, (_, braced?: string, bare?: string) => {
    const name = braced ?? bare ?? '';
    return stringAt(env, [name]) ?? `\${${name}}`;
  });
}

/** Reads as Go's decoder does: keys in any case, null for "not set", and a number where a label is text. */
function normalise(
  schema: z.core.$ZodType,
  value: unknown,
  path: (string | number)[],
  unknownKeys: string[],
): unknown {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault)
    return normalise(schema.unwrap(), value, path, unknownKeys);
  if (schema instanceof z.ZodString && typeof value === 'number') return String(value);
  if (schema instanceof z.ZodArray && Array.isArray(value))
    return value.map((item, index) => normalise(schema.element, item, [...path, index], unknownKeys));
  if (!isPlainObject(value)) return value;
  if (schema instanceof z.ZodRecord && schema.valueType instanceof z.ZodString) {
    const asText = (item: unknown): unknown => (typeof item === 'object' ? item : JSON.stringify(item));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, typeof item === 'string' ? item : asText(item)]),
    );
  }
  if (!(schema instanceof z.ZodObject)) return value;
  const fields = Object.entries<z.core.$ZodType>(schema.shape);
  return Object.fromEntries(
    Object.entries(value).flatMap(([written, item]) => {
      const field = fields.find(([key]) => key.toLowerCase() === written.trim().toLowerCase());
      if (!field) unknownKeys.push(formatPath([...path, written]));
      if (!field || item === null) return [];
      return [[field[0], normalise(field[1], item, [...path, field[0]], unknownKeys)]];
    }),
  );
}

/** Throws an InputError that names the entry and the key. Whether playbooks exist is not looked at. */
export function parseWatches(text: string, file: string, env: NodeJS.ProcessEnv): Watches {
  const entries = parseYaml(expandVariables(text, env), file) ?? [];
  if (!Array.isArray(entries)) throw new InputError(`${file}: must be a list; start each entry with "- "`);
  const result: Watches = { watches: [], warnings: [] };
  for (const [index, written] of entries.entries()) {
    const unknownKeys: string[] = [];
    const normal = normalise(watchesSchema.element, written, [], unknownKeys);
    const kind = stringAt(normal, ['kind']);
    const origin = `${file}: entry ${index + 1}${kind ? ` (${kind})` : ''}`;
    const entry = parseInput(watchesSchema.element, normal, origin);
    const watch = { ...entry, ...kindIdOf(entry), origin };
    const twin = result.watches.findIndex(
      (one) => one.apiVersion === watch.apiVersion && one.kind === watch.kind,
    );
    if (twin >= 0)
      throw new InputError(
        `${origin}: kind: entry ${twin + 1} has the same group, version and kind; keep one`,
      );
    result.watches.push(watch);
    result.warnings.push(...unknownKeys.map((key) => `${origin}: unknown key "${key}" is ignored`));
  }
  if (entries.length === 0) result.warnings.push(`${file}: has no entries, so nothing is watched`);
  return result;
}

/** The watches that the settings name; none if they name none. */
export function loadWatches({ watches, watchesText }: Pick<Config, 'watches' | 'watchesText'>): Watches {
  if (watches && watchesText) throw new InputError('watches and watchesText are both set; keep one');
  if (typeof watches === 'string') return parseWatches(readUserFile(watches), watches, process.env);
  const given = watches ?? watchesText;
  if (!given) return { watches: [], warnings: [] };
  const text = typeof given === 'string' ? given : JSON.stringify(given);
  return parseWatches(text, watches ? 'watches' : 'watchesText', process.env);
}
