import * as z from 'zod';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { LEASES } from '../../kube/objects/resources.ts';
import { replacement, type Write } from '../../kube/objects/write.ts';
import { digest, shorten } from '../../kube/values/digest.ts';
import { stringAt, valueAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Watch } from '../watches/watches.ts';
import { causeSchema, requestSchema, type ObjectRef } from './request.ts';

/** The label of our Leases. `wake`: what an owner was last told of. `run`: a playbook runs, or is owed. `kinds`: what playbooks make. */
export const LEASE_LABEL = 'kube-ripple.dev/lease';
export type LeaseUse = 'wake' | 'run';
/** On a run Lease: how many runs in a row have failed. */
export const FAILURES = 'kube-ripple.dev/failures';

/**
 * All are in one namespace of the operator's choosing. In the owner's own, tenants could edit them, and none
 * could be made once it is terminating, which is just when finalizers must run.
 */
export function leaseKey(
  use: LeaseUse,
  owner: ObjectRef,
  { stateNamespace: namespace, installation }: { stateNamespace: string; installation?: string },
): Key {
  const { apiVersion, kind, name } = owner;
  const readable = shorten(`${kind}-${name}`.toLowerCase().replace(/[^a-z0-9]+/g, '-'), 60);
  // Watches of two versions of one kind each get their requests, but must not run at once.
  const type = use === 'wake' ? apiVersion : apiVersion.replace(/[^/]*$/, '');
  return keyOf(LEASES, {
    namespace,
    name: `ripple-${use}-${readable}-${digest([type, kind, owner.namespace, name, ...(installation ? [installation] : [])], 12)}`,
  });
}

export function emptyLease(use: LeaseUse | 'kinds', { namespace, name }: Key): KubeObject {
  const { apiVersion, kind } = LEASES;
  return { apiVersion, kind, metadata: { namespace, name, labels: { [LEASE_LABEL]: use } }, spec: {} };
}

export function holderOf(lease: KubeObject | undefined): string | undefined {
  return stringAt(lease, ['spec', 'holderIdentity']);
}

/** In epoch milliseconds. A run Lease that is still there by then stands for work that is owed. */
export function expiryOf(lease: KubeObject): number {
  const renewed = Date.parse(stringAt(lease, ['spec', 'renewTime']) ?? '');
  return renewed + Number(valueAt(lease, ['spec', 'leaseDurationSeconds'])) * 1000 || 0;
}

/** When the last run failed, for a run Lease that waits for its retry; else Infinity. */
export function failedAt(lease: KubeObject | undefined): number {
  const waits = lease && !holderOf(lease) && Number(annotation(lease, FAILURES)) > 0;
  return waits ? Date.parse(stringAt(lease, ['spec', 'renewTime']) ?? '') : Infinity;
}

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
  /** Digests of the last two places that requests went to, the latest last. */
  sentTo: z.array(z.string()).optional(),
});

/**
 * What an owner was last told of. With it, an event that carries only a name, or a sweep that carries nothing,
 * can tell what has changed, and racing instances agree on who sends. Losing it costs one more request.
 */
export type WakeRecord = z.infer<typeof recordSchema>;

/** Stands for where a watch's requests go. A URL's query may hold a secret, and is no other place. */
export function destinationOf({ sink, playbook, role }: Watch): string {
  return digest(sink?.split('?')[0] ?? playbook ?? role ?? '', 8);
}

/** Whether an installation that has been given a name may take over this record, which was kept without one. */
export function isInheritable(record: WakeRecord | undefined, watch: Watch): boolean {
  return record !== undefined && (record.sentTo?.at(-1) ?? destinationOf(watch)) === destinationOf(watch);
}

export function recordIn(lease: KubeObject | undefined): WakeRecord | undefined {
  return recordSchema.safeParse(parseJson((lease && annotation(lease, RECORD)) ?? '')).data;
}

export function withRecord(lease: KubeObject, record: WakeRecord): KubeObject {
  return withMetadata(lease, { annotations: { [RECORD]: JSON.stringify(recordSchema.parse(record)) } });
}

/** The write that makes the Lease that was read into `desired`; undefined is no Lease. */
export function leaseWrites(read: KubeObject | undefined, desired: KubeObject | undefined): Write[] {
  const namespace = (read ?? desired)?.metadata.namespace ?? '';
  const summary = `${read ? (desired ? 'patch' : 'delete') : 'create'} a Lease in ${namespace} (the stateNamespace setting)`;
  return [replacement({ resource: LEASES, summary, internal: true }, read, desired) ?? []].flat();
}
