import * as z from 'zod';
import type { Cluster } from '../../kube/client/cluster.ts';
import { isPlainObject } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import type { Change } from '../change.ts';
import { carriedObjectSchema, detailOf } from '../detail.ts';
import type { Event } from '../event.ts';

const TYPE = /^dev\.knative\.apiserver\.(resource|ref)\.(add|update|delete)$/;

const referenceSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  name: z.string().min(1),
  namespace: z.string().optional(),
});

export function isKnative({ type }: Event): boolean {
  return TYPE.test(type);
}

/** An event of Knative's ApiServerSource. Its subject guesses the plural, so discovery is asked instead. */
export async function changeOfKnative(event: Event, cluster: Pick<Cluster, 'resolve'>): Promise<Change> {
  const [, mode, action] = TYPE.exec(event.type) ?? [];
  const object = mode === 'resource' ? parseInput(carriedObjectSchema, event.data, event.type) : undefined;
  const named = object ? { ...object, ...object.metadata } : event.data;
  const { apiVersion, kind, namespace, name } = parseInput(referenceSchema, named, event.type);
  const served = await cluster.resolve({ apiVersion, kind });
  if (!served) throw new InputError(`${event.type}: the cluster does not serve ${kind} (${apiVersion})`);
  return {
    verb: action === 'add' ? 'create' : action === 'delete' ? 'delete' : 'update',
    group: served.group,
    resource: served.resource,
    namespace: (served.namespaced && namespace) || undefined,
    name,
    ...(object && detailOf(object)),
  };
}

/** Whether an event came from a Knative source, or through a broker, which stamps its time of arrival. */
export function cameByKnative(received: unknown): boolean {
  return isPlainObject(received) && ('knativearrivaltime' in received || TYPE.test(String(received.type)));
}
