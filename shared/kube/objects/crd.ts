import * as z from 'zod';
import { digest } from '../values/digest.ts';
import { isPlainObject } from '../values/fields.ts';
import { formatResource } from './key.ts';
import type { KubeObject } from './kube-object.ts';
import type { ApiResource } from './resources.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

export const conditionsSchema = z
  .array(
    z.object({
      type: z.string(),
      status: z.enum(['True', 'False', 'Unknown']),
      reason: z.string(),
      message: z.string().optional(),
      observedGeneration: z.int().optional().meta({ format: 'int64' }),
      lastTransitionTime: z.string().meta({ format: 'date-time' }),
    }),
  )
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });

/**
 * In place: the part of JSON Schema that a CRD may use. zod's defaults are for our readers: in a CRD they would be
 * written into every stored object. One that is wanted there is given as `serverDefault`.
 */
function makeStructural(schema: JsonSchema): void {
  const isText = schema.anyOf !== undefined && schema.type === 'string';
  if (schema.anyOf && !isText) schema['x-kubernetes-int-or-string'] = true;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  schema.default = schema.serverDefault;
  for (const name of ['anyOf', 'propertyNames', 'serverDefault']) Reflect.deleteProperty(schema, name);
  for (const inner of [schema.items, schema.additionalProperties, ...Object.values(schema.properties ?? {})])
    if (isPlainObject(inner)) makeStructural(inner);
}

function openApiSchema(source: z.ZodType): JsonSchema {
  const schema: JsonSchema = z.toJSONSchema(source, { target: 'openapi-3.0', io: 'input' });
  makeStructural(schema);
  return schema;
}

export interface CrdParts {
  shortNames?: string[];
  /** Of a whole object. `.meta()` adds what only the API server checks. */
  schema: z.ZodType;
  columns?: { name: string; type: string; jsonPath: string; priority?: number }[];
}

/** On our CRDs: a digest of the spec, by which the chart knows whether one that it does not own is its release's. */
const SPEC_DIGEST = 'kube-ripple.dev/spec-digest';

/** A CustomResourceDefinition with one version and a status subresource. */
export function defineCrd(resource: ApiResource, { shortNames, schema, columns = [] }: CrdParts): KubeObject {
  const { group, kind } = resource;
  const age = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
  const spec = {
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
        schema: { openAPIV3Schema: openApiSchema(schema) },
      },
    ],
  };
  // Helm deletes what has left its release, unless the live object says otherwise.
  const annotations = { [SPEC_DIGEST]: digest(spec), 'helm.sh/resource-policy': 'keep' };
  const metadata = { name: formatResource(resource), annotations };
  return { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec };
}

/** A rule in CEL, for `.meta()`. */
export function validations(...rules: [rule: string, message: string][]): Record<string, unknown> {
  return { 'x-kubernetes-validations': rules.map(([rule, message]) => ({ rule, message })) };
}
