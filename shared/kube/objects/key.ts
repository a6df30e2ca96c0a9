import * as z from 'zod';

/** A kind of object as URLs and audit logs name it. The core group is the empty string. */
export interface ResourceId {
  group: string;
  resource: string;
}

/** All that a reconcile is told: which object it is about. */
export interface Key extends ResourceId {
  namespace?: string;
  name: string;
}

export const keySchema = z.object({
  group: z.string(),
  resource: z.string().min(1),
  namespace: z.string().optional(),
  name: z.string().min(1),
});

export function keyOf({ group, resource }: ResourceId, at: { namespace?: string; name: string }): Key {
  return { group, resource, namespace: at.namespace, name: at.name };
}

export function sameResource(one: ResourceId, other: ResourceId): boolean {
  return one.group === other.group && one.resource === other.resource;
}

/** `deployments.apps`, as kubectl writes it. */
export function formatResource({ group, resource }: ResourceId): string {
  return group ? `${resource}.${group}` : resource;
}

export function parseResource(text: string): ResourceId {
  const [resource = '', ...group] = text.split('.');
  return { group: group.join('.'), resource };
}

/** `deployments.apps/shop/web`: unique to the key, so also good for sets and maps. */
export function formatKey(key: ResourceId & Partial<Key>): string {
  return [formatResource(key), key.namespace, key.name].filter(Boolean).join('/');
}
