import { conditionsOf, withCondition, type Condition } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { isPlainObject } from '../../kube/values/fields.ts';

export interface AnsibleResult {
  ok: number;
  changed: number;
  skipped: number;
  failures: number;
  completion: string;
}

/** A failure with no `ansibleResult` never got as far as a recap. */
export type RunState =
  | { phase: 'running' }
  | { phase: 'succeeded'; ansibleResult?: AnsibleResult }
  | { phase: 'failed'; message: string; ansibleResult?: AnsibleResult };

function wantedConditions(state: RunState, present: Condition[]): Condition[] {
  const lowered = (...types: string[]): Condition[] =>
    present
      .filter(({ type }) => types.includes(type))
      .map((condition) => ({ ...condition, status: 'False' }));
  const raised = (
    type: string,
    reason: string,
    message: string,
    ansibleResult?: AnsibleResult,
  ): Condition => ({
    type,
    status: 'True',
    reason,
    message,
    ...(ansibleResult && { ansibleResult }),
  });
  const cleared = (type: string): Condition => ({ type, status: 'False', reason: '', message: '' });
  switch (state.phase) {
    case 'running':
      return [raised('Running', 'Running', 'Running reconciliation'), ...lowered('Successful')];
    case 'succeeded':
      return [
        raised('Running', 'Successful', 'Awaiting next reconciliation', state.ansibleResult),
        raised('Successful', 'Successful', 'Last reconciliation succeeded'),
        cleared('Failure'),
      ];
    case 'failed':
      return [
        ...lowered('Running', 'Successful'),
        ...(state.ansibleResult ? [cleared('Successful')] : []),
        raised('Failure', 'Failed', state.message, state.ansibleResult),
      ];
  }
}

/** The owner with the operator SDK's three conditions. The rest of its status stays. */
export function withRunState(owner: KubeObject, state: RunState, now: number): KubeObject {
  const present = conditionsOf(owner);
  const conditions = wantedConditions(state, present).reduce(
    (all, one) => withCondition(all, one, now),
    present,
  );
  return { ...owner, status: { ...(isPlainObject(owner.status) && owner.status), conditions } };
}

export function withFinalizer(owner: KubeObject, name: string, wanted: boolean): KubeObject {
  const { finalizers = [] } = owner.metadata;
  if (finalizers.includes(name) === wanted) return owner;
  const changed = wanted ? [...finalizers, name] : finalizers.filter((other) => other !== name);
  return { ...owner, metadata: { ...owner.metadata, finalizers: changed } };
}
