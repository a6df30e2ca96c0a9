import { conditionsOf } from '../../kube/objects/conditions.ts';
import { groupOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { listAt, numberAt, stringAt } from '../../kube/values/fields.ts';
import { isObserved, isReady, ownedBy, type Running } from '../../workloads/health.ts';
import { healthOf } from '../../workloads/kinds.ts';
import { conditionOf } from '../../workloads/pods.ts';
import { matchesAny } from '../../workloads/references/template-rules.ts';
import { DISABLE_WAIT, IGNORE_PODS, minimumAvailable } from '../input/annotations.ts';
import { kindName } from '../input/manifest.ts';
import type { WaitRule } from '../kapp/config.ts';

/** Where one object of a deploy stands. `unblocking`: not ready yet, but what waits for it may go ahead. */
export interface Readiness {
  state: 'ready' | 'waiting' | 'unblocking' | 'failed';
  message: string;
}

const ready = (message: string): Readiness => ({ state: 'ready', message });
const waiting = (message: string): Readiness => ({ state: 'waiting', message });

function builtIn(apiGroup: string, kind: string, success: string, failure?: string): WaitRule {
  const matcher = { status: 'True', unblockChanges: false, supportsObservedGeneration: false };
  return {
    resourceMatchers: [{ apiGroupKindMatcher: { apiGroup, kind } }],
    supportsObservedGeneration: failure !== undefined,
    conditionMatchers: [success, failure ?? []]
      .flat()
      .map((type) => ({ ...matcher, type, success: type === success, failure: type === failure })),
  };
}

const CRD_RULE = builtIn('apiextensions.k8s.io', 'CustomResourceDefinition', 'Established');
const NAMES_CLASH = { type: 'NamesAccepted', status: 'False', success: false, failure: true };

const BUILT_IN_RULES = [
  {
    ...CRD_RULE,
    conditionMatchers: CRD_RULE.conditionMatchers.flatMap((one) => [one, { ...one, ...NAMES_CLASH }]),
  },
  builtIn('apiregistration.k8s.io', 'APIService', 'Available'),
  builtIn('kappctrl.k14s.io', 'App', 'ReconcileSucceeded', 'ReconcileFailed'),
  builtIn('packaging.carvel.dev', 'PackageInstall', 'ReconcileSucceeded', 'ReconcileFailed'),
  builtIn('packaging.carvel.dev', 'PackageRepository', 'ReconcileSucceeded', 'ReconcileFailed'),
];

/** A condition's own message is left out: it may quote config. */
function byConditions(object: KubeObject, rule: WaitRule): Readiness {
  const unseen = waiting('its controller has not seen its last change');
  if (rule.supportsObservedGeneration && !isObserved(object)) return unseen;
  const met = rule.conditionMatchers.flatMap((matcher) =>
    conditionsOf(object)
      .filter(({ type, status }) => type === matcher.type && status === matcher.status)
      .map(({ type, status, reason, observedGeneration }) => ({
        ...matcher,
        stale: matcher.supportsObservedGeneration && observedGeneration !== object.metadata.generation,
        message: `its condition ${type} is ${status}${reason ? ` (${reason})` : ''}`,
      })),
  );
  const current = met.filter(({ stale }) => !stale);
  const failure = current.find((one) => one.failure);
  if (failure) return { state: 'failed', message: failure.message };
  const success = current.find((one) => one.success);
  if (success) return ready(success.message);
  if (current.length < met.length) return unseen;
  const unblocking = current.find((one) => one.unblockChanges);
  if (unblocking) return { state: 'unblocking', message: unblocking.message };
  const wanted = rule.conditionMatchers.flatMap((one) => (one.success ? `${one.type}=${one.status}` : []));
  return waiting(`it has no condition ${wanted.join(' or ') || 'that counts as success'}`);
}

function hasEnoughPods(object: KubeObject, { pods, replicaSets }: Running): Readiness | undefined {
  const minimum = object.kind === 'Deployment' ? minimumAvailable(object) : undefined;
  if (!minimum || !isObserved(object)) return undefined;
  const revisionOf = (one: KubeObject): unknown => annotation(one, 'deployment.kubernetes.io/revision');
  const newest = ownedBy(object, replicaSets).find((one) => revisionOf(one) === revisionOf(object));
  const count = newest ? ownedBy(newest, pods).filter(isReady).length : 0;
  return count >= minimum ? ready(`at least ${minimum} of its new pods are ready`) : undefined;
}

/** So that a crash loop counts as "not ready yet". */
function withoutContainerStates(running: Running): Running {
  const pods = running.pods.map((pod) => ({ ...pod, status: { conditions: conditionsOf(pod) } }));
  return { ...running, pods };
}

function hasRolled(object: KubeObject): boolean {
  const wanted = numberAt(object, ['spec', 'replicas']) ?? 1;
  return (
    isObserved(object) &&
    ['replicas', 'updatedReplicas', 'availableReplicas'].every(
      (field) => numberAt(object, ['status', field]) === wanted,
    )
  );
}

/** How long a custom resource's controller gets to say anything at all. It may have none. */
const FIRST_WORD_MS = 5000;

const isCustomGroup = (group: string): boolean => group.includes('.') && !/(^|\.)k8s\.io$/.test(group);

/** By the conventions that kstatus, and so Helm and Flux, go by. */
function byConvention(object: KubeObject, now: number): Readiness {
  const { apiVersion, metadata, status } = object;
  const condition = conditionOf(object, 'Ready');
  const observedGeneration = numberAt(condition, ['observedGeneration']) ?? metadata.generation;
  const isCustom = isCustomGroup(groupOf(apiVersion));
  const isStale =
    observedGeneration !== metadata.generation ||
    (numberAt(status, ['observedGeneration']) !== undefined && !isObserved(object));
  if (isCustom && isStale) return waiting('its controller has not seen its last change');
  if (conditionOf(object, 'Stalled')?.status === 'True')
    return { state: 'failed', message: 'its condition Stalled is True' };
  if (condition)
    return (condition.status === 'True' ? ready : waiting)(
      `its condition Ready is ${condition.status}${condition.reason ? ` (${condition.reason})` : ''}`,
    );
  const isNew = now < Date.parse(metadata.creationTimestamp ?? '') + FIRST_WORD_MS;
  return isCustom && status === undefined && isNew
    ? waiting('its controller has yet to report')
    : ready('it exists');
}

function byHealth(object: KubeObject, running: Running): Readiness | undefined {
  const patient = annotation(object, IGNORE_PODS) !== undefined;
  const health = healthOf(object, patient ? withoutContainerStates(running) : running);
  if (!health) return undefined;
  const { state, reason, message } = health;
  if (reason === 'Paused' && object.kind !== 'Job' && !hasRolled(object)) return waiting(message);
  // A workload without pods has nothing to wait for, but a suspended Job has not done its work.
  if (state === 'progressing' || (state === 'unknown' && object.kind === 'Job')) return waiting(message);
  return state === 'failed' ? { state, message } : ready(message);
}

/** The user's wait rules come first, then ours. */
export function readinessOf(object: KubeObject, running: Running, rules: readonly WaitRule[]): Readiness {
  if (annotation(object, DISABLE_WAIT) !== undefined) return ready('it is not waited for');
  const rule = [...rules, ...BUILT_IN_RULES].find((one) => matchesAny(one.resourceMatchers, object));
  if (rule) return byConditions(object, rule);
  const balances = kindName(object) === 'Service' && stringAt(object, ['spec', 'type']) === 'LoadBalancer';
  if (balances && listAt(object, ['status', 'loadBalancer', 'ingress']).length === 0)
    return waiting('its load balancer has no address');
  return hasEnoughPods(object, running) ?? byHealth(object, running) ?? byConvention(object, running.now);
}
