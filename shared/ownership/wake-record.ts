import * as z from 'zod';
import { parseJson } from '../cluster/transport.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { annotation, withMetadata } from '../objects/metadata.ts';
import { causeSchema, requestSchema } from './request.ts';

const RECORD = 'kube-ripple.dev/wake-record';

const recordSchema = z.object({
  owner: requestSchema.shape.owner,
  fingerprint: z.string().optional(),
  /** Fingerprints by key. */
  dependents: z.record(z.string(), z.string()),
  /** The uids of the last few deleted dependents, so that a repeated event is known as one. */
  deleted: z.array(z.string()),
  /** Causes that no request has told of yet. */
  pending: z.array(causeSchema),
  /** Causes in a request that has not been answered yet. */
  sending: z.array(causeSchema),
  requestedAt: z.number(),
  answeredAt: z.number(),
  /** How many requests have followed each other without a quiet spell. */
  streak: z.number(),
  /** Whether the last request told of a change to the owner itself. */
  ownerChanged: z.boolean(),
});

/**
 * What an owner was last told of. With it, an event that carries only a name, or a sweep that carries nothing,
 * can tell what has changed, and racing instances agree on who sends. Losing it costs one more request.
 */
export type WakeRecord = z.infer<typeof recordSchema>;

export function recordIn(lease: KubeObject | undefined): WakeRecord | undefined {
  return recordSchema.safeParse(parseJson((lease && annotation(lease, RECORD)) ?? '')).data;
}

export function withRecord(lease: KubeObject, record: WakeRecord): KubeObject {
  return withMetadata(lease, { annotations: { [RECORD]: JSON.stringify(recordSchema.parse(record)) } });
}
