import * as z from 'zod';
import type { KubeObject } from '../kube/objects/kube-object.ts';

/** What follows `dev.kube-ripple.` in the type of a notification. */
export const NEWS_TYPES = [
  'rollout.started',
  'rollout.waiting',
  'rollout.rolling-back',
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
  /** Of a rollout: which keys or image it changes, and who did that. */
  change: z.string().optional(),
  /** The setting `clusterName`. */
  cluster: z.string().optional(),
  /** Set if the object is in a member cluster. */
  member: z.string().optional(),
});
export type NewsData = z.infer<typeof newsDataSchema>;

/** Something that receivers are told once, however many reconciles find it. */
export interface News {
  /** The same in each of those reconciles. */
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
