import { isDeepStrictEqual } from 'node:util';
import { sameResource } from '../../kube/objects/key.ts';
import { describeObject, groupOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import { CRDS, NAMESPACES, SECRETS, type ApiResource } from '../../kube/objects/resources.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { eventFunctionLabel, unmarked } from '../app/app.ts';
import { RECORD_PREFIX } from '../app/record.ts';
import { checkAnnotations } from '../input/annotations.ts';
import { asStored, identityOf, isConfig, type Manifest } from '../input/manifest.ts';
import { deployScheme } from '../render/version-plan.ts';
import type { DeployRequest } from '../request.ts';

/** A manifest whose kind and namespace are known. */
export interface Placed extends Manifest {
  resource: ApiResource;
}

/** The kind of `object`, if this CRD defines it. */
export function definedBy(crd: KubeObject, { apiVersion, kind }: KubeObject): ApiResource | undefined {
  const spec = (...path: string[]): string | undefined => stringAt(crd, ['spec', ...path]);
  // A manifest that only waits for a CRD need not say more than its name.
  const [group, resource] = [spec('group'), spec('names', 'plural') ?? crd.metadata.name.split('.')[0]];
  if (crd.kind !== CRDS.kind || group !== groupOf(apiVersion) || spec('names', 'kind') !== kind)
    return undefined;
  return /^[a-z0-9-]+$/.test(resource ?? '')
    ? { group, resource: resource ?? '', apiVersion, kind, namespaced: spec('scope') !== 'Cluster' }
    : undefined;
}

/** Why the settings or the sender rule out a write there. */
export function placeFault(
  context: Context,
  request: DeployRequest,
  resource: ApiResource,
  at: { namespace?: string; name?: string },
): string | undefined {
  if (sameResource(resource, SECRETS) && !context.config.secrets) return 'the secrets setting is off';
  const namespace = sameResource(resource, NAMESPACES) ? at.name : at.namespace;
  if (!context.allows(namespace)) return `${namespace ?? ''} is not in the namespaces setting`;
  return request.forbids(resource, at);
}

function manifestFault({ object, resource }: Placed, request: DeployRequest): string | undefined {
  const ours = eventFunctionLabel(object);
  if (ours) return `the label ${ours} is the event functions' own; remove it`;
  if (isConfig(object) && object.metadata.name.startsWith(RECORD_PREFIX))
    return `names that start with ${RECORD_PREFIX} are kept for the records of apps`;
  const fixedName = sameResource(resource, NAMESPACES) || sameResource(resource, CRDS);
  return fixedName && deployScheme(object, request.scheme) ? 'this kind cannot be versioned' : undefined;
}

/** Gives each manifest its URL and namespace, and refuses what the request may not write. */
export async function place(
  context: Context,
  request: DeployRequest,
  manifests: Manifest[],
): Promise<Placed[]> {
  const placed = new Map<string, Placed>();
  const crds = manifests.map(({ object }) => object).filter(({ kind }) => kind === CRDS.kind);
  for (const manifest of manifests) {
    const { origin } = manifest;
    checkAnnotations(manifest);
    const written = unmarked(asStored(manifest));
    const { apiVersion, kind } = written;
    // The cluster's word comes first: a CRD in the manifests must not pass a cluster-scoped kind off as namespaced.
    const resource =
      (await context.cluster.resolve({ apiVersion, kind })) ??
      crds.flatMap((crd) => definedBy(crd, written) ?? [])[0];
    if (!resource)
      throw new InputError(
        `${origin}: kind: the cluster serves no ${kind} in ${apiVersion}; check the spelling, or add its CRD`,
      );
    const { namespace = request.app.namespace, ...metadata } = written.metadata;
    const object = { ...written, metadata: resource.namespaced ? { ...metadata, namespace } : metadata };
    const one = { origin, object, resource };
    const fault = manifestFault(one, request) ?? placeFault(context, request, resource, object.metadata);
    if (fault) throw new InputError(`${origin}: ${describeObject(object)}: ${fault}`);
    const twin = placed.get(identityOf(object));
    if (twin && !isDeepStrictEqual(twin.object, object))
      throw new InputError(
        `${origin}: ${describeObject(object)} is also in ${twin.origin}, and differs; keep one`,
      );
    placed.set(identityOf(object), one);
  }
  return [...placed.values()];
}
