import { setTimeout as sleep } from 'node:timers/promises';
import { parseResource } from '../../shared/kube/objects/key.ts';

const REDELIVERIES = 50;

function functionsFor({ name, object }) {
  if (object.metadata.labels?.['kube-ripple.dev/version-of'] || /^(deployments|artifacts)/.test(name))
    return ['bind'];
  const isShopConfig =
    ['conf', 'login'].includes(object.metadata.name) && object.metadata.namespace !== 'hub';
  return isShopConfig ? ['replicate', 'version', 'bind'] : ['replicate'];
}

/** Carries events to the instances badly: it drops, doubles, delays and so reorders them. They say only a name. */
export class Post {
  counts = { delivered: 0, dropped: 0, doubled: 0, failed: 0 };
  open = true;
  private pending = new Set();

  constructor(
    public instances,
    private random,
    private dropRate,
  ) {}

  change(entry, functions = functionsFor(entry)) {
    const { namespace, name } = entry.object.metadata;
    const data = { verb: entry.verb, ...parseResource(entry.name), namespace, name };
    for (const to of functions) {
      if (!this.open || this.random.chance(this.dropRate)) this.counts.dropped++;
      else this.deliver((instance) => instance.send(to, 'dev.kube-ripple.resource.changed', data), false);
    }
  }

  /** A command is never lost: its sender tries until it is acknowledged. */
  deliver(send, mustArrive = true) {
    const times = this.random.chance(0.15) ? 2 : 1;
    this.counts.doubled += times - 1;
    for (let time = 0; time < times; time++) {
      const delivery = this.attempt(send, mustArrive).finally(() => this.pending.delete(delivery));
      delivery.catch(() => {});
      this.pending.add(delivery);
    }
  }

  /** Closes the post, and waits for what is under way. */
  async drain() {
    this.open = false;
    while (this.pending.size > 0) await Promise.all(this.pending);
  }

  private async attempt(send, mustArrive) {
    for (let attempt = 0; attempt < REDELIVERIES; attempt++) {
      await sleep(this.random.next() ** 3 * 150);
      this.counts.delivered++;
      if ((await send(this.random.pick(this.instances))).status < 300) return;
      this.counts.failed++;
      if (!mustArrive && !this.open) return;
    }
    throw new Error('an event was never acknowledged');
  }
}
