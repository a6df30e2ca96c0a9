import { readFileSync } from 'node:fs';
import type * as z from 'zod';
import { formatPath, isPlainObject, stringAt } from '../../kube/values/fields.ts';
import { InputError, messageOf } from '../../kube/values/input-error.ts';
import { nearestName } from '../../kube/values/nearest.ts';
import { decodeText } from '../../kube/values/text.ts';
import { parseYaml } from '../../kube/yaml/read.ts';
import { type Config, variableOf } from './config.ts';

const FAULTS: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a folder, not a file',
  EACCES: 'permission denied',
};

/** A file that a user wrote, in whichever encoding their editor chose. */
export function readUserFile(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new InputError(`${path}: ${FAULTS[stringAt(error, ['code']) ?? ''] ?? messageOf(error)}`);
  }
}

/** Text, whatever it starts with. A watches.yaml may be valid YAML only once its variables are filled in. */
const VERBATIM = ['token', 'ingestToken', 'admitKey', 'githubToken', 'watchesText'];

const RENAMED = new Map([['leaseNamespace', 'stateNamespace']]);

export interface ConfigSources {
  /** Default: `RIPPLE_CONFIG`. */
  file?: string;
  env?: NodeJS.ProcessEnv;
  /** By config key. */
  flags?: Record<string, unknown>;
  /** What the functions run with, by config key, and where that was read. */
  installed?: { origin: string; settings: Record<string, unknown> };
}

type Written = [key: string, { value: unknown; origin: string }];

function fromFile(keys: string[], file: string): Written[] {
  const document = parseYaml(readUserFile(file), file) ?? {};
  if (!isPlainObject(document))
    throw new InputError(`${file}: must be a map of settings, such as "settle: 2s"`);
  return Object.entries(document).map(([key, value]) => {
    if (keys.includes(key)) return [key, { value, origin: `${file}: ${key}` }];
    const meant = RENAMED.get(key) ?? nearestName(key, keys);
    const advice = meant ? `did you mean "${meant}"?` : `the keys are ${keys.join(', ')}`;
    throw new InputError(`${file}: unknown key "${key}"; ${advice}`);
  });
}

/** Only near misses: a Service named `ripple` gives every pod variables with our prefix. */
function refuseSlips(keys: string[], env: NodeJS.ProcessEnv): void {
  const known = new Map([...keys.map((key) => [key, key] as const), ['config', 'config'], ...RENAMED]);
  for (const variable of Object.keys(env)) {
    // RIPPLE_NOTIFY_0 holds a receiver's address.
    const [, name] = /^RIPPLE_(\D+)$/.exec(variable) ?? [];
    const meant = name && env[variable] && known.get(nearestName(name, known.keys()) ?? '');
    if (meant && variableOf(meant) !== variable)
      throw new InputError(`${variable} is not a setting`, `set ${variableOf(meant)}`);
  }
}

function fromEnvironment(keys: string[], env: NodeJS.ProcessEnv): Written[] {
  refuseSlips(keys, env);
  return keys.flatMap((key): Written[] => {
    const origin = variableOf(key);
    const text = env[origin]?.trim();
    if (!text) return [];
    const structured = !VERBATIM.includes(key) && /^(\[|\{|- )/.test(text);
    return [[key, { value: structured ? parseYaml(text, origin) : text, origin }]];
  });
}

function fromFlags(keys: string[], flags: Record<string, unknown>): Written[] {
  const flagOf = (key: string): string => `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
  return keys.map((key) => [key, { value: flags[key], origin: flagOf(key) }]);
}

/** Flags win over the environment, that over the file, and that over what is installed. Errors name where the bad value was written. */
export function readConfig(
  schema: z.ZodObject,
  { env = process.env, file = env.RIPPLE_CONFIG, flags = {}, installed }: ConfigSources = {},
  defaults: (config: Config) => [key: string, value: unknown][] = () => [],
): Config {
  const keys = Object.keys(schema.shape);
  const layers = [
    ...Object.entries(installed?.settings ?? {}).map(([key, value]): Written => [
      key,
      { value, origin: `${installed?.origin ?? ''}: ${key}` },
    ]),
    ...(file ? fromFile(keys, file) : []),
    ...fromEnvironment(keys, env),
    ...fromFlags(keys, flags),
  ];
  const written = new Map(layers.filter(([, { value }]) => value !== undefined && value !== null));
  const result = schema.safeParse(Object.fromEntries([...written].map(([key, { value }]) => [key, value])));
  // The schema and the type are put together from the same settings.
  if (result.success) {
    const config = result.data as unknown as Config;
    return { ...config, ...Object.fromEntries(defaults(config).filter(([key]) => !written.has(key))) };
  }
  const describe = ({ path: [key = '', ...rest], message }: z.core.$ZodIssue): string =>
    `${formatPath([written.get(String(key))?.origin ?? key, ...rest])}: ${message}`;
  throw new InputError(result.error.issues.map(describe).join('; '));
}
