import * as z from 'zod';
import { formatKey } from '../kube/objects/key.ts';
import { ownerReferenceSchema } from '../kube/objects/kube-object.ts';
import { RESOURCE_CHANGED, type Draft } from './event.ts';

const stringMap = z.record(z.string(), z.string());
const ownership = {
  ownerReferences: z.array(ownerReferenceSchema).optional(),
  annotations: stringMap.optional(),
};

/** What some sources know beyond the name. Undefined means "not known", never "none". */
const detailSchema = z.object({
  uid: z.string().optional(),
  labels: stringMap.optional(),
  ...ownership,
  /** Who owned the object before this change. */
  previous: z.object(ownership).optional(),
  /** The kinds (`plural.group`) of which the namespace has objects that could name this one. Saves lists. */
  referrers: z.array(z.string()).optional(),
  /** Set if it is news only to this one of the Modules that share a function. */
  module: z.string().optional(),
  /** Our labels that this change has removed. A workload's baselines cannot be read again after a replace. */
  droppedLabels: stringMap.optional(),
  /** The fields that changed, without their values. */
  paths: z.array(z.string()).optional(),
  /** The user who made the change, and when, in epoch milliseconds. It is recorded in history, and decides nothing. */
  author: z.object({ by: z.string(), at: z.number().min(0).max(1e14) }).optional(),
});

/** The data of `resource.changed`, and the allow list of what may leave the cluster. */
export const changeSchema = detailSchema.extend({
  /** `tick`: nothing changed, but the object's period is up. */
  verb: z.enum(['create', 'update', 'delete', 'tick']).default('update'),
  group: z.string().default(''),
  resource: z.string().min(1),
  namespace: z.string().min(1).optional(),
  /** Absent when the source does not say: a `deletecollection`, or a create with `generateName`. */
  name: z.string().min(1).optional(),
  subresource: z.string().optional(),
});

export type ChangeDetail = z.infer<typeof detailSchema>;
export type Change = z.infer<typeof changeSchema>;

export function changeEvent(change: Change): Draft {
  return { type: RESOURCE_CHANGED, subject: formatKey(change), data: change };
}
