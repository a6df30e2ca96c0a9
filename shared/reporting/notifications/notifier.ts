import pLimit from 'p-limit';
import type { News } from '../../events/news.ts';
import { receiversOf } from '../../events/out/receiver.ts';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import { LEASES } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import { stateNamespaceOf, type Context, type Runtime } from '../../runtime/context.ts';
import { earliest } from '../../runtime/plan.ts';
import {
  inOrder,
  LETTER_LABEL,
  namespaceOfNews,
  newLetter,
  readLetter,
  storedAt,
  type Letter,
} from './lease.ts';
import { Courier, isOwed } from './sender.ts';

/** How long a Lease that was seen is taken to be there still. Another instance may delete it. */
const TRUST_MS = 60_000;
/** Every installation sweeps with it, so it looks after the letters of the functions that have no sweeps. */
const KEEPER_OF_THE_REST = 'rollout';
/** No sweep finds the news of those again. For this long, a repeat of it is not told. */
const KEEP_UNSWEPT_MS = 3_600_000;
/** Longer than any sweep takes. */
const REMEMBER_MS = 86_400_000;

/** Turns one function's news into letters, each once. Nothing here throws: the next look finds the news again. */
export class Notifier {
  readonly couriers: Courier[];
  private readonly source: string;
  private readonly keeper: string;
  /** By the name of a Lease: when it was last known to exist, and when a plan last found its news. */
  private readonly stored = new Map<string, number>();
  private readonly found = new Map<string, number>();
  private forgotAt = Date.now();

  constructor(
    private readonly runtime: Runtime,
    name: string,
    isSwept: boolean,
  ) {
    const receivers = receiversOf(runtime.config.notify, process.env);
    this.couriers = receivers.map((receiver) => new Courier(runtime, receiver, receivers));
    this.source = `//kube-ripple/${name}`;
    this.keeper = isSwept ? name : KEEPER_OF_THE_REST;
  }

  /** Resolves when the news is safe in the cluster. It does not wait for any receiver. */
  async tell(context: Context, news: News[]): Promise<void> {
    this.forgetOld();
    const wanted = news.filter(
      ({ data, onlyAfter }) =>
        this.couriers.some(({ receiver }) => receiver.hearsOf(namespaceOfNews(data))) &&
        (onlyAfter === undefined || this.isStored(context, this.keyFor(onlyAfter))),
    );
    for (const { id } of wanted) this.found.set(this.keyFor(id).name, Date.now());
    try {
      for (const one of wanted) await this.store(context, one);
    } catch (error) {
      context.log.error(`a notification waits for the next look: ${messageOf(error)}`);
    }
  }

  /** At the start of a sweep. It takes up what a crash has left, and saves the sweep a read for each letter. */
  async recover(context: Context): Promise<Letter[]> {
    const { config, cluster, allows } = context;
    const query = { namespace: stateNamespaceOf(config), labelSelector: `${LETTER_LABEL}=${this.keeper}` };
    const leases = await cluster.listMetadata(LEASES, query).catch((error: unknown) => {
      context.log.error(`notifications that are left over wait for the next sweep: ${messageOf(error)}`);
      return [];
    });
    const letters = leases
      .flatMap((lease) => readLetter(lease) ?? [])
      .filter(
        ({ installation, data }) => installation === config.installation && allows(namespaceOfNews(data)),
      )
      .sort(inOrder);
    letters.forEach((letter) => this.take(letter));
    return letters;
  }

  /** After a whole sweep. News that it has not found is over, and is told anew if it comes back. */
  async tidy(context: Context, letters: Letter[], sweptSince: number): Promise<void> {
    const isOver = (letter: Letter): boolean =>
      (letter.source === this.source
        ? (this.found.get(letter.lease.metadata.name) ?? 0) < sweptSince
        : Date.parse(letter.time) + KEEP_UNSWEPT_MS < Date.now()) && !this.isOwed(letter);
    const over = letters.filter(isOver);
    // During a pause, plans find nothing.
    if (over.length === 0 || (await context.paused().catch(() => true))) return;
    await pLimit(context.config.concurrency).map(over, async ({ lease: object }) => {
      this.stored.delete(object.metadata.name);
      await context.cluster.write({ verb: 'delete', resource: LEASES, object, summary: 'its news is over' });
    });
  }

  /** When the oldest of these was stored that somebody has yet to take. */
  owedSince(letters: Letter[]): number | undefined {
    return earliest(letters.filter((letter) => this.isOwed(letter)).map(storedAt));
  }

  private isOwed(letter: Letter): boolean {
    return this.couriers.some(({ receiver }) => isOwed(letter, receiver));
  }

  private keyFor(id: string): Key {
    const { config } = this.runtime;
    const name = `ripple-notification-${digest([config.installation, this.source, id], 24)}`;
    return keyOf(LEASES, { namespace: stateNamespaceOf(config), name });
  }

  private isStored({ sweepingSince = Infinity }: Context, { name }: Key): boolean {
    return (this.stored.get(name) ?? 0) >= Math.min(Date.now() - TRUST_MS, sweepingSince);
  }

  private async store(context: Context, news: News): Promise<void> {
    const { cluster, config } = context;
    const key = this.keyFor(news.id);
    if (this.isStored(context, key)) return;
    const existing = readLetter(await cluster.getMetadata(key));
    if (existing) return this.take(existing);
    if (await context.paused()) return;
    const object = newLetter(key, this.keeper, news, {
      source: this.source,
      installation: config.installation,
    });
    const outcome = await cluster.write({ verb: 'create', resource: LEASES, object, summary: news.type });
    if (outcome.result === 'conflict') return;
    if (outcome.result !== 'written')
      throw new Error(`cannot create a Lease in ${key.namespace ?? ''} (stateNamespace): ${outcome.message}`);
    const letter = readLetter(outcome.object);
    if (letter) this.take(letter);
  }

  private take(letter: Letter): void {
    this.stored.set(letter.lease.metadata.name, Date.now());
    for (const courier of this.couriers) courier.add(letter);
  }

  private forgetOld(): void {
    const time = Date.now() - REMEMBER_MS;
    if (this.forgotAt > time) return;
    this.forgotAt = Date.now();
    for (const times of [this.stored, this.found])
      for (const [name, at] of times) if (at < time) times.delete(name);
  }
}
