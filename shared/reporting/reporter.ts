import { setTimeout as sleep } from 'node:timers/promises';
import type { Change } from '../events/change.ts';
import type { Sweep } from '../events/event.ts';
import { newsOfProblems } from '../events/news.ts';
import { keyOf, type Key } from '../kube/objects/key.ts';
import type { Notice } from '../kube/objects/notice.ts';
import type { Context, Runtime } from '../runtime/context.ts';
import type { Progress } from '../runtime/loop/task.ts';
import type { EventFunction } from '../runtime/module.ts';
import { problem, type Problem } from '../runtime/plan.ts';
import { Ledger, type Entry } from './metrics/store.ts';
import { censusOf, logCensus } from './metrics/summary.ts';
import { standingId, standingOf, type Standing, type Tally } from './metrics/tally.ts';
import { Notifier } from './notifications/notifier.ts';

/** Of several replicas, one may never hear of a fix. What no look has confirmed for so many sweeps is dropped. */
const SWEEPS_TRUSTED = 3;
const LEAST_TRUST_MS = 900_000;
const LONGEST_LINGER_MS = 3000;

/** The end of one reconcile. */
export interface Finished {
  key?: Key;
  tally?: Tally;
  observedAt: number;
  wrote: boolean;
  /** Everything is paused, and that has kept its writes back. */
  paused: boolean;
  /** The plan's, and those that the loop has added. */
  problems: Problem[];
}

/** The writes that fail or are kept back are known to the loop, and not to the plan. */
function withLoopProblems(standings: Standing[], { problems, paused }: Finished): Standing[] {
  const ofLoop = problems.filter(({ reason }) => reason === 'WriteRefused' || reason === 'WriteUndone');
  if (ofLoop.length === 0 && !paused) return standings;
  const counted = new Set(standings.map(standingId));
  const reasons = new Map(
    ofLoop.map((one) => {
      const written = one.write && standingId(standingOf(one.write.object, one));
      return [
        written && counted.has(written) ? written : standingId(standingOf(one.object, one)),
        one.reason,
      ];
    }),
  );
  return standings.map((one) => {
    const reason = paused && one.state === 'behind' ? 'Paused' : reasons.get(standingId(one));
    return reason && one.state !== 'blocked' ? { ...one, state: 'blocked', reason } : one;
  });
}

/** What one function tells the world of its plans' statuses. Without `notify` it makes no request. */
export class Signals {
  readonly ledger = new Ledger();
  readonly notifier?: Notifier;
  /** The sweep whose slices have all come to this instance, and none has failed. */
  private whole?: { startedAt: number; next?: string };

  /** Throws an InputError if a receiver's variable holds no address. */
  constructor(
    private readonly runtime: Runtime,
    name: string,
    { controller }: EventFunction,
  ) {
    const { notify, dryRun } = runtime.config;
    const isSwept = Boolean(controller?.predicates.length);
    this.notifier = notify.length > 0 && !dryRun ? new Notifier(runtime, name, isSwept) : undefined;
  }

  async finished(context: Context, finished: Finished): Promise<void> {
    const { tally, key, observedAt, wrote } = finished;
    const subject = tally?.subject ?? key;
    if (tally && subject) {
      const standings = withLoopProblems(tally.standings, finished).filter(({ namespace }) =>
        context.allows(namespace),
      );
      // A sweep may judge by lists that it read at its start.
      const asOf = wrote ? observedAt : (context.sweepingSince ?? observedAt);
      this.ledger.record({ ...tally, standings }, subject, asOf, Date.now());
    }
    if (!this.notifier || finished.paused) return;
    const untold = finished.problems.filter(({ reason }) => !tally?.tells?.includes(reason));
    await this.notifier.tell(context, [...(tally?.news ?? []), ...newsOfProblems(untold)]);
  }

  /** For a problem that no plan finds, since it is the end of a command. */
  async raise(context: Context, { object, reason, message }: Notice): Promise<void> {
    await this.notifier?.tell(context, newsOfProblems([problem(object, reason, { message })]));
  }

  /** Cloud Run and Knative may stop an instance that has answered. All other work is done by now. */
  async beforeAnswer(): Promise<void> {
    const sending = this.notifier?.couriers.flatMap((courier) => courier.sending ?? []) ?? [];
    if (sending.length > 0 && process.env.K_SERVICE)
      await Promise.race([Promise.all(sending), sleep(LONGEST_LINGER_MS, undefined, { ref: false })]);
  }

  changed(changes: Change[]): void {
    for (const { verb, name, ...change } of changes)
      if (verb === 'delete' && name) this.ledger.forget(keyOf(change, { ...change, name }));
  }

  /** Runs one slice of a sweep. At the end of a whole one, what it has not found is known to be gone. */
  async sweeping(
    context: Context,
    { after, namespace }: Sweep,
    run: (context: Context) => Promise<Progress>,
  ): Promise<Progress> {
    const sweepingSince = Date.now();
    if (namespace !== undefined) return run({ ...context, sweepingSince });
    const resumed = this.whole?.next === after ? this.whole : undefined;
    const startedAt = after === undefined ? sweepingSince : resumed?.startedAt;
    const letters = (await this.notifier?.recover(context)) ?? [];
    const progress = await run({ ...context, sweepingSince });
    const { failures, resumeAfter: next } = progress;
    this.whole = startedAt !== undefined && failures.length === 0 ? { startedAt, next } : undefined;
    // Only what this slice has found: another instance may have mended the rest, or get the next slice.
    const found = this.ledger.entries().filter(({ seenAt }) => seenAt >= sweepingSince);
    logCensus(context.log, censusOf(found, this.notifier?.owedSince(letters), Date.now()));
    if (next === undefined && startedAt !== undefined && failures.length === 0) {
      this.ledger.swept(startedAt);
      await this.notifier?.tidy(context, letters, startedAt);
    }
    return progress;
  }

  entries(): Entry[] {
    const { sweepInterval } = this.runtime.config;
    if (sweepInterval > 0)
      this.ledger.dropUnseenSince(Date.now() - Math.max(LEAST_TRUST_MS, SWEEPS_TRUSTED * sweepInterval));
    return this.ledger.entries();
  }
}
