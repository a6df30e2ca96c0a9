import { unlessForbidden } from '../kube/client/http/api-error.ts';
import { formatResource, type Key, sameResource } from '../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { CONFIG_MAPS, configKind, PODS, SECRETS } from '../kube/objects/resources.ts';
import type { Fault } from '../kube/values/input-error.ts';
import { listed } from '../kube/values/text.ts';
import type { Context } from '../runtime/context.ts';
import { kindAndName } from '../sources/stages/staging.ts';
import { WORKLOADS } from '../workloads/kinds.ts';
import { sourceId } from '../workloads/marks.ts';
import { reachesAdmit } from './admission/probe.ts';
import type { BindingInputs } from './decisions/decision.ts';
import { readBindingInputs } from './inputs.ts';
import { readReferrers } from './observe.ts';
import { mayHaveSlippedPods, withExposure } from './plans/exposure.ts';
import { slippedPods } from './plans/slipped-pods.ts';
import { type Binding, bindObject } from './plans/workload.ts';
import { inScope } from './scope.ts';

type Bound = Binding & { object: KubeObject };

/** The binder's plan for each workload that may read this source in its own namespace. */
async function readBindings(
  context: Context,
  key: Key,
): Promise<{ bindings: Bound[]; inputs: BindingInputs }> {
  const scope = { namespace: key.namespace ?? '', config: [key], kinds: WORKLOADS.map(formatResource) };
  const referrers = (await readReferrers(context, scope, [])).filter(inScope(scope, context.config));
  const objects = referrers.map(({ object }) => object).filter((object) => !isTerminating(object));
  const inputs = await readBindingInputs(context, scope.namespace, objects);
  return { inputs, bindings: objects.map((object) => ({ object, ...bindObject(object, inputs) })) };
}

function faultOf(bindings: Bound[], key: Key): Fault | undefined {
  const exposed = bindings.flatMap(({ object, decisions }) =>
    decisions
      .filter(
        ({ id, reason }) =>
          id === sourceId(configKind(key), key.name) && ['Exposed', 'HoldNotFollowed'].includes(reason),
      )
      .map((decision) => ({ ...decision, name: kindAndName(object) })),
  );
  const [first] = exposed.sort((one, other) => one.name.localeCompare(other.name));
  if (!first) return undefined;
  const why = `${exposed.length > 1 ? `${first.name}: ` : ''}${first.message ?? ''}`;
  return {
    message: `${listed(exposed.map(({ name }) => name))} cannot be taken back (${why})`,
    fix: first.fix,
  };
}

const isConfig = (key: Key): boolean =>
  [CONFIG_MAPS, SECRETS].some((resource) => sameResource(resource, key));

export interface Exposure {
  /** Names the workloads that a rollback has not reached. */
  fault?: Fault;
  /** Whether a Pod that starts while `admit` is down would add to them. No event tells of that. */
  restsOnAdmit: boolean;
}

/** How far a rollback of this source has reached, by the Pods of its readers. */
export async function readExposure(context: Context, key: Key): Promise<Exposure | undefined> {
  if (!isConfig(key)) return undefined;
  const { bindings, inputs } = await readBindings(context, key);
  const restsOnAdmit = bindings.some((one) => mayHaveSlippedPods(one, inputs));
  const pods = restsOnAdmit ? await context.cluster.list(PODS, { namespace: key.namespace }) : [];
  const exposed = bindings.map((one) => ({
    ...one,
    decisions: withExposure(one, slippedPods(one, pods, inputs), inputs),
  }));
  return { fault: faultOf(exposed, key), restsOnAdmit };
}

/** Those that a hold, which has just been written, is not going to reach. */
export async function foreseeExposure(context: Context, key: Key): Promise<Fault | undefined> {
  if (!isConfig(key)) return undefined;
  const { bindings, inputs } = await readBindings(context, key);
  const needsAdmit = bindings.find(
    ({ mode, decisions }) => mode.name !== 'off' && decisions.some(({ plainName }) => plainName),
  );
  // Whoever may not try learns it from `status`.
  const isAdmitUp =
    !needsAdmit || ((await reachesAdmit(context, needsAdmit.object).catch(unlessForbidden)) ?? true);
  return faultOf(
    bindings.map((one) => ({ ...one, decisions: withExposure(one, isAdmitUp ? [] : 'all', inputs) })),
    key,
  );
}
