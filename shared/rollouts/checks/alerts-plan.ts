import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { digest } from '../../kube/values/digest.ts';
import { globMatcher } from '../../kube/values/globs.ts';
import { earliest } from '../../runtime/plan.ts';
import type { CheckResult } from '../../sources/stages/record.ts';
import type { ObservedStaged } from '../observation.ts';
import type { Reader } from '../targets/target.ts';
import type { AlertSeries, Series } from './answers.ts';
import { anyOf } from './query-plan.ts';
import type { Reading } from './reading.ts';
import type { AlertRules } from './schema.ts';
import type { Subject } from './subjects-plan.ts';

// Which alerts are the change's doing.

/** An alert that was active this shortly before the change is old, though a restart of Prometheus makes it look new. */
const MEMORY_MS = 600_000;
/** Alerts of one name that begin this close together have one cause. */
const TOGETHER_MS = 600_000;
/** An outage that began just before the change may be scraped in one target before it, and in another after. */
const SKEW_MS = 60_000;

/** kubernetes-mixin's alerts on replicas, Pods and quotas go pending in any roll. We judge those ourselves. */
const OF_ANY_ROLLOUT =
  'Kube(Deployment|StatefulSet|DaemonSet|Pod|Container|Hpa|Pdb|Quota|Ripple).*|.*Overcommit';
const WORKLOAD_LABELS = [
  'deployment',
  'statefulset',
  'daemonset',
  'rollout',
  'cronjob',
  'job_name',
  'workload',
];
const APP_LABELS = ['service', 'app', 'app_kubernetes_io_name'];
/** These change when a Pod is replaced, and the alert is the same. */
const OF_ONE_POD =
  /^(exported_|kubernetes_)?(pod|instance|node|id|uid|name|image|container_id|replicaset|version)(_|$)|hash$|_version$|^checksum/;

/** In one request: each active alert, when it became so, and when each first did since before the change. */
export function alertsQuery(
  { labels }: AlertRules,
  subjects: Subject[],
  unchanged: string[],
  now: number,
): string {
  const namespaces = [...subjects.map(({ target }) => target.namespace.metadata.name), ...unchanged];
  const matchers = `{${labels.namespace}=~"${anyOf(namespaces)}",severity!~"(?i)info|none",alertname!~"${OF_ANY_ROLLOUT}"}`;
  const seconds = Math.ceil(
    (now - (earliest(subjects.map(({ changedAt }) => changedAt)) ?? now) + MEMORY_MS) / 1000,
  );
  const first = `label_replace(min_over_time(ALERTS_FOR_STATE${matchers}[${seconds}s]), "alertstate", "first", "", "")`;
  return `ALERTS${matchers} or ALERTS_FOR_STATE${matchers} or ${first}`;
}

interface Alert {
  name: string;
  labels: Record<string, string>;
  namespace: string;
  /** The same for one alert on a workload's old and new Pods. */
  id: string;
  /** Undefined if it is over. */
  state?: 'pending' | 'firing';
  activeAt?: number;
  firstAt?: number;
}

function alertsIn(series: Series[], rules: AlertRules): Alert[] {
  const alerts = new Map<string, Alert>();
  for (const { labels: all, value } of series) {
    const entries = Object.entries(all).filter(([name]) => name !== '__name__' && name !== 'alertstate');
    const labels = Object.fromEntries(entries);
    const lasting = entries.filter(([name]) => name !== rules.labels.pod && !OF_ONE_POD.test(name));
    const alert = alerts.get(digest(labels)) ?? {
      name: labels.alertname ?? '',
      labels,
      namespace: labels[rules.labels.namespace] ?? '',
      id: digest(Object.fromEntries(lasting), 12),
    };
    alerts.set(digest(labels), alert);
    if (all.alertstate === undefined) alert.activeAt = value * 1000;
    else if (all.alertstate === 'first') alert.firstAt = value * 1000;
    else alert.state = all.alertstate === 'firing' ? 'firing' : (alert.state ?? 'pending');
  }
  const isIgnored = globMatcher(rules.ignore);
  return [...alerts.values()].filter(({ name }) => !isIgnored(name));
}

/** By its name, since it may be gone. */
function isPodOf({ metadata: { name } }: KubeObject, pod: string): boolean {
  const GENERATED = '[b-df-hj-np-tv-z2-9]';
  return (
    pod.startsWith(name) &&
    new RegExp(`^-(\\d+|(${GENERATED}{5,10}-|\\d+-)?${GENERATED}{5})$`).test(pod.slice(name.length))
  );
}

/** `another-app`: only by a service's or an app's name, which need not be a workload's. */
type About = 'them' | 'their-old-pod' | 'another' | 'another-app' | 'namespace';

function about({ labels }: Alert, readers: Reader[], rules: AlertRules): About {
  const valuesOf = (names: string[]): string[] =>
    names.flatMap((name) => labels[`exported_${name}`] ?? labels[name] ?? []);
  const objects = readers.flatMap(({ object, runner }) => (runner ? [object, runner] : object));
  // Before the Pod, which on a series of kube-state-metrics may be that exporter's own.
  const [workloads, pod] = [valuesOf(WORKLOAD_LABELS), labels[rules.labels.pod]];
  if (workloads.length > 0)
    return objects.some(({ metadata }) => workloads.includes(metadata.name)) ? 'them' : 'another';
  if (pod !== undefined) {
    if (readers.some(({ replicas }) => replicas?.updated.some(({ name }) => name === pod))) return 'them';
    return objects.some((object) => isPodOf(object, pod)) ? 'their-old-pod' : 'another';
  }
  const apps = valuesOf(APP_LABELS);
  const isNamed = ({ metadata }: KubeObject): boolean =>
    apps.some((app) => app.includes(metadata.name) || Object.values(metadata.labels ?? {}).includes(app));
  return apps.length === 0 ? 'namespace' : objects.some(isNamed) ? 'them' : 'another-app';
}

export interface AlertTrial {
  observed: ObservedStaged;
  rules: AlertRules;
  /** What the record holds of alerts, also from the runs that failed before this one. */
  known: CheckResult[];
}

/** The alerts of targets that do not have the change. */
function amongUnchanged(alerts: Alert[], unchanged: string[], { observed, rules }: AlertTrial): Alert[] {
  const { targets, staging } = observed;
  const namespaces = new Set(unchanged);
  const readers = targets
    .filter(({ name }) => name.includes('/') && !staging.admitted.has(name) && !staging.superseded.has(name))
    .flatMap((target) => target.readers);
  const isTheirs = (alert: Alert): boolean =>
    alert.namespace === observed.source.metadata.namespace &&
    ['them', 'their-old-pod'].includes(about(alert, readers, rules));
  return alerts.filter((alert) => alert.state && (namespaces.has(alert.namespace) || isTheirs(alert)));
}

function readSubject(
  { target, readers, changedAt }: Subject,
  alerts: Alert[],
  elsewhere: Alert[],
  trial: AlertTrial,
): Reading[] {
  const { observed, rules, known } = trial;
  // An alert's time is cut to whole seconds.
  const isNew = (at: number | undefined): boolean => at !== undefined && at + 999 >= changedAt;
  const related = alerts
    .map((alert) => ({ ...alert, is: about(alert, readers, rules) }))
    .filter(({ is }) => is !== 'another' || !target.name.includes('/'));
  const old = new Set(related.flatMap(({ id, firstAt, activeAt }) => (isNew(firstAt ?? activeAt) ? [] : id)));
  return related.flatMap(({ id, name, state, activeAt, is }): Reading[] => {
    const results = known.filter((one) => one.id === id && one.target === target.name);
    const before = results.find(({ run }) => run === observed.staging.spec.run);
    if (!state || is === 'their-old-pod' || (results.length === 0 && old.has(id))) return [];
    const words = (since: number): string =>
      `the alert ${name.slice(0, 100)} is ${state} (since ${timestamp(since)})`;
    const reading = { id, target: target.name, since: activeAt };
    const isShared = elsewhere.some(
      (other) =>
        other.name === name &&
        Math.abs((other.activeAt ?? 0) - (activeAt ?? 0)) < TOGETHER_MS &&
        isNew((other.activeAt ?? 0) + SKEW_MS),
    );
    const excuse =
      (before?.state === 'excused' ? before.doubt : undefined) ??
      (isShared ? 'it is new in unchanged targets too' : undefined) ??
      ((before ?? isNew(activeAt)) ? undefined : 'it began under an earlier change');
    if (excuse)
      return [
        {
          ...reading,
          state: 'excused',
          doubt: excuse,
          describe: (since) => `${words(since)}, but ${excuse}`,
        },
      ];
    const doubt = is.startsWith('another') ? 'it is about something else in that namespace' : undefined;
    return [{ ...reading, state: state === 'firing' ? 'breached' : 'pending', doubt, describe: words }];
  });
}

/** A target that has no workload on the candidate has changed nothing that could set an alert off. */
export function readAlerts(
  { series, unchanged }: AlertSeries,
  subjects: Subject[],
  trial: AlertTrial,
): Reading[] {
  const alerts = alertsIn(series, trial.rules);
  const elsewhere = amongUnchanged(alerts, unchanged, trial);
  const byNamespace = new Map<string, Alert[]>();
  for (const alert of alerts)
    byNamespace.set(alert.namespace, [...(byNamespace.get(alert.namespace) ?? []), alert]);
  const readings = subjects
    .filter(({ readers }) => readers.length > 0)
    .flatMap((subject) =>
      readSubject(subject, byNamespace.get(subject.target.namespace.metadata.name) ?? [], elsewhere, trial),
    );
  return readings.length > 0 ? readings : [{ state: 'passed', describe: () => 'no new alert' }];
}
