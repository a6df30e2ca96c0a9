import pLimit from 'p-limit';
import { changeEvent } from '../../events/change.ts';
import { addressOf } from '../../events/out/destination.ts';
import { formatKey } from '../../kube/objects/key.ts';
import { digest } from '../../kube/values/digest.ts';
import { InputError, messageOf } from '../../kube/values/input-error.ts';
import type { Log } from '../log.ts';
import type { Config } from '../settings/config.ts';
import type { Requeue, Timer } from './timers.ts';

/** Times are rounded up to this, so that instances which want the same reconcile give its task the same name. */
const GRID_MS = 1000;
/** The queue's clock may be this far ahead of ours. A reconcile that came early would ask for a task name that Cloud Tasks has already used. */
const SKEW_MS = 250;
/** Cloud Tasks takes 30 days. A later sweep asks again for what is further off. */
const FURTHEST_MS = 29 * 86_400_000;
const TASKS_AT_ONCE = 16;

/** The timer that the `timerQueue` setting asks for: one Cloud Task for each reconcile. It never throws. */
export function queueTimer(config: Config, log: Log): Timer | undefined {
  const { timerQueue: queue, timerUrl, timerAccount: account } = config;
  if (!queue) return undefined;
  if (!timerUrl || !account)
    throw new InputError('timerQueue: set timerUrl and timerAccount too, for where tasks go and as whom');
  if (config.dryRun) return undefined;

  /** When this instance's earliest task for each function and key is due. That reconcile asks again for any later one. */
  const pending = new Map<string, number>();

  const set = async (name: string, { key, at }: Requeue, signal: AbortSignal): Promise<void> => {
    const now = Date.now();
    const id = `${name} ${formatKey(key)}`;
    const due = Math.ceil((Math.max(at, now) + SKEW_MS) / GRID_MS) * GRID_MS;
    const earlier = pending.get(id) ?? 0;
    if (due - now > FURTHEST_MS || (earlier - SKEW_MS > now && earlier <= due)) return;
    const { createTask } = await import('../../events/out/cloud-tasks.ts');
    const event = changeEvent({ verb: 'update', ...key });
    const route = { queue, account, url: addressOf(timerUrl, name), source: '//kube-ripple/timer' };
    await createTask({ ...route, id: digest([id, due], 32), at: due, event }, signal);
    if (pending.size < config.queueLimit || pending.has(id)) pending.set(id, due);
  };

  const timer = async (name: string, requeues: Requeue[]): Promise<void> => {
    for (const [id, due] of pending) if (due <= Date.now()) pending.delete(id);
    const earliest = new Map<string, Requeue>();
    for (const one of requeues.toSorted((a, b) => b.at - a.at)) earliest.set(formatKey(one.key), one);
    // A limit of its own: the deadline may have passed, and a silent queue must not hold up the answer.
    const signal = AbortSignal.timeout(config.requestTimeout);
    const faults: string[] = [];
    await pLimit(TASKS_AT_ONCE).map([...earliest.values()].reverse(), (one) =>
      set(name, one, signal).catch((error: unknown) => faults.push(messageOf(error))),
    );
    if (faults.length > 0)
      log.warn(
        { function: name },
        `${faults.length} of ${earliest.size} timers were not set, so that work waits for the next sweep: ${faults[0] ?? ''}`,
      );
  };
  return Object.assign(timer, { mayWakeAnother: true });
}
