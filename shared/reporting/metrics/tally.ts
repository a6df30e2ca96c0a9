import type { News } from '../../events/news.ts';
import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { Assessment, Plan, State } from '../../runtime/plan.ts';

/** One change on its way to healthy pods. A look knows its start or its end, and seldom both. */
export interface Roll {
  id: string;
  editedAt?: number;
  healthyAt?: number;
}

/** Where one object stands, in the few bytes that metrics keep of it. */
export interface Standing {
  kind: string;
  namespace?: string;
  name: string;
  state: State;
  reason: string;
  /** Set if no look follows its deletion: its key, as `formatKey` writes it. */
  key?: string;
  /** When it, or what it follows, was last written. After a restart, that tells how long it has been behind. */
  changedAt?: number;
  /** Of a staged source. */
  phase?: string;
  roll?: Roll;
}

/** What one look comes to, for metrics and notifications. */
export interface Tally {
  /** A later look of this concern and subject takes its place. */
  concern: string;
  /** Default: the concern's key. */
  subject?: Key;
  standings: Standing[];
  /** For a look at a part of its subject: which earlier standings it speaks for. */
  covers?: (earlier: Standing) => boolean;
  news?: News[];
  /** The reasons of the problems that this news tells of already. */
  tells?: readonly string[];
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

export function standingOf({ kind, metadata }: KubeObject, { state, reason }: Assessment): Standing {
  return { kind, namespace: metadata.namespace, name: metadata.name, state, reason };
}

export function standingId({
  kind,
  namespace = '',
  name,
}: Pick<Standing, 'kind' | 'namespace' | 'name'>): string {
  return `${kind}/${namespace}/${name}`;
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

/** For a concern whose statuses are all about objects that exist, and whose every look is whole. */
export function tallyAs(concern: string): (plan: Plan) => Tally {
  return ({ statuses }) => ({
    concern,
    standings: statuses.map((status) => standingOf(status.object, status)),
  });
}
