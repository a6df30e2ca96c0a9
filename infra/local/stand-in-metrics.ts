import type { Start } from './stand-in-node.ts';

// What the stand-in node's Pods would export. Each serves ten requests a second.

const PER_MS = 0.01;

/** With `wrong` in its config a Pod fails every request, with `slow` it takes three seconds, and with `idle` it gets none. */
export function metricsOf(pods: Start[], now: number): string {
  const lines = pods.flatMap(({ namespace, pod, config, at }) => {
    const has = (word: string): boolean => new RegExp(`\\b${word}\\b`).test(Object.values(config).join(' '));
    const labels = `{namespace="${namespace}",pod="${pod}"}`;
    const requests = has('idle') ? 0 : Math.floor((now - at) * PER_MS);
    return [
      `app_requests_total${labels} ${requests}`,
      `app_errors_total${labels} ${has('wrong') ? requests : 0}`,
      `app_seconds${labels} ${has('slow') ? 3 : 0.2}`,
    ];
  });
  return `${lines.join('\n')}\n`;
}

/** An alert such as a team would have, with times short enough to watch. */
export const ERROR_ALERT = {
  alert: 'HighErrorRate',
  expr: 'sum by (namespace) (rate(app_errors_total[3s])) > 1',
  for: '3s',
  labels: { severity: 'critical' },
};
