import * as z from 'zod';
import { configSchema } from '../../functions/catalog.ts';
import { durationSchema } from '../../shared/kube/values/duration.ts';
import { watchesSchema } from '../../shared/operators/watches/schema.ts';

// The readers are more lenient than their zod types say, and an editor must not flag a file that works.

type Json = z.core.JSONSchema.BaseSchema;

const anyCase = (word: string): string =>
  word.replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);

const FLAG = String.raw`^\s*(${anyCase('true|false|yes|no|on|off|t|f|y|n|1|0')})\s*$`;
const DURATION = String.raw`^\s*\+?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)\s*$`;
/** A watches.yaml has its variables filled in before it is read. */
const VARIABLE: Json = { type: 'string', pattern: String.raw`\$[{A-Za-z_]` };

/** In place: what it took before, or one of `others`. */
function widen(schema: Json, ...others: Json[]): void {
  const { description, default: byDefault, ...own } = schema;
  for (const key of Object.keys(schema)) Reflect.deleteProperty(schema, key);
  const before = own.anyOf && Object.keys(own).length === 1 ? own.anyOf : [own];
  Object.assign(schema, { description, default: byDefault, anyOf: [...before, ...others] });
}

/** Keys in any case. A key that is required may be spelled in any of them. */
function ignoreCase(schema: Json, pointer: string): void {
  const keys = Object.keys(schema.properties ?? {});
  const pattern = (key: string): string => `^${anyCase(key)}$`;
  schema.patternProperties = Object.fromEntries(
    keys.map((key) => [pattern(key), { $ref: `${pointer}/properties/${key}` }]),
  );
  if (schema.required)
    schema.allOf = schema.required.map((key) => ({
      not: { propertyNames: { not: { pattern: pattern(key) } } },
    }));
  delete schema.required;
}

interface Leniency {
  /** Whether the keys of the map at this JSON pointer may be in any case. */
  caseless(pointer: string): boolean;
  /** What else the value at this pointer may be. */
  also(schema: Json, pointer: string): Json[];
}

function isSchema(value: unknown): value is Json {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function relax(schema: Json, pointer: string, leniency: Leniency): void {
  const others = leniency.also(schema, pointer);
  // `widen` moves a schema that is no choice yet into the first place of one.
  relaxInside(schema, others.length > 0 && !schema.anyOf ? `${pointer}/anyOf/0` : pointer, leniency);
  if (others.length > 0) widen(schema, ...others);
}

function relaxInside(schema: Json, pointer: string, leniency: Leniency): void {
  const children = [
    ...(['properties', 'definitions', 'anyOf'] as const).flatMap((field) =>
      Object.entries<unknown>((schema[field] ?? {}) as Record<string, unknown>).map(
        ([key, value]) => [`${field}/${key}`, value] as const,
      ),
    ),
    ...(['items', 'additionalProperties'] as const).map((field) => [field, schema[field]] as const),
  ];
  for (const [step, child] of children) if (isSchema(child)) relax(child, `${pointer}/${step}`, leniency);
  if (schema.properties && leniency.caseless(pointer)) ignoreCase(schema, pointer);
}

/** The settings of shared/kube/values/setting.ts also read the text of an environment variable. */
function asText({ type, const: fixed }: Json): Json[] {
  if (type === 'boolean' && fixed === undefined) return [{ type: 'string', pattern: FLAG }];
  return [];
}

const CONFIG: Leniency = {
  caseless: (pointer) => /templateRules|definitions/.test(pointer),
  also(schema, pointer) {
    const [, key] = /^#\/properties\/(\w+)$/.exec(pointer) ?? [];
    if (!key) return [];
    const text: Json[] = [...asText(schema), { type: 'null' }];
    if (schema.type === 'integer') text.push({ type: 'string', pattern: String.raw`^\s*\d+\s*$` });
    if (schema.type === 'array' && key !== 'templateRules') text.push({ type: 'string' });
    return text;
  },
};

const WATCHES: Leniency = {
  caseless: () => true,
  also(schema, pointer) {
    if (pointer.includes('/vars/') || /anyOf\/\d+$/.test(pointer)) return [];
    const others = asText(schema);
    if (/properties\/(?!(version|kind|name|key|operator)$)\w+$/.test(pointer)) others.push({ type: 'null' });
    if (schema.type === 'string' && !schema.enum) others.push({ type: 'number' });
    if (/matchLabels.*additionalProperties$/.test(pointer)) others.push({ type: 'boolean' });
    const takesAnyText = schema.type === 'string' && !schema.pattern && !schema.enum;
    return takesAnyText || schema.type === 'object' || schema.type === 'array'
      ? others
      : [...others, VARIABLE];
  },
};

function generate(source: z.ZodType, title: string, leniency: Leniency): string {
  const schema = z.toJSONSchema(source, {
    target: 'draft-7',
    io: 'input',
    override({ zodSchema, jsonSchema }) {
      const { def } = zodSchema._zod;
      if (def.type === 'default') jsonSchema.default = def.defaultValue;
      if (def.type === 'pipe' && def.in === durationSchema.in)
        jsonSchema.anyOf = [{ type: 'string', pattern: DURATION }, { const: 0 }];
    },
  });
  relaxInside(schema, '#', leniency);
  // A file with nothing but comments in it is null.
  return `${JSON.stringify({ title, ...schema, type: [schema.type, 'null'] }, undefined, 2)}\n`;
}

/** By path in the project. */
export function jsonSchemas(): Record<string, string> {
  return {
    'docs/schemas/config.schema.json': generate(configSchema, "kube-ripple's config file", CONFIG),
    'docs/schemas/watches.schema.json': generate(
      watchesSchema,
      'watches.yaml, as kube-ripple reads it',
      WATCHES,
    ),
  };
}
