import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Outcome, Patch } from '../objects/write.ts';
import { atMost } from './cluster.ts';

const REMEMBERED = 4000;
const REMEMBER_MS = 30_000;
/** A patch that hangs must not hold up a later one for long. */
const PATIENCE_MS = 2000;

/**
 * Invocations that race in one instance plan the same patches from the same resourceVersion. Only one can land, so the
 * others get their conflict here, and the API server and its webhooks are spared them.
 */
export class Guards {
  /** By uid and resourceVersion: whether a patch of ours has moved the object on from there. */
  private readonly spent = new LRUCache<string, Promise<boolean>>({
    ...atMost(REMEMBERED),
    ttl: REMEMBER_MS,
  });

  async send(write: Patch, send: () => Promise<Outcome>): Promise<Outcome> {
    const { uid, resourceVersion } = write.object.metadata;
    if (!uid || !resourceVersion) return send();
    const id = `${uid} ${resourceVersion}`;
    const earlier = this.spent.get(id);
    const wasSpent = earlier
      ? Promise.race([earlier, sleep(PATIENCE_MS, false, { ref: false })])
      : Promise.resolve(false);
    const outcome = wasSpent.then((isStale): Outcome | Promise<Outcome> =>
      isStale
        ? {
            result: 'conflict',
            write,
            reason: 'Conflict',
            message: 'the object has changed since it was read',
          }
        : send(),
    );
    const hasMoved = outcome.then(
      (one) => one.result === 'written' && one.object?.metadata.resourceVersion !== resourceVersion,
    );
    // In a chain, so that after one has failed, only the next is sent.
    this.spent.set(
      id,
      Promise.all([wasSpent, hasMoved]).then((either) => either.includes(true)),
    );
    return outcome;
  }
}
