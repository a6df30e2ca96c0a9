import { Counter, Gauge, Histogram, Registry, Summary } from 'prom-client';
import * as z from 'zod';
import { InputError, parseInput } from '../../kube/values/input-error.ts';

/** An owner's name in a metric's name would otherwise grow the page for ever. */
const MAX_METRICS = 1000;
const TYPES = ['counter', 'gauge', 'histogram', 'summary'] as const;

const flag = z.boolean().nullish();
const amount = z.number().nullish();
const observation = z.object({ observe: amount }).nullish();

/** What `operator_sdk.util.osdk_metric` posts. Options that the task leaves out are null. */
const metricSchema = z.object({
  name: z
    .string()
    .regex(/^[a-zA-Z_:][\w:]*$/, 'must hold only letters, digits, _ and :, and not start with a digit')
    .refine(
      (name) => !/^(kube_ripple|process|nodejs)_/.test(name),
      "starts like kube-ripple's own metrics; choose another",
    ),
  description: z.string().nullish(),
  counter: z
    .object({ increment: flag, add: z.number().min(0, 'a counter cannot decrease').nullish() })
    .nullish(),
  gauge: z
    .object({
      set: amount,
      increment: flag,
      decrement: flag,
      add: amount,
      subtract: amount,
      set_to_current_time: flag,
    })
    .nullish(),
  histogram: observation,
  summary: observation,
});
type Posted = z.infer<typeof metricSchema>;

function moveGauge(gauge: Gauge, change: NonNullable<Posted['gauge']>): void {
  if (change.increment) gauge.inc();
  else if (change.decrement) gauge.dec();
  else if (change.add) gauge.inc(change.add);
  else if (change.subtract) gauge.dec(change.subtract);
  else if (typeof change.set === 'number') gauge.set(change.set);
  else if (change.set_to_current_time) gauge.setToCurrentTime();
}

/** The metrics that playbooks keep. They last as long as the process, as they do in an operator. */
export class UserMetrics {
  private readonly registry = new Registry();
  private readonly metrics = new Map<string, { type: string; move: (posted: Posted) => void }>();

  page(): Promise<string> {
    return this.registry.metrics();
  }

  /** Throws an InputError, which the task shows. */
  take(body: unknown): void {
    const posted = parseInput(metricSchema, body, 'osdk_metric');
    const { name } = posted;
    const [type, another] = TYPES.filter((one) => posted[one]);
    if (!type || another)
      throw new InputError(`osdk_metric: ${name}: give exactly one of ${TYPES.join(', ')}`);
    if (!this.metrics.has(name) && this.metrics.size >= MAX_METRICS)
      throw new InputError(
        `osdk_metric: ${name}: there are ${MAX_METRICS} metrics already`,
        'use fewer names',
      );
    const metric = this.metrics.get(name) ?? { type, move: this.register(type, posted) };
    if (metric.type !== type)
      throw new InputError(`osdk_metric: ${name} is a ${metric.type}`, `give the ${type} another name`);
    this.metrics.set(name, metric);
    metric.move(posted);
  }

  private register(type: (typeof TYPES)[number], { name, description }: Posted): (posted: Posted) => void {
    const options = { name, help: description?.trim() ? description : name, registers: [this.registry] };
    if (type === 'counter') {
      const metric = new Counter(options);
      return ({ counter }) => metric.inc(counter?.increment ? 1 : (counter?.add ?? 0));
    }
    if (type === 'gauge') {
      const metric = new Gauge(options);
      return ({ gauge }) => moveGauge(metric, gauge ?? {});
    }
    const metric = type === 'histogram' ? new Histogram(options) : new Summary(options);
    return (posted) => {
      const value = posted[type]?.observe;
      if (typeof value === 'number') metric.observe(value);
    };
  }
}
