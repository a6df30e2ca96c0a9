import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { atMost } from '../../kube/client/cluster.ts';
import { sameContent } from '../../kube/objects/content.ts';
import { formatKey } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { describeWrite, operationsBetween, type Write } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { problem, type Problem } from '../plan.ts';

/** More than a copy's repairs, which have a limit and a Warning of their own. */
const MOST_REPEATS = 12;
/** A write that is stored with other content will have no more effect the next time, so it counts as this many. */
const REWRITTEN = 4;
/** A delete that precedes a create counts as this many, so that it is stopped first and no object stays deleted. */
const MAKES_ROOM = 6;
const MOST_COUNTED = 20_000;
const WINDOW_MS = 60_000;
const LONGEST_BACKOFF_MS = 3_600_000;

interface Count {
  times: number;
  since: number;
  backOffMs: number;
  until: number;
}

/** The same for a write that is made again for the same cause. A new version has a new name each time. */
function signatureOf(write: Write): string {
  const { onBehalfOf, object, summary } = write;
  const what =
    write.verb === 'create'
      ? formatKey({ ...write.resource, namespace: object.metadata.namespace })
      : describeWrite(write);
  if (onBehalfOf) return [what, summary, onBehalfOf.metadata.uid, onBehalfOf.metadata.resourceVersion].join();
  const change =
    write.settle?.planned ??
    (write.verb === 'patch' ? operationsBetween(object, write.desired) : object.metadata.name);
  return [what, summary, object.metadata.uid, digest(change)].join();
}

/** The same for every patch of one object that leaves its spec alone. Undefined for any other write. */
function specKeepingSignature(write: Write): string | undefined {
  const keepsSpec =
    write.verb === 'patch' &&
    write.object.spec !== undefined &&
    isDeepStrictEqual(write.object.spec, write.desired.spec);
  return keepsSpec ? `${describeWrite(write)} ${write.object.metadata.uid ?? ''}` : undefined;
}

function weightOf(write: Write, stored: KubeObject | undefined): number {
  if (write.verb === 'delete' && write.makesRoom) return MAKES_ROOM;
  return write.verb === 'create' && stored && !sameContent(stored, write.object) ? REWRITTEN : 1;
}

/**
 * Notices a write that has no lasting effect, whatever the cause: a webhook rewrites it, or a controller undoes it. It
 * is then held back for a minute, and for twice as long each time. Each instance counts for itself.
 */
export class Repeats {
  private readonly counts = new LRUCache<string, Count>(atMost(MOST_COUNTED));
  private lastUntil = 0;

  /** Undefined if it may be made. */
  heldUntil(write: Write, now: number): number | undefined {
    if (this.lastUntil <= now) return undefined;
    return [signatureOf(write), specKeepingSignature(write)]
      .map((signature) => this.counts.get(signature ?? '')?.until ?? 0)
      .find((until) => until > now);
  }

  note(write: Write, stored: KubeObject | undefined, now: number): void {
    this.count(signatureOf(write), weightOf(write, stored), now);
    // A webhook that stamps the pod template on each write rolls the pods, and outdates the records that we just wrote.
    const signature =
      stored && !isDeepStrictEqual(stored.spec, write.object.spec) && specKeepingSignature(write);
    if (signature) this.count(signature, REWRITTEN, now);
  }

  private count(signature: string, times: number, now: number): void {
    const known = this.counts.get(signature);
    const isRecent = known && now <= Math.max(known.since, known.until) + 2 * WINDOW_MS;
    const count = isRecent ? known : { times: 0, since: now, backOffMs: WINDOW_MS, until: 0 };
    this.counts.set(signature, count);
    if (now - count.since > WINDOW_MS) Object.assign(count, { times: 0, since: now });
    count.times += times;
    if (count.times < MOST_REPEATS) return;
    Object.assign(count, {
      times: 0,
      until: now + count.backOffMs,
      backOffMs: Math.min(2 * count.backOffMs, LONGEST_BACKOFF_MS),
    });
    this.lastUntil = Math.max(this.lastUntil, count.until);
  }
}

export function undoneProblem(write: Write): Problem {
  const what =
    write.verb === 'create'
      ? `the creation of a ${write.object.kind} in ${write.object.metadata.namespace ?? 'the cluster'}`
      : describeWrite(write);
  const message = `${what} (${write.summary}) has no lasting effect, so it is tried only now and then`;
  return problem(write.onBehalfOf ?? write.object, 'WriteUndone', {
    message,
    fix: 'look for a mutating webhook or a controller that changes it, and exempt it there',
  });
}
