import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import { historyOn, type HistoryEntry } from '../../../shared/kube/objects/history.ts';
import { keyOf, type Key } from '../../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { annotation, APP, label } from '../../../shared/kube/objects/metadata.ts';
import { CONFIG_MAPS, SECRETS } from '../../../shared/kube/objects/resources.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { readFamily } from '../../../shared/sources/versions/observe.ts';
import { ownedBy } from '../../../shared/workloads/health.ts';
import { healthOf } from '../../../shared/workloads/kinds.ts';
import { readBinding, readStamp, ROLLED_AT } from '../../../shared/workloads/marks.ts';
import { readRunning } from '../../../shared/workloads/running.ts';
import { requireObject, type ObjectArgument } from '../object-argument.ts';
import { asAtSource, behindCopy, type Original } from './sources.ts';
import { actionsAbout, type Timeline } from './timeline.ts';

/** `configmap/web-conf` as a key; undefined for an image. */
export function keyOfSource(id: string | undefined, namespace: string | undefined): Key | undefined {
  const [type, name = ''] = id?.split(/\/(.*)/) ?? [];
  const resource = [CONFIG_MAPS, SECRETS].find(({ kind }) => kind.toLowerCase() === type);
  return resource && keyOf(resource, { namespace, name });
}

/** `kubectl rollout undo` puts an earlier history back. The ReplicaSets still have the later one. The oldest first. */
function mergedHistory(workload: KubeObject, replicaSets: KubeObject[]): HistoryEntry[] {
  const records = [workload, ...ownedBy(workload, replicaSets)].flatMap(historyOn);
  const distinct = [...new Map(records.map((one) => [[one.at, one.source, one.n].join(), one])).values()];
  distinct.sort((one, other) => one.at.localeCompare(other.at) || one.n - other.n);
  // After an undo, numbers are given again.
  let last: { was: string; n: number } | undefined;
  return distinct.map((record) => {
    const was = `${record.at} ${record.n}`;
    last = { was, n: last?.was === was ? last.n : Math.max(record.n, (last?.n ?? 0) + 1) };
    return { ...record, n: last.n };
  });
}

/** Stored format 1 has only what a workload is bound to, and when it last rolled. */
function lastBinding(workload: KubeObject): HistoryEntry[] {
  const at = annotation(workload, ROLLED_AT) ?? workload.metadata.creationTimestamp ?? '';
  return Object.entries(readStamp(workload)).map(([source, to]) => ({
    n: 1,
    at: timestamp(Date.parse(at) || 0),
    source,
    to,
  }));
}

export async function workloadTimeline(context: Context, target: ObjectArgument): Promise<Timeline> {
  const workload = await requireObject(context, target);
  const { namespace } = target.key;
  const running = await readRunning(context.cluster, namespace).catch(unlessForbidden);
  const recorded = mergedHistory(workload, running?.replicaSets ?? []);
  const records = recorded.length > 0 ? recorded : lastBinding(workload);
  const health = running && healthOf(workload, running);
  const outcomeOf = ({ source = '', to, cause }: HistoryEntry, index: number): string => {
    const next = records.slice(index + 1).find((one) => one.source === source);
    const wasUndone = next
      ? next.from !== undefined && next.from !== to
      : readBinding(workload, source).rolledBack;
    if (wasUndone && cause !== 'restart') return 'undone';
    if (next) return next.cause === 'rollback' ? 'rolled back' : 'superseded';
    return health ? `${health.state === 'failed' ? 'failing' : 'current'}: ${health.message}` : 'current';
  };
  const originals = new Map<string | undefined, (version: string) => Original>();
  for (const source of new Set(records.map((record) => record.source))) {
    const key = keyOfSource(source, namespace);
    const family = key && (await readFamily(context, key).catch(unlessForbidden));
    if (family) originals.set(source, await behindCopy(context, family));
  }
  const changes = records.map((record, index) => {
    const { n: number, source, to = '', ...rest } = record;
    const change = { number, source, ...rest, to: record.to, outcome: outcomeOf(record, index) };
    return asAtSource(change, originals.get(source)?.(to) ?? { name: to });
  });
  const app = label(workload, APP);
  const why = app
    ? `The app ${app} deploys it: kube-ripple history app/${app}`
    : 'kube-ripple has never rolled it.';
  return { changes, actions: actionsAbout(workload), notes: changes.length > 0 ? [] : [why] };
}
