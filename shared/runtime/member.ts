import { ReadBatcher } from '../kube/client/batching-cluster.ts';
import type { Credentials } from '../kube/client/http/credentials.ts';
import { Transport } from '../kube/client/http/transport.ts';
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

  constructor(credentials: Credentials, { requestTimeout, dryRun, settle }: Config) {
    this.live = new LiveCluster(new Transport(credentials, requestTimeout));
    this.batcher = new ReadBatcher(this.live);
    this.debouncer = new Debouncer(dryRun ? 0 : settle);
  }

  /** A concern's own memory of this cluster. `create` is called once, and is also the key: declare it at module level. */
  cache<Cache>(create: () => Cache): Cache {
    if (!this.caches.has(create)) this.caches.set(create, create());
    return this.caches.get(create) as Cache;
  }
}
