import * as z from 'zod';
import { conditionsSchema, defineCrd } from '../kube/objects/crd.ts';
import { ROLLOUT_POLICIES, STAGED_ROLLOUTS } from '../kube/objects/resources.ts';
import { explanationSchema, PHASES, rolloutSpecSchema, stageSizesSchema } from '../sources/stages/spec.ts';
import { policySchema } from './policy.ts';

export const ROLLOUT_POLICY_CRD = defineCrd(ROLLOUT_POLICIES, {
  schema: z
    .object({ spec: policySchema.describe('The policy. A rollout keeps it as it was at its start.') })
    .describe('How the changes of the sources that name it are staged.'),
  columns: [
    { name: 'First stage', type: 'string', jsonPath: '.spec.stages[0].name' },
    { name: 'Deadline', type: 'string', jsonPath: '.spec.deadline' },
    { name: 'On failure', type: 'string', jsonPath: '.spec.onFailure' },
  ],
});

const status = explanationSchema.extend({
  observedGeneration: z.int().describe('The generation that this status describes.'),
  phase: z.enum(PHASES).describe('How far the rollout is.'),
  stable: z.string().describe('The stable version or image.'),
  candidate: z.string().describe('The version or image that is being rolled out.'),
  stage: z.string().describe('The stage that is running, or is waited for.'),
  admitted: z.string().describe('Targets that are admitted, out of all: 5/50.'),
  stages: z
    .array(stageSizesSchema.extend({ admitted: z.int().describe('How many are admitted now.') }))
    .describe('The stages that have targets.'),
  conditions: conditionsSchema,
});

export const STAGED_ROLLOUT_CRD = defineCrd(STAGED_ROLLOUTS, {
  shortNames: ['sro'],
  schema: z
    .object({
      spec: rolloutSpecSchema.describe(
        'The decisions of the rollout function. Change them with the kube-ripple command.',
      ),
      status: status.partial().optional().describe('A report for people and for `kubectl wait`. '),
    })
    .describe('How the changes of one source are rolling out. Its name is KIND-NAME.'),
  columns: [
    ...['Phase', 'Reason', 'Stage', 'Admitted', 'Stable', 'Candidate'].map((name) => ({
      name,
      type: 'string',
      jsonPath: `.status.${name.toLowerCase()}`,
    })),
    { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
  ],
});
