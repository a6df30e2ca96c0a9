import { formatResource } from './key.ts';
import type { KubeObject } from './kube-object.ts';
import type { ApiResource } from './resources.ts';

export const CONDITIONS_SCHEMA = {
  type: 'array',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['type'],
  items: {
    type: 'object',
    required: ['type', 'status', 'reason', 'lastTransitionTime'],
    properties: {
      type: { type: 'string' },
      status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
      reason: { type: 'string' },
      message: { type: 'string' },
      observedGeneration: { type: 'integer', format: 'int64' },
      lastTransitionTime: { type: 'string', format: 'date-time' },
    },
  },
};

export interface CrdParts {
  shortNames?: string[];
  /** The OpenAPI v3 schema of a whole object. */
  schema: object;
  columns?: { name: string; type: string; jsonPath: string; priority?: number }[];
}

/** A CustomResourceDefinition with one version and a status subresource. */
export function defineCrd(resource: ApiResource, { shortNames, schema, columns = [] }: CrdParts): KubeObject {
  const { group, kind } = resource;
  const age = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: formatResource(resource) },
    spec: {
      group,
      scope: resource.namespaced ? 'Namespaced' : 'Cluster',
      names: {
        kind,
        plural: resource.resource,
        singular: kind.toLowerCase(),
        ...(shortNames && { shortNames }),
      },
      versions: [
        {
          name: resource.apiVersion.slice(group.length + 1),
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [...columns, age],
          schema: { openAPIV3Schema: schema },
        },
      ],
    },
  };
}

const requirement = {
  type: 'object',
  required: ['key', 'operator'],
  properties: {
    key: { type: 'string', minLength: 1 },
    operator: { type: 'string', enum: ['In', 'NotIn', 'Exists', 'DoesNotExist'] },
    values: { type: 'array', items: { type: 'string' } },
  },
  'x-kubernetes-validations': [
    {
      rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      message: 'In and NotIn need values; Exists and DoesNotExist take none',
    },
  ],
};

export function selectorSchema(description: string): object {
  return {
    type: 'object',
    description,
    'x-kubernetes-map-type': 'atomic',
    properties: {
      matchLabels: { type: 'object', additionalProperties: { type: 'string' } },
      matchExpressions: { type: 'array', maxItems: 100, items: requirement },
    },
  };
}
