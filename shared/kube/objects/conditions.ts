import * as z from 'zod';
import { listAt } from '../values/fields.ts';
import type { KubeObject } from './kube-object.ts';

const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: z.string().nullish(),
});

export type Condition = z.infer<typeof conditionSchema>;

export function conditionsOf(object: KubeObject): Condition[] {
  return listAt(object, ['status', 'conditions']).flatMap(
    (item) => conditionSchema.safeParse(item).data ?? [],
  );
}

/** RFC 3339 in whole seconds, as the API server writes times. */
export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** The transition time moves only with the status, so setting the same condition again changes nothing. */
export function withCondition(conditions: Condition[], wanted: Condition, now: number): Condition[] {
  const existing = conditions.find(({ type }) => type === wanted.type);
  const since = existing?.status === wanted.status ? existing.lastTransitionTime : undefined;
  const updated = { ...wanted, lastTransitionTime: since ?? timestamp(now) };
  return existing
    ? conditions.map((other) => (other === existing ? updated : other))
    : [...conditions, updated];
}
