import type { ResourceId } from './key.ts';
import { groupOf } from './kube-object.ts';

/** What it takes to build a URL for a kind of object. */
export interface ApiResource extends ResourceId {
  apiVersion: string;
  kind: string;
  namespaced: boolean;
}

/** A kind of object as manifests and ownerReferences name it. */
export interface KindId {
  apiVersion: string;
  kind: string;
}

const known: ApiResource[] = [];

export function defineResource(
  apiVersion: string,
  kind: string,
  resource: string,
  namespaced = true,
): ApiResource {
  const defined = { group: groupOf(apiVersion), resource, apiVersion, kind, namespaced };
  known.push(defined);
  return defined;
}

export const CONFIG_MAPS = defineResource('v1', 'ConfigMap', 'configmaps');
export const SECRETS = defineResource('v1', 'Secret', 'secrets');
export const NAMESPACES = defineResource('v1', 'Namespace', 'namespaces', false);
export const NODES = defineResource('v1', 'Node', 'nodes', false);
export const EVENTS = defineResource('v1', 'Event', 'events');
export const PODS = defineResource('v1', 'Pod', 'pods');
export const SERVICES = defineResource('v1', 'Service', 'services');
export const SERVICE_ACCOUNTS = defineResource('v1', 'ServiceAccount', 'serviceaccounts');
export const REPLICATION_CONTROLLERS = defineResource(
  'v1',
  'ReplicationController',
  'replicationcontrollers',
);
export const DEPLOYMENTS = defineResource('apps/v1', 'Deployment', 'deployments');
export const STATEFUL_SETS = defineResource('apps/v1', 'StatefulSet', 'statefulsets');
export const DAEMON_SETS = defineResource('apps/v1', 'DaemonSet', 'daemonsets');
export const REPLICA_SETS = defineResource('apps/v1', 'ReplicaSet', 'replicasets');
export const CONTROLLER_REVISIONS = defineResource('apps/v1', 'ControllerRevision', 'controllerrevisions');
export const JOBS = defineResource('batch/v1', 'Job', 'jobs');
export const CRON_JOBS = defineResource('batch/v1', 'CronJob', 'cronjobs');
export const INGRESSES = defineResource('networking.k8s.io/v1', 'Ingress', 'ingresses');
export const LEASES = defineResource('coordination.k8s.io/v1', 'Lease', 'leases');
export const ARGO_ROLLOUTS = defineResource('argoproj.io/v1alpha1', 'Rollout', 'rollouts');
export const ARTIFACTS = defineResource('kube-ripple.dev/v1', 'Artifact', 'artifacts');
export const STAGED_ROLLOUTS = defineResource('kube-ripple.dev/v1', 'StagedRollout', 'stagedrollouts');
export const ROLLOUT_POLICIES = defineResource(
  'kube-ripple.dev/v1',
  'RolloutPolicy',
  'rolloutpolicies',
  false,
);
export const REPLICATED_CONFIG_MAPS = defineResource(
  'repl.k8s.isenberg.us/v1',
  'ReplicatedConfigMap',
  'replicatedconfigmaps',
  false,
);
export const CRDS = defineResource(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  false,
);
export const MUTATING_WEBHOOKS = defineResource(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
  false,
);

export function identifies(id: ResourceId | KindId, resource: ApiResource): boolean {
  return 'resource' in id
    ? id.group === resource.group && id.resource === resource.resource
    : id.apiVersion === resource.apiVersion && id.kind === resource.kind;
}

/** These need no discovery request, which a cold function would pay for on every start. */
export function knownResource(id: ResourceId | KindId): ApiResource | undefined {
  return known.find((resource) => identifies(id, resource));
}

/** The kinds that hold config, given whether we may read Secrets. */
export function configResources(settings: { secrets: boolean }): ApiResource[] {
  return settings.secrets ? [CONFIG_MAPS, SECRETS] : [CONFIG_MAPS];
}

export function configKind(resource: ResourceId): string {
  return (identifies(resource, SECRETS) ? SECRETS : CONFIG_MAPS).kind;
}
