import type { Undelivered } from '../../events/out/notification.ts';
import type { Receiver } from '../../events/out/receiver.ts';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import { LEASES } from '../../kube/objects/resources.ts';
import { replacement } from '../../kube/objects/write.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import { withContext, type Context, type Runtime } from '../../runtime/context.ts';
import { backoffMs } from '../../runtime/delivery/timers.ts';
import { mustWrite } from '../../runtime/loop/converge.ts';
import {
  namespaceOfNews,
  readNotification,
  storedAt,
  withContent,
  type StoredNotification,
} from './lease.ts';

const LONGEST_BACKOFF_MS = 60_000;
const GIVE_UP_AFTER_MS = 86_400_000;
/** At the longest backoff, about every ten minutes. */
const LOG_EVERY = 15;

/** Takes notifications to one receiver, in order and beside all other work. A sweep queues again whatever it drops. */
export class NotificationSender {
  /** Set while it is sending, and not while it backs off. */
  sending?: Promise<void>;
  /** By the name of the Lease. */
  private readonly queue = new Map<string, Key>();
  private failures = 0;
  private backsOff = false;

  constructor(
    private readonly runtime: Runtime,
    readonly receiver: Receiver,
    private readonly receivers: Receiver[],
  ) {}

  get pending(): number {
    return this.queue.size;
  }

  add(notification: StoredNotification): void {
    const { metadata } = notification.lease;
    if (!isOwed(notification, this.receiver) || this.queue.size >= this.runtime.config.queueLimit) return;
    this.queue.set(metadata.name, keyOf(LEASES, metadata));
    this.start();
  }

  private start(): void {
    if (this.sending || this.backsOff || this.queue.size === 0) return;
    this.sending = this.drain().then(() => {
      this.sending = undefined;
      this.start();
    });
  }

  private async drain(): Promise<void> {
    for (const [name, key] of this.queue) {
      const fault = await withContext(this.runtime, (context) => this.deliver(context, key)).catch(
        (error: unknown) => ({ why: messageOf(error), refused: false }),
      );
      if (!fault || fault.refused) this.queue.delete(name);
      // One that is refused goes to the back, where it holds up no other.
      if (fault?.refused) this.queue.set(name, key);
      if (fault) return this.backOff(fault);
      this.failures = 0;
    }
  }

  private backOff({ why, retryAt = 0 }: Undelivered): void {
    const { label } = this.receiver;
    if (this.failures % LOG_EVERY === 0)
      this.runtime.log.warn({ receiver: label }, `${label} is not notified yet: ${why}`);
    this.backsOff = true;
    const retry = (): void => {
      this.backsOff = false;
      this.start();
    };
    setTimeout(retry, Math.max(retryAt - Date.now(), backoffMs(this.failures++, LONGEST_BACKOFF_MS))).unref();
  }

  /** The notification is read afresh, since another instance may have delivered it. */
  private async deliver(context: Context, key: Key): Promise<Undelivered | undefined> {
    const { receiver } = this;
    const notification = readNotification(await context.cluster.get(key));
    if (!notification || !isOwed(notification, receiver)) return undefined;
    const fault = await (
      await import('../../events/out/notification.ts')
    ).sendNotification(receiver, notification);
    if (fault && Date.now() - storedAt(notification) < GIVE_UP_AFTER_MS) return fault;
    if (fault)
      context.log.error(`${receiver.label} has not taken ${notification.type} in a day: ${fault.why}`);
    // Sending it again at once would not help. The next sweep does.
    await this.noteDelivery(context, key, notification).catch((error: unknown) =>
      context.log.warn(messageOf(error)),
    );
    return undefined;
  }

  private noteDelivery(context: Context, key: Key, sent: StoredNotification): Promise<boolean> {
    return mustWrite(context, async (hadConflict) => {
      const notification = hadConflict ? readNotification(await context.cluster.get(key)) : sent;
      if (notification?.id !== sent.id) return undefined;
      const next = {
        ...notification,
        delivered: [...new Set([...notification.delivered, this.receiver.id])],
      };
      const done = !this.receivers.some((receiver) => isOwed(next, receiver));
      const intent = { resource: LEASES, summary: 'note that a notification was delivered' };
      return replacement(intent, notification.lease, withContent(notification.lease, { ...next, done }));
    });
  }
}

export function isOwed({ done, delivered, data }: StoredNotification, receiver: Receiver): boolean {
  return !done && !delivered.includes(receiver.id) && receiver.hearsOf(namespaceOfNews(data));
}
