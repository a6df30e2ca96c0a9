import * as z from 'zod';
import { addressSchema } from '../../events/out/destination.ts';
import { labelSelectorSchema } from '../../kube/objects/selector.ts';
import { durationSchema } from '../../kube/values/duration.ts';
import { countSetting, flagSetting, textSetting } from '../../kube/values/setting.ts';

const KEPT_RUNS = 20;

const required = z
  .string({ error: ({ input }) => (input === undefined ? 'is required' : 'must be text; put it in quotes') })
  .trim()
  .min(1, 'is required');
const vars = z.record(z.string(), z.unknown(), { error: 'must be a map of variables' });

const kindShape = {
  group: z.string().trim().default('').describe('The API group. Empty for the core group.'),
  version: required
    .regex(/^[a-z0-9-]*$/, {
      error: ({ input }) => `must be an API version such as v1alpha1, not "${String(input)}"`,
    })
    .describe('The API version, without the group.'),
  kind: required.describe('The kind, such as AppService.'),
};
const kindList = z.array(z.object(kindShape), { error: 'must be a list of {group, version, kind}' });

const finalizerSchema = z
  .object({
    name: required.describe('The entry in metadata.finalizers.'),
    playbook: textSetting.optional(),
    role: textSetting.optional(),
    vars: vars.default({}),
  })
  .refine(
    ({ playbook, role, vars }) => playbook ?? role ?? Object.keys(vars).length > 0,
    'needs a playbook, a role or vars',
  );

const entrySchema = z
  .object(
    {
      ...kindShape,
      playbook: textSetting.optional().describe('The playbook to run. It wins over `role`.'),
      role: textSetting.optional().describe('The role to run: a path, a name or namespace.collection.role.'),
      sink: addressSchema.optional().describe('A URL or Pub/Sub topic that gets the reconcile requests.'),
      vars: vars.default({}).describe('Extra variables for every run.'),
      reconcilePeriod: durationSchema.optional().describe('The time between reconciles. 0s: the default.'),
      manageStatus: flagSetting
        .default(true)
        .describe("Whether runs are shown in the owner's conditions: Running, Successful and Failure."),
      watchDependentResources: flagSetting.default(true).describe('Whether dependents wake their owner.'),
      watchClusterScopedResources: flagSetting
        .default(false)
        .describe('Whether cluster-scoped dependents wake a namespaced owner.'),
      watchAnnotationsChanges: flagSetting
        .default(false)
        .describe("Whether a change to the owner's annotations wakes it."),
      snakeCaseParameters: flagSetting.default(true).describe('Whether the keys of spec become snake_case.'),
      markUnsafe: flagSetting
        .default(true)
        .describe("Whether the owner's text is kept from being evaluated as a template."),
      maxRunnerArtifacts: z
        .preprocess((count) => (count === 0 || count === '0' ? KEPT_RUNS : count), countSetting)
        .default(KEPT_RUNS)
        .describe('How many past runs are kept for each owner.'),
      blacklist: kindList.default([]).describe('Kinds of dependents that are not watched.'),
      dependents: kindList.default([]).describe('Kinds of dependents to watch besides the default ones.'),
      ignorePaths: z
        .array(textSetting, { error: 'must be a list of paths, such as [spec.replicas]' })
        .default([])
        .describe('Fields of dependents whose changes wake nobody. * stands for any text.'),
      selector: labelSelectorSchema.optional().describe('Only owners with these labels are reconciled.'),
      finalizer: finalizerSchema
        .optional()
        .describe('What runs before an owner may go. With only vars, that is the main playbook.'),
    },
    { error: 'must be a map with group, version and kind' },
  )
  .superRefine(({ playbook, role, sink, finalizer }, context) => {
    const fault = (key: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [key], message });
    if (!playbook && !role && !sink) fault('playbook', 'is missing; give a playbook, a role or a sink');
    if (sink && (playbook ?? role)) fault('sink', 'cannot stand beside a playbook or role; keep one');
    if (sink && finalizer) fault('finalizer', 'needs a playbook or role; a sink keeps its own finalizers');
  });

/** The whole of a watches.yaml. */
export const watchesSchema = z.array(entrySchema);

export type WatchEntry = z.output<typeof entrySchema>;
export type GroupVersionKind = Pick<WatchEntry, 'group' | 'version' | 'kind'>;
