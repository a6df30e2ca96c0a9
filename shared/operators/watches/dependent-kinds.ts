import { groupOf } from '../../kube/objects/kube-object.ts';
import * as known from '../../kube/objects/resources.ts';
import type { ApiResource, KindId } from '../../kube/objects/resources.ts';
import { kindIdOf, type Watch } from './watches.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';

function builtIn(apiVersion: string, kind: string, resource: string, namespaced = true): ApiResource {
  return { group: groupOf(apiVersion), resource, apiVersion, kind, namespaced };
}

/** The kinds that stand between an owner and its Pods. */
const CONTROLLERS = [
  known.DEPLOYMENTS,
  known.STATEFUL_SETS,
  known.DAEMON_SETS,
  known.REPLICA_SETS,
  known.JOBS,
  known.CRON_JOBS,
];

/** What operators commonly make. A watch's `dependents` adds to it and its `blacklist` takes from it. */
export const DEFAULT_DEPENDENTS: readonly ApiResource[] = [
  ...CONTROLLERS,
  known.PODS,
  known.SERVICES,
  known.CONFIG_MAPS,
  known.SECRETS,
  known.SERVICE_ACCOUNTS,
  known.INGRESSES,
  builtIn('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims'),
  builtIn('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies'),
  builtIn('autoscaling/v2', 'HorizontalPodAutoscaler', 'horizontalpodautoscalers'),
  builtIn('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets'),
  builtIn(RBAC, 'Role', 'roles'),
  builtIn(RBAC, 'RoleBinding', 'rolebindings'),
  builtIn(RBAC, 'ClusterRole', 'clusterroles', false),
  builtIn(RBAC, 'ClusterRoleBinding', 'clusterrolebindings', false),
  known.NAMESPACES,
];

/** `AppService.app.example.com`, or `Service`: a kind in any version, as the operator SDK writes it. */
export function groupKind({ apiVersion, kind }: KindId): string {
  return groupOf(apiVersion) ? `${kind}.${groupOf(apiVersion)}` : kind;
}

export function distinctKinds(kinds: KindId[]): KindId[] {
  return kinds.filter(
    (kind, index) => kinds.findIndex((one) => groupKind(one) === groupKind(kind)) === index,
  );
}

/** The kinds whose changes wake the owners of this watch. */
export function dependentKinds(watch: Watch, settings: { secrets: boolean }): KindId[] {
  if (!watch.watchDependentResources) return [];
  const barred = [...watch.blacklist.map(kindIdOf), ...(settings.secrets ? [] : [known.SECRETS])];
  return distinctKinds([...DEFAULT_DEPENDENTS, ...watch.dependents.map(kindIdOf)]).filter(
    ({ apiVersion, kind }) => !barred.some((one) => one.apiVersion === apiVersion && one.kind === kind),
  );
}

/** The kinds that a chain of owners is followed through. We may have no right to read any other. */
export function chainKinds(watches: Watch[], settings: { secrets: boolean }): KindId[] {
  const owners = watches.map(({ apiVersion, kind }) => ({ apiVersion, kind }));
  const dependents = watches.flatMap((watch) => dependentKinds(watch, settings));
  return distinctKinds([...owners, ...CONTROLLERS, ...dependents]);
}

/** Those of the kinds that a playbook has made of which its watch says nothing. Events are never worth a wake. */
export function unnamedKinds(watch: Watch, made: KindId[]): KindId[] {
  const named = [
    ...DEFAULT_DEPENDENTS,
    known.EVENTS,
    { apiVersion: 'events.k8s.io/v1', kind: 'Event' },
    ...[...watch.dependents, ...watch.blacklist].map(kindIdOf),
  ].map(groupKind);
  return watch.watchDependentResources ? made.filter((kind) => !named.includes(groupKind(kind))) : [];
}
