import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { messageOf } from '../objects/input-error.ts';
import type { Plan, Problem } from '../objects/plan.ts';
import { describeWrite, type Outcome, type Setback, type Write } from '../objects/write.ts';
import type { Concern } from './concern.ts';
import type { Context } from './context.ts';
import { announce, warn } from './notices.ts';
import { emptyReport, type Report } from './report.ts';
import { Settling } from './settling.ts';

/** One write planned this often is being undone, or is losing every race. */
const MAX_ATTEMPTS = 10;

/** Makes one write, and logs and announces it. */
export async function execute(context: Context, write: Write): Promise<Outcome> {
  const outcome = await context.cluster.write(write);
  if (outcome.result !== 'written') return outcome;
  const { dryRun } = context.config;
  const what = describeWrite(write);
  context.log.info(
    { write: what, dryRun: dryRun || undefined },
    `${dryRun ? 'would ' : ''}${what}: ${write.summary}`,
  );
  if (write.announce) await announce(context, write.announce, outcome.object?.metadata.resourceVersion);
  return outcome;
}

function problemOf({ write, message }: Setback): Problem {
  const object = write.onBehalfOf ?? write.object;
  return { object, reason: 'WriteRefused', message: `cannot ${describeWrite(write)}: ${message}` };
}

/** The state of one reconcile across its rounds. */
class Rounds {
  readonly report = emptyReport();
  private readonly setbacks = new Map<string, Setback>();
  private readonly attempts = new Map<string, number>();

  private readonly settling: Settling;
  private hadConflict = false;

  constructor(private readonly context: Context) {
    this.settling = new Settling(context.config.dryRun ? 0 : context.config.settle);
  }

  /** One look and its writes; false when nothing is left. Its plan is let go before the next look is taken. */
  async play<Observed, Subject>(concern: Concern<Observed, Subject>, subject: Subject): Promise<boolean> {
    const { context, settling } = this;
    const { config, signal } = context;
    const observedAt = Date.now();
    const plan = concern.plan(await concern.observe(context, subject, this.hadConflict), [
      ...this.setbacks.values(),
    ]);
    const open = this.open(plan);
    if (open.length === 0 && plan.resumeInMs === undefined) return this.finish(plan).then(() => false);
    if (!config.dryRun && (await context.paused())) {
      context.log.info('everything is paused: nothing is written');
      return false;
    }
    const waits = open.map((write) => settling.remainingMs(write, observedAt));
    const due = open.filter((_, index) => waits[index] === 0);
    if (due.length > 0) await pLimit(config.concurrency).map(due, (write) => this.attempt(write));
    else await sleep(Math.min(plan.resumeInMs ?? Infinity, ...waits), undefined, { signal });
    return true;
  }

  /** The `namespaces` setting is enforced here for every concern, whatever its plan says. */
  private open(plan: Plan): Write[] {
    return plan.writes.filter(
      (write) =>
        this.context.allows(write.object.metadata.namespace) && !this.setbacks.has(describeWrite(write)),
    );
  }

  private async attempt(write: Write): Promise<void> {
    const id = describeWrite(write);
    const attempts = (this.attempts.get(id) ?? 0) + 1;
    this.attempts.set(id, attempts);
    const outcome: Outcome =
      attempts > MAX_ATTEMPTS
        ? { result: 'failed', write, reason: 'Contended', message: 'the object keeps changing' }
        : await execute(this.context, write);
    if (outcome.result === 'written') this.report.written.push({ write: id, summary: write.summary });
    else if (outcome.result === 'conflict') this.hadConflict = true;
    else this.setbacks.set(id, outcome);
  }

  private async finish(plan: Plan): Promise<void> {
    const { context, report } = this;
    const problems = [...plan.problems];
    for (const [id, setback] of this.setbacks) {
      if (setback.result === 'refused') problems.push(problemOf(setback));
      else report.failures.push(`${id}: ${setback.message}`);
    }
    if (plan.revisit) report.revisits.push(plan.revisit);
    report.problems = problems.filter(({ object }) => context.allows(object.metadata.namespace));
    if (report.problems.length === 0 || (await context.paused())) return;
    await pLimit(context.config.concurrency).map(report.problems, (problem) =>
      warn(context, problem).catch((error: unknown) => report.failures.push(messageOf(error))),
    );
  }
}

/**
 * The one loop: observe, plan, write, and go round until a fresh look finds nothing to do. That last look is
 * what makes racing invocations safe. Never throws; one bad target never stops the others.
 */
export async function reconcile<Observed, Subject>(
  context: Context,
  concern: Concern<Observed, Subject>,
  subject: Subject,
): Promise<Report> {
  const rounds = new Rounds(context);
  try {
    while (await rounds.play(concern, subject));
  } catch (error) {
    rounds.report.failures.push(messageOf(context.signal.aborted ? context.signal.reason : error));
  }
  return rounds.report;
}
