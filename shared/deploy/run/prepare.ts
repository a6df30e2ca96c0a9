import { hasStatus } from '../../kube/client/http/api-error.ts';
import { formatKey, keyOf } from '../../kube/objects/key.ts';
import { describeObject, isTerminating } from '../../kube/objects/kube-object.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { InputError } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { progressOf, type AppState, type Progress, type Scope } from '../app/record.ts';
import { ignoredAnnotations } from '../input/annotations.ts';
import { readBundle, type Bundle } from '../input/read.ts';
import type { WaitRule } from '../kapp/config.ts';
import { planDeploy, type DeployPlan } from '../plans/changes.ts';
import { planDependencies, type Dependencies } from '../plans/dependencies.ts';
import { foreignFieldsWarning } from '../plans/fields.ts';
import { inWaves } from '../plans/order.ts';
import { place, placeFault, type Placed } from '../plans/place.ts';
import { unboundImages } from '../render/artifact-matcher.ts';
import { untypedArtifacts } from '../render/object-artifacts.ts';
import type { DeployRequest } from '../request.ts';
import { isWrite, type Step } from '../step.ts';
import { distinctScopes, familyOf, observe, scopeOf } from './observe.ts';
import { preview } from './preview.ts';
import { mayBeInUse, spareWhatIsInUse } from './in-use.ts';

/** A plan that the API server has checked, ready to be shown or carried out. */
export interface Prepared extends DeployPlan {
  rules: TemplateRule[];
  waitRules: WaitRule[];
  dependencies: Dependencies;
  /** The labels of the kapp apps that it takes over. */
  kappApps: string[];
  /** Where the app has objects, or will have. */
  scopes: Scope[];
  offLimits: Scope[];
}

export async function bundleOf(request: DeployRequest): Promise<Bundle> {
  const bundle = readBundle((await request.sources?.()) ?? []);
  // An empty download or a failed `helm template` must not read as "delete everything".
  if (request.sources && bundle.manifests.length === 0)
    throw new InputError('the manifests hold no objects; to remove the app, ask for a delete');
  return { ...bundle, warnings: [...bundle.warnings, ...bundle.manifests.flatMap(ignoredAnnotations)] };
}

async function requireNamespaces(
  { cluster }: Context,
  request: DeployRequest,
  manifests: Placed[],
): Promise<void> {
  const needed = new Set([
    request.app.namespace,
    ...manifests.flatMap(({ object }) => object.metadata.namespace ?? []),
  ]);
  for (const { object } of manifests)
    if (object.kind === NAMESPACES.kind) needed.delete(object.metadata.name);
  for (const name of needed) {
    // Who may write in a namespace need not be allowed to read it.
    const exists = await cluster.getMetadata(keyOf(NAMESPACES, { name })).catch((error: unknown) => {
      if (hasStatus(error, 403)) return true;
      throw error;
    });
    if (!exists) throw new InputError(`there is no namespace ${name}; create it, or add it to the manifests`);
  }
}

/** The steps as they stand after earlier passes. What those wrote is not written again, even if it has gone since. */
function remaining(steps: Step[], progress: Progress | undefined): Step[] {
  const written = new Set(progress?.written);
  return steps.flatMap((step): Step | [] => {
    const isGoing = step.live !== undefined && isTerminating(step.live);
    if (step.action === 'delete' || step.action === 'keep')
      return isGoing && !written.has(step.id) ? [] : step;
    if (written.has(step.id)) return { ...step, action: 'unchanged' };
    if (!isGoing || !isWrite(step)) return step;
    if (progress) return { ...step, action: 'replace' };
    throw new Error(`${describeObject(step.object)} is being deleted; deploy again when it is gone`);
  });
}

/** Reads, plans and checks. Writes nothing. */
export async function prepare(
  context: Context,
  request: DeployRequest,
  bundle: Bundle,
  state: AppState | undefined,
): Promise<Prepared> {
  const manifests = await place(context, request, bundle.manifests);
  await requireNamespaces(context, request, manifests);
  const rules = [...context.config.templateRules, ...bundle.rules];
  const observed = await observe(context, request, manifests, state);
  const plan = planDeploy({ manifests, rules }, request, observed);
  const steps = remaining(plan.steps, progressOf(request, state));
  for (const step of steps) {
    const note = placeFault(context, request, step.resource, step.object.metadata);
    if (note) Object.assign(step, { action: 'keep', note });
  }
  const dependencies = planDependencies(steps, bundle);
  await preview(context, request, steps);
  // With a wait, the old Pods are gone by the time that plain config is pruned, so that is asked about then.
  await spareWhatIsInUse(
    context,
    steps,
    rules,
    (step) => mayBeInUse(step) && (!request.wait || familyOf(step.object) !== undefined),
  );
  const { offLimits, kappIds: kappApps } = observed;
  const applied = steps.filter(
    ({ action, marksOnly }) => ['update', 'unchanged'].includes(action) && !marksOnly,
  );
  const warnings = [
    ...bundle.warnings,
    ...plan.warnings,
    ...dependencies.warnings,
    ...untypedArtifacts(request.artifacts),
    ...manifests.flatMap((manifest) => unboundImages(manifest, request.artifacts)),
    ...applied.flatMap(({ live, object }) => (live ? foreignFieldsWarning(live, object) : [])),
    ...offLimits.map((scope) => `${formatKey(scope)} is not pruned: this request may not write there`),
  ];
  const scopes = distinctScopes([...offLimits, ...[...steps, ...observed.owned.values()].map(scopeOf)]);
  const { waitRules } = bundle;
  return {
    ...plan,
    steps: inWaves(steps).flat(),
    rules,
    waitRules,
    dependencies,
    warnings,
    scopes,
    offLimits,
    kappApps,
  };
}
