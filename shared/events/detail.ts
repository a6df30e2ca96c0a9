import * as z from 'zod';
import { ownerReferenceSchema } from '../kube/objects/kube-object.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { ChangeDetail } from './change.ts';

const OWNER_ANNOTATIONS = ['operator-sdk/primary-resource', 'operator-sdk/primary-resource-type'];

type Strings = Record<string, string>;
const stringMap = z.record(z.string(), z.string()).nullish();

/** The little that is read of an object that an event carries. The rest, a Secret's values too, is dropped. */
export const carriedObjectSchema = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  metadata: z.object({
    name: z.string().optional(),
    namespace: z.string().optional(),
    uid: z.string().optional(),
    labels: stringMap,
    annotations: stringMap,
    ownerReferences: z.array(ownerReferenceSchema).nullish(),
    finalizers: z.array(z.string()).nullish(),
    deletionTimestamp: z.string().nullish(),
    deletionGracePeriodSeconds: z.number().nullish(),
  }),
});

export type CarriedObject = z.infer<typeof carriedObjectSchema>;

function only(entries: Strings | null | undefined, keep: (name: string) => boolean): Strings {
  return Object.fromEntries(Object.entries(entries ?? {}).filter(([name]) => keep(name)));
}

export function ourLabels(labels: Strings | null | undefined): Strings {
  return only(labels, (name) => name.startsWith(OUR_PREFIX));
}

/** With the object in hand, "none" is known: the lists and maps are empty, not undefined. */
export function detailOf({ metadata }: CarriedObject): ChangeDetail {
  return {
    uid: metadata.uid || undefined,
    labels: ourLabels(metadata.labels),
    ownerReferences: metadata.ownerReferences ?? [],
    annotations: only(metadata.annotations, (name) => OWNER_ANNOTATIONS.includes(name)),
  };
}
