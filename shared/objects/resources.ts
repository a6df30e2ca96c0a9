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

function define(apiVersion: string, kind: string, resource: string, namespaced = true): ApiResource {
  const defined = { group: groupOf(apiVersion), resource, apiVersion, kind, namespaced };
  known.push(defined);
  return defined;
}

export const CONFIG_MAPS = define('v1', 'ConfigMap', 'configmaps');
export const SECRETS = define('v1', 'Secret', 'secrets');
export const NAMESPACES = define('v1', 'Namespace', 'namespaces', false);
export const EVENTS = define('v1', 'Event', 'events');
export const PODS = define('v1', 'Pod', 'pods');
export const SERVICES = define('v1', 'Service', 'services');
export const SERVICE_ACCOUNTS = define('v1', 'ServiceAccount', 'serviceaccounts');
export const REPLICATION_CONTROLLERS = define('v1', 'ReplicationController', 'replicationcontrollers');
export const DEPLOYMENTS = define('apps/v1', 'Deployment', 'deployments');
export const STATEFUL_SETS = define('apps/v1', 'StatefulSet', 'statefulsets');
export const DAEMON_SETS = define('apps/v1', 'DaemonSet', 'daemonsets');
export const REPLICA_SETS = define('apps/v1', 'ReplicaSet', 'replicasets');
export const CONTROLLER_REVISIONS = define('apps/v1', 'ControllerRevision', 'controllerrevisions');
export const JOBS = define('batch/v1', 'Job', 'jobs');
export const CRON_JOBS = define('batch/v1', 'CronJob', 'cronjobs');
export const INGRESSES = define('networking.k8s.io/v1', 'Ingress', 'ingresses');
export const LEASES = define('coordination.k8s.io/v1', 'Lease', 'leases');
export const ROLLOUTS = define('argoproj.io/v1alpha1', 'Rollout', 'rollouts');
export const ARTIFACTS = define('kube-ripple.dev/v1', 'Artifact', 'artifacts');
export const REPLICATED_CONFIG_MAPS = define(
  'repl.k8s.isenberg.us/v1',
  'ReplicatedConfigMap',
  'replicatedconfigmaps',
  false,
);
export const CRDS = define(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  false,
);
export const MUTATING_WEBHOOKS = define(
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
