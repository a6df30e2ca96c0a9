// The targets in member clusters. A reconcile waits for none that is slow or down, so such a one delays no verdict on the others.
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { setTimeout as sleep } from 'node:timers/promises';
import { atMost } from '../../kube/client/cluster.ts';
import { placeName } from '../../kube/objects/kube-object.ts';
import { isMemberPaused, type Joined } from '../../members/fleet.ts';
import {
  isFault,
  memberFault,
  MEMBERS_AT_ONCE,
  outageOf,
  reach,
  type MemberContext,
} from '../../members/reach.ts';
import type { MemberFault } from '../../members/record.ts';
import type { Context, Remote } from '../../runtime/context.ts';
import type { Absent, Target } from './target.ts';

/** The wait ends when no member has answered for this long. */
const PATIENCE_MS = 2000;
const OLDEST_MS = 90_000;
const MOST_READINGS = 20_000;
/** Each write to the record brings another reconcile, so without a pace a large fleet would be read without a pause. */
const MEMBERS_A_SECOND = 10;

interface Heard {
  context: MemberContext;
  targets: Target[];
  at: number;
  tookMs: number;
}

/** The last read of one member. A later reconcile takes it, if it asks the same. */
interface Pending {
  revision: string;
  askedAt: number;
  /** The invocation that last asked. */
  askedBy?: AbortSignal;
  call?: Promise<void>;
  heard?: Heard;
  fault?: MemberFault;
}

const pendingReads = (): LRUCache<string, Pending> =>
  new LRUCache({ ...atMost(MOST_READINGS), ttl: OLDEST_MS, ttlAutopurge: true });
const lateMembers = (): Set<string> => new Set();

export interface MemberQuestion {
  /** The same for each reconcile of one rollout. */
  id: string;
  /** The same while that member is asked the same. */
  revisionIn(member: string): string;
  /** Those in which Pods are changing. Undefined if no run is under way, so that no timer would ask again. */
  urgent?: string[];
  members: Joined[];
  fleet: Joined[];
  /** A command asks once, and so waits for all. */
  waitsForAll: boolean;
  read(context: MemberContext): Promise<Target[]>;
}

export interface MemberAnswers {
  heard: Map<string, Heard>;
  absent: Absent[];
  /** Whether any answer is on its way. */
  isAwaited: boolean;
}

function placed({ name, labels, uid }: Remote, target: Target, seenAt: number): Target {
  return {
    ...target,
    name: placeName(name, target.name),
    member: { name, labels, uid },
    readers: target.readers.map((reader) => ({ ...reader, member: name, seenAt })),
  };
}

async function readOne(hub: Context, joined: Joined, question: MemberQuestion): Promise<Heard | MemberFault> {
  const askedAt = Date.now();
  const context = await reach(hub, joined, question.fleet);
  if (isFault(context)) return context;
  try {
    const seenAt = Date.now();
    const targets = (await question.read(context)).map((target) => placed(context.remote, target, seenAt));
    return { context, targets, at: Date.now(), tookMs: Date.now() - askedAt };
  } catch (error) {
    return memberFault(joined, error);
  }
}

/** Resolves when all are done, or none has been for PATIENCE_MS. */
async function whileAnswering(calls: Promise<void>[]): Promise<void> {
  let answeredAt = Date.now();
  const all = Promise.all(calls.map((call) => call.then(() => (answeredAt = Date.now())))).then(() => true);
  while (Date.now() < answeredAt + PATIENCE_MS)
    if (await Promise.race([all, sleep(answeredAt + PATIENCE_MS - Date.now(), false, { ref: false })]))
      return;
}

/** An earlier answer stands in while the next takes no longer than it should. */
function lastHeard({ heard, call, askedAt }: Pending): Heard | undefined {
  return heard && (!call || Date.now() - askedAt <= 2 * heard.tookMs) ? heard : undefined;
}

/** For how long an answer is taken again. Those in which nothing is changing slow down no others. */
function freshFor({ urgent, members }: MemberQuestion, name: string, { config }: Context): number {
  const count = urgent?.includes(name) ? urgent.length : members.length;
  return urgent ? Math.min(config.healthInterval, (1000 * (count - 1)) / MEMBERS_A_SECOND) : 0;
}

export async function askMembers(hub: Context, question: MemberQuestion): Promise<MemberAnswers> {
  const { id, members, waitsForAll } = question;
  const [reads, late] = [hub.member.cache(pendingReads), hub.member.cache(lateMembers)];
  const limit = pLimit(MEMBERS_AT_ONCE * 2);
  const awaited: Promise<void>[] = [];
  const ask = (joined: Joined): Pending => {
    const known = waitsForAll ? undefined : reads.get(`${id} ${joined.name}`);
    const revision = question.revisionIn(joined.name);
    const pending: Pending =
      known?.revision === revision ? known : { revision, askedAt: 0, fault: known?.fault };
    const isLate = !waitsForAll && late.has(joined.name);
    // With no timer, the invocation stays until each late member has answered once.
    if (pending.call || (isLate && !hub.timer && pending.askedBy === hub.signal)) return pending;
    if (pending.heard && Date.now() < pending.heard.at + freshFor(question, joined.name, hub)) return pending;
    const read = (): Promise<Heard | MemberFault> => readOne(hub, joined, question);
    Object.assign(pending, { askedAt: Date.now(), askedBy: hub.signal });
    pending.call = (isLate ? read() : limit(read))
      .catch((error: unknown) => memberFault(joined, error))
      .then((result) => {
        const since = pending.fault?.since;
        const outcome = isFault(result)
          ? { heard: undefined, fault: { ...result, ...(since && { since }) } }
          : { heard: result, fault: undefined };
        Object.assign(pending, outcome, { call: undefined });
        late[isFault(result) || result.tookMs > PATIENCE_MS ? 'add' : 'delete'](joined.name);
      });
    if (!isLate) awaited.push(pending.call);
    return pending;
  };
  const asked = members.map((joined) => ({
    joined,
    pending: isMemberPaused(joined) ? undefined : ask(joined),
  }));
  await (waitsForAll ? Promise.all(awaited) : whileAnswering(awaited));
  const answers: MemberAnswers = { heard: new Map(), absent: [], isAwaited: false };
  for (const { joined, pending } of asked) {
    const { name, labels } = joined;
    const heard = pending && lastHeard(pending);
    if (heard) answers.heard.set(name, heard);
    else
      answers.absent.push({
        name,
        labels,
        isPaused: !pending,
        fault: pending && faultOf(joined, pending, hub),
      });
    if (pending?.call) late.add(name);
    answers.isAwaited ||= pending?.call !== undefined;
    if (!waitsForAll)
      reads.set(`${id} ${name}`, pending, { ttl: late.has(name) ? OLDEST_MS : hub.config.healthInterval });
  }
  return answers;
}

/** One that freezes in the middle of a read is down before the client has given up. Its record knows of an earlier start. */
function faultOf(joined: Joined, pending: Pending, { config }: Context): MemberFault | undefined {
  const { call, askedAt } = pending;
  if (call && Date.now() > askedAt + config.requestTimeout)
    pending.fault ??= { ...memberFault(joined, new Error('a request is still unanswered')), since: askedAt };
  const { fault } = pending;
  return fault && { ...fault, since: Math.min(fault.since, outageOf(joined)?.since ?? Infinity) };
}
