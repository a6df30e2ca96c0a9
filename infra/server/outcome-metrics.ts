import { Gauge, Histogram, type Registry } from 'prom-client';
import type { Invoker } from '../../functions/invoker.ts';
import type { FunctionReporter } from '../../shared/reporting/reporter.ts';
import { PHASES } from '../../shared/sources/stages/spec.ts';

/** From a restart of one pod to a day of stages. */
const SECONDS = [1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 14_400, 86_400];

/** No label holds a name or any other text of a user's, so the number of series does not grow with the cluster. */
export function exposeOutcomes(registry: Registry, invokers: Pick<Invoker, 'name' | 'reporter'>[]): void {
  const functions = invokers.flatMap(({ name, reporter }) => (reporter ? { name, reporter } : []));
  const gauge = (
    name: string,
    help: string,
    labelNames: string[],
    fill: (metric: Gauge, name: string, reporter: FunctionReporter) => void,
  ): Gauge =>
    new Gauge({
      name: `kube_ripple_${name}`,
      help,
      labelNames,
      registers: [registry],
      collect() {
        this.reset();
        for (const one of functions) fill(this, one.name, one.reporter);
      },
    });

  gauge(
    'objects',
    'Sources, copies and workloads, by where they stand.',
    ['function', 'kind', 'state', 'reason'],
    (metric, name, reporter) => {
      for (const { kind, state, reason } of reporter.entries())
        metric.inc({ function: name, kind, state, reason });
    },
  );
  gauge(
    'oldest_behind_seconds',
    'How long the oldest object that is behind has been so.',
    ['function', 'reason'],
    (metric, name, reporter) => {
      const oldest = new Map<string, number>();
      for (const { reason, behindSince } of reporter.entries())
        if (behindSince !== undefined)
          oldest.set(reason, Math.min(behindSince, oldest.get(reason) ?? Infinity));
      for (const [reason, since] of oldest)
        metric.set({ function: name, reason }, (Date.now() - since) / 1000);
    },
  );
  gauge('rollouts', 'Staged sources, by the phase of their rollout.', ['phase'], (metric, name, reporter) => {
    if (name !== 'rollout') return;
    for (const phase of PHASES) metric.set({ phase }, 0);
    for (const { phase } of reporter.entries()) if (phase) metric.inc({ phase });
  });
  gauge(
    'notifications_pending',
    'Notifications that a receiver has not taken yet.',
    ['function', 'receiver'],
    (metric, name, { notifier }) => {
      for (const { receiver, pending } of notifier?.senders ?? [])
        metric.set({ function: name, receiver: receiver.label }, pending);
    },
  );

  const toHealthy = new Histogram({
    name: 'kube_ripple_edit_to_healthy_seconds',
    help: 'From an edit until a Deployment that rolled for it is available, or its staged rollout is complete.',
    labelNames: ['of'],
    buckets: SECONDS,
    registers: [registry],
  });
  // Without a zero before it, a rate would miss the first observation.
  for (const of of ['deployment', 'rollout']) toHealthy.zero({ of });
  for (const { reporter } of functions)
    reporter.store.onHealthy = ({ phase }, seconds) =>
      toHealthy.observe({ of: phase ? 'rollout' : 'deployment' }, seconds);
}
