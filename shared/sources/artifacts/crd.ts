import * as z from 'zod';
import { conditionsSchema, defineCrd } from '../../kube/objects/crd.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { artifactStatusSchema } from './artifact.ts';
import { artifactSpecSchema } from './spec.ts';

const status = artifactStatusSchema.extend({
  observedGeneration: z
    .int()
    .optional()
    .meta({ format: 'int64', description: 'The generation that this status describes.' }),
  workloads: z
    .array(z.string())
    .optional()
    .describe('The first 100 workloads whose pod template names the reference, as Kind/name.'),
  bound: z
    .string()
    .optional()
    .describe('Workloads that name the reference, out of those that name the repository: 2/3.'),
  conditions: conditionsSchema.optional(),
});

const ready = '.status.conditions[?(@.type=="Ready")]';

export const ARTIFACT_CRD = defineCrd(ARTIFACTS, {
  schema: z
    .object({ spec: artifactSpecSchema, status: status.optional() })
    .describe('An image that the workloads of its namespace follow.'),
  columns: [
    { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
    { name: 'State', type: 'string', jsonPath: '.status.conditions[0].reason' },
    { name: 'Bound', type: 'string', jsonPath: '.status.bound' },
    { name: 'Reference', type: 'string', jsonPath: '.status.reference' },
    { name: 'Sequence', type: 'integer', jsonPath: '.status.sequence', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: '.status.conditions[0].message', priority: 1 },
  ],
});
