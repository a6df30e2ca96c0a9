import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../objects/kube-object.ts';
import { LEASES } from '../objects/resources.ts';
import { patchIfChanged, type Write } from '../objects/write.ts';
import type { Context } from '../runtime/context.ts';

const LONGEST_JITTER_MS = 500;

function writeFor(read: KubeObject | undefined, desired: KubeObject | undefined): Write | undefined {
  const intent = { resource: LEASES, summary: 'keep track of an owner' };
  if (read && desired) return patchIfChanged({ ...intent, object: read, desired })[0];
  if (read) return { ...intent, verb: 'delete', object: read };
  return desired && { ...intent, verb: 'create', object: desired };
}

/** Makes the Lease that was read into `desired`; undefined is no Lease. False if another was quicker. */
export async function swapLease(
  { cluster, config }: Context,
  read: KubeObject | undefined,
  desired: KubeObject | undefined,
): Promise<boolean> {
  const write = writeFor(read, desired);
  if (!write) return true;
  const outcome = await cluster.write(write);
  if (outcome.result === 'written' || outcome.result === 'conflict') return outcome.result === 'written';
  throw new Error(
    `cannot ${write.verb} a Lease in ${config.leaseNamespace} (the leaseNamespace setting): ${outcome.message}`,
  );
}

/** Goes round until `attempt` has not lost a race. The random pauses let a crowd through one by one. */
export async function untilWon<Result>(
  { signal }: Context,
  attempt: () => Promise<Result | false>,
): Promise<Result> {
  for (let lost = 0; ; lost++) {
    const result = await attempt();
    if (result !== false) return result;
    await sleep(Math.random() * Math.min(20 * 2 ** lost, LONGEST_JITTER_MS), undefined, { signal });
  }
}
