import type { RequestListener } from 'node:http';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import type { Lanes } from '../../shared/kube/client/http/lanes.ts';
import type { RippleFunction } from '../../shared/runtime/module.ts';
import type { Feed } from '../forwarder/feed.ts';
import type { Forwarder } from '../forwarder/forwarder.ts';
import type { Outbox } from '../forwarder/outbox.ts';

type Figures<Subject> = Record<string, [help: string, read: (subject: Subject) => number]>;

const OF_FEED: Figures<Feed> = {
  watch_up: ['1 unless changes to this kind may be going unseen.', ({ fault }) => Number(!fault)],
  watch_events_total: ['Changes seen on the watch.', ({ counts }) => counts.events],
  watch_breaks_total: ['Lists and watches that failed.', ({ counts }) => counts.breaks],
};

const OF_OUTBOX: Figures<Outbox> = {
  queue_length: ['Changes that wait for delivery.', ({ size }) => size],
  deliveries_total: ['Deliveries that were taken.', ({ deliverer }) => deliverer.counts.delivered],
  delivery_failures_total: ['Deliveries that failed.', ({ deliverer }) => deliverer.counts.failed],
  events_delivered_total: ['Changes and sweeps that were taken.', ({ deliverer }) => deliverer.counts.events],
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

  constructor(
    forwarder: Forwarder | undefined,
    private readonly functions: RippleFunction[] = [],
    private readonly writeLanes?: Lanes,
  ) {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    const slow: Gauge = new Gauge({
      name: 'kube_ripple_slow_targets',
      help: 'Sinks, and kinds in a namespace, that hang when they are written to. /readyz names them.',
      registers: [this.registry],
      collect: () => slow.set(this.slow.length),
    });
    if (!forwarder) return;
    this.expose(OF_FEED, 'resource', forwarder.feeds);
    this.expose(OF_OUTBOX, 'function', forwarder.outboxes);
  }

  get slow(): string[] {
    return [
      ...(this.writeLanes?.slow ?? []),
      ...this.functions.flatMap((one) => ('slow' in one && one.slow?.()) || []),
    ];
  }

  readonly countInvocation = (name: string, code: number): void =>
    this.invocations.inc({ function: name, code });

  async page(): Promise<string> {
    const theirs = this.functions.flatMap((one) => ('metrics' in one && one.metrics ? [one.metrics()] : []));
    return (await Promise.all([this.registry.metrics(), ...theirs])).filter((text) => text.trim()).join('\n');
  }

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

/** `/healthz` says that the process answers; `/readyz`, that no change is being missed or held up. */
export function healthRoutes(forwarder: Forwarder | undefined, metrics: Metrics): RequestListener {
  return (request, response) => {
    const answer = (status: number, text: string, type = 'text/plain; charset=utf-8'): void =>
      void response.writeHead(status, { 'content-type': type }).end(text);
    const path = request.url?.split('?')[0];
    if (path === '/metrics') {
      return void metrics.page().then(
        (page) => answer(200, page, metrics.registry.contentType),
        () => answer(500, 'the metrics cannot be read\n'),
      );
    }
    if (path !== '/healthz' && path !== '/readyz') return answer(404, 'not found\n');
    const faults = path === '/readyz' ? (forwarder?.faults ?? []) : [];
    // One tenant's webhook must not take the process out of service for the others.
    const slow = path === '/readyz' ? metrics.slow.map((name) => `slow: ${name}`) : [];
    answer(faults.length > 0 ? 503 : 200, `${[...faults, ...slow].join('\n') || 'ok'}\n`);
  };
}
