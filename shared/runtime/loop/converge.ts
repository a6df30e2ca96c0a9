import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { describeWrite, type FailedWrite, type Outcome, type Write } from '../../kube/objects/write.ts';
import type { Context } from '../context.ts';
import type { Plan } from '../plan.ts';
import { announce, warn } from './notices.ts';
import type { Written } from './task.ts';

/** One write planned this often is being undone, or is losing every race. */
const MAX_ATTEMPTS = 15;
const LONGEST_BACKOFF_MS = 500;

/** Makes one write, and logs and announces it. */
async function execute(context: Context, write: Write): Promise<Outcome> {
  const outcome = await context.cluster.write(write);
  if (outcome.result !== 'written' || write.internal) return outcome;
  const { dryRun } = context.config;
  const what = describeWrite(write);
  context.log.info(
    { write: what, dryRun: dryRun || undefined },
    `${dryRun ? 'would ' : ''}${what}: ${write.summary}`,
  );
  if (write.announce) await announce(context, write.announce, outcome.object?.metadata.resourceVersion);
  // Advice that is lost must not make the event come again.
  if (write.advise) await warn(context, write.advise).catch(() => undefined);
  return outcome;
}

/** How the writes of one piece of work have gone so far. */
export class Attempts {
  readonly written: Written[] = [];
  /** By `describeWrite`. These are not tried again. */
  readonly failed = new Map<string, FailedWrite>();
  conflicts = 0;
  private readonly counts = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly onWritten?: (write: Write, stored?: KubeObject) => void,
  ) {}

  isOpen(write: Write): boolean {
    return !this.failed.has(describeWrite(write));
  }

  /** False if the object had moved. */
  async make(write: Write): Promise<boolean> {
    const id = describeWrite(write);
    const count = (this.counts.get(id) ?? 0) + 1;
    this.counts.set(id, count);
    const outcome: Outcome =
      count > MAX_ATTEMPTS
        ? { result: 'failed', write, reason: 'Contended', message: 'the object keeps changing' }
        : await execute(this.context, write);
    if (outcome.result === 'conflict') return false;
    if (outcome.result !== 'written') this.failed.set(id, outcome);
    else if (!write.internal)
      this.written.push({ write: id, summary: write.summary, reason: write.announce?.reason });
    if (outcome.result !== 'written') return true;
    this.onWritten?.(write, outcome.object);
    const next = outcome.object && write.followUp?.(outcome.object);
    return next ? this.make(next) : true;
  }
}

/**
 * The one loop: plan, write, and go round until a fresh plan has nothing to write. That last plan is what makes racing
 * invocations safe. One write that fails stops no other. Returns the last plan.
 */
export async function converge<Planned extends Pick<Plan, 'writes' | 'final'>>(
  context: Context,
  attempts: Attempts,
  plan: () => Promise<Planned>,
): Promise<Planned> {
  // A function of its own, so that one round's objects can be collected before the next round reads.
  const round = async (): Promise<Planned | undefined> => {
    const seen = await plan();
    const open = seen.writes.filter((write) => attempts.isOpen(write));
    const landed = await pLimit(context.config.concurrency).map(open, (write) => attempts.make(write));
    if (landed.every(Boolean)) return open.length === 0 || seen.final ? seen : undefined;
    // A random pause keeps racing invocations from colliding again.
    if (attempts.conflicts++ > 0)
      await sleep(Math.random() * Math.min(10 * 2 ** attempts.conflicts, LONGEST_BACKOFF_MS), undefined, {
        signal: context.signal,
      });
    return undefined;
  };
  for (;;) {
    const last = await round();
    if (last) return last;
  }
}

/** Makes the write that `decide` returns, and decides afresh after each conflict. */
export async function writeOnce(
  context: Context,
  decide: (hadConflict: boolean) => Promise<Write | undefined>,
): Promise<{ wrote: boolean; failed?: FailedWrite }> {
  const attempts = new Attempts(context);
  const { writes } = await converge(context, attempts, async () => {
    const write = await decide(attempts.conflicts > 0);
    return { writes: write ? [write] : [], final: true };
  });
  const [failed] = attempts.failed.values();
  return { wrote: writes.length > 0 && !failed, failed };
}

/** The same, for a write that must succeed. Its summary names it in the error. False if there was none to make. */
export async function mustWrite(
  context: Context,
  decide: (hadConflict: boolean) => Promise<Write | undefined>,
): Promise<boolean> {
  const { wrote, failed } = await writeOnce(context, async (hadConflict) => {
    const write = await decide(hadConflict);
    return write && { internal: true, ...write };
  });
  if (failed) throw new Error(`cannot ${failed.write.summary}: ${failed.message}`);
  return wrote;
}
