import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { Context } from '../../runtime/context.ts';
import { type Concern, reconcile } from '../../runtime/loop/reconcile.ts';
import { mergeReports } from '../../runtime/loop/task.ts';
import { currentVersion } from '../../sources/versions/family.ts';
import { observeSource } from '../../sources/versions/observe.ts';
import { schemeOf } from '../../sources/versions/opt-in.ts';
import { type ObservedFamily, planCurrent } from '../../sources/versions/plan.ts';
import type { BindingInputs } from '../decisions/decision.ts';
import { readBindingInputs } from '../inputs.ts';

/** The making half of `version`. Pruning has no place in somebody else's write. */
const catchingUp: Concern<ObservedFamily> = {
  observe: observeSource,
  plan: (observed) => ({ writes: planCurrent(observed), statuses: [] }),
};

/** The inputs of `object`, once each source that was edited a moment ago has its version. */
export async function withNextVersions(
  context: Context,
  namespace: string,
  object: KubeObject,
  found: BindingInputs,
): Promise<BindingInputs> {
  const ahead = found.families.filter((family) => schemeOf(family.source) && !currentVersion(family));
  const { failures } = mergeReports(
    await Promise.all(ahead.map(({ key }) => reconcile(context, catchingUp, key))),
  );
  for (const failure of failures) context.log.warn(`cannot make the next version first: ${failure}`);
  return ahead.length > 0 ? readBindingInputs(context, namespace, [object]) : found;
}
