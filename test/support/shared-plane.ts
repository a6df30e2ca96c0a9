// A worker runs its test files one after another, and hands one control plane from each to the next.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '../../infra/local/control-plane.ts';
import { loadCredentials } from '../../shared/kube/client/http/credentials.ts';
import { Transport } from '../../shared/kube/client/http/transport.ts';

const FORGET_LIMIT_MS = 10_000;
/** What the API server makes for itself, some of it after it is ready. */
const ITS_OWN =
  /^\/registry\/(leases\/kube-system\/apiserver-|configmaps\/kube-system\/(extension-apiserver|kube-apiserver)|(flowschemas|prioritylevelconfigurations|priorityclasses|servicecidrs)\/|apiregistration)/;

/** A control plane that can be put back to what it held when it was new. */
export class SharedPlane {
  private static spare?: SharedPlane;
  private stored: Map<string, string>;
  private served: string;

  private constructor(readonly plane: ControlPlane) {}

  static async of(plane: ControlPlane) {
    const shared = new SharedPlane(plane);
    shared.stored = await shared.read();
    shared.served = await shared.groups();
    return shared;
  }

  static take() {
    const taken = SharedPlane.spare;
    SharedPlane.spare = undefined;
    return taken;
  }

  /** One that cannot be made as new is stopped, and the next file starts its own. */
  async giveBack() {
    await this.plane.stopControllers();
    if ((await this.reset().catch(() => false)) && !SharedPlane.spare) SharedPlane.spare = this;
    else await this.plane.stop();
  }

  /** Deleting in etcd waits for no finalizer, and the API server's caches follow as they follow any write. */
  private async reset() {
    const now = await this.read();
    if ([...this.stored].some(([key, value]) => now.get(key) !== value)) return false;
    const added = [...now.keys()].filter((key) => !this.stored.has(key));
    // Custom objects go before their CRDs, and everything before its namespace.
    const isLast = (key) => /^\/registry\/(namespaces|apiextensions)/.test(key);
    added.sort((one, other) => Number(isLast(one)) - Number(isLast(other)));
    for (let at = 0; at < added.length; at += 100) {
      const keys = added.slice(at, at + 100);
      await this.etcd('txn', { success: keys.map((key) => ({ requestDeleteRange: { key: btoa(key) } })) });
    }
    rmSync(join(this.plane.folder, 'kubectl'), { recursive: true, force: true });
    const giveUpAt = Date.now() + FORGET_LIMIT_MS;
    while ((await this.groups()) !== this.served) {
      if (Date.now() > giveUpAt) return false;
      await sleep(50);
    }
    return (await this.read()).size === this.stored.size;
  }

  /** Each key with the revision of its last write. */
  private async read() {
    const range = { key: btoa('/registry/'), range_end: btoa('/registry0'), keys_only: true };
    const { kvs } = await this.etcd('range', range);
    const entries = kvs.map(({ key, mod_revision }) => [atob(key), mod_revision]);
    return new Map<string, string>(entries.filter(([key]) => !ITS_OWN.test(key)));
  }

  /** Those of CRDs that were installed with the plane are left out: they show up in their own time. */
  private async groups() {
    const transport = new Transport(loadCredentials({ kubeconfig: this.plane.files.kubeconfig }));
    const { groups } = await transport.send({ path: '/apis' });
    const isInstalled = (name) => [...this.stored.keys()].some((key) => key.endsWith(`.${name}`));
    const names = groups.map(({ name }) => name).filter((name) => !isInstalled(name));
    return names.sort().join();
  }

  private async etcd(path, body) {
    const answer = await fetch(`${this.plane.etcdUrl}/v3/kv/${path}`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    if (!answer.ok) throw new Error(`etcd answered ${answer.status}: ${await answer.text()}`);
    return answer.json();
  }
}
