import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { News } from '../../events/news.ts';
import { receiversOf } from '../../events/out/receiver.ts';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import { LEASES } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Context, Runtime } from '../../runtime/context.ts';
import { earliest } from '../../runtime/plan.ts';
import {
  inOrder,
  NOTIFICATION_LABEL,
  namespaceOfNews,
  newNotification,
  readNotification,
  storedAt,
  type StoredNotification,
} from './lease.ts';
import { NotificationSender, isOwed } from './sender.ts';

/** How long a Lease that was seen is taken to be there still. Another instance may delete it. */
const TRUST_MS = 60_000;
/** Every installation sweeps with it, so it tidies the notifications of the functions that have no sweeps. */
const KEEPER_OF_THE_REST = 'rollout';
/** No sweep finds such a function's news again, so its Lease is kept this long to stop repeats. */
const KEEP_UNSWEPT_MS = 3_600_000;
const MOST_REMEMBERED = 20_000;

/** Turns one function's news into notifications, each once. Nothing here throws: the next reconcile finds the news again. */
export class Notifier {
  readonly senders: NotificationSender[];
  private readonly source: string;
  private readonly keeper: string;
  /** By the name of a Lease: when it was last known to exist, and when a plan last found its news. */
  private readonly stored = new LRUCache<string, number>({ max: MOST_REMEMBERED });
  private readonly found = new LRUCache<string, number>({ max: MOST_REMEMBERED });

  constructor(
    private readonly runtime: Runtime,
    name: string,
    isSwept: boolean,
  ) {
    const receivers = receiversOf(runtime.config.notify, process.env);
    this.senders = receivers.map((receiver) => new NotificationSender(runtime, receiver, receivers));
    this.source = `//kube-ripple/${name}`;
    this.keeper = isSwept ? name : KEEPER_OF_THE_REST;
  }

  /** Resolves when the news is safe in the cluster. It does not wait for any receiver. */
  async tell(context: Context, news: News[]): Promise<void> {
    const wanted = news.filter(
      ({ data, onlyAfter }) =>
        this.senders.some(({ receiver }) => receiver.hearsOf(namespaceOfNews(data))) &&
        (onlyAfter === undefined || this.isStored(context, this.keyFor(onlyAfter))),
    );
    for (const { id } of wanted) this.found.set(this.keyFor(id).name, Date.now());
    try {
      for (const one of wanted) await this.store(context, one);
    } catch (error) {
      context.log.error(`a notification waits for the next reconcile: ${messageOf(error)}`);
    }
  }

  /** At the start of a sweep. It takes up what a crash has left, and saves the sweep a read for each notification. */
  async recover(context: Context): Promise<StoredNotification[]> {
    const { config, cluster, allows } = context;
    const query = { namespace: config.stateNamespace, labelSelector: `${NOTIFICATION_LABEL}=${this.keeper}` };
    const leases = await cluster.listMetadata(LEASES, query).catch((error: unknown) => {
      context.log.error(`notifications that are left over wait for the next sweep: ${messageOf(error)}`);
      return [];
    });
    const notifications = leases
      .flatMap((lease) => readNotification(lease) ?? [])
      .filter(
        ({ installation, data }) => installation === config.installation && allows(namespaceOfNews(data)),
      )
      .sort(inOrder);
    notifications.forEach((notification) => this.take(notification));
    return notifications;
  }

  /** After a whole sweep. News that it has not found is over, and is told anew if it comes back. */
  async tidy(context: Context, notifications: StoredNotification[], sweptSince: number): Promise<void> {
    const isOver = (notification: StoredNotification): boolean =>
      (notification.source === this.source
        ? (this.found.get(notification.lease.metadata.name) ?? 0) < sweptSince
        : Date.parse(notification.time) + KEEP_UNSWEPT_MS < Date.now()) && !this.isOwed(notification);
    const over = notifications.filter(isOver);
    // During a pause, plans find nothing.
    if (over.length === 0 || (await context.paused().catch(() => true))) return;
    await pLimit(context.config.concurrency).map(over, async ({ lease: object }) => {
      this.stored.delete(object.metadata.name);
      await context.cluster.write({ verb: 'delete', resource: LEASES, object, summary: 'its news is over' });
    });
  }

  /** When the oldest of these was stored that somebody has yet to take. */
  owedSince(notifications: StoredNotification[]): number | undefined {
    return earliest(notifications.filter((notification) => this.isOwed(notification)).map(storedAt));
  }

  private isOwed(notification: StoredNotification): boolean {
    return this.senders.some(({ receiver }) => isOwed(notification, receiver));
  }

  private keyFor(id: string): Key {
    const { config } = this.runtime;
    const name = `ripple-notification-${digest([config.installation, this.source, id], 24)}`;
    return keyOf(LEASES, { namespace: config.stateNamespace, name });
  }

  private isStored({ sweepingSince = Infinity }: Context, { name }: Key): boolean {
    return (this.stored.get(name) ?? 0) >= Math.min(Date.now() - TRUST_MS, sweepingSince);
  }

  private async store(context: Context, news: News): Promise<void> {
    const { cluster, config, member } = context;
    const key = this.keyFor(news.id);
    if (this.isStored(context, key)) return;
    const existing = readNotification(await cluster.getMetadata(key));
    if (existing) return this.take(existing);
    if (await context.paused()) return;
    const name =
      config.clusterName ?? config.managedBy ?? new URL(member.live.transport.credentials.server).host;
    const object = newNotification(
      key,
      this.keeper,
      { ...news, data: { ...news.data, cluster: name } },
      {
        source: this.source,
        installation: config.installation,
      },
    );
    const outcome = await cluster.write({ verb: 'create', resource: LEASES, object, summary: news.type });
    if (outcome.result === 'conflict') return;
    if (outcome.result !== 'written')
      throw new Error(`cannot create a Lease in ${key.namespace ?? ''} (stateNamespace): ${outcome.message}`);
    const notification = readNotification(outcome.object);
    if (notification) this.take(notification);
  }

  private take(notification: StoredNotification): void {
    this.stored.set(notification.lease.metadata.name, Date.now());
    for (const sender of this.senders) sender.add(notification);
  }
}
