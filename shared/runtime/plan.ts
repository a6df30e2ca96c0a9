import type { News } from '../events/news.ts';
import type { Condition } from '../kube/objects/conditions.ts';
import type { Key } from '../kube/objects/key.ts';
import type { Identity, KubeObject } from '../kube/objects/kube-object.ts';
import type { EventReason, Notice } from '../kube/objects/notice.ts';
import { slipsOn } from '../kube/objects/slips.ts';
import { describeWrite, type Write } from '../kube/objects/write.ts';
import type { Path } from '../kube/values/fields.ts';
import { type Fault, sentence } from '../kube/values/input-error.ts';

/** `behind` mends itself; `blocked` needs the user. `held` and `pinned` are behind on purpose. */
export const STATES = ['current', 'behind', 'held', 'pinned', 'blocked'] as const;
export type State = (typeof STATES)[number];

/** Where an object stands, why, and the fix. Programs go by `state` and `reason`; the words are for people. */
export interface Assessment extends Partial<Fault> {
  state: State;
  /** One CamelCase word. */
  reason: string;
}

/** One change on its way to healthy pods. A plan knows its start or its end, and seldom both. */
export interface Roll {
  id: string;
  editedAt?: number;
  healthyAt?: number;
}

export interface StageSummary {
  name: string;
  /** How many of its targets have the change after each batch. */
  batches: number[];
  admitted: number;
}

/**
 * One node of the tree of state. `status`, conditions, Warnings, metrics, notifications and `preview` are all made from
 * these, so they cannot disagree.
 */
export interface Status extends Assessment {
  /** For an object that does not exist yet, its kind and name. */
  object: KubeObject;
  /** Its part in a chain. Without one, `kube-ripple status` does not draw it. */
  role?: 'source' | 'rollout' | 'copy' | 'version' | 'workload';
  /** The source that it follows. */
  parent?: Identity;
  /** An Artifact's image, or what a workload names now. */
  value?: string;
  /** The write that it waits for. */
  write?: Write;
  warning?: true;
  /** It repeats another status, as a Warning on the object whose owner can act. Metrics count only the other. */
  isEcho?: true;
  /** The plan's news tells of it already. */
  isInNews?: true;
  /** When it, or what it follows, was last written. After a restart, that tells how long it has been behind. */
  changedAt?: number;
  /** Set if no reconcile follows its deletion: its key, as `formatKey` writes it. */
  key?: string;
  roll?: Roll;
  /** Of a rollout. */
  phase?: string;
  stages?: StageSummary[];
  evidence?: string;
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
  /** For notifications, beyond its problems. */
  news?: News[];
  /** What its statuses are about, in place of the concern's key. The next plan about that replaces them. */
  subject?: Key;
  /** For a plan of a part of its subject: which earlier statuses it replaces. */
  covers?: (earlier: Identity & Pick<Status, 'key'>) => boolean;
  /** When to reconcile again, in epoch milliseconds. A timer brings that reconcile; failing that, the next sweep. */
  requeueAt?: number;
  /** Writes are held back until `requeueAt`, so an invocation that has no timer waits for it. */
  holdsWrites?: boolean;
  /** Writes that wait for their turn. Their `settle` period runs meanwhile. */
  later?: Write[];
  /** The key to reconcile next, if the plan is about more than was asked for. */
  key?: Key;
  /** Reads that failed, which only a part of the work has to wait for. The event comes again. */
  failures?: string[];
  /** Once these writes have landed, no further round is needed. */
  final?: boolean;
}

export const CURRENT: Assessment = { state: 'current', reason: 'Current' };

export function nothingToDo(...statuses: Status[]): Plan {
  return { writes: [], statuses };
}

export function problem(object: KubeObject, reason: EventReason, { message, fix }: Fault): Problem {
  return { object, state: 'blocked', reason, message, fix, warning: true };
}

/** A Warning for each annotation or label of ours that does nothing as it is written. */
export function slipProblems(object: KubeObject, template?: Path): Problem[] {
  return slipsOn(object, template).map((slip) => problem(object, 'BadAnnotation', slip));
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

/** A fix for something in a member cluster, with our commands pointed there. */
export function forMember(member: string | undefined, fix: string): string {
  return member ? fix.replace(/kube-ripple \w+ [a-z]+\/[\w.-]+( -n [\w-]+)?/g, `$& --member ${member}`) : fix;
}

export function resumeCommand(object: KubeObject): string {
  return commandFor('resume', object);
}

/** A plain `resume` would bring back what the hold has taken away. */
export function holdAdvice(source: KubeObject): string {
  return `once the change is corrected: ${resumeCommand(source)}`;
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

const URGENCY: State[] = ['current', 'pinned', 'held', 'behind', 'blocked'];

export function isWorse(one: Assessment, other: Assessment): boolean {
  return URGENCY.indexOf(one.state) > URGENCY.indexOf(other.state);
}

/** The first of the worst; undefined if there is none. */
export function worstOf<One extends Assessment>(all: One[]): One | undefined {
  return all.reduce<One | undefined>(
    (worst, one) => (!worst || isWorse(one, worst) ? one : worst),
    undefined,
  );
}

export function lastOf(times: (number | undefined)[]): number | undefined {
  const known = times.filter((time) => time !== undefined);
  return known.length > 0 ? Math.max(...known) : undefined;
}

/** The latest write to any of them, status aside. Undefined if the API server has kept no such time. */
export function lastWrittenAt(objects: (KubeObject | undefined)[]): number | undefined {
  const times = objects
    .flatMap((object) => object?.metadata.managedFields ?? [])
    .flatMap(({ time, subresource }) => (time && !subresource ? Date.parse(time) : []));
  return lastOf(times);
}

/** An assessment as a Kubernetes condition. */
export function asCondition(
  type: string,
  isTrue: boolean,
  { reason, ...fault }: Omit<Assessment, 'state'>,
  of: KubeObject,
): Condition {
  const observedGeneration = of.metadata.generation;
  return {
    type,
    status: isTrue ? 'True' : 'False',
    reason,
    message: sentence(fault) || undefined,
    observedGeneration,
  };
}
