import { Cron } from 'croner';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { labelSelectorSchema } from '../kube/objects/selector.ts';
import { digest } from '../kube/values/digest.ts';
import { durationSchema } from '../kube/values/duration.ts';
import { InputError, parseInput } from '../kube/values/input-error.ts';
import { alertsSchema, checkSchema, slipIn } from './checks/schema.ts';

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

const DAY_MS = 86_400_000;
/** Dates end somewhere, and nobody means more. */
const LONGEST_MS = 366 * DAY_MS;

/** A Go duration, which may also have days. */
const duration = z
  .union([z.string(), z.literal(0)], { error: 'must be a duration with a unit, such as 30s, 1h30m or 2d' })
  .meta({ pattern: String.raw`^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h|d))+)\s*$`, minimum: 0, maximum: 0 })
  .transform((written) =>
    written === 0 ? written : written.replace(/^\s*(\d*\.?\d+)d/, (_, days) => `${Number(days) * 24}h`),
  )
  .pipe(durationSchema)
  .transform((ms) => Math.min(ms, LONGEST_MS + 1));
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
    clusterSelector: labelSelectorSchema.optional().describe("By the labels of the target's member cluster."),
    namespaceSelector: labelSelectorSchema.optional().describe("By the labels of the target's namespace."),
    workloadSelector: labelSelectorSchema
      .optional()
      .describe('By the labels of a workload that reads the source.'),
    approval: z.boolean().default(false).describe('Wait for `kube-ripple approve` before the first batch.'),
    batches: z.array(batchSchema).default([]).meta({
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
    .describe('How long new Pods may go without progress. Default: 10m.'),
  maxFailures: amountSchema
    .default(0)
    .describe('How many targets may fail, or which share of those admitted. Default: 0.'),
  onFailure: z.enum(['rollback', 'halt']).optional().describe('Default: rollback, but halt for a Secret.'),
  windows: z.array(windowSchema).default([]).meta({ description: 'When batches may start.', maxItems: 50 }),
  alerts: alertsSchema,
  checks: z
    .array(checkSchema)
    .default([])
    .meta({
      description: 'What each batch must pass, besides its Pods staying ready.',
      maxItems: 20,
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['name'],
    }),
});

export type RolloutPolicy = z.output<typeof policySchema>;

/** A RolloutPolicy of the same name takes its place. */
export const BUILT_IN_POLICIES = new Map([
  ['canary', { stages: [{ name: 'canary', batches: [1, '10%', '100%'], soak: '1m' }] }],
]);

const isShare = (amount: Amount): boolean => String(amount).endsWith('%');

/** An abbreviation such as BST or IST stands for several zones, and the one that it gets is seldom the one meant. */
const UNAMBIGUOUS_ZONE = /\/|^(UTC|GMT|[CEW]ET)$/i;

/** What can be followed, but cannot be what its author meant. A run that began with such a policy goes on with it. */
function slipsIn({ stages, windows, deadline, checks }: RolloutPolicy): [field: string, message: string][] {
  const durations = [
    ['deadline', deadline] as const,
    ...stages.map(({ soak }, at) => [`stages[${at}].soak`, soak] as const),
    ...windows.map((window, at) => [`windows[${at}].duration`, window.duration] as const),
  ];
  const shrinks = (amount: Amount, at: number, all: Amount[]): boolean =>
    all
      .slice(0, at)
      .some((before) => isShare(before) === isShare(amount) && countOf(before, 100) > countOf(amount, 100));
  return [
    ...durations.flatMap(([field, ms]): [string, string][] =>
      ms > LONGEST_MS ? [[field, 'must be at most 366d']] : [],
    ),
    ...stages.flatMap(({ batches }, at): [string, string][] =>
      batches.some(shrinks)
        ? [[`stages[${at}].batches`, 'must grow, since each counts all that have the change by then']]
        : [],
    ),
    ...checks
      .map(slipIn)
      .flatMap((slip, at): [string, string][] => (slip ? [[`checks[${at}].${slip[0]}`, slip[1]]] : [])),
    ...windows.flatMap(({ timeZone }, at): [string, string][] =>
      UNAMBIGUOUS_ZONE.test(timeZone)
        ? []
        : [[`windows[${at}].timeZone`, 'is ambiguous; write a place, such as Europe/London']],
    ),
  ];
}

/** Checking a schedule takes milliseconds, and each look at a rollout needs its policy several times. */
const parsedPolicies = new LRUCache<string, RolloutPolicy>({ max: 50 });

/** With a last stage that takes every other target. Throws an InputError that names the field. */
export function parsePolicy(name: string, spec: unknown): RolloutPolicy {
  const key = digest(spec);
  const known = parsedPolicies.get(key);
  if (known) return known;
  const written = parseInput(z.object({ spec: policySchema }), { spec }, `RolloutPolicy ${name}`).spec;
  const policy = { ...written, stages: [...written.stages, stageSchema.parse({ name: 'the rest' })] };
  parsedPolicies.set(key, policy);
  return policy;
}

/** The same for a policy that a run is to begin with. */
export function checkPolicy(name: string, spec: unknown): void {
  const [slip] = slipsIn(parsePolicy(name, spec));
  if (slip) throw new InputError(`RolloutPolicy ${name}: spec.${slip.join(': ')}`);
}

/** Overlapping windows are stepped through. After so many looks at a schedule, the answer is only "not before". */
const MOST_LOOKS = 200;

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
  for (let looks = 0; looks < MOST_LOOKS && time < Infinity; looks += windows.length) {
    const at = time;
    // A window is open if it started within its duration.
    const starts = new Map(windows.map((window) => [window, nextStart(window, at - window.duration)]));
    const startOf = (window: Window): number => starts.get(window) ?? Infinity;
    const deniedUntil = Math.max(
      at,
      ...denies.map((window) => (startOf(window) <= at ? startOf(window) + window.duration : at)),
    );
    time = Math.max(deniedUntil, allows.length > 0 ? Math.min(...allows.map(startOf)) : at);
    if (time === at) break;
  }
  return time;
}
