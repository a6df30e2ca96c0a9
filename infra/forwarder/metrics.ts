import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import type { Feed } from './feed.ts';
import type { Forwarder } from './forwarder.ts';
import type { Outbox } from './outbox.ts';

type Figures<Subject> = Record<string, [help: string, read: (subject: Subject) => number]>;

const OF_FEED: Figures<Feed> = {
  watch_up: ['1 unless changes to this kind may be going unseen.', ({ fault }) => Number(!fault)],
  watch_events_total: ['Changes seen on the watch.', ({ counts }) => counts.events],
  watch_breaks_total: ['Lists and watches that failed.', ({ counts }) => counts.breaks],
};

const OF_OUTBOX: Figures<Outbox> = {
  queue_length: ['Changes that wait for delivery.', ({ size }) => size],
  deliveries_total: ['Deliveries that were taken.', ({ courier }) => courier.counts.delivered],
  delivery_failures_total: ['Deliveries that failed.', ({ courier }) => courier.counts.failed],
  events_delivered_total: ['Changes and sweeps that were taken.', ({ courier }) => courier.counts.events],
  changes_dropped_total: ['Changes that a sweep had to replace.', ({ dropped }) => dropped],
  last_sweep_timestamp_seconds: ['When a sweep was last taken.', ({ sweeper }) => sweeper.completedAt / 1000],
};

/** The Prometheus page of a process. The forwarder's figures are read when it is scraped. */
export class Metrics {
  readonly registry = new Registry();
  private readonly invocations = new Counter({
    name: 'kube_ripple_invocations_total',
    help: 'Answers of the functions that this process serves.',
    labelNames: ['function', 'code'],
    registers: [this.registry],
  });

  constructor(forwarder: Forwarder | undefined) {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    if (!forwarder) return;
    this.expose(OF_FEED, 'resource', forwarder.feeds);
    this.expose(OF_OUTBOX, 'function', forwarder.outboxes);
  }

  readonly countInvocation = (name: string, code: number): void =>
    this.invocations.inc({ function: name, code });

  private expose<Subject>(figures: Figures<Subject>, label: string, subjects: Map<string, Subject>): void {
    for (const [name, [help, read]] of Object.entries(figures)) {
      const collect = (): void => {
        metric.reset();
        for (const [value, subject] of subjects) metric.inc({ [label]: value }, read(subject));
      };
      const options = {
        name: `kube_ripple_${name}`,
        help,
        labelNames: [label],
        registers: [this.registry],
        collect,
      };
      const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    }
  }
}
