import { setMaxListeners } from 'node:events';
import { Gatherer, GatheringCluster } from '../kube/client/batching-cluster.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { DryRunCluster } from '../kube/client/dry-run-cluster.ts';
import { loadCredentials, type ClusterChoice } from '../kube/client/http/credentials.ts';
import { Transport } from '../kube/client/http/transport.ts';
import { LiveCluster } from '../kube/client/live-cluster.ts';
import { sameResource, type Key, type ResourceId } from '../kube/objects/key.ts';
import { STAGED_ROLLOUTS } from '../kube/objects/resources.ts';
import type { Write } from '../kube/objects/write.ts';
import { globMatcher } from '../kube/values/globs.ts';
import type { Signals } from '../reporting/reporter.ts';
import { queueTimer } from './delivery/queue-timer.ts';
import type { Timer } from './delivery/timers.ts';
import { createLog, type Log } from './log.ts';
import { Debouncer } from './loop/debounce.ts';
import type { Config } from './settings/config.ts';
import { isEverythingPaused } from './stops/pause-switch.ts';
import { Repeats } from './stops/repeats.ts';

const PAUSE_CHECK_MS = 2000;

/** What a warm instance keeps between invocations: connections, tokens, discovery, and what it has seen unchanged. */
export interface Runtime {
  config: Config;
  log: Log;
  live: LiveCluster;
  gatherer: Gatherer;
  debouncer: Debouncer;
  repeats: Repeats;
  timer?: Timer;
}

/** What one invocation, or one command, works with. */
export interface Context {
  config: Config;
  log: Log;
  /** Under `dryRun`, a DryRunCluster. */
  cluster: Cluster;
  /** For what `Cluster` cannot say, such as a proxy. Knows nothing of `dryRun`. */
  transport: Transport;
  /** Aborts at the deadline. */
  signal: AbortSignal;
  /** In epoch milliseconds. */
  deadline: number;
  /** Whether the `namespaces` setting lets us act there. Cluster-scoped objects always pass. */
  allows: (namespace: string | undefined) => boolean;
  /** Whether everything is paused. Asked only when there is something to write. */
  paused: () => Promise<boolean>;
  debouncer: Debouncer;
  repeats: Repeats;
  /** Writes for which this says yes are left out, as if they had not been planned. */
  withholds?: (write: Write) => boolean;
  /** Brings the looks that plans ask for. Without one, an invocation sleeps through short waits. */
  timer?: Timer;
  /** The event came straight from the forwarder, which acts on our answer. */
  forwarded?: boolean;
  /** Takes what each reconcile comes to, for metrics and notifications. Commands have none. */
  signals?: Signals;
  /** In a sweep: when this slice of it began. */
  sweepingSince?: number;
}

export function createRuntime(config: Config, choice: ClusterChoice = {}): Runtime {
  const credentials = loadCredentials({ ...config, ...choice });
  const log = createLog(config);
  const live = new LiveCluster(new Transport(credentials, config.requestTimeout));
  return {
    config,
    log,
    live,
    gatherer: new Gatherer(live),
    repeats: new Repeats(),
    debouncer: new Debouncer(config.dryRun ? 0 : config.settle),
    timer: queueTimer(config, log),
  };
}

export function namespaceFilter({ namespaces }: Pick<Config, 'namespaces'>): Context['allows'] {
  if (namespaces.length === 0) return () => true;
  const matches = globMatcher(namespaces);
  return (namespace) => namespace === undefined || matches(namespace);
}

/** Runs `work` under its own deadline. */
export async function withContext<Result>(
  { config, log, live, gatherer, debouncer, repeats }: Runtime,
  work: (context: Context) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const { signal } = controller;
  setMaxListeners(0, signal);
  const timer = setTimeout(() => controller.abort(new Error('the deadline has passed')), config.deadline);
  const bounded = new GatheringCluster(live.until(signal), gatherer);
  let check: { at: number; paused: Promise<boolean> } | undefined;
  try {
    return await work({
      config,
      log,
      cluster: config.dryRun ? new DryRunCluster(bounded) : bounded,
      transport: live.transport,
      signal,
      deadline: Date.now() + config.deadline,
      allows: namespaceFilter(config),
      debouncer,
      repeats,
      paused() {
        if (!check || Date.now() - check.at > PAUSE_CHECK_MS)
          check = { at: Date.now(), paused: isEverythingPaused(bounded) };
        return check.paused;
      },
    });
  } finally {
    clearTimeout(timer);
  }
}

/** The start of the names of a ReplicatedConfigMap's versions. */
export const CLUSTER_SOURCE_PREFIX = 'kube-ripple-rcm.';

export function stateNamespaceOf(config: Config): string {
  return config.stateNamespace ?? config.leaseNamespace;
}

/** Whether it is a version or the record of a ReplicatedConfigMap. The `namespaces` setting does not block those. */
export function isClusterState(config: Config, key: ResourceId & Partial<Key>): boolean {
  const prefix = sameResource(key, STAGED_ROLLOUTS) ? 'replicatedconfigmap-' : CLUSTER_SOURCE_PREFIX;
  return key.name?.startsWith(prefix) === true && key.namespace === stateNamespaceOf(config);
}
