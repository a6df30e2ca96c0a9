import assert from 'node:assert/strict';
import { ApiProxy } from '../support/api-proxy.ts';
import { Ripple } from '../support/ripple.ts';
import { TestCluster } from '../support/test-cluster.ts';
import { Journal } from './journal.ts';
import { cacheReads } from './read-cache.ts';
import { createNamespaces } from './shop.ts';

/** Replicate first, as a change ripples; version once more, since binding frees versions for pruning. */
export const SWEEP_ORDER = ['replicate', 'version', 'bind', 'version'];

/** A control plane, by default with no controllers, and instances of the product that reach it through a proxy. */
export class Rig {
  cluster: TestCluster;
  proxy: ApiProxy;
  journal: Journal;
  instances: Ripple[] = [];

  static async start({ cluster = { controllers: false }, journal = {}, cachesReads = false } = {}) {
    const rig = new Rig();
    rig.cluster = await TestCluster.start(cluster);
    if (cachesReads) cacheReads(rig.cluster.live.transport);
    rig.proxy = await ApiProxy.start(rig.cluster);
    await createNamespaces(rig.cluster);
    rig.journal = await Journal.start(rig.cluster, journal);
    return rig;
  }

  /** Replaces the running instances. */
  async run(count, options = {}) {
    await Promise.all(this.instances.map((instance) => instance.stop()));
    const start = () =>
      Ripple.start(this.proxy.kubeconfig, { forward: false, config: { requestTimeout: '2s' }, ...options });
    this.instances = await Promise.all(Array.from({ length: count }, start));
  }

  sweep() {
    return this.instances[0].sweep(SWEEP_ORDER);
  }

  async checkSweepIsSilent() {
    this.proxy.calls = [];
    await this.instances.at(-1).sweep();
    assert.deepEqual(
      this.proxy.writes.map(({ method, path }) => `${method} ${path}`),
      [],
      'a second sweep wrote',
    );
  }

  async stop() {
    await this.run(0);
    this.journal.stop();
    this.proxy.stop();
    await this.cluster.stop();
  }
}
