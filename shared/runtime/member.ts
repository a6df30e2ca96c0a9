import { BatchingCluster, ReadBatcher } from '../kube/client/batching-cluster.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import type { Credentials } from '../kube/client/http/credentials.ts';
import { Transport } from '../kube/client/http/transport.ts';
import { LimitedCluster } from '../kube/client/limited-cluster.ts';
import { LiveCluster } from '../kube/client/live-cluster.ts';
import { Debouncer } from './loop/debounce.ts';
import type { Config } from './settings/config.ts';
import { Repeats } from './stops/repeats.ts';

/** One cluster: its client, and everything that a warm instance remembers about it. */
export class Member {
  readonly live: LiveCluster;
  readonly batcher: ReadBatcher;
  readonly debouncer: Debouncer;
  readonly repeats = new Repeats();
  private readonly caches = new Map<() => unknown, unknown>();

  /** `namespaces`: the only ones in which the credentials have rights, if they are limited. */
  constructor(
    credentials: Credentials,
    { requestTimeout, dryRun, settle }: Config,
    readonly namespaces?: readonly string[],
  ) {
    this.live = new LiveCluster(new Transport(credentials, requestTimeout));
    this.batcher = new ReadBatcher(this.live);
    this.debouncer = new Debouncer(dryRun ? 0 : settle);
  }

  /** The client for one invocation. */
  until(signal: AbortSignal): Cluster {
    const live = this.live.until(signal);
    return this.namespaces
      ? new LimitedCluster(live, this.namespaces)
      : new BatchingCluster(live, this.batcher);
  }

  /** A concern's own memory of this cluster. `create` is called once, and is also the key: declare it at module level. */
  cache<Cache>(create: () => Cache): Cache {
    if (!this.caches.has(create)) this.caches.set(create, create());
    return this.caches.get(create) as Cache;
  }
}
