import { describeObject, groupOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { matchesAny } from '../../workloads/references/template-rules.ts';
import { annotationsOf, CHANGE_GROUP, CHANGE_RULE, NO_DEFAULT_RULES } from '../input/annotations.ts';
import type { KappConfig } from '../kapp/config.ts';
import type { Step } from '../step.ts';
import { comesBefore, isFoundation, isOtherKind } from './order.ts';
import { definedBy } from './place.ts';

type Bindings = Pick<KappConfig, 'groupBindings' | 'ruleBindings'>;

const RULE = /^(upsert|delete)\s+(before|after)\s+(upserting|deleting)\s+(\S+)$/;

/** The groups that kapp gives by kind, which rules may name. */
const DEFAULT_GROUPS = Object.entries({
  crds: 'CustomResourceDefinition',
  'crds-{crd-group}-{crd-kind}': 'CustomResourceDefinition',
  namespaces: 'Namespace',
  'namespaces-{name}': 'Namespace',
  'storage-class': 'StorageClass',
  storage: 'PersistentVolume PersistentVolumeClaim',
  'rbac-roles': 'Role ClusterRole',
  'rbac-role-bindings': 'RoleBinding ClusterRoleBinding',
  rbac: 'Role ClusterRole RoleBinding ClusterRoleBinding',
  'pod-related':
    'NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget PriorityClass RuntimeClass ServiceAccount Secret ConfigMap',
  serviceaccount: 'ServiceAccount',
  'kapp-controller-app': 'App',
  'kapp-controller-packageinstall': 'PackageInstall',
}).map(([name, kinds]) => ({
  name: ['change-groups.kapp.k14s.io', name].join('/'),
  kinds: kinds.split(' '),
}));

/** Which steps must be done, and ready, before which. */
export class Dependencies {
  readonly warnings: string[] = [];
  private readonly direct = new Map<Step, Set<Step>>();

  /** All that `step` waits for, each with the step through which it is reached. */
  private reach(step: Step): Map<Step, Step> {
    const reached = new Map([...(this.direct.get(step) ?? [])].map((one) => [one, step]));
    for (const from of reached.keys())
      for (const next of this.direct.get(from) ?? []) if (!reached.has(next)) reached.set(next, from);
    return reached;
  }

  /** Directly or through others. */
  of(step: Step): Step[] {
    return [...this.reach(step).keys()];
  }

  /** Makes `waiter` wait for `first`. If that would close a cycle, returns the cycle instead. */
  add(waiter: Step, first: Step): Step[] | undefined {
    if (waiter === first) return undefined;
    const reached = this.reach(first);
    if (reached.has(waiter)) {
      const cycle = [waiter];
      for (let at = reached.get(waiter); at; at = reached.get(at)) cycle.unshift(at);
      return [waiter, ...cycle];
    }
    this.direct.set(waiter, (this.direct.get(waiter) ?? new Set<Step>()).add(first));
    return undefined;
  }
}

function filledIn(text: string, object: KubeObject): string {
  const values = new Map([
    ['name', object.metadata.name],
    ['namespace', object.metadata.namespace],
    ['kind', object.kind],
    ['api-group', groupOf(object.apiVersion)],
    ['crd-kind', stringAt(object, ['spec', 'names', 'kind'])],
    ['crd-group', stringAt(object, ['spec', 'group'])],
  ]);
  return text.trim().replace(/\{([\w-]+)\}/g, (whole, name: string) => values.get(name) ?? whole);
}

function groupsOf({ object }: Step, { groupBindings }: Bindings): string[] {
  return [
    ...annotationsOf(object, CHANGE_GROUP).map(([, name]) => name),
    ...groupBindings.flatMap((one) => (matchesAny(one.resourceMatchers, object) ? one.name : [])),
    ...DEFAULT_GROUPS.flatMap(({ name, kinds }) => (kinds.includes(object.kind) ? name : [])),
  ].map((name) => filledIn(name, object));
}

interface Rule {
  step: Step;
  before: boolean;
  /** `upserting GROUP` or `deleting GROUP`. */
  target: string;
  optional: boolean;
  /** Of a rule in an annotation. */
  annotatedAt?: string;
}

function rulesOf(step: Step, { ruleBindings }: Bindings): Rule[] {
  const { object, origin } = step;
  const written = [
    ...annotationsOf(object, CHANGE_RULE).map(([name, text]) => ({
      text,
      at: origin && `${origin}: ${name}`,
      binding: undefined,
    })),
    ...ruleBindings
      .filter(({ resourceMatchers }) => matchesAny(resourceMatchers, object))
      .flatMap((binding) =>
        binding.rules.map((text) => ({ text, at: `${binding.origin}: changeRuleBindings`, binding })),
      ),
  ];
  return written.flatMap(({ text, at, binding }) => {
    const [, own, when, action, group] = RULE.exec(filledIn(text, object)) ?? [];
    // An object that is only in the cluster has no manifest in which its rule could be mended.
    if (!own && at)
      throw new InputError(
        `${at}: "${text.trim()}" is no rule`,
        'write upsert or delete, before or after, upserting or deleting, and a group',
      );
    if (own !== (step.action === 'delete' ? 'delete' : 'upsert')) return [];
    const [target, optional] = [`${action ?? ''} ${group ?? ''}`, binding?.ignoreIfCyclical ?? false];
    return { step, before: when === 'before', target, optional, annotatedAt: binding ? undefined : at };
  });
}

/** Whether `step` can hardly work without `base`. */
function restsOn({ object }: Step, base: Step): boolean {
  if (annotation(object, NO_DEFAULT_RULES) !== undefined) return false;
  if (base.object.kind === 'Namespace') return object.metadata.namespace === base.object.metadata.name;
  if (base.object.kind === 'CustomResourceDefinition') return definedBy(base.object, object) !== undefined;
  return isFoundation(base.object) && !isFoundation(object);
}

/** Waves put foundations first and delete them last. That must hold too when a rule delays one side. */
function keepDefaultOrder(dependencies: Dependencies, steps: Step[]): void {
  for (const late of steps.filter((one) => one.action === 'exists' || dependencies.of(one).length > 0)) {
    const deletes = late.action === 'delete';
    for (const other of steps.filter(({ action }) => (action === 'delete') === deletes))
      if (deletes ? restsOn(late, other) : restsOn(other, late)) dependencies.add(other, late);
  }
}

/** A custom resource's finalizer needs its controller, and the account and config that it works with. */
function letFinalizersFinish(dependencies: Dependencies, steps: Step[]): void {
  const deletes = steps.filter(({ action }) => action === 'delete');
  for (const finalized of deletes.filter(
    ({ object }) => object.metadata.finalizers?.length && isOtherKind(object),
  ))
    for (const other of deletes.filter(({ object }) => comesBefore(object, finalized.object)))
      dependencies.add(other, finalized);
}

function cycleError(cycle: Step[]): InputError {
  const names = cycle.map(
    ({ action, object }) => `${action === 'delete' ? 'deleting ' : ''}${describeObject(object)}`,
  );
  return new InputError(`the change rules form a cycle: ${names.join(' waits for ')}`, 'remove one of them');
}

/** kapp's change groups and rules. Throws an InputError for a bad rule or a cycle. */
export function planDependencies(planned: Step[], bindings: Bindings): Dependencies {
  const steps = planned.filter(({ action }) => action !== 'keep');
  const dependencies = new Dependencies();
  const members = new Map<string, Step[]>();
  for (const step of steps)
    for (const group of groupsOf(step, bindings)) {
      const target = `${step.action === 'delete' ? 'deleting' : 'upserting'} ${group}`;
      members.set(target, [...(members.get(target) ?? []), step]);
    }
  const rules = steps.flatMap((step) => rulesOf(step, bindings));
  rules.sort((one, other) => Number(one.optional) - Number(other.optional));
  for (const { step, before, target, optional, annotatedAt } of rules) {
    if (annotatedAt && target.startsWith('upserting') && !members.has(target))
      dependencies.warnings.push(`${annotatedAt}: no manifest is in the group ${target.split(' ')[1] ?? ''}`);
    for (const other of members.get(target) ?? []) {
      const cycle = before ? dependencies.add(other, step) : dependencies.add(step, other);
      if (cycle && !optional) throw cycleError(cycle);
    }
  }
  letFinalizersFinish(dependencies, steps);
  keepDefaultOrder(dependencies, steps);
  return dependencies;
}
