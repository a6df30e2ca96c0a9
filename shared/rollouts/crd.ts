import { CONDITIONS_SCHEMA, defineCrd, selectorSchema } from '../kube/objects/crd.ts';
import { ROLLOUT_POLICIES, STAGED_ROLLOUTS } from '../kube/objects/resources.ts';
import { PHASES } from '../sources/stages/record.ts';

const text = (description: string): object => ({ type: 'string', description });
const integer = (description: string): object => ({ type: 'integer', description });
const flag = (description: string): object => ({ type: 'boolean', description });
const time = (description: string): object => ({ ...text(description), format: 'date-time' });
const list = (description: string, items: object = { type: 'string' }): object => ({
  type: 'array',
  description,
  items,
});
const map = (description: string, properties: object, required?: string[]): object => ({
  type: 'object',
  description,
  required,
  properties,
});

const duration = (description: string): object => ({
  ...text(description),
  pattern: String.raw`^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h))+)\s*$`,
});

const amount = (description: string, minimum: number): object => ({
  description,
  'x-kubernetes-int-or-string': true,
  minimum,
  pattern: String.raw`^\s*(\d+|(100|\d{1,2})\s*%)\s*$`,
});

const stage = map(
  'A target is in the first stage that matches it. The rest form a last stage.',
  {
    name: { ...text('What `status` and approvals call it.'), minLength: 1, maxLength: 63 },
    namespaceSelector: selectorSchema("By the labels of the target's namespace."),
    workloadSelector: selectorSchema('By the labels of a workload that reads the source.'),
    approval: flag('Wait for `kube-ripple approve` before the first batch.'),
    batches: {
      ...list(
        'How many of its targets have the change after each batch. Default: all at once.',
        amount('A count, or a share such as "10%".', 1),
      ),
      maxItems: 50,
    },
    soak: duration('How long each batch must stay healthy, such as 10m.'),
  },
  ['name'],
);

const window = map(
  'Deny wins. Once there is an allow window, all other times are closed.',
  {
    kind: { ...text('Whether batches may start in it.'), enum: ['allow', 'deny'] },
    schedule: text('When it opens, as five cron fields.'),
    duration: duration('How long it stays open, such as 7h.'),
    timeZone: text('Such as Europe/Berlin. Default: UTC.'),
  },
  ['kind', 'schedule', 'duration'],
);

export const ROLLOUT_POLICY_CRD = defineCrd(ROLLOUT_POLICIES, {
  schema: map(
    'How the changes of the sources that name it are staged.',
    {
      spec: map('The policy. A rollout keeps it as it was at its start.', {
        stages: {
          ...list('In order.', stage),
          maxItems: 31,
          'x-kubernetes-list-type': 'map',
          'x-kubernetes-list-map-keys': ['name'],
        },
        deadline: duration(
          'A workload that is not healthy this long after its patch has failed. Default: 10m.',
        ),
        maxFailures: amount('How many targets may fail, or which share of those admitted. Default: 0.', 0),
        onFailure: { ...text('Default: rollback, but halt for a Secret.'), enum: ['rollback', 'halt'] },
        windows: { ...list('When batches may start.', window), maxItems: 50 },
      }),
    },
    ['spec'],
  ),
  columns: [
    { name: 'First stage', type: 'string', jsonPath: '.spec.stages[0].name' },
    { name: 'Deadline', type: 'string', jsonPath: '.spec.deadline' },
    { name: 'On failure', type: 'string', jsonPath: '.spec.onFailure' },
  ],
});

const value = (description: string): object =>
  map(description, {
    version: text('A version of the source, in this namespace.'),
    keys: text('The key list that shapes its copies.'),
    image: text("An Artifact's reference."),
    sequence: integer("The Artifact's sequence for that reference."),
  });
const stageSizes = {
  name: text('Its name.'),
  batches: list('How many of its targets are admitted after each batch.', { type: 'integer' }),
};
const cause = { reason: text('One word.'), message: text('What happened.') };

const spec = map('The decisions of the rollout function. Change them with the kube-ripple command.', {
  stable: value('What a target gets unless it is admitted.'),
  candidate: value('What is being rolled out.'),
  rejected: list('The last ten values that failed. They are not tried again unasked.', value('A value.')),
  admitted: list('The targets that get the candidate: namespaces, or workloads as Kind/name.'),
  superseded: list('The targets that keep an earlier candidate until they are admitted.'),
  unbound: list(
    'The workloads that read the source by its own name when it opted in. They are bound once admitted.',
  ),
  run: integer('Counts the candidates.'),
  approvals: list('Each is RUN/STAGE, so that it holds for one candidate.'),
  policy: map('The policy as it was when this run began.', {
    name: text('Its name.'),
    spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, 'x-kubernetes-map-type': 'atomic' },
  }),
  progress: map('Where this run is.', {
    startedAt: time('When it began.'),
    stages: list('The stages that had targets when they were last counted.', map('One stage.', stageSizes)),
    stage: integer('The stage of the last batch, from 0.'),
    isLastBatch: flag('Whether every target was admitted by then.'),
    admittedAt: time('When the last batch was admitted.'),
    healthySince: time('Since when all that is admitted has been healthy.'),
    paused: flag('Whether a pause has stopped the deadline.'),
    resumedAt: time('When the deadline started again.'),
  }),
  baselines: {
    ...map('Digests of how each admitted workload stood before, to tell who is to blame.', {}),
    properties: undefined,
    additionalProperties: { type: 'string' },
    'x-kubernetes-map-type': 'atomic',
  },
  halted: map('Why nothing more is admitted.', cause),
  history: list(
    'The last twenty runs, newest first.',
    map('One run.', {
      run: integer('Its number.'),
      value: value('Its candidate.'),
      result: { ...text('How it ended.'), enum: ['Complete', 'RolledBack', 'Superseded'] },
      ...cause,
      endedAt: time('When.'),
    }),
  ),
  orphanedAt: time('When the source, or its annotation, was found missing. `grace` counts from here.'),
});

const status = map('A report for people and for `kubectl wait`. Nothing is decided by it.', {
  observedGeneration: integer('The generation that this status describes.'),
  phase: {
    ...text('Where the rollout stands.'),
    enum: PHASES,
  },
  ...cause,
  stable: text('The stable version or image.'),
  candidate: text('The version or image that is being rolled out.'),
  stage: text('The stage that is running, or is waited for.'),
  admitted: text('Targets that are admitted, out of all: 5/50.'),
  stages: list(
    'The stages that have targets.',
    map('One stage.', {
      ...stageSizes,
      admitted: integer('How many are admitted now.'),
    }),
  ),
  conditions: CONDITIONS_SCHEMA,
});

export const STAGED_ROLLOUT_CRD = defineCrd(STAGED_ROLLOUTS, {
  shortNames: ['sro'],
  schema: map('How the changes of one source are rolling out. Its name is KIND-NAME.', { spec, status }, [
    'spec',
  ]),
  columns: [
    ...['Phase', 'Reason', 'Stage', 'Admitted', 'Stable', 'Candidate'].map((name) => ({
      name,
      type: 'string',
      jsonPath: `.status.${name.toLowerCase()}`,
    })),
    { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
  ],
});
