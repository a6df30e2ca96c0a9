import * as z from 'zod';
import { describeObject, type KubeObject } from '../kube/objects/kube-object.ts';
import { digest } from '../kube/values/digest.ts';
import type { Problem } from '../runtime/plan.ts';

/** What follows `dev.kube-ripple.` in the type of a notification. */
export const NEWS_TYPES = [
  'rollout.started',
  'rollout.waiting',
  'rollout.halted',
  'rollout.rolled-back',
  'rollout.completed',
  'problem.raised',
] as const;
export type NewsType = (typeof NEWS_TYPES)[number];

/** The data of a notification. Never holds a Secret value. */
export const newsDataSchema = z.object({
  object: z.object({
    apiVersion: z.string(),
    kind: z.string(),
    namespace: z.string().optional(),
    name: z.string(),
  }),
  reason: z.string(),
  message: z.string(),
  fix: z.string().optional(),
  /** Of a rollout: its number, the version or image that it carries, and the stage that it has stopped in. */
  run: z.int().optional(),
  value: z.string().optional(),
  stage: z.string().optional(),
});
export type NewsData = z.infer<typeof newsDataSchema>;

/** Something that receivers are told once, however many looks find it. */
export interface News {
  /** The same in each of those looks. */
  id: string;
  type: NewsType;
  data: NewsData;
  /** When it happened, in epoch milliseconds. Default: when it is first found. */
  at?: number;
  /** It is old, and told only if the news with this id was. */
  onlyAfter?: string;
}

export function aboutObject({ apiVersion, kind, metadata }: KubeObject): NewsData['object'] {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}

/** One for each object and reason, however many namespaces it is about and whatever its words become. */
export function newsOfProblems(problems: Problem[]): News[] {
  const groups = new Map<string, { first: Problem; count: number }>();
  for (const one of problems) {
    const id = digest([describeObject(one.object), one.object.metadata.uid, one.reason]);
    const group = groups.get(id) ?? { first: one, count: 0 };
    groups.set(id, { ...group, count: group.count + 1 });
  }
  return [...groups].map(([id, { first, count }]) => ({
    id,
    type: 'problem.raised',
    data: {
      object: aboutObject(first.object),
      reason: first.reason,
      message: count > 1 ? `${first.message} (and more like it: see kube-ripple status)` : first.message,
      fix: first.fix,
    },
  }));
}
