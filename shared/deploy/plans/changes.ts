import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { digest } from '../../kube/values/digest.ts';
import { numberAt, setAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { retentionOf } from '../../sources/versions/opt-in.ts';
import { KAPP } from '../../sources/versions/scheme.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { APP_VERSION_OF, belongsTo, claimFault, marked, type App } from '../app/app.ts';
import type { Outputs } from '../app/record.ts';
import { DELETE_STRATEGY, KEEP_ORIGINAL, standInAction, strategyOf } from '../input/annotations.ts';
import { holdsData, identityOf, kindName } from '../input/manifest.ts';
import { continuing, kappAppOf, withLabelForServices } from '../kapp/marks.ts';
import { planTakeOver } from '../kapp/take-over-plan.ts';
import type { Live, Observed } from '../observation.ts';
import { deployScheme, numberOf, planAppVersions, type Resolved } from '../render/version-plan.ts';
import type { DeployRequest } from '../request.ts';
import { isWrite, type Step } from '../step.ts';
import type { Placed } from './place.ts';

/** On an object that is recreated in every deploy: which one made it. */
const RECREATED_BY = 'kube-ripple.dev/app-request';

export interface DeployPlan extends Outputs {
  steps: Step[];
  warnings: string[];
}

export function isHome(app: App, { object }: Step): boolean {
  return object.kind === 'Namespace' && object.metadata.name === app.namespace;
}

/** How many versions stay, the current one included. kapp refuses a bad count; Spinnaker ignores it. */
function keepCount({ object, origin }: Placed, request: DeployRequest): number {
  const scheme = deployScheme(object, request.scheme) ?? KAPP;
  const { keep, fault } = retentionOf(object, scheme);
  if (!fault || scheme !== KAPP) return keep;
  throw new InputError(
    `${origin}: metadata.annotations.${scheme.keepAnnotation}: must be a whole number, at least 1`,
  );
}

/** The app's earlier versions of a manifest, the newest first. */
function earlierVersions({ manifest, version }: Resolved<Placed>, { families }: Observed): KubeObject[] {
  const versions = families.get(identityOf(manifest.object))?.versions ?? [];
  return versions
    .filter(({ metadata }) => metadata.name !== version?.metadata.name)
    .sort((one, other) => numberOf(other) - numberOf(one));
}

function stepId(...parts: string[]): string {
  return digest(parts, 10);
}

/** The manifest with what it takes from the object that it follows. */
function desiredOf(object: KubeObject, before: KubeObject | undefined, request: DeployRequest): KubeObject {
  const { update, keepsReplicas } = strategyOf(object);
  let desired = marked(request.app, before ? continuing(before, object) : object);
  if (update === 'recreate')
    desired = withMetadata(desired, { annotations: { [RECREATED_BY]: digest(request.id) } });
  const replicas = keepsReplicas ? numberAt(before, ['spec', 'replicas']) : undefined;
  if (replicas !== undefined) setAt((desired = structuredClone(desired)), ['spec', 'replicas'], replicas);
  return desired;
}

/** What the manifest's annotations make of a plain create or update. */
function byStrategy(step: Step, request: DeployRequest): Step {
  const { object, live } = step;
  const standIn = standInAction(object);
  if (standIn)
    return { ...step, action: standIn, note: standIn === 'skip' ? 'it is marked noop' : undefined };
  const { update, takesExisting } = strategyOf(object);
  // The function takes an object over only by the consent on the object itself.
  const adopts = request.adopt === true || (takesExisting && request.sentAt === undefined);
  if (!live || update !== 'skip') return { ...step, adopts };
  return belongsTo(request.app, live)
    ? { ...step, action: 'skip', note: 'its update-strategy is skip' }
    : { ...step, adopts, marksOnly: true, note: 'adopted as it is' };
}

function applySteps(resolved: Resolved<Placed>, request: DeployRequest, observed: Observed): Step[] {
  const { manifest, plain, version } = resolved;
  const keepsPlain = !version || annotation(plain, KEEP_ORIGINAL) !== undefined;
  return [version ?? [], keepsPlain ? plain : []].flat().map((object): Step => {
    const other = observed.others.get(identityOf(object))?.object;
    const live = observed.owned.get(identityOf(object))?.object ?? other;
    const before = live ?? (object === version ? earlierVersions(resolved, observed)[0] : undefined);
    const step: Step = {
      id: stepId(object === version ? 'version' : 'plain', identityOf(plain)),
      action: live ? 'update' : 'create',
      resource: manifest.resource,
      object: desiredOf(object, before, request),
      live,
      before,
      origin: manifest.origin,
      note: other && (kappAppOf(other) ? 'adopted from kapp' : 'adopted'),
    };
    return byStrategy(step, request);
  });
}

/** kapp's earlier versions become ours as they are. Retention counts them from the next deploy on. */
function historySteps(resolved: Resolved<Placed>, request: DeployRequest, observed: Observed): Step[] {
  const { manifest, plain } = resolved;
  return earlierVersions(resolved, observed)
    .filter((live) => !belongsTo(request.app, live))
    .map((live) => ({
      id: stepId('earlier', identityOf(live)),
      action: 'update',
      resource: manifest.resource,
      object: marked(
        request.app,
        withMetadata(live, { annotations: { [APP_VERSION_OF]: plain.metadata.name } }),
      ),
      live,
      before: live,
      note: 'adopted from kapp',
      adopts: request.adopt,
      marksOnly: true,
    }));
}

function pruneStep({ resource, object }: Live, request: DeployRequest, why?: string): Step {
  let note: string | undefined;
  const isOrphaned = annotation(object, DELETE_STRATEGY)?.toLowerCase() === 'orphan';
  if (isOrphaned) note = 'its delete-strategy is orphan';
  else if (holdsData(object) && !request.pruneData) note = 'holds data; --prune-data deletes it';
  return {
    id: stepId('prune', identityOf(object)),
    action: note ? 'keep' : 'delete',
    resource,
    object,
    live: object,
    before: object,
    note: note ?? why,
    isOrphaned: isOrphaned && belongsTo(request.app, object),
    adopts: request.adopt,
  };
}

/** Throws an InputError, with every object that is in the way, before anything is written. */
export function planDeploy(
  bundle: { manifests: Placed[]; rules: readonly TemplateRule[] },
  request: DeployRequest,
  observed: Observed,
): DeployPlan {
  const { app, adopt = false } = request;
  const { resolved, bound } = planAppVersions(
    bundle,
    { ...request, namespace: app.namespace },
    observed.families,
  );
  const applies = resolved.flatMap((one) => [
    ...applySteps(one, request, observed),
    ...historySteps(one, request, observed),
  ]);
  const services = applies.map(({ object }) => object).filter((object) => kindName(object) === 'Service');
  for (const step of applies) step.object = withLabelForServices(step.object, step.live, services);
  const faults = applies
    .filter(isWrite)
    .flatMap(({ live, adopts = false }) => (live && claimFault(app, live, adopts)) ?? []);
  if (faults.length > 0) throw new InputError(faults.slice(0, 20).join('\n'));

  const history = resolved
    .filter(({ version }) => version)
    .flatMap((one) => earlierVersions(one, observed).slice(0, keepCount(one.manifest, request) - 1));
  const staying = new Set([...applies.map(({ object }) => object), ...history].map(identityOf));
  // Another's plain object gives way to a version only if it was handed over.
  const handedOver = [...observed.others.values()].filter(({ object }) => !claimFault(app, object, adopt));
  const leaving = [...observed.owned.values(), ...handedOver].filter(
    ({ object }) => !staying.has(identityOf(object)),
  );
  const takeOver = planTakeOver(app, observed, staying);
  return {
    steps: [
      ...applies,
      ...leaving.map((live) => pruneStep(live, request)),
      ...takeOver.leaving.map((live) => pruneStep(live, request, "in kapp's app, and not in the manifests")),
      ...takeOver.records.map((live) => pruneStep(live, request, "kapp's record of the app")),
    ],
    warnings: takeOver.warnings,
    artifacts: resolved.map(({ artifact }) => artifact),
    boundArtifacts: bound,
  };
}
