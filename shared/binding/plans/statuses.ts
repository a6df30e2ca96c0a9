import { conditionsOf } from '../../kube/objects/conditions.ts';
import { formatKey, keyOf } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { numberAt, stringAt } from '../../kube/values/fields.ts';
import {
  lastOf,
  lastWrittenAt,
  standingOf,
  worstOf,
  type Roll,
  type Tally,
} from '../../reporting/metrics/tally.ts';
import type { Assessment } from '../../runtime/plan.ts';
import { ROLLED_AT, sourceId } from '../../workloads/marks.ts';
import type { BindingInputs, Decision } from '../decisions/decision.ts';
import type { Scope } from '../scope.ts';
import type { NamespacePlan, ObservedNamespace } from './namespace.ts';

/** When a Deployment's pods were all new and available. Other kinds keep no such time. */
function availableAt(object: KubeObject, rolledAt: number): number | undefined {
  const figure = (name: string): number | undefined => numberAt(object, ['status', name]);
  const progress = conditionsOf(object).find(({ reason }) => reason === 'NewReplicaSetAvailable');
  const at = Date.parse(stringAt(progress, ['lastUpdateTime']) ?? '');
  const isComplete =
    figure('observedGeneration') === object.metadata.generation &&
    ['replicas', 'updatedReplicas', 'availableReplicas'].every(
      (name) => figure(name) === numberAt(object, ['spec', 'replicas']),
    );
  // In whole seconds, so it may seem to come before the patch.
  return isComplete && at > rolledAt - 1000 ? Math.max(at, rolledAt) : undefined;
}

function rollOf(object: KubeObject, editedAt: number | undefined): Roll | undefined {
  const id = annotation(object, ROLLED_AT);
  return id && object.kind === 'Deployment'
    ? { id, editedAt, healthyAt: availableAt(object, Date.parse(id)) }
    : undefined;
}

/** When each source last changed: config by its id, an Artifact by its name. */
function editTimes({ families, artifacts }: BindingInputs): Map<string, number | undefined> {
  const times = new Map<string, number | undefined>();
  for (const { source } of families)
    if (source) times.set(sourceId(source.kind, source.metadata.name), lastWrittenAt([source]));
  for (const { object, status } of artifacts)
    times.set(
      object.metadata.name,
      lastOf(status.history.map(({ since }) => Date.parse(since) || undefined)),
    );
  return times;
}

/** Each object that follows something, by the source that it is worst off with. */
export function tallyBinding(plan: NamespacePlan, { inputs }: ObservedNamespace, scope: Scope): Tally {
  const edits = editTimes(inputs);
  const editsOf = (decisions: Decision[]): (number | undefined)[] =>
    decisions.map(({ id, artifact }) => edits.get(artifact ?? id));
  const standings = plan.referrers.flatMap(({ resource, object, decisions, problems }) => {
    const worst = worstOf<Assessment>([...problems, ...decisions]);
    if (!worst || isTerminating(object)) return [];
    const late = decisions.filter(({ state }) => state === 'behind');
    return {
      ...standingOf(object, worst),
      key: formatKey(keyOf(resource, object.metadata)),
      changedAt: late.length > 0 ? lastOf([lastWrittenAt([object]), ...editsOf(late)]) : undefined,
      roll: rollOf(object, lastOf(editsOf(decisions))),
    };
  });
  const unreadable = plan.statuses.filter(({ reason }) => reason === 'Unreadable');
  const seen = new Set(
    [scope.only ?? [], plan.referrers.map(({ resource, object }) => keyOf(resource, object.metadata))]
      .flat()
      .map(formatKey),
  );
  return {
    concern: 'binding',
    subject: keyOf(NAMESPACES, { name: scope.namespace }),
    standings: [...standings, ...unreadable.map((status) => standingOf(status.object, status))],
    covers: (scope.only ?? scope.config) ? ({ key = '' }) => seen.has(key) : undefined,
  };
}
