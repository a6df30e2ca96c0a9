import * as z from 'zod';
import { InputError } from '../values/input-error.ts';
import { validations } from './crd.ts';

const VALUES_RULE = 'In and NotIn need values; Exists and DoesNotExist take none';

const requirementSchema = z
  .object({
    key: z.string().min(1),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(z.string()).optional(),
  })
  .refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0, {
    path: ['values'],
    error: VALUES_RULE,
  })
  .meta(
    validations([
      "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      VALUES_RULE,
    ]),
  );

export const labelSelectorSchema = z
  .object({
    matchLabels: z.record(z.string(), z.string()).optional(),
    matchExpressions: z.array(requirementSchema).meta({ maxItems: 100 }).optional(),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' });

export type LabelSelector = z.infer<typeof labelSelectorSchema>;
type Requirement = z.infer<typeof requirementSchema>;

const KEY = String.raw`(?:[a-z0-9][a-z0-9.-]{0,252}/)?[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?`;
const VALUE = /^(?:[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?)?$/;
const PRESENCE = new RegExp(String.raw`^(!?) ?(${KEY})$`);
const EQUALITY = new RegExp(String.raw`^(${KEY}) ?(==?|!=)([^,]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^(${KEY}) (in|notin) ?\((.*)\)$`);

function parseRequirement(term: string): Requirement {
  const [, not, present] = PRESENCE.exec(term) ?? [];
  if (present) return { key: present, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, key, operator, listed = ''] = EQUALITY.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  const values = listed.split(',').map((value) => value.trim());
  if (!key || !values.every((value) => VALUE.test(value))) {
    throw new InputError(
      `"${term.slice(0, 80)}" is not a label requirement`,
      `write key=value, key!=value, key in (a,b), key or !key`,
    );
  }
  return { key, operator: operator === '!=' || operator === 'notin' ? 'NotIn' : 'In', values };
}

function splitTerms(text: string): string[] {
  const terms: string[][] = [];
  let open = false;
  for (const piece of text.split(',')) {
    if (open) terms.at(-1)?.push(piece);
    else terms.push([piece]);
    open = (open || piece.includes('(')) && !piece.includes(')');
  }
  return terms.map((pieces) => pieces.join(',').trim());
}

/** Reads kubectl's `--selector` syntax. The empty text selects everything. */
export function parseSelector(text: string): LabelSelector {
  const spaced = text.replace(/\s+/g, ' ').trim();
  return { matchExpressions: spaced ? splitTerms(spaced).map(parseRequirement) : [] };
}

export function matchesSelector(selector: LabelSelector, labels: Record<string, string> = {}): boolean {
  const meets = ({ key, operator, values = [] }: Requirement): boolean => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const found = value !== undefined && (!operator.endsWith('In') || values.includes(value));
    return found === (operator === 'In' || operator === 'Exists');
  };
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector.matchExpressions ?? []).every(meets)
  );
}
