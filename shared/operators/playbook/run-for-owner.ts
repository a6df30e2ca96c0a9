import type { LimitFunction } from 'p-limit';
import type { Reply } from '../../events/event.ts';
import type { Context } from '../../runtime/context.ts';
import { leaseKey } from '../owners/leases.ts';
import { describeReference, type Cause } from '../owners/request.ts';
import { isInScope, readOwner, referenceOf } from '../owners/state.ts';
import { RunLease } from './run-lease.ts';
import { reasonToSkip, runOnce, type Job, type RunOutcome } from './run-once.ts';
import { timeForRun } from './time-limit.ts';

const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 600_000;
const SOON_MS = 1000;

export interface RunAnswer extends Reply {
  /** `queued`: a run is going on, and another follows it for this request. */
  result: RunOutcome['result'] | 'queued';
  message?: string;
}

/** Whether a skipped run must still touch the Lease: to note a change that came during a pause, or to end a retry. */
function concernsLease({ result }: RunOutcome, cause: Cause | undefined): boolean {
  return result === 'postponed' ? cause?.verb !== undefined : cause?.reason === 'retry';
}

async function runWhileDirty(
  context: Context,
  job: Job,
  lease: RunLease,
  next: (run: (cause: Cause | undefined) => Promise<RunOutcome>) => Promise<RunOutcome>,
): Promise<RunAnswer> {
  for (;;) {
    const { result, message, againInMs } = await next(async (cause) => {
      const timeoutMs = timeForRun(context);
      if (timeoutMs === undefined) return { result: 'postponed', message: 'this invocation is out of time' };
      return runOnce(context, job, {
        cause,
        timeoutMs,
        signal: AbortSignal.any([lease.signal, context.signal]),
      });
    });
    if (result === 'postponed') {
      await lease.handBack(SOON_MS);
      return { result, message, revisits: [{ key: job.key, afterMs: SOON_MS }] };
    }
    const backoffMs = Math.min(FIRST_RETRY_MS * 2 ** lease.failures, LONGEST_RETRY_MS);
    lease.failures = result === 'failed' ? lease.failures + 1 : 0;
    const afterMs = result === 'failed' ? backoffMs : againInMs;
    if (await lease.releaseIfClean(afterMs))
      return { result, message, revisits: afterMs === undefined ? undefined : [{ key: job.key, afterMs }] };
  }
}

/**
 * A failed playbook is acknowledged, and its retry is kept in the Lease. Asking for redelivery instead would
 * let one broken owner slow the deliveries of all.
 */
export async function runForOwner(
  context: Context,
  job: Job,
  cause: Cause | undefined,
  slots: LimitFunction,
): Promise<RunAnswer> {
  const { config, log } = context;
  const reference = referenceOf(job);
  const key = leaseKey('run', reference, config);
  if (!context.allows(job.key.namespace) || !isInScope(config, job.key))
    return { result: 'skipped', message: 'its namespace is not one of ours' };
  const skip = await reasonToSkip(context, job, await readOwner(context, job));
  if (skip && (config.dryRun || !concernsLease(skip, cause))) return skip;
  if (config.dryRun) {
    log.info({ dryRun: true }, `would run the playbook of ${describeReference(reference)}`);
    return { result: 'skipped', message: 'this is a dry run' };
  }
  const lease = new RunLease(context, key);
  try {
    if (!(await lease.acquire(cause))) return { result: 'queued' };
    return await runWhileDirty(context, job, lease, (run) =>
      slots(async () => run((await lease.takeWake()) ?? cause)),
    );
  } catch (error) {
    // If this fails too, the Lease expires, which comes to the same.
    await lease.handBack(FIRST_RETRY_MS).catch(() => undefined);
    throw error;
  } finally {
    lease.stop();
  }
}
