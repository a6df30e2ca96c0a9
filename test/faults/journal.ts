import { setTimeout as sleep } from 'node:timers/promises';
import { watch } from '../../shared/kube/client/watch.ts';
import { parseResource } from '../../shared/kube/objects/key.ts';
import { RESOURCES } from './shop.ts';

/** Every state that the cluster goes through, from watches of its own. */
export class Journal {
  entries = [];
  onEntry = undefined;
  private reached = new Map();
  private stopping = new AbortController();
  private fault;

  constructor(
    private cluster,
    private awaited,
  ) {}

  /** `take` waits for the kinds in `awaited`, which must come to rest. */
  static async start(
    cluster,
    { resources = [...RESOURCES, 'namespaces'], awaited = RESOURCES.slice(0, 3) } = {},
  ) {
    const journal = new Journal(cluster, awaited);
    for (const name of resources) await journal.follow(name);
    return journal;
  }

  stop() {
    this.stopping.abort();
  }

  /** The entries so far in the order of the cluster's own revisions. Waits until none is missing, and forgets them. */
  async take() {
    for (const name of this.awaited) {
      const live = new Set(
        (await this.cluster.list(name)).map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`),
      );
      const seen = () => new Set([...this.reached.get(name)].map((pair) => pair.join(' ')));
      while (seen().size !== live.size || ![...seen()].every((state) => live.has(state))) {
        if (this.fault) throw this.fault;
        await sleep(5);
      }
    }
    return this.entries
      .splice(0)
      .sort((one, other) => one.object.metadata.resourceVersion - other.object.metadata.resourceVersion);
  }

  private async follow(name) {
    const { live } = this.cluster;
    const resource = await live.resolve(parseResource(name));
    const states = new Map();
    this.reached.set(name, states);
    const objects = live.scan(resource);
    let next = await objects.next();
    for (; !next.done; next = await objects.next())
      states.set(next.value.metadata.uid, next.value.metadata.resourceVersion);
    const options = {
      resourceVersion: next.value,
      timeoutMs: 300_000,
      signal: this.stopping.signal,
      onOpen() {},
      onProgress: (resourceVersion) => (options.resourceVersion = resourceVersion),
      onChange: (verb, object) => {
        states[verb === 'delete' ? 'delete' : 'set'](object.metadata.uid, object.metadata.resourceVersion);
        this.entries.push({ name, verb, object });
        this.onEntry?.(this.entries.at(-1));
      },
    };
    const again = (error) =>
      error && error.status !== 429 ? void (this.fault = error) : sleep(20).then(run);
    const run = () => watch(live.transport, resource, options).then(() => again(undefined), again);
    void run();
  }
}
