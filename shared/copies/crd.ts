import * as z from 'zod';
import { conditionsSchema, defineCrd, validations } from '../kube/objects/crd.ts';
import { REPLICATED_CONFIG_MAPS } from '../kube/objects/resources.ts';
import { labelSelectorSchema } from '../kube/objects/selector.ts';
import { copiesStatusSchema } from './plans/source-status.ts';

function entries(description: string, value: z.ZodString): z.ZodType {
  const keys = validations([
    "self.all(key, key.matches('^[-._a-zA-Z0-9]{1,253}$') && key != '.' && !key.startsWith('..'))",
    'a key must be 1 to 253 letters, digits, "-", "_" or ".", and may not be "." or start with ".."',
  ]);
  return z.record(z.string(), value).meta({ description, maxProperties: 10_000, ...keys });
}

const spec = z
  .object({
    data: entries('Text entries, as in a ConfigMap.', z.string()),
    binaryData: entries('Base64 entries, as in a ConfigMap.', z.string().meta({ format: 'byte' })),
    namespaceSelector: labelSelectorSchema.describe(
      'Which namespaces get a copy. Default: those labelled rcm-sync=true. Empty: all.',
    ),
  })
  .partial()
  .meta(
    validations([
      '!has(self.data) || !has(self.binaryData) || self.data.all(key, !(key in self.binaryData))',
      'a key may be in data or in binaryData, not in both',
    ]),
  );

const status = copiesStatusSchema.extend({ conditions: conditionsSchema.optional() });

export const REPLICATED_CONFIG_MAP_CRD = defineCrd(REPLICATED_CONFIG_MAPS, {
  shortNames: ['rcm'],
  schema: z
    .object({ spec, status })
    .partial()
    .describe('A ConfigMap that is kept in every selected namespace.'),
  columns: [
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Copies', type: 'integer', jsonPath: '.status.copies' },
    { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    {
      name: 'Message',
      type: 'string',
      jsonPath: '.status.conditions[?(@.type=="Ready")].message',
      priority: 1,
    },
  ],
});
