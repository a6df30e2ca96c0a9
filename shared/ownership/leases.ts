import { digest, shorten } from '../objects/digest.ts';
import { stringAt, valueAt } from '../objects/fields.ts';
import { keyOf, type Key } from '../objects/key.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { LEASES } from '../objects/resources.ts';
import type { Reference } from './request.ts';

/** The label of our Leases. `wake`: what an owner was last told of. `run`: a playbook runs, or is owed. */
export const LEASE_LABEL = 'kube-ripple.dev/lease';
export type LeaseUse = 'wake' | 'run';
/** On a run Lease: how many runs in a row have failed. */
export const FAILURES = 'kube-ripple.dev/failures';

/**
 * All are in one namespace of the operator's choosing. In the owner's own, tenants could edit them, and none
 * could be made once it is terminating, which is just when finalizers must run.
 */
export function leaseKey(use: LeaseUse, owner: Reference, namespace: string): Key {
  const { apiVersion, kind, name } = owner;
  const readable = shorten(`${kind}-${name}`.toLowerCase().replace(/[^a-z0-9]+/g, '-'), 60);
  // Watches of two versions of one kind each get their requests, but must not run at once.
  const type = use === 'wake' ? apiVersion : apiVersion.replace(/[^/]*$/, '');
  return keyOf(LEASES, {
    namespace,
    name: `ripple-${use}-${readable}-${digest([type, kind, owner.namespace, name], 12)}`,
  });
}

export function emptyLease(use: LeaseUse, { namespace, name }: Key): KubeObject {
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
