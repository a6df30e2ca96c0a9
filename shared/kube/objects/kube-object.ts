import * as z from 'zod';

const stringMap = z.record(z.string(), z.string());

export const ownerReferenceSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
  blockOwnerDeletion: z.boolean().optional(),
});

const managedFieldsSchema = z.looseObject({
  manager: z.string().optional(),
  operation: z.string().optional(),
  apiVersion: z.string().optional(),
  subresource: z.string().optional(),
  time: z.string().optional(),
  fieldsV1: z.unknown().optional(),
});

export const objectMetaSchema = z.looseObject({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string().optional(),
  resourceVersion: z.string().optional(),
  generation: z.number().optional(),
  creationTimestamp: z.string().nullish(),
  deletionTimestamp: z.string().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  ownerReferences: z.array(ownerReferenceSchema).optional(),
  finalizers: z.array(z.string()).optional(),
  managedFields: z.array(managedFieldsSchema).optional(),
});

/** Any object, as raw JSON. Fields that we do not know pass through untouched. */
export const kubeObjectSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: objectMetaSchema,
});

export type KubeObject = z.infer<typeof kubeObjectSchema>;
export type ObjectMeta = z.infer<typeof objectMetaSchema>;
export type OwnerReference = z.infer<typeof ownerReferenceSchema>;
export type ManagedFields = z.infer<typeof managedFieldsSchema>;

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

/** `ConfigMap shop/web-conf`: how messages name an object. */
export function describeObject({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}

export function isTerminating(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

/** Stands for a core object that may not exist. */
export function placeholder(
  kind: string,
  { namespace, name }: { namespace?: string; name: string },
): KubeObject {
  return { apiVersion: 'v1', kind, metadata: { namespace, name } };
}

/** A deep copy, except for `managedFields`: those are most of a large object, and are only ever replaced whole. */
export function editableCopy(object: KubeObject): KubeObject {
  const { managedFields, ...metadata } = object.metadata;
  const copy = structuredClone({ ...object, metadata });
  return managedFields ? { ...copy, metadata: { ...copy.metadata, managedFields } } : copy;
}

/** An object as people name it. */
export interface Identity {
  /** The member cluster that it is in. */
  member?: string;
  kind: string;
  namespace?: string;
  name: string;
}

export function identify({ kind, metadata: { namespace, name } }: KubeObject): Identity {
  return { kind, namespace, name };
}

export function idOf({ member, kind, namespace = '', name }: Identity): string {
  return `${placeName(member, namespace)}/${kind}/${name}`;
}

/** `shop`, or in a member cluster `eu/shop`. */
export function placeName(member: string | undefined, namespace: string): string {
  return member === undefined ? namespace : `${member}/${namespace}`;
}
