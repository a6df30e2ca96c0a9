import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { digest } from '../../kube/values/digest.ts';
import { globMatcher } from '../../kube/values/globs.ts';
import { earliest } from '../../runtime/plan.ts';
import type { CheckResult } from '../../sources/stages/spec.ts';
import { isWorkloadTarget } from '../../sources/stages/staging.ts';
import type { ObservedStaged } from '../observation.ts';
import { placeOf, type Reader } from '../targets/target.ts';
import type { AlertSeries, Series } from './answers.ts';
import { anyOf } from './query-plan.ts';
import type { Reading } from './reading.ts';
import type { AlertRules } from './schema.ts';
import type { Subject } from './subjects-plan.ts';

// Which alerts are the change's doing.

/** An alert that was active within this time before the change is not new, whatever its own time says. */
const MEMORY_MS = 3_600_000;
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

/** In one request: each active alert, when it became so, when each first did, and which were active as the batch began. */
export function alertsQuery(
  { labels }: AlertRules,
  subjects: Subject[],
  unchanged: string[],
  now: number,
): string {
  const namespaces = [...subjects.map(({ target }) => placeOf(target)), ...unchanged].map((name) =>
    name.slice(name.indexOf('/') + 1),
  );
  const matchers = `{${labels.namespace}=~"${anyOf(namespaces)}",severity!~"(?i)info|none",alertname!~"${OF_ANY_ROLLOUT}"}`;
  const secondsSince = (some: Subject[]): number =>
    Math.ceil((now + 1 - (earliest(some.map(({ changedAt }) => changedAt)) ?? now)) / 1000);
  const marked = (state: string, query: string): string =>
    `label_replace(${query}, "alertstate", "${state}", "", "")`;
  const beforeBatch = `offset ${secondsSince(subjects.filter(({ isPast }) => !isPast))}s`;
  const memory = MEMORY_MS / 1000;
  return [
    `ALERTS${matchers}`,
    `ALERTS_FOR_STATE${matchers}`,
    marked('first', `min_over_time(ALERTS_FOR_STATE${matchers}[${secondsSince(subjects) + memory}s])`),
    marked('at-change', `min_over_time(ALERTS_FOR_STATE${matchers}[${SKEW_MS / 1000}s] ${beforeBatch})`),
    marked(
      'before',
      `max without (alertstate) (max_over_time(ALERTS${matchers}[${memory}s] ${beforeBatch}))`,
    ),
  ].join(' or ');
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
  wasActiveAtChange?: boolean;
  wasSeenBefore?: boolean;
}

/** vmalert keeps no time for a rule without `for`. If such an alert was not there before the batch, it is new. */
function withStart(alert: Alert, now: number): Alert {
  return alert.state && !alert.wasSeenBefore ? { ...alert, activeAt: alert.activeAt ?? now } : alert;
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
    else if (all.alertstate === 'at-change') alert.wasActiveAtChange = true;
    else if (all.alertstate === 'before') alert.wasSeenBefore = true;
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
    .filter(
      ({ name }) => isWorkloadTarget(name) && !staging.admitted.has(name) && !staging.superseded.has(name),
    )
    .flatMap((target) => target.readers);
  const isTheirs = (alert: Alert): boolean =>
    alert.namespace === observed.source.metadata.namespace &&
    ['them', 'their-old-pod'].includes(about(alert, readers, rules));
  return alerts.filter((alert) => alert.state && (namespaces.has(alert.namespace) || isTheirs(alert)));
}

/** An alert that may be a subject's doing. */
interface Suspect extends Alert {
  subject: Subject;
  is: About;
  /** What the record has of it from this run. */
  before?: CheckResult;
  /** It has come and gone before the change. */
  recurs?: boolean;
}

/** An alert's time is cut to whole seconds. */
const isAfter = (at: number | undefined, time: number): boolean => at !== undefined && at + 999 >= time;

function suspectsOf(subject: Subject, alerts: Alert[], { observed, rules, known }: AlertTrial): Suspect[] {
  const { target, readers, changedAt } = subject;
  const related = alerts
    .map((alert) => ({ ...alert, subject, is: about(alert, readers, rules) }))
    .filter(({ is }) => is !== 'another' || !isWorkloadTarget(target.name));
  const old = new Set(
    related.flatMap(({ id, firstAt, activeAt }) => (isAfter(firstAt ?? activeAt, changedAt) ? [] : id)),
  );
  const lasting = new Set(
    related.flatMap(({ id, activeAt, wasActiveAtChange }) =>
      wasActiveAtChange || (activeAt !== undefined && !isAfter(activeAt, changedAt)) ? id : [],
    ),
  );
  const { run, progress } = observed.staging.spec;
  return related.flatMap((alert) => {
    const results = known.filter((one) => one.id === alert.id && one.target === target.name);
    if (!alert.state || alert.is === 'their-old-pod') return [];
    if (results.length > 0 || !old.has(alert.id))
      return { ...alert, before: results.find((one) => one.run === run) };
    // Noise would hold a large batch for ever, so only the first targets wait for it to clear.
    const isUnproven = progress?.testedStage === undefined;
    // One that only the old Pods had before has moved with them.
    const hasComeBack =
      alert.activeAt !== undefined && !isAfter(alert.firstAt, changedAt) && !lasting.has(alert.id);
    return isUnproven && hasComeBack ? { ...alert, recurs: true } : [];
  });
}

/** Why the change is not to blame for it. An excuse lasts, since an outage does not end everywhere at once. */
function excuseFor(suspect: Suspect, suspects: Suspect[], elsewhere: Alert[]): string | undefined {
  const {
    name,
    activeAt = 0,
    before,
    subject: { changedAt },
  } = suspect;
  const beganWithin = (ms: number, other: Alert): boolean =>
    other.name === name && Math.abs((other.activeAt ?? 0) - activeAt) < ms;
  if (before?.state === 'excused') return before.doubt;
  if (suspect.recurs) return 'it came and went before the change too';
  if (
    elsewhere.some((other) => beganWithin(TOGETHER_MS, other) && isAfter(other.activeAt, changedAt - SKEW_MS))
  )
    return 'it is new in unchanged targets too';
  // In the last batch no target is unchanged.
  if (
    suspects.some(
      (other) => beganWithin(SKEW_MS, other) && Math.abs(other.subject.changedAt - changedAt) > 2 * SKEW_MS,
    )
  )
    return 'it began at once in targets that got the change at different times';
  return (before ?? isAfter(activeAt, changedAt)) ? undefined : 'it began under an earlier change';
}

/** A target that has no workload on the candidate has changed nothing that could set an alert off. */
export function readAlerts(
  { series, unchanged, gap }: AlertSeries,
  subjects: Subject[],
  trial: AlertTrial,
): Reading[] {
  const alerts = alertsIn(series, trial.rules).map((alert) => withStart(alert, trial.observed.now));
  const elsewhere = amongUnchanged(alerts, unchanged, trial);
  const byNamespace = new Map<string, Alert[]>();
  for (const alert of alerts)
    byNamespace.set(alert.namespace, [...(byNamespace.get(alert.namespace) ?? []), alert]);
  const suspects = subjects
    .filter(({ readers }) => readers.length > 0)
    .flatMap((subject) => suspectsOf(subject, byNamespace.get(placeOf(subject.target)) ?? [], trial));
  const unknown: Reading[] = gap
    ? [{ state: 'unknown', describe: () => `the alerts are not known: ${gap}` }]
    : [];
  if (suspects.length === 0 && !gap) return [{ state: 'passed', describe: () => 'no new alert' }];
  const readings = suspects.map((suspect): Reading => {
    const { id, name, state = '', activeAt, is, subject } = suspect;
    const words = (since: number): string =>
      `the alert ${name.slice(0, 100)} is ${state} (since ${timestamp(since)})`;
    const reading = { id, target: subject.target.name, since: activeAt };
    const excuse = excuseFor(suspect, suspects, elsewhere);
    if (excuse)
      return {
        ...reading,
        state: 'excused',
        doubt: excuse,
        describe: (since) => `${words(since)}, but ${excuse}`,
      };
    const doubt = is.startsWith('another') ? 'it is about something else in that namespace' : undefined;
    return { ...reading, state: state === 'firing' ? 'breached' : 'pending', doubt, describe: words };
  });
  return [...readings, ...unknown];
}
