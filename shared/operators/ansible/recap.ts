import * as z from 'zod';
import { timestamp } from '../../kube/objects/conditions.ts';
import { parseDuration } from '../../kube/values/duration.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { RunState } from '../playbook/owner-status-plan.ts';
import { missingAdvice } from '../proxy/advice.ts';

const MAX_MESSAGE = 4000;

const recapSchema = z.object({
  counts: z
    .object({ ok: z.number(), changed: z.number(), skipped: z.number(), failures: z.number() })
    .nullable(),
  messages: z.array(z.string()),
  period: z.string().nullable(),
  /** The first that failed, or the last that started. */
  task: z.string().nullable(),
  /** If that task was a rescue: the failure that led to it, which is often the real cause. */
  rescued: z.string().nullable(),
});

/** What a run of `ansible-playbook` left behind. */
export interface Ended {
  succeeded: boolean;
  /** Why we stopped it, or why it never started. */
  fault?: string;
  /** The end of stdout and stderr together, and of stderr alone. */
  output: string;
  errors: string;
  recap: string;
}

export interface PlayResult {
  state: Exclude<RunState, { phase: 'running' }>;
  /** From `operator_sdk.util.requeue_after`. */
  againInMs?: number;
}

/** Ansible follows an error with an excerpt of the file, which may be the owner's variables. */
function firstError(errors: string): string | undefined {
  return /^\[?ERROR\]?[:!] *(.+(\n(?!Origin:).+)*)/m.exec(errors)?.[1] ?? errors.trim().split('\n').at(-1);
}

function failureOf(ended: Ended, recap: z.infer<typeof recapSchema> | undefined): (string | undefined)[] {
  const ofTask = [ended.fault, recap?.messages.join('\n')].find(Boolean);
  const reason = [ofTask, firstError(ended.errors)].find(Boolean) ?? 'ansible-playbook failed without a word';
  return [
    reason,
    ofTask && recap?.task ? `It was in the task ${recap.task}.` : undefined,
    recap?.rescued ? `That was the rescue of ${recap.rescued}` : undefined,
    missingAdvice(reason),
  ];
}

/** `advice` is asked only about a failure. */
export function resultOfPlay(
  ended: Ended,
  redact: (text: string) => string,
  advice: () => string[],
): PlayResult {
  const recap = recapSchema.safeParse(parseJson(ended.recap)).data;
  const ansibleResult = recap?.counts ? { ...recap.counts, completion: timestamp(Date.now()) } : undefined;
  if (ended.succeeded && !ended.fault)
    return { state: { phase: 'succeeded', ansibleResult }, againInMs: parseDuration(recap?.period ?? '') };
  const lines = [...failureOf(ended, recap), ...advice()].flatMap((line) =>
    line ? redact(line).slice(0, MAX_MESSAGE) : [],
  );
  return { state: { phase: 'failed', message: lines.join('\n'), ansibleResult } };
}
