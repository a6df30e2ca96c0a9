import { isDeepStrictEqual } from 'node:util';
import { type ResourceId, sameResource } from '../kube/objects/key.ts';
import { groupOf, type KubeObject } from '../kube/objects/kube-object.ts';
import {
  type ApiResource,
  ARGO_ROLLOUTS,
  CONTROLLER_REVISIONS,
  CRON_JOBS,
  DAEMON_SETS,
  DEPLOYMENTS,
  INGRESSES,
  JOBS,
  type KindId,
  PODS,
  REPLICA_SETS,
  REPLICATION_CONTROLLERS,
  SERVICE_ACCOUNTS,
  STATEFUL_SETS,
} from '../kube/objects/resources.ts';
import { type Path, valueAt } from '../kube/values/fields.ts';
import { type Health, healthOfReplicas, type Replicas, type ReplicasRule, type Running } from './health.ts';
import {
  argoRolloutReplicas,
  cronJobReplicas,
  daemonSetReplicas,
  deploymentReplicas,
  jobReplicas,
  knativeServiceReplicas,
  podReplicas,
  replicaSetReplicas,
  statefulSetReplicas,
} from './replicas.ts';

/** One kind of object that has a pod template. Everything else about workload kinds is derived from `KINDS`. */
export interface Kind {
  resource: ApiResource;
  /** kubectl's. */
  shortName?: string;
  /** Where it has a pod's `metadata` and `spec`. */
  template: Path;
  /**
   * `rolling`: `bind` patches it. `fixed`: its template cannot change, so only `admit` binds it, as it is created.
   * `revision`: never patched, but the versions that it names are in use.
   */
  binding: 'rolling' | 'fixed' | 'revision';
  replicas: ReplicasRule;
  /** A time that restarts its pods, for one that takes its template from another object. */
  restartField?: Path;
  /** Whether the shipped role of `deploy` may write it. */
  deployable?: boolean;
}

const template = ['spec', 'template'];

export const KINDS: readonly Kind[] = [
  {
    resource: DEPLOYMENTS,
    replicas: deploymentReplicas,
    shortName: 'deploy',
    template,
    binding: 'rolling',
    deployable: true,
  },
  {
    resource: STATEFUL_SETS,
    replicas: statefulSetReplicas,
    shortName: 'sts',
    template,
    binding: 'rolling',
    deployable: true,
  },
  {
    resource: DAEMON_SETS,
    replicas: daemonSetReplicas,
    shortName: 'ds',
    template,
    binding: 'rolling',
    deployable: true,
  },
  {
    resource: CRON_JOBS,
    replicas: cronJobReplicas,
    shortName: 'cj',
    template: ['spec', 'jobTemplate', ...template],
    binding: 'rolling',
    deployable: true,
  },
  {
    resource: ARGO_ROLLOUTS,
    restartField: ['spec', 'restartAt'],
    replicas: argoRolloutReplicas,
    shortName: 'ro',
    template,
    binding: 'rolling',
  },
  { resource: REPLICA_SETS, replicas: replicaSetReplicas, template, binding: 'revision' },
  { resource: REPLICATION_CONTROLLERS, replicas: replicaSetReplicas, template, binding: 'revision' },
  { resource: JOBS, replicas: jobReplicas, template, binding: 'fixed', deployable: true },
  { resource: PODS, replicas: podReplicas, template: [], binding: 'fixed' },
];

const resourcesWith = (binding: Kind['binding']): ApiResource[] =>
  KINDS.filter((kind) => kind.binding === binding).map(({ resource }) => resource);

export const WORKLOADS = resourcesWith('rolling');
export const FIXED_WORKLOADS = resourcesWith('fixed');
/** Kinds that we never patch, but that run or can bring back an earlier template. */
export const OTHER_USERS = [...resourcesWith('revision'), CONTROLLER_REVISIONS, ...FIXED_WORKLOADS];

/** Whatever its API version. Old manifests have the kinds of `apps` in the group `extensions`. */
export function kindOf(object: KindId): Kind | undefined {
  const group = groupOf(object.apiVersion).replace(/^extensions$/, 'apps');
  return KINDS.find(({ resource }) => resource.kind === object.kind && resource.group === group);
}

/** The empty path for a Pod. */
export function podTemplatePath(object: KindId): Path | undefined {
  return kindOf(object)?.template;
}

/** `bind` patches one only if it is among the `referrers`. */
const KNATIVE_SERVICES: ResourceId = { group: 'serving.knative.dev', resource: 'services' };

/** Every kind that `bind` patches, and that has pods. */
export function workloadResources({ referrers }: { referrers: ResourceId[] }): ResourceId[] {
  return [...WORKLOADS, ...referrers.filter((resource) => sameResource(resource, KNATIVE_SERVICES))];
}

/** Undefined for an object that has no pods. Read it before what is running. */
export function replicasOf(object: KubeObject, running: Running): Replicas | undefined {
  const isKnative = object.kind === 'Service' && groupOf(object.apiVersion) === KNATIVE_SERVICES.group;
  return (isKnative ? knativeServiceReplicas : kindOf(object)?.replicas)?.(object, running);
}

export function healthOf(object: KubeObject, running: Running): Health | undefined {
  const replicas = replicasOf(object, running);
  return replicas && healthOfReplicas(replicas, running.now);
}

export function sameTemplate(one: KubeObject, other: KubeObject): boolean {
  const path = podTemplatePath(one);
  return !path || isDeepStrictEqual(valueAt(one, path), valueAt(other, path));
}

/** Every kind that `bind` patches. */
export function referrerResources(settings: { referrers: ResourceId[] }): ResourceId[] {
  const all = [...WORKLOADS, INGRESSES, SERVICE_ACCOUNTS, ...settings.referrers];
  return all.filter((resource, index) => all.findIndex((other) => sameResource(resource, other)) === index);
}

/** The same, for grants. */
export const REFERRERS = [...referrerResources({ referrers: [] }), '$referrers'];
/** What is listed to find the names in use, for grants. */
export const USERS_OF_VERSIONS = [...REFERRERS, ...OTHER_USERS];
