import { conditionsOf } from '../../kube/objects/conditions.ts';
import { formatKey, keyOf } from '../../kube/objects/key.ts';
import {
  identify,
  type Identity,
  idOf,
  isTerminating,
  type KubeObject,
} from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { ARTIFACTS, CONFIG_MAPS, SECRETS } from '../../kube/objects/resources.ts';
import type { Write } from '../../kube/objects/write.ts';
import { numberAt, stringAt } from '../../kube/values/fields.ts';
import {
  type Assessment,
  CURRENT,
  lastOf,
  lastWrittenAt,
  type Roll,
  slipProblems,
  type Status,
} from '../../runtime/plan.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { ROLLED_AT } from '../../workloads/marks.ts';
import type { BindingInputs, Decision } from '../decisions/decision.ts';
import type { Referrer } from '../scope.ts';
import type { Binding } from './workload.ts';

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

/** When each source last changed, by `idOf`. */
function editTimes({ families, artifacts }: BindingInputs): Map<string, number | undefined> {
  const times = new Map<string, number | undefined>();
  for (const { source } of families) if (source) times.set(idOf(identify(source)), lastWrittenAt([source]));
  for (const { object, status } of artifacts)
    times.set(
      idOf(identify(object)),
      lastOf(status.history.map(({ since }) => Date.parse(since) || undefined)),
    );
  return times;
}

function sourceOf({ id, artifact, source }: Decision, namespace: string | undefined): Identity {
  if (artifact !== undefined) return { kind: ARTIFACTS.kind, namespace, name: artifact };
  const [type, name = ''] = id.split(/\/(.*)/);
  return source ?? { kind: (type === 'secret' ? SECRETS : CONFIG_MAPS).kind, namespace, name };
}

type Planned = Referrer & Binding & { write?: Write };

function assess({ state, reason, message, fix }: Decision, { write, decisions, mode }: Planned): Assessment {
  if (state !== 'current' || reason === 'Unshielded') return { state, reason, message, fix };
  // Until its fields are handed back, the next `helm upgrade` would meet a conflict.
  if (write && decisions.every((other) => other.state !== 'behind'))
    return { state: 'behind', reason: 'Outdated', message: `bind has yet to ${write.summary}` };
  return {
    ...CURRENT,
    message: message ?? (mode.name === 'restart' ? 'it restarts on a change' : undefined),
  };
}

/** For each object: its problems, and a status below each source that it follows. */
export function workloadStatuses(plans: Planned[], inputs: BindingInputs): Status[] {
  const edits = editTimes(inputs);
  return plans.flatMap((plan) => {
    const { resource, object, decisions, problems, write } = plan;
    if (isTerminating(object)) return [];
    const parents = decisions.map((decision) => sourceOf(decision, object.metadata.namespace));
    const editedAt = parents.map((parent) => edits.get(idOf(parent)));
    const late = editedAt.filter((_, index) => decisions[index]?.state === 'behind');
    const common = {
      object,
      key: formatKey(keyOf(resource, object.metadata)),
      changedAt: late.length > 0 ? lastOf([lastWrittenAt([object]), ...late]) : undefined,
      roll: rollOf(object, lastOf(editedAt)),
    };
    return [
      ...[...problems, ...slipProblems(object, podTemplatePath(object))].map((one): Status => ({
        ...common,
        ...one,
        role: one.reason === 'BadAnnotation' ? 'workload' : undefined,
      })),
      ...decisions.map((decision, index): Status => ({
        ...common,
        ...assess(decision, plan),
        ...(['Exposed', 'Unshielded'].includes(assess(decision, plan).reason) && { warning: true }),
        role: 'workload',
        parent: parents[index],
        value: decision.value,
        write,
      })),
    ];
  });
}
