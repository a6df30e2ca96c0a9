import { MINUTE, SECOND } from './simulated-fleet.ts';

/** A Prometheus for a SimulatedFleet. It evaluates its rules every 30 s, and answers as the real one does. */
export class SimulatedMonitor {
  /** Each has a name, `for`, and `labelsIn(shop)`: the label sets for which it holds there. */
  rules = [
    {
      name: 'HighErrorRate',
      for: 15 * MINUTE,
      labelsIn: (shop) => (this.hasOutage || this.now < this.erredAt.get(shop) + 5 * MINUTE ? [{}] : []),
    },
  ];
  hasOutage = false;
  isDown = false;
  erredAt = new Map();
  /** By labels, as JSON. */
  active = new Map();
  /** Every time that an alert has been active. */
  spells = [];
  now = 0;
  /** Whether there is a series ALERTS_FOR_STATE. */
  keepsTimes = true;

  constructor(readonly fleet) {
    fleet.monitor = this;
  }

  /** Forgets since when its alerts are active. */
  restart() {
    this.active.clear();
  }

  tick() {
    const { now, shops } = this.fleet;
    if (this.isDown || now < this.now + 30 * SECOND) return;
    this.now = now;
    for (const shop of shops)
      if (shop.pods.some((pod) => /wrong/.test(pod.value) && shop.isReady(pod))) this.erredAt.set(shop, now);
    const active = new Map();
    for (const rule of this.rules)
      for (const shop of shops)
        for (const own of rule.labelsIn(shop)) {
          const labels = { alertname: rule.name, namespace: shop.name, ...own };
          const id = JSON.stringify(labels);
          const spell =
            this.active.get(id) ?? this.spells[this.spells.push({ id, labels, rule, from: now }) - 1];
          active.set(id, Object.assign(spell, { to: now }));
        }
    this.active = active;
  }

  activeAt(time) {
    return this.spells.filter(({ from, to }) => from <= time && to >= time - MINUTE);
  }

  answers() {
    const { now, shops, spec } = this.fleet;
    const changed = shops.filter(({ name }) => spec.admitted.includes(name));
    const answer = (alerts) => ({
      alerts: { askedAt: now, ...alerts },
      queries: new Map(),
      hooks: new Map(),
      isAwaited: false,
    });
    if (this.isDown) return answer({ fault: 'Prometheus cannot be reached' });
    const since = Math.min(now, ...changed.map(({ rolledAt = now }) => rolledAt)) - 60 * MINUTE;
    const batch = changed.filter(({ name }) => spec.admitted.indexOf(name) >= (spec.progress?.passed ?? 0));
    const batchAt = Math.min(now, ...batch.map(({ rolledAt = now }) => rolledAt));
    const atChange = this.activeAt(batchAt);
    const before = this.spells.filter(({ from, to }) => from <= batchAt && to >= batchAt - 60 * MINUTE);
    const first = new Map(
      this.spells
        .filter(({ to }) => to >= since)
        .toReversed()
        .map((spell) => [spell.id, spell]),
    );
    const all = [
      ...before.map(({ labels }) => ({ labels: { ...labels, alertstate: 'before' }, value: 1 })),
      ...atChange.map(({ labels }) => ({ labels: { ...labels, alertstate: 'at-change' }, value: 0 })),
      ...[...this.active.values()].flatMap(({ labels, from, rule }) => [
        { labels: { ...labels, alertstate: this.now >= from + rule.for ? 'firing' : 'pending' }, value: 1 },
        { labels, value: from / 1000 },
      ]),
      ...[...first.values()].map(({ labels, from }) => ({
        labels: { ...labels, alertstate: 'first' },
        value: from / 1000,
      })),
    ];
    const series = all.filter(
      ({ labels }) => this.keepsTimes || /firing|pending|before/.test(labels.alertstate),
    );
    const unchanged = shops
      .map(({ name }) => name)
      .filter((name) => ![...spec.admitted, ...spec.superseded].includes(name));
    return answer({ series, unchanged });
  }
}
