import * as z from 'zod';

export const RESOURCE_CHANGED = 'dev.kube-ripple.resource.changed';
export const SWEEP = 'dev.kube-ripple.sweep';
export const ARTIFACT_PUBLISHED = 'dev.kube-ripple.artifact.published';
export const RECONCILE_REQUESTED = 'dev.kube-ripple.reconcile.requested';
export const DEPLOY_REQUESTED = 'dev.kube-ripple.deploy.requested';
export const PUBSUB_MESSAGE = 'google.cloud.pubsub.topic.v1.messagePublished';
export const AUDIT_LOG_WRITTEN = 'google.cloud.audit.log.v1.written';

/** A CloudEvent in structured form. The framework hands events over unchecked. */
export const eventSchema = z.looseObject({
  type: z.string().min(1),
  id: z.string().optional(),
  source: z.string().optional(),
  subject: z.string().optional(),
  time: z.string().optional(),
  data: z.unknown().optional(),
});

export type Event = z.infer<typeof eventSchema>;

/** An event before it has an id and a source. */
export interface Draft {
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
