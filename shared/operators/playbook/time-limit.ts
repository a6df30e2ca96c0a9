import { isTopic } from '../../events/out/destination.ts';
import { formatDuration } from '../../kube/values/duration.ts';
import type { Context } from '../../runtime/context.ts';
import type { Config } from '../../runtime/settings/config.ts';

/** Kept back from the deadline, to record how a run ended. */
const LONGEST_WRAP_UP_MS = 15_000;

type Limits = Pick<Config, 'deadline' | 'playbookTimeout'>;

function wrapUpMs({ deadline }: Limits): number {
  return Math.min(LONGEST_WRAP_UP_MS, deadline / 10);
}

function fits(config: Limits): boolean {
  return config.playbookTimeout <= config.deadline - wrapUpMs(config);
}

/** How long a run that starts now may take. Undefined if this invocation has too little time left for one. */
export function timeForRun({ config, deadline }: Context): number | undefined {
  const left = deadline - Date.now() - wrapUpMs(config);
  const { playbookTimeout } = config;
  return left < Math.min(playbookTimeout, config.deadline / 2) ? undefined : Math.min(playbookTimeout, left);
}

/**
 * With twice the time of a run, each one gets all of its time or waits for the next invocation. Cloud Run and Knative,
 * which set K_SERVICE, and Pub/Sub have limits that we cannot see, so there the deadline stays.
 */
export function deadlineForRuns(config: Config): Partial<Config> {
  const limited = process.env.K_SERVICE !== undefined || isTopic(config.deliverTo ?? '');
  return limited || fits(config) ? {} : { deadline: Math.min(2 * config.playbookTimeout, 2 ** 31 - 1) };
}

/** Why runs get less time than `playbookTimeout` says; undefined if they get it all. */
export function timeLimitWarning(config: Limits): string | undefined {
  if (fits(config)) return undefined;
  const [wanted, deadline, longest] = [
    config.playbookTimeout,
    config.deadline,
    config.deadline - wrapUpMs(config),
  ].map(formatDuration);
  return `playbookTimeout is ${wanted ?? ''}, but runs are stopped after ${longest ?? ''}, since deadline is ${deadline ?? ''}; raise deadline if the platform allows it. Behind Pub/Sub it does not: run playbook in the cluster, with the chart`;
}
