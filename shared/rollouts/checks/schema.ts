import * as z from 'zod';
import { validations } from '../../kube/objects/crd.ts';

// The part of a RolloutPolicy that judges Pods which are ready.

/** `$1` is PromQL's own, in `label_replace`. */
export const VARIABLE = /\$(?:\{([a-z]\w*)\}|([a-z_]\w*))/gi;
const VARIABLES = ['cluster', 'namespace', 'pods', 'workloads'];

const labelName = z.string().regex(/^[a-zA-Z_]\w*$/, 'must be the name of a label');

const alertsFields = z.strictObject({
  ignore: z.array(z.string().trim().min(1)).max(200).default([]),
  labels: z
    .strictObject({ namespace: labelName.default('namespace'), pod: labelName.default('pod') })
    .prefault({}),
});
export type AlertRules = z.output<typeof alertsFields>;

/** kubectl sends a bare `off` as false. */
export const alertsSchema = z
  .unknown()
  .transform((written, context): AlertRules | undefined => {
    if (written === 'off' || written === false) return undefined;
    const { data, error } = alertsFields.safeParse(written === 'on' || written === true ? {} : written);
    for (const { path, message } of error?.issues ?? [])
      context.addIssue({
        code: 'custom',
        path,
        message: `${message}; write off, or {ignore, labels: {namespace, pod}}`,
      });
    return data;
  })
  .prefault({})
  .meta({
    description:
      '`off`, or `{ignore: [NAME or glob], labels: {namespace: LABEL, pod: LABEL}}`. Needs the setting prometheus.',
    'x-kubernetes-preserve-unknown-fields': true,
  });

const RULES = {
  either: 'set either query or hook',
  limit: 'a query needs min, max or both, and a hook takes neither',
};

export const checkSchema = z
  .object({
    name: z.string().trim().min(1).meta({ maxLength: 63, description: 'What messages call it.' }),
    query: z.string().trim().min(1).optional().meta({
      maxLength: 4096,
      description: 'PromQL for an instant vector. It may use $cluster, $namespace, $pods and $workloads.',
    }),
    min: z.number().optional().describe('No series may be lower.'),
    max: z.number().optional().describe('No series may be higher.'),
    noData: z.enum(['wait', 'pass']).default('wait').describe('For an empty answer or NaN. Default: wait.'),
    hook: z
      .string()
      .regex(/^[\w.-]+$/, 'must be a name from the setting hooks, not a URL')
      .optional()
      .meta({ maxLength: 63, description: 'A name from the setting hooks.' }),
    onFailure: z.enum(['rollback', 'halt']).optional().describe("Default: the policy's."),
  })
  .refine(({ query, hook }) => (query === undefined) !== (hook === undefined), RULES.either)
  .refine(({ query, min, max }) => (query === undefined) === ((min ?? max) === undefined), RULES.limit)
  .meta({
    description: 'A query or a hook that each batch must pass.',
    ...validations(
      ['has(self.query) != has(self.hook)', RULES.either],
      ['has(self.query) == (has(self.min) || has(self.max))', RULES.limit],
    ),
  });
export type Check = z.output<typeof checkSchema>;

/** The name under which the alerts' results are kept and shown. */
export const ALERTS = 'alerts';

export const variablesIn = (query: string): string[] =>
  [...query.matchAll(VARIABLE)].map(([, braced, bare]) => braced ?? bare ?? '');

/** What would make a check judge the wrong thing, or nothing. */
export function slipIn({
  name,
  query = '',
  min = -Infinity,
  max = Infinity,
}: Check): [field: string, message: string] | undefined {
  const used = variablesIn(query);
  const unknown = used.find((variable) => !VARIABLES.includes(variable));
  if (name === ALERTS) return ['name', 'is taken by the alerts; choose another'];
  if (min > max) return ['min', 'must not be above max'];
  if (unknown)
    return ['query', `has $${unknown}; the variables are $cluster, $namespace, $pods and $workloads`];
  if (/=\s*["'`]\$\{?(pods|workloads)/.test(query))
    return ['query', 'must match $pods and $workloads with =~, since they are lists'];
  // Else a tenant could read another's series by naming a Pod after theirs.
  return used.some((variable) => variable !== 'cluster') && !used.includes('namespace')
    ? ['query', 'must also select by $namespace, since Pods of other namespaces may have the same names']
    : undefined;
}

export function describeLimits({ min, max }: Pick<Check, 'min' | 'max'>): string {
  return [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`]
    .filter(Boolean)
    .join(' and ');
}
