import { Cron } from 'croner';
import * as z from 'zod';
import { labelSelectorSchema } from '../kube/objects/selector.ts';
import { durationSchema } from '../kube/values/duration.ts';
import { parseInput } from '../kube/values/input-error.ts';

const AMOUNT = 'must be a whole number, or a share such as "10%"';
const SHARE = String.raw`\d+|(100|\d{1,2})\s*%`;

const amountSchema = z
  .union(
    [
      z.int().min(0),
      z
        .string()
        .trim()
        .regex(new RegExp(`^(${SHARE})$`), AMOUNT),
    ],
    { error: AMOUNT },
  )
  .meta({ minimum: 0, pattern: String.raw`^\s*(${SHARE})\s*$` });

const duration = durationSchema.meta({
  type: 'string',
  pattern: String.raw`^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h))+)\s*$`,
});
const longerThanZero = duration.refine((ms) => ms > 0, 'must be more than 0');

export type Amount = z.output<typeof amountSchema>;

/** A share is rounded up, so that a batch is never empty. With `Math.floor`, down. */
export function countOf(amount: Amount, total: number, round = Math.ceil): number {
  const number = parseInt(String(amount), 10);
  return String(amount).endsWith('%') ? round((number * total) / 100) : number;
}

const batchSchema = amountSchema
  .refine((amount) => countOf(amount, 100) > 0, 'must be more than 0')
  .meta({ minimum: 1, description: 'A count, or a share such as "10%".' });

const stageSchema = z
  .object({
    name: z
      .string()
      .trim()
      .min(1)
      .meta({ maxLength: 63, description: 'What `status` and approvals call it.' }),
    namespaceSelector: labelSelectorSchema.optional().describe("By the labels of the target's namespace."),
    workloadSelector: labelSelectorSchema
      .optional()
      .describe('By the labels of a workload that reads the source.'),
    approval: z.boolean().default(false).describe('Wait for `kube-ripple approve` before the first batch.'),
    batches: z
      .array(batchSchema)
      .default([])
      .meta({
        maxItems: 50,
        description: 'How many of its targets have the change after each batch. Default: all at once.',
      }),
    soak: duration.prefault('0').describe('How long each batch must stay healthy, such as 10m.'),
  })
  .describe('A target is in the first stage that matches it. The rest form a last stage.');

export type Stage = z.output<typeof stageSchema>;

const isSchedule = (schedule: string): boolean =>
  (schedule.startsWith('@') || schedule.split(/\s+/).length === 5) &&
  Cron.validate(schedule).valid &&
  new Cron(schedule).nextRun() !== null;

const windowSchema = z
  .object({
    kind: z.enum(['allow', 'deny']).describe('Whether batches may start in it.'),
    schedule: z
      .string()
      .trim()
      .refine(isSchedule, 'is not a schedule that ever comes; write five cron fields, such as "0 9 * * 1-4"')
      .describe('When it opens, as five cron fields.'),
    duration: longerThanZero.describe('How long it stays open, such as 7h.'),
    timeZone: z
      .string()
      .trim()
      .refine(
        (timezone) => timezone !== '' && Cron.validate('* * * * *', { timezone }).valid,
        'is not a time zone; write one such as Europe/Berlin',
      )
      .default('UTC')
      .describe('Such as Europe/Berlin. Default: UTC.'),
  })
  .describe('Deny wins. Once there is an allow window, all other times are closed.');
export type Window = z.output<typeof windowSchema>;

export const policySchema = z.object({
  stages: z
    .array(stageSchema)
    .default([])
    .meta({
      description: 'In order.',
      maxItems: 31,
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['name'],
    }),
  deadline: longerThanZero
    .prefault('10m')
    .describe('A workload that is not healthy this long after its patch has failed. Default: 10m.'),
  maxFailures: amountSchema
    .default(0)
    .describe('How many targets may fail, or which share of those admitted. Default: 0.'),
  onFailure: z.enum(['rollback', 'halt']).optional().describe('Default: rollback, but halt for a Secret.'),
  windows: z.array(windowSchema).default([]).meta({ description: 'When batches may start.', maxItems: 50 }),
});

export type RolloutPolicy = z.output<typeof policySchema>;

/** A RolloutPolicy of the same name takes its place. */
export const BUILT_IN_POLICIES = new Map([
  ['canary', { stages: [{ name: 'canary', batches: [1, '10%', '100%'], soak: '1m' }] }],
]);

/** With a last stage that takes every other target. Throws an InputError that names the field. */
export function parsePolicy(name: string, spec: unknown): RolloutPolicy {
  const policy = parseInput(z.object({ spec: policySchema }), { spec }, `RolloutPolicy ${name}`).spec;
  return { ...policy, stages: [...policy.stages, stageSchema.parse({ name: 'the rest' })] };
}

/** Overlapping windows are stepped through; after this many, the wait is simply asked about again. */
const MOST_STEPS = 200;

function nextStart({ schedule, timeZone }: Window, after: number): number {
  return new Cron(schedule, { timezone: timeZone }).nextRun(new Date(after))?.getTime() ?? Infinity;
}

/** The first moment from `now` on at which a batch may start. */
export function nextOpening(windows: Window[], now: number): number {
  const [allows, denies] = [
    windows.filter(({ kind }) => kind === 'allow'),
    windows.filter(({ kind }) => kind === 'deny'),
  ];
  let time = now;
  for (let step = 0; step < MOST_STEPS && time < Infinity; step++) {
    const at = time;
    // A window is open if it started within its duration.
    const startOf = (window: Window): number => nextStart(window, at - window.duration);
    const deniedUntil = Math.max(
      at,
      ...denies.map((window) => (startOf(window) <= at ? startOf(window) + window.duration : at)),
    );
    time = Math.max(deniedUntil, allows.length > 0 ? Math.min(...allows.map(startOf)) : at);
    if (time === at) break;
  }
  return time;
}
