import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { formatKey, type Key } from '../../kube/objects/key.ts';
import { targetOf, type FailedWrite, type Write } from '../../kube/objects/write.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import { isClusterState, type Context, type Reconciled } from '../context.ts';
import {
  earliest,
  isProblem,
  nextRetry,
  nothingToDo,
  problem,
  warningsIn,
  type Plan,
  type Problem,
} from '../plan.ts';
import { undoneProblem } from '../stops/repeats.ts';
import { Attempts, converge } from './converge.ts';
import { warn } from './notices.ts';
import { emptyReport, mergeReports, type Report, type Task } from './task.ts';

/** One job, split so that the deciding half is pure. */
export interface Concern<Observed, Subject = Key, Planned extends Plan = Plan> {
  /** Set if metrics count its statuses. */
  name?: string;
  /** Whether its writes wait for `settle`. That wait is kept by key, so only one concern of a key may have it. */
  settles?: boolean;
  /** The key whose change brings a reconcile of this subject. Without it, no timer is set. */
  keyOf?(subject: Subject): Key;
  /** Reads outputs before inputs. Everything that the plan needs goes in the result, time and settings too. */
  observe(context: Context, subject: Subject, hadConflict?: boolean): Promise<Observed>;
  /** `failedWrites`: those of this reconcile that were refused or failed. They are not tried again. */
  plan(observed: Observed, failedWrites: readonly FailedWrite[]): Planned;

  /** Work outside the cluster, once all of the plan's writes have landed. */
  act?(context: Context, plan: Planned): Promise<Report>;
}

/** What every function adds to the loop: the `namespaces` setting, the pause switch, `settle`, Warnings and timers. */
class Reconcile<Observed, Subject, Planned extends Plan> {
  readonly attempts: Attempts;
  readonly reports: Report[] = [];
  private readonly key?: Key;
  private last: Pick<Reconciled, 'plan' | 'observedAt' | 'paused'> = {
    plan: nothingToDo(),
    observedAt: 0,
    paused: false,
  };

  constructor(
    private readonly context: Context,
    private readonly concern: Concern<Observed, Subject, Planned>,
    private readonly subject: Subject,
  ) {
    this.attempts = new Attempts(context, (write, stored) => {
      if (!write.internal && !context.config.dryRun) context.member.repeats.note(write, stored, Date.now());
    });
    this.key = concern.keyOf?.(subject);
  }

  async run(): Promise<void> {
    const { context, attempts, key } = this;
    for (;;) {
      const plan = await converge(context, attempts, () => this.round());
      const waits = plan.holdsWrites && !(context.timer && key);
      const acting = attempts.failed.size === 0 ? this.concern.act?.(context, plan) : undefined;
      await Promise.all([
        acting?.then((report) => this.reports.push(report)),
        waits ? undefined : this.finish(plan),
      ]);
      if (!waits) return;
      await sleep(Math.max(0, (plan.requeueAt ?? 0) - Date.now()), undefined, { signal: context.signal });
    }
  }

  /** The plan, with only the writes that may be made now. */
  private async round(): Promise<Planned> {
    const { context, concern, attempts } = this;
    // Else the objects of two rounds would be in memory at once.
    this.last.plan = nothingToDo();
    const observedAt = Date.now();
    const observed = await concern.observe(context, this.subject, attempts.conflicts > 0);
    const plan = concern.plan(observed, [...attempts.failed.values()]);
    this.last = { plan, observedAt, paused: false };
    const allowed = plan.writes.filter((write) => attempts.isOpen(write) && this.isAllowed(write));
    const heldUntil = allowed.map((write) => context.member.repeats.heldUntil(write, observedAt));
    const open = allowed.filter((_, index) => heldUntil[index] === undefined);
    if ((open.length > 0 || plan.holdsWrites) && !context.config.dryRun && (await context.paused())) {
      context.log.info('everything is paused: nothing is written');
      this.last.paused = true;
      return { ...plan, writes: [], statuses: [], requeueAt: undefined, holdsWrites: false };
    }
    const times = this.dueTimes(plan, open, observedAt);
    const settledAt = earliest(times.filter((time) => time > 0));
    return {
      ...plan,
      writes: open.filter((_, index) => times[index] === 0),
      statuses:
        open.length === allowed.length
          ? plan.statuses
          : [...plan.statuses, ...allowed.filter((_, index) => heldUntil[index]).map(undoneProblem)],
      requeueAt: earliest([plan.requeueAt, settledAt, ...heldUntil]),
      holdsWrites: plan.holdsWrites === true || settledAt !== undefined,
    };
  }

  private dueTimes({ key = this.key, later = [] }: Plan, open: Write[], now: number): number[] {
    const { debouncer } = this.context.member;
    if (!this.concern.settles || !key) return open.map(() => 0);
    if (this.key && formatKey(this.key) !== formatKey(key))
      debouncer.move(formatKey(this.key), formatKey(key));
    return debouncer.dueTimes(formatKey(key), [...open, ...later], now).slice(0, open.length);
  }

  private isAllowed(write: Write): boolean {
    const { allows, config, withholds } = this.context;
    if (write.internal) return true;
    return (
      (allows(write.object.metadata.namespace) || isClusterState(config, targetOf(write))) &&
      !withholds?.(write)
    );
  }

  private async finish(plan: Plan): Promise<void> {
    const { context, key } = this;
    const report = emptyReport();
    this.reports.push(report);
    report.failures.push(...(plan.failures ?? []));
    const refusals: Problem[] = [];
    for (const [id, { result, write, message }] of this.attempts.failed) {
      if (write.internal) report.failures.push(`cannot ${write.summary}: ${message}`);
      else if (result !== 'refused') report.failures.push(`${id}: ${message}`);
      else
        refusals.push({
          ...problem(write.onBehalfOf ?? write.object, 'WriteRefused', {
            message: `cannot ${id}: ${message}`,
          }),
          write,
        });
    }
    const at = earliest([plan.requeueAt, refusals.length > 0 ? nextRetry(Date.now()) : undefined]);

    if (key && at !== undefined) report.requeues.push({ key: plan.key ?? key, at });
    const problems = [...plan.statuses, ...refusals]
      .filter(isProblem)
      .filter(({ object }) => context.allows(object.metadata.namespace));
    report.problems = warningsIn(problems);
    const wrote = this.attempts.written.length > 0;
    await context.reporter?.reconciled(context, {
      ...this.last,
      concern: this.concern.name,
      key,
      wrote,
      problems,
    });

    if (report.problems.length === 0 || (await context.paused())) return;
    await pLimit(context.config.concurrency).map(report.problems, (notice) =>
      warn(context, notice).catch((error: unknown) => report.failures.push(messageOf(error))),
    );
  }
}

/** Observes, plans and writes until nothing is left to do. Never throws. */
export async function reconcile<Observed, Subject, Planned extends Plan>(
  context: Context,
  concern: Concern<Observed, Subject, Planned>,
  subject: Subject,
): Promise<Report> {
  const one = new Reconcile(context, concern, subject);
  const failures = await one.run().then(
    () => [],
    (error: unknown) => [messageOf(context.signal.aborted ? context.signal.reason : error)],
  );
  return mergeReports([{ ...emptyReport(), written: one.attempts.written, failures }, ...one.reports]);
}

export function reconcileTask<Observed, Subject, Planned extends Plan>(
  id: string,
  concern: Concern<Observed, Subject, Planned>,
  subject: Subject,
): Task {
  return { id, run: (context) => reconcile(context, concern, subject) };
}
