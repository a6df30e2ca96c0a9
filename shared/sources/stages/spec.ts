import * as z from 'zod';
import { actionSchema } from '../../kube/objects/actions.ts';
import { formatDuration } from '../../kube/values/duration.ts';
import { counted } from '../../kube/values/text.ts';

// What a StagedRollout stores.

const sourceValueSchema = z.object({
  version: z.string().optional().describe('A version of the source, in this namespace.'),
  keys: z.string().optional().describe('The key list that shapes its copies.'),
  image: z.string().optional().describe("An Artifact's reference."),
  sequence: z.int().optional().describe("The Artifact's sequence for that reference."),
});

const valueSchema = sourceValueSchema.extend({
  sources: z
    .record(z.string(), sourceValueSchema)
    .optional()
    .describe('For sources that move as one: the value of each, by Kind/name.'),
});

/** What a rollout carries: an image and its sequence, a version and its key list, or one of those for each of several sources. */
export type Value = z.infer<typeof valueSchema>;

const names = z.array(z.string()).default([]);
export const explanationSchema = z.object({
  reason: z.string().describe('One word.'),
  message: z.string().describe('What happened.'),
});
export type Explanation = z.infer<typeof explanationSchema>;

const time = z.string().meta({ format: 'date-time' });
const ATOMIC = { 'x-kubernetes-map-type': 'atomic' };

export const stageSizesSchema = z.object({
  name: z.string().describe('Its name.'),
  batches: z.array(z.int()).describe('How many of its targets are admitted after each batch.'),
});

const evidenceSchema = z.object({
  pods: z.int().describe('How many Pods ran the candidate and stayed ready through the soak.'),
  from: names.describe('The first few of them, or for those of another namespace its name.'),
  readySeconds: z.int().describe('How long the youngest of them had been ready.'),
  restarts: z.int().describe('Restarts of all Pods that ran the candidate.'),
  silent: z.int().describe('How many workloads or targets gave no evidence.'),
  why: names.describe('The first few of those, each with its reason.'),
  checks: z.array(z.string()).optional().describe('What the alerts, queries and hooks showed.'),
});
export type Evidence = z.infer<typeof evidenceSchema>;

const checkResultSchema = z.object({
  check: z.string().describe('The name of the check, or `alerts`.'),
  run: z.int().describe('The run that it is about.'),
  target: z.string().optional().describe('The target, unless it is about the whole batch.'),
  id: z
    .string()
    .optional()
    .describe('A digest of which alert it is, or of which batch a hook was asked about.'),
  state: z
    .enum(['passed', 'watching', 'unknown', 'pending', 'excused', 'failed'])
    .describe('`excused` holds the batch, and never fails it.'),
  isRunning: z.boolean().optional().describe('Whether a hook has asked for more time.'),
  since: time.describe('When that began.'),
  message: z.string().describe('What was seen.'),
  doubt: z.string().optional().describe("Why it need not be the change's doing."),
});
export type CheckResult = z.infer<typeof checkResultSchema>;

const change = z.string().describe('Which keys or image it changes, and who did that.');

const progressSchema = z.object({
  startedAt: time.describe('When it began.'),
  change: change.optional(),
  stages: z
    .array(stageSizesSchema)
    .optional()
    .describe('The stages that had targets when they were last counted.'),
  stage: z.int().optional().describe('The stage of the last batch, from 0.'),
  isLastBatch: z.boolean().optional().describe('Whether every target was admitted by then.'),
  admittedAt: time.optional().describe('When the last batch was admitted.'),
  passed: z
    .int()
    .optional()
    .describe('How many of the admitted targets, in order, are in batches that have passed.'),
  healthySince: time.optional().describe('Written by an earlier release, in place of `passed`.'),
  passedAt: time.optional().describe('When the last of those passed.'),
  wasSilent: z.boolean().optional().describe('Whether it gave no evidence.'),
  testedStage: z.int().optional().describe('The last stage that gave evidence.'),
  evidence: evidenceSchema.optional().describe('What the last verdict rested on.'),
  paused: z.boolean().optional().describe('Whether a pause has stopped the deadline.'),
  resumedAt: time.optional().describe('When the deadline started again.'),
});

const runSchema = explanationSchema.extend({
  run: z.int().describe('Its number.'),
  value: valueSchema.describe('Its candidate.'),
  result: z.enum(['Complete', 'RolledBack', 'Superseded']).describe('How it ended.'),
  endedAt: time.describe('When.'),
  change: change.optional(),
  evidence: evidenceSchema.optional().describe('What its last verdict rested on.'),
});

export const rolloutSpecSchema = z.object({
  stable: valueSchema.optional().describe('What a target gets unless it is admitted.'),
  candidate: valueSchema.optional().describe('What is being rolled out.'),
  rejected: z
    .array(valueSchema)
    .default([])
    .describe('The last ten values that failed. They are not tried again unasked.'),
  admitted: names.describe(
    'The targets that get the candidate: namespaces, as CLUSTER/NAMESPACE in a member, or workloads as Kind/name.',
  ),
  members: z
    .record(z.string(), z.string())
    .optional()
    .meta({
      description: 'For each member cluster with such a target, the uid of its kube-system.',
      ...ATOMIC,
    }),
  superseded: names.describe('The targets that keep an earlier candidate until they are admitted.'),
  unbound: names.describe(
    'The workloads that read the source by its own name when it opted in. They are bound once admitted.',
  ),
  bindsMounts: z
    .boolean()
    .optional()
    .describe('Whether a workload that mounts the source by its own name is bound to stable at once.'),
  previous: valueSchema
    .optional()
    .describe('What was stable before. Going back to it needs no approval or window.'),
  run: z.int().default(0).describe('Counts the candidates.'),
  approvals: names.describe('Each is RUN/STAGE, so that it holds for one candidate.'),
  policy: z
    .object({
      name: z.string().describe('Its name.'),
      spec: z.unknown().meta({ type: 'object', 'x-kubernetes-preserve-unknown-fields': true, ...ATOMIC }),
    })
    .optional()
    .describe('The policy as it was when this run began.'),
  progress: progressSchema.optional().describe('Where this run is.'),
  checks: z
    .array(checkResultSchema)
    .optional()
    .describe(
      'What alerts, queries and hooks say. The alerts of a run that failed stay until one completes.',
    ),
  baselines: z
    .record(z.string(), z.string())
    .default({})
    .meta({
      description: 'Digests of how each admitted workload was before, to tell who is to blame.',
      ...ATOMIC,
    }),
  digests: z
    .record(z.string(), z.string())
    .optional()
    .meta({
      description: 'Of the versions that it names. Other content under such a name does not count.',
      ...ATOMIC,
    }),
  halted: explanationSchema
    .extend({
      until: z
        .string()
        .optional()
        .describe('The failure may have another cause, so the run goes on once this target gives evidence.'),
    })
    .optional()
    .describe('Why nothing more is admitted.'),
  returning: z
    .array(z.string())
    .optional()
    .describe('The targets that a rollback took back, until all of their pods are.'),
  history: z.array(runSchema).default([]).describe('The last twenty runs, newest first.'),
  actions: z.array(actionSchema).optional().describe('What people have decided, newest first.'),
  group: z
    .string()
    .optional()
    .describe(
      'The rollout group that the source is in, or is joining or leaving. That has a record of its own.',
    ),
  held: z
    .boolean()
    .optional()
    .describe('Of a group: whether a rollback keeps it on stable until it is resumed.'),
  orphanedAt: time
    .optional()
    .describe('When the source, or its annotation, was found missing. `grace` counts from here.'),
});

/** Every decision about one source. It is in `spec` because a restore drops status.  */
export type RolloutSpec = z.infer<typeof rolloutSpecSchema>;

export const PHASES = ['Progressing', 'Waiting', 'Halted', 'RollingBack', 'RolledBack', 'Complete'] as const;
export type Phase = (typeof PHASES)[number];

export const EMPTY_SPEC = rolloutSpecSchema.parse({});

/** What was stable before. A record that an earlier release stored has it only in its history. */
export function previousOf({ previous, history }: RolloutSpec): Value | undefined {
  return previous ?? history.filter(({ result }) => result === 'Complete')[1]?.value;
}

/** The versions of a source that targets may be given, or that an edit is compared with. */
export function versionsNamedBy(spec: RolloutSpec): string[] {
  return [spec.stable, previousOf(spec), spec.candidate, ...spec.rejected].flatMap(
    (value) => value?.version ?? [],
  );
}

export function describeValue({ version, image, sources = {} }: Value): string {
  return version ?? image ?? Object.values(sources).map(describeValue).join(' with ');
}

export function describeEvidence(evidence: Evidence): string {
  return [describePods(evidence), ...(evidence.checks ?? [])].join('; ');
}

function describePods({ pods, from, readySeconds, restarts, silent, why }: Evidence): string {
  const given =
    pods > 0
      ? `${counted(pods, 'Pod')} (${from.join(', ')}) ready for ${formatDuration(readySeconds * 1000)}`
      : 'no Pod has been through the soak';
  const more = silent > why.length ? ` and ${silent - why.length} more` : '';
  if (pods + restarts + silent === 0) return given;
  return `${given}, ${counted(restarts, 'restart')}${silent > 0 ? `; none from ${why.join(', ')}${more}` : ''}`;
}

export function approvalOf({ run }: RolloutSpec, stage: string): string {
  return `${run}/${stage}`;
}

export function wasRolledBack({ candidate, history }: RolloutSpec): boolean {
  return !candidate && history[0]?.result === 'RolledBack';
}
