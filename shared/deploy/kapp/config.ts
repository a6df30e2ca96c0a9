import * as z from 'zod';
import { isPlainObject, stringAt } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import {
  caseless,
  matcherSchema,
  templateRuleSchema,
  type TemplateRule,
} from '../../workloads/references/template-rules.ts';

const resourceMatchers = z.array(matcherSchema).default([]);
const flag = z.boolean().default(false);

const waitRuleSchema = caseless({
  resourceMatchers,
  supportsObservedGeneration: flag,
  conditionMatchers: z
    .array(
      caseless({
        type: z.string(),
        // YAML reads an unquoted True as a boolean.
        status: z.union([z.string(), z.boolean().transform((is) => (is ? 'True' : 'False'))]),
        success: flag,
        failure: flag,
        unblockChanges: flag,
        supportsObservedGeneration: flag,
        timeout: z.unknown().optional(),
      }),
    )
    .default([]),
  ytt: z.unknown().optional(),
});
const groupBindingSchema = caseless({ name: z.string(), resourceMatchers });
const ruleBindingSchema = caseless({ rules: z.array(z.string()), ignoreIfCyclical: flag, resourceMatchers });

const SECTIONS = {
  templateRules: z.array(templateRuleSchema).nullish(),
  waitRules: z.array(waitRuleSchema).nullish(),
  changeGroupBindings: z.array(groupBindingSchema).nullish(),
  changeRuleBindings: z.array(ruleBindingSchema).nullish(),
};
const configSchema = caseless(SECTIONS);

export type WaitRule = z.output<typeof waitRuleSchema>;

/** What the `Config` documents among some manifests say together. */
export interface KappConfig {
  rules: TemplateRule[];
  waitRules: WaitRule[];
  groupBindings: z.output<typeof groupBindingSchema>[];
  ruleBindings: (z.output<typeof ruleBindingSchema> & { origin: string })[];
  /** The parts that have no effect here. */
  warnings: string[];
}

export function emptyKappConfig(): KappConfig {
  return { rules: [], waitRules: [], groupBindings: [], ruleBindings: [], warnings: [] };
}

export function isKappConfig(value: unknown): boolean {
  return (
    stringAt(value, ['kind']) === 'Config' && stringAt(value, ['apiVersion']) === 'kapp.k14s.io/v1alpha1'
  );
}

function addWaitRule(all: KappConfig, rule: WaitRule, origin: string): void {
  if (rule.ytt) return void all.warnings.push(`${origin} is ignored: it uses ytt; write conditionMatchers`);
  if (rule.conditionMatchers.some(({ timeout }) => timeout !== undefined))
    all.warnings.push(`${origin}: timeout is ignored; the deploy's own timeout applies`);
  all.waitRules.push(rule);
}

export function addKappConfig(all: KappConfig, document: unknown, origin: string): void {
  if (!isPlainObject(document) || !isKappConfig(document))
    throw new InputError(`${origin}: must be a Config of kapp.k14s.io/v1alpha1`);
  const names = Object.keys(SECTIONS);
  const isRead = (key: string): boolean => names.some((name) => name.toLowerCase() === key.toLowerCase());
  for (const key of Object.keys(document))
    if (!isRead(key) && !['apiVersion', 'kind', 'metadata', 'minimumRequiredVersion'].includes(key))
      all.warnings.push(`${origin}: ${key} is ignored; only ${names.join(', ')} are read from a kapp Config`);
  const known = Object.fromEntries(Object.entries(document).filter(([key]) => isRead(key)));
  const config = parseInput(configSchema, known, origin);
  all.rules.push(...(config.templateRules ?? []));
  all.groupBindings.push(...(config.changeGroupBindings ?? []));
  all.ruleBindings.push(...(config.changeRuleBindings ?? []).map((binding) => ({ ...binding, origin })));
  config.waitRules?.forEach((rule, index) => addWaitRule(all, rule, `${origin}: waitRules[${index}]`));
}
