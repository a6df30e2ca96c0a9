// What the hub knows of a member is in a ConfigMap of ours. Its Secret may be another tool's, and few may read that.
import * as z from 'zod';
import { timestamp } from '../kube/objects/conditions.ts';
import { keyOf, type Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { withMetadata } from '../kube/objects/metadata.ts';
import { CONFIG_MAPS } from '../kube/objects/resources.ts';
import { stringAt } from '../kube/values/fields.ts';
import type { Fault } from '../kube/values/input-error.ts';
import { MEMBER_PREFIX } from '../runtime/context.ts';
import type { Config } from '../runtime/settings/config.ts';

/** The label of a member's record, and of a Secret that `join` has made. Its value is the member's name. */
export const MEMBER = 'kube-ripple.dev/member';
/** Every member has this label, with its name. */
export const CLUSTER_LABEL = 'kube-ripple.dev/cluster';

const FAULT_REASONS = ['MemberUnreachable', 'MemberForbidden', 'MemberInvalid', 'MemberFailing'] as const;

/** Why a member is not served. `MemberFailing`: it answers, but some of the work in it fails. */
export interface MemberFault extends Fault {
  reason: (typeof FAULT_REASONS)[number];
  since: number;
}

export interface MemberRecord {
  name: string;
  object: KubeObject;
  /** Of its kube-system, when it last answered. */
  uid?: string;
  fault?: MemberFault;
}

const faultSchema = z.object({
  reason: z.enum(FAULT_REASONS),
  message: z.string(),
  fix: z.string().optional(),
  since: z.iso.datetime().transform(Date.parse),
});

export function memberKey(
  { stateNamespace }: Pick<Config, 'stateNamespace'>,
  name: string,
  resource = CONFIG_MAPS,
): Key {
  return keyOf(resource, { namespace: stateNamespace, name: MEMBER_PREFIX + name });
}

export function readMemberRecord(object: KubeObject): MemberRecord {
  return {
    name: object.metadata.name.slice(MEMBER_PREFIX.length),
    object,
    uid: stringAt(object, ['data', 'uid']),
    fault: faultSchema.safeParse(object.data).data,
  };
}

export function asMemberRecord(
  base: KubeObject,
  { name, uid, fault }: Omit<MemberRecord, 'object'>,
): KubeObject {
  const fields = { uid, ...fault, since: fault && timestamp(fault.since) };
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return { ...withMetadata(base, { labels: { [MEMBER]: name } }), data: Object.fromEntries(entries) };
}

export const HOW_MEMBERS_FAIL = {
  MemberUnreachable: 'does not answer',
  MemberForbidden: 'does not let us in',
  MemberInvalid: 'cannot be used',
  MemberFailing: 'is not served in full',
};

export const describeFault = (name: string, { reason, message }: MemberFault): string =>
  `the cluster ${name} ${HOW_MEMBERS_FAIL[reason]}: ${message}`;
