import * as z from 'zod';
import { keySchema } from '../kube/objects/key.ts';

export const RESOURCE_CHANGED = 'dev.kube-ripple.resource.changed';
export const SWEEP = 'dev.kube-ripple.sweep';
export const ARTIFACT_PUBLISHED = 'dev.kube-ripple.artifact.published';
export const RECONCILE_REQUESTED = 'dev.kube-ripple.reconcile.requested';
export const DEPLOY_REQUESTED = 'dev.kube-ripple.deploy.requested';
export const PUBSUB_MESSAGE = 'google.cloud.pubsub.topic.v1.messagePublished';
export const AUDIT_LOG_WRITTEN = 'google.cloud.audit.log.v1.written';

/** The CloudEvent `source` of the forwarder, and of the timers of `run`. */
export const FORWARDER = '//kube-ripple/forwarder';

/** In JSON, null stands for an attribute that is not set. */
const attribute = z
  .string()
  .nullish()
  .transform((value) => value ?? undefined)
  .optional();

/** A CloudEvent in structured form. The framework hands events over unchecked. */
export const eventSchema = z.looseObject({
  type: z.string().min(1),
  id: attribute,
  source: attribute,
  subject: attribute,
  time: attribute,
  data: z.unknown().optional(),
});

export type Event = z.infer<typeof eventSchema>;

/** An event before it has a source. */
export interface Draft {
  /** Default: a random one. */
  id?: string;
  type: string;
  subject?: string;
  time?: string;
  data: unknown;
}

/** `after` resumes a sweep that ran out of time. */
export const sweepSchema = z.object({ after: z.string().optional(), namespace: z.string().optional() });
export type Sweep = z.infer<typeof sweepSchema>;

export interface Sender {
  /** The CloudEvent `source`. */
  source: string;
  /** Sent as the bearer token over HTTP. Only for our own functions. */
  token?: string;
}

/** What a function may answer to an HTTP sender. Pub/Sub drops answers, so nothing depends on them alone. */
export const replySchema = z.object({
  revisits: z.array(z.object({ key: keySchema, afterMs: z.number() })).optional(),
  /** The sweep ran out of time: send another with this as its `after`. */
  resumeAfter: z.string().optional(),
  /** Kinds that the function has come to follow, for the forwarder to watch too. */
  kinds: z.array(z.object({ apiVersion: z.string(), kind: z.string() })).optional(),
});

export type Reply = z.infer<typeof replySchema>;
