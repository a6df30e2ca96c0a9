import { CONDITIONS_SCHEMA, defineCrd, selectorSchema } from '../kube/objects/crd.ts';
import { REPLICATED_CONFIG_MAPS } from '../kube/objects/resources.ts';

const text = { type: 'string' };

function entries(description: string, value: object): object {
  return {
    type: 'object',
    description,
    maxProperties: 10_000,
    additionalProperties: value,
    'x-kubernetes-validations': [
      {
        rule: "self.all(key, key.matches('^[-._a-zA-Z0-9]{1,253}$') && key != '.' && !key.startsWith('..'))",
        message:
          'a key must be 1 to 253 letters, digits, "-", "_" or ".", and may not be "." or start with ".."',
      },
    ],
  };
}

const spec = {
  type: 'object',
  properties: {
    data: entries('Text entries, as in a ConfigMap.', text),
    binaryData: entries('Base64 entries, as in a ConfigMap.', { type: 'string', format: 'byte' }),
    namespaceSelector: selectorSchema(
      'Which namespaces get a copy. Default: those labelled rcm-sync=true. Empty: all.',
    ),
  },
  'x-kubernetes-validations': [
    {
      rule: '!has(self.data) || !has(self.binaryData) || self.data.all(key, !(key in self.binaryData))',
      message: 'a key may be in data or in binaryData, not in both',
    },
  ],
};

const status = {
  type: 'object',
  properties: {
    observedGeneration: { type: 'integer', format: 'int64' },
    copies: { type: 'integer', description: 'How many namespaces hold an up-to-date copy.' },
    namespaces: { type: 'array', description: 'Those namespaces, sorted.', items: text },
    namespacesTruncated: { type: 'boolean', description: 'Set if not all of them fit in the list.' },
    conflicts: {
      type: 'array',
      description: 'Selected namespaces without an up-to-date copy, and why.',
      items: {
        type: 'object',
        required: ['namespace', 'reason', 'message'],
        properties: { namespace: text, reason: text, message: text },
      },
    },
    conflictsTruncated: { type: 'boolean', description: 'Set if not all of them fit in the list.' },
    conditions: CONDITIONS_SCHEMA,
  },
};

export const REPLICATED_CONFIG_MAP_CRD = defineCrd(REPLICATED_CONFIG_MAPS, {
  shortNames: ['rcm'],
  schema: {
    type: 'object',
    description: 'A ConfigMap that is kept in every selected namespace.',
    properties: { spec, status },
  },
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
