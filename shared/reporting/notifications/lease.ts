import * as z from 'zod';
import { NEWS_TYPES, newsDataSchema, type News, type NewsData } from '../../events/news.ts';
import { timestamp } from '../../kube/objects/conditions.ts';
import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { LEASES, NAMESPACES } from '../../kube/objects/resources.ts';
import { parseJson } from '../../kube/values/text.ts';

/** On the Lease that keeps a notification. Its value is the function whose sweeps deliver and tidy it. */
export const NOTIFICATION_LABEL = 'kube-ripple.dev/notification';
const CONTENT = 'kube-ripple.dev/notification-state';
const MAX_TEXT = 1024;

const contentSchema = z.object({
  installation: z.string().optional(),
  source: z.string(),
  type: z.enum(NEWS_TYPES),
  time: z.iso.datetime(),
  data: newsDataSchema,
  /** The ids of the receivers that have taken it. */
  delivered: z.array(z.string()),
  /** Nobody is owed it any more, so a receiver that is added later does not get it. */
  done: z.boolean(),
});
export type NotificationState = z.infer<typeof contentSchema>;

/**
 * A notification as the cluster keeps it: stored before it is sent, so that a crash loses none, and kept for as long
 * as plans find its news, so that none is sent again. Kubernetes Events cannot do that, since they expire.
 */
export interface StoredNotification extends NotificationState {
  /** The Lease's uid. The same news after a time without it gets another. */
  id: string;
  lease: KubeObject;
}

export function readNotification(lease: KubeObject | undefined): StoredNotification | undefined {
  const content = lease && contentSchema.safeParse(parseJson(annotation(lease, CONTENT) ?? '')).data;
  return content && { ...content, id: lease.metadata.uid ?? lease.metadata.name, lease };
}

export function withContent(lease: KubeObject, content: NotificationState): KubeObject {
  return withMetadata(lease, { annotations: { [CONTENT]: JSON.stringify(contentSchema.parse(content)) } });
}

export function newNotification(
  { namespace, name }: Key,
  keeper: string,
  { type, data, at = Date.now() }: News,
  sender: Pick<NotificationState, 'source' | 'installation'>,
): KubeObject {
  const { apiVersion, kind } = LEASES;
  return withContent(
    { apiVersion, kind, metadata: { namespace, name, labels: { [NOTIFICATION_LABEL]: keeper } }, spec: {} },
    {
      ...sender,
      type,
      time: timestamp(at),
      data: {
        ...data,
        message: data.message.slice(0, MAX_TEXT),
        fix: data.fix?.slice(0, MAX_TEXT),
        change: data.change?.slice(0, MAX_TEXT),
      },
      delivered: [],
      done: false,
    },
  );
}

export function storedAt({ lease, time }: StoredNotification): number {
  return Date.parse(lease.metadata.creationTimestamp ?? time);
}

/** A Namespace counts as being in itself. */
export function namespaceOfNews({ object }: NewsData): string | undefined {
  return object.kind === NAMESPACES.kind ? object.name : object.namespace;
}

/** Times are whole seconds, in which a run may both start and end. */
export function inOrder(one: StoredNotification, other: StoredNotification): number {
  return (
    Date.parse(one.time) - Date.parse(other.time) ||
    (one.data.run ?? 0) - (other.data.run ?? 0) ||
    NEWS_TYPES.indexOf(one.type) - NEWS_TYPES.indexOf(other.type)
  );
}
