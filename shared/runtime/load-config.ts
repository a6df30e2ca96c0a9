import type * as z from 'zod';
import { formatPath, isRecord } from '../objects/fields.ts';
import { InputError } from '../objects/input-error.ts';
import { parseYaml } from '../objects/yaml.ts';
import { configSchema, variableOf, type Config } from './config.ts';
import { readUserFile } from './read-file.ts';

const KEYS = Object.keys(configSchema.shape);
/** Text, whatever it starts with. A watches.yaml may be valid YAML only once its variables are filled in. */
const VERBATIM = ['token', 'githubToken', 'watchesText'];

export interface ConfigSources {
  /** Default: `RIPPLE_CONFIG`. */
  file?: string;
  env?: NodeJS.ProcessEnv;
  /** By config key. */
  flags?: Record<string, unknown>;
}

type Written = [key: string, { value: unknown; origin: string }];

function fromFile(file: string): Written[] {
  const document = parseYaml(readUserFile(file), file) ?? {};
  if (!isRecord(document)) throw new InputError(`${file}: must be a map of settings, such as "settle: 2s"`);
  return Object.entries(document).map(([key, value]) => {
    if (KEYS.includes(key)) return [key, { value, origin: `${file}: ${key}` }];
    const meant = KEYS.find((known) => known.toLowerCase() === key.toLowerCase().replace(/[-_ ]/g, ''));
    const advice = meant ? `did you mean "${meant}"?` : `the keys are ${KEYS.join(', ')}`;
    throw new InputError(`${file}: unknown key "${key}"; ${advice}`);
  });
}

function fromEnvironment(env: NodeJS.ProcessEnv): Written[] {
  return KEYS.flatMap((key): Written[] => {
    const origin = variableOf(key);
    const text = env[origin]?.trim();
    if (!text) return [];
    const structured = !VERBATIM.includes(key) && /^(\[|\{|- )/.test(text);
    return [[key, { value: structured ? parseYaml(text, origin) : text, origin }]];
  });
}

function fromFlags(flags: Record<string, unknown>): Written[] {
  const flagOf = (key: string): string => `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
  return KEYS.map((key) => [key, { value: flags[key], origin: flagOf(key) }]);
}

/** Flags win over the environment, and that over the file. Errors name where the bad value was written. */
export function loadConfig({
  env = process.env,
  file = env.RIPPLE_CONFIG,
  flags = {},
}: ConfigSources = {}): Config {
  const layers = [...(file ? fromFile(file) : []), ...fromEnvironment(env), ...fromFlags(flags)];
  const written = new Map(layers.filter(([, { value }]) => value !== undefined && value !== null));
  const result = configSchema.safeParse(
    Object.fromEntries([...written].map(([key, { value }]) => [key, value])),
  );
  if (result.success) return result.data;
  const describe = ({ path: [key = '', ...rest], message }: z.core.$ZodIssue): string =>
    `${formatPath([written.get(String(key))?.origin ?? key, ...rest])}: ${message}`;
  throw new InputError(result.error.issues.map(describe).join('; '));
}
