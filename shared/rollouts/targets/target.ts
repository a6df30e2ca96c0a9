import type { Key } from '../../kube/objects/key.ts';
import { placeName, type KubeObject } from '../../kube/objects/kube-object.ts';
import { isPaused } from '../../kube/objects/metadata.ts';
import type { MemberFault } from '../../members/record.ts';
import type { Remote } from '../../runtime/context.ts';
import type { WaitReason } from '../../sources/stages/group.ts';
import type { Value } from '../../sources/stages/spec.ts';
import type { Replicas } from '../../workloads/health.ts';

/** One workload that reads the source. What it says of the candidate is about the one in the record. */
export interface Reader {
  object: KubeObject;
  /** In a member cluster: its name, and when that was asked. A slow one's answer may be some seconds old. */
  member?: string;
  seenAt?: number;
  /** Whether its pods get other content from the candidate than from stable. Only then does it give evidence. */
  isAffected: boolean;
  /** Whether its template has the candidate, or it has been restarted for it. */
  hasCandidate: boolean;
  /** Only then is a failure from before the candidate its own, and not that of an earlier candidate. */
  isOnStable: boolean;
  /** It restarts, and has yet to name a version. */
  restarts: boolean;
  /** It is on a value that its owner applied together with its containers. */
  isReleased?: boolean;
  /** It names a version or an image that we bound. */
  isBound: boolean;
  /** Somebody has rolled its template back. */
  isUndone: boolean;
  /** A key that it requires, and that the candidate lacks. */
  lacks?: string;
  /** Whether it reads this value now. */
  holds: (value: Value) => boolean;
  /** How its marks name the source, or those of a group. */
  ids: string[];
  /** Set if its pods mount the copy and are never rolled: when that was last written. */
  reloadsAt?: number;
  /** Why a failure of it need not be the candidate's, or why going back would not mend it. */
  doubt?: string;
  /** Another rollout that has the better claim to try a change on it. */
  rival?: Key;
  /** The workload that runs its template, if that is another. */
  runner?: KubeObject;
  /** Undefined until the pods have been read. */
  replicas?: Replicas;
}

/** What is admitted as one: a namespace if the source is replicated, else a workload. */
export interface Target {
  /** As the record names it. */
  name: string;
  /** Set if it is in a member cluster. */
  member?: Pick<Remote, 'name' | 'labels' | 'uid'>;
  namespace: KubeObject;
  readers: Reader[];
  /** False while its copy lacks the candidate. */
  isWritten: boolean;
  /** In a member: why its copies of a group do not get the candidate yet. */
  waits?: WaitReason;
  /** Whether it is on this value. */
  holds: (value: Value) => boolean;
  /** Whether that is our doing: it has a copy, or every reader is bound. */
  isGated: boolean;
  /** Set if its tenant has taken it out of the run. */
  aside?: 'Paused' | 'Held';
}

/** `shop`, or `eu/shop`. */
export const placeOf = ({ member, namespace }: Target): string =>
  placeName(member?.name, namespace.metadata.name);

/** A member cluster that the source asks for, and whose targets are not known. */
export interface Absent extends Pick<Remote, 'name' | 'labels'> {
  /** With neither of these, its answer is on its way. */
  fault?: MemberFault;
  isPaused?: boolean;
}

/** The source itself, or a copy, and what that holds. */
export interface Holder {
  object: KubeObject;
  /** When its content was last written. */
  writtenAt?: number;
  holds: (value: Value | undefined) => boolean;
}

/** How the workloads of a namespace read a source of one kind. */
export interface SourceReading {
  /** A quick, generous test. Only the workloads that pass are kept in memory. */
  mayRead: (workload: KubeObject) => boolean;
  /** Given those workloads by namespace, it reads what else it needs. */
  readersAmong(
    workloads: Map<string | undefined, KubeObject[]>,
  ): Promise<(holder: KubeObject, writtenAt?: number) => Reader[]>;
}

export function asideOf({ aside }: Target, { object }: Reader): Target['aside'] {
  return aside ?? (isPaused(object) ? 'Paused' : undefined);
}
