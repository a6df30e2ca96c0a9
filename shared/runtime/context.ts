import { setMaxListeners } from 'node:events';
import type { Change } from '../events/change.ts';
import type { Sweep } from '../events/event.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { DryRunCluster } from '../kube/client/dry-run-cluster.ts';
import { loadCredentials, type ClusterChoice } from '../kube/client/http/credentials.ts';
import { sameResource, type Key, type ResourceId } from '../kube/objects/key.ts';
import type { Notice } from '../kube/objects/notice.ts';
import { STAGED_ROLLOUTS } from '../kube/objects/resources.ts';
import type { Write } from '../kube/objects/write.ts';
import { globMatcher } from '../kube/values/globs.ts';
import { queueTimer } from './delivery/queue-timer.ts';
import type { Timer } from './delivery/timers.ts';
import { createLog, type Log } from './log.ts';
import { SharedReads } from './loop/shared-reads.ts';
import { Member } from './member.ts';
import type { Plan, Problem } from './plan.ts';
import type { Config } from './settings/config.ts';
import { isEverythingPaused } from './stops/pause-switch.ts';

const PAUSE_CHECK_MS = 2000;

/** The end of one reconcile. */
export interface Reconciled {
  /** The name of the concern. Without one, its statuses are not counted. */
  concern?: string;
  key?: Key;
  /** The last plan, as the concern made it. */
  plan: Plan;
  observedAt: number;
  wrote: boolean;
  /** Everything is paused, and that has kept its writes back. */
  paused: boolean;
  /** The plan's, and those that the loop has added. */
  problems: Problem[];
}

/** Turns what a function's plans find into metrics and notifications. */
export interface Reporter {
  reconciled(context: Context, outcome: Reconciled): Promise<void>;
  /** For a problem that no plan finds, since it is the end of a command. */
  raise(context: Context, problem: Notice): Promise<void>;
  changed(changes: Change[]): void;
  /** Runs one slice of a sweep. At the end of a whole sweep, what it has not found is known to be gone. */
  sweeping<Result extends { failures: string[]; resumeAfter?: string }>(
    context: Context,
    sweep: Sweep,
    run: (context: Context) => Promise<Result>,
  ): Promise<Result>;
}

/** What a warm instance keeps between invocations. */
export interface Runtime {
  config: Config;
  log: Log;
  member: Member;
  timer?: Timer;
}

/** A member cluster, as plans know it. */
export interface Remote {
  name: string;
  labels: Record<string, string>;
  /** Of its kube-system. One that is made again under its name has another. */
  uid: string;
  /** Tells our copies there from those of another hub. */
  hubId: string;
}

/** What one invocation, or one command, works with. */
export interface Context {
  config: Config;
  log: Log;
  /** Under `dryRun`, a DryRunCluster. */
  cluster: Cluster;
  /** The cluster's caches, and its raw client, which knows nothing of `dryRun`. */
  member: Member;
  /** Set where `cluster` is a member of the fleet. Sources are in the hub, and Events on those with these uids go there. */
  remote?: Remote & { hub: Context; sourceUids: Set<string | undefined> };
  /** Aborts at the deadline. */
  signal: AbortSignal;
  /** In epoch milliseconds. */
  deadline: number;
  /** Whether the `namespaces` setting lets us act there. Cluster-scoped objects always pass. */
  allows: (namespace: string | undefined) => boolean;
  /** Whether everything is paused. Asked only when there is something to write. */
  paused: () => Promise<boolean>;
  sharedReads: SharedReads;
  /** Writes for which this says yes are left out, as if they had not been planned. */
  withholds?: (write: Write) => boolean;
  /** Brings the reconciles that plans ask for. Without one, an invocation sleeps through short waits. */
  timer?: Timer;
  /** The event came straight from the forwarder, which acts on our answer. */
  forwarded?: boolean;
  /** Takes what each reconcile comes to, for metrics and notifications. Commands have none. */
  reporter?: Reporter;
  /** In a sweep: when this slice of it began. */
  sweepingSince?: number;
}

export function createRuntime(config: Config, choice: ClusterChoice = {}): Runtime {
  const member = new Member(loadCredentials({ ...config, ...choice }), config);
  const log = createLog(config);
  return { config, log, member, timer: queueTimer(config, log) };
}

export function namespaceFilter({ namespaces }: Pick<Config, 'namespaces'>): Context['allows'] {
  if (namespaces.length === 0) return () => true;
  const matches = globMatcher(namespaces);
  return (namespace) => namespace === undefined || matches(namespace);
}

/** Asks whether everything is paused, and remembers the answer for a moment. */
export function briefly(ask: () => Promise<boolean>): Context['paused'] {
  let check: { at: number; paused: Promise<boolean> } | undefined;
  return () => {
    if (!check || Date.now() - check.at > PAUSE_CHECK_MS) check = { at: Date.now(), paused: ask() };
    return check.paused;
  };
}

/** Runs `work` under its own deadline. */
export async function withContext<Result>(
  { config, log, member }: Runtime,
  work: (context: Context) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const { signal } = controller;
  setMaxListeners(0, signal);
  const timer = setTimeout(() => controller.abort(new Error('the deadline has passed')), config.deadline);
  const bounded = member.until(signal);
  try {
    return await work({
      config,
      log,
      cluster: config.dryRun ? new DryRunCluster(bounded) : bounded,
      member,
      signal,
      deadline: Date.now() + config.deadline,
      allows: namespaceFilter(config),
      sharedReads: new SharedReads(),
      paused: briefly(() => isEverythingPaused(bounded)),
    });
  } finally {
    clearTimeout(timer);
  }
}

/** The start of the names of a ReplicatedConfigMap's versions. */
export const CLUSTER_SOURCE_PREFIX = 'kube-ripple-rcm.';

/** Whether it is a version or the record of a ReplicatedConfigMap. The `namespaces` setting does not block those. */
export function isClusterState(config: Config, key: ResourceId & Partial<Key>): boolean {
  const prefix = sameResource(key, STAGED_ROLLOUTS) ? 'replicatedconfigmap-' : CLUSTER_SOURCE_PREFIX;
  return key.name?.startsWith(prefix) === true && key.namespace === config.stateNamespace;
}

/** The start of the names of a member's Secret and record. */
export const MEMBER_PREFIX = 'kube-ripple-member-';

/** Whether it has the place and name of a member's Secret or record. */
export function isMemberState(config: Config, { namespace, name }: Partial<Key>): boolean {
  return name?.startsWith(MEMBER_PREFIX) === true && namespace === config.stateNamespace;
}

/** Whether a change of it is heard, whatever the `namespaces` setting says. */
export function isOurState(config: Config, key: ResourceId & Partial<Key>): boolean {
  return isMemberState(config, key) || isClusterState(config, key);
}
