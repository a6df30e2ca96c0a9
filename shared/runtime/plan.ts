import type { Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import type { EventReason, Notice } from '../kube/objects/notice.ts';
import { describeWrite, type Write } from '../kube/objects/write.ts';
import { sentence, type Fault } from '../kube/values/input-error.ts';

/** `behind` mends itself; `blocked` needs the user. `held` and `pinned` are behind on purpose. */
export const STATES = ['current', 'behind', 'held', 'pinned', 'blocked'] as const;
export type State = (typeof STATES)[number];

/** Where an object stands, why, and the fix. Programs go by `state` and `reason`; the words are for people. */
export interface Assessment extends Partial<Fault> {
  state: State;
  /** One CamelCase word. */
  reason: string;
}

export interface Status extends Assessment {
  /** For an object that does not exist yet, its kind and name. */
  object: KubeObject;
  /** The write that it waits for. */
  write?: Write;
  warning?: true;
}

/** A status that is also told to the user, as a Warning Event on its object. */
export interface Problem extends Status {
  reason: EventReason;
  message: string;
  warning: true;
}

export interface Plan {
  /** Independent of each other. A write that must follow another belongs to the next round's plan. */
  writes: Write[];
  statuses: Status[];
  /** When to look again, in epoch milliseconds. A timer brings that look; failing that, the next sweep. */
  requeueAt?: number;
  /** Writes are held back until `requeueAt`, so an invocation that has no timer waits for it. */
  holdsWrites?: boolean;
  /** Writes that wait for their turn. Their `settle` period runs meanwhile. */
  later?: Write[];
  /** The key to look at again, if the plan is about more than was asked for. */
  key?: Key;
  /** Reads that failed, which only a part of the work has to wait for. The event comes again. */
  failures?: string[];
  /** Once these writes have landed, no fresh look is needed. */
  final?: boolean;
}

export const CURRENT: Assessment = { state: 'current', reason: 'Current' };

export function nothingToDo(...statuses: Status[]): Plan {
  return { writes: [], statuses };
}

export function problem(object: KubeObject, reason: EventReason, { message, fix }: Fault): Problem {
  return { object, state: 'blocked', reason, message, fix, warning: true };
}

export function isProblem(status: Status): status is Problem {
  return status.warning === true;
}

/** What the Warning Events for these statuses say. */
export function warningsIn(statuses: Status[]): Notice[] {
  return statuses.filter(isProblem).map(({ object, reason, write, ...fault }) => ({
    object,
    reason,
    message: sentence(fault),
    action: write && describeWrite(write),
  }));
}

export function commandFor(verb: string, { kind, metadata: { name, namespace } }: KubeObject): string {
  return `kube-ripple ${verb} ${kind.toLowerCase()}/${name}${namespace === undefined ? '' : ` -n ${namespace}`}`;
}

export function resumeCommand(object: KubeObject): string {
  return commandFor('resume', object);
}

export function pausedBy(object: KubeObject): Assessment {
  const message = `${object.kind.toLowerCase()}/${object.metadata.name} is paused`;
  return { state: 'blocked', reason: 'Paused', message, fix: resumeCommand(object) };
}

export function sourceGone(name: string): Assessment {
  return { state: 'blocked', reason: 'SourceGone', message: 'it is gone', fix: `create ${name} again` };
}

/** The first of these times; undefined if there is none. */
export function earliest(times: (number | undefined)[]): number | undefined {
  const first = times.reduce<number>((soonest, time) => Math.min(soonest, time ?? Infinity), Infinity);
  return first === Infinity ? undefined : first;
}

/** How often a write that was refused is tried again. A quota or a policy may be lifted with no event for us. */
const RETRY_REFUSED_MS = 30_000;

/** On a fixed beat, so that all invocations ask for the same moment. */
export function nextRetry(now: number): number {
  return now - (now % RETRY_REFUSED_MS) + RETRY_REFUSED_MS;
}
