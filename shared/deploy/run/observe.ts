import pLimit from 'p-limit';
import { hasStatus } from '../../kube/client/http/api-error.ts';
import { formatKey, formatResource, keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, APP } from '../../kube/objects/metadata.ts';
import { CRDS } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { APP_VERSION_OF, belongsTo, claimFault } from '../app/app.ts';
import type { AppState, Scope } from '../app/record.ts';
import { standInAction } from '../input/annotations.ts';
import { identityOf } from '../input/manifest.ts';
import { readKappApps } from '../kapp/apps.ts';
import { kappAppOf, kappVersionOf } from '../kapp/marks.ts';
import type { Live, Observed } from '../observation.ts';
import { placeFault, type Placed } from '../plans/place.ts';
import { deployScheme } from '../render/version-plan.ts';
import type { DeployRequest } from '../request.ts';

export function scopeOf({ resource, object }: Live): Scope {
  return { group: resource.group, resource: resource.resource, namespace: object.metadata.namespace };
}

export function distinctScopes(scopes: Scope[]): Scope[] {
  const byName = new Map(scopes.map((scope) => [formatKey(scope), scope]));
  return [...byName.keys()].sort().flatMap((name) => byName.get(name) ?? []);
}

/** The identity of the manifest that a version was made from; undefined for a plain object. */
export function familyOf(object: KubeObject): string | undefined {
  const name = annotation(object, APP_VERSION_OF);
  return name && identityOf({ ...object, metadata: { ...object.metadata, name } });
}

/** A version that kapp made of one of the manifests joins that family under its number. */
async function addKappVersion({ cluster }: Context, observed: Observed, found: Live): Promise<void> {
  const {
    resource,
    object: { metadata },
  } = found;
  const name = kappVersionOf(found.object) ?? '';
  const family = observed.families.get(identityOf({ ...found.object, metadata: { ...metadata, name } }));
  const object = family && (await cluster.get(keyOf(resource, metadata)));
  if (!object) return;
  family.versions.push(object);
  observed.others.set(identityOf(object), { resource, object });
}

async function addKappApps(
  context: Context,
  { app }: DeployRequest,
  observed: Observed,
  { manifests, state }: { manifests: Placed[]; state?: AppState },
): Promise<void> {
  const standIns = new Set(
    manifests.flatMap(({ object }) => (standInAction(object) ? identityOf(object) : [])),
  );
  const met = [...observed.others, ...observed.owned].flatMap(([id, { object }]) =>
    standIns.has(id) ? [] : (kappAppOf(object) ?? []),
  );
  const ids = [...new Set([...met, ...(state?.kappApps ?? [])])];
  observed.kappApps = await readKappApps(
    context,
    app.namespace,
    ids,
    manifests.map(({ resource }) => resource),
  );
  observed.kappIds = [...new Set([...met, ...observed.kappApps.map(({ id }) => id)])];
}

export async function observe(
  context: Context,
  request: DeployRequest,
  manifests: Placed[],
  state: AppState | undefined,
): Promise<Observed> {
  const { cluster } = context;
  const limit = pLimit(context.config.concurrency);
  const observed: Observed = {
    owned: new Map(),
    others: new Map(),
    families: new Map(),
    offLimits: [],
    kappIds: [],
    kappApps: [],
  };
  const written = new Map(manifests.map((one) => [formatKey(scopeOf(one)), one.resource]));
  const versioned = manifests.filter(({ object }) => deployScheme(object, request.scheme));
  const names = new Map(versioned.map((one): [string, string[]] => [formatKey(scopeOf(one)), []]));
  const kappVersions: Live[] = [];

  await limit.map(distinctScopes([...(state?.scopes ?? []), ...manifests.map(scopeOf)]), async (scope) => {
    const { namespace } = scope;
    const resource = written.get(formatKey(scope)) ?? (await cluster.resolve(scope));
    if (!resource) return;
    if (placeFault(context, request, resource, { namespace })) return void observed.offLimits.push(scope);
    const labelled = await cluster
      .list(resource, { namespace, labelSelector: `${APP}=${request.app.name}` })
      .catch(async (error: unknown) => {
        // An earlier pass has deleted its CRD, which discovery shows a moment late.
        if (
          !hasStatus(error, 404) ||
          (await cluster.getMetadata(keyOf(CRDS, { name: formatResource(resource) })))
        )
          throw error;
        return [];
      });
    for (const object of labelled)
      if (belongsTo(request.app, object)) observed.owned.set(identityOf(object), { resource, object });
    const taken = names.get(formatKey(scope));
    if (!taken) return;
    for await (const object of cluster.scan(resource, { namespace, metadataOnly: true })) {
      taken.push(object.metadata.name);
      if (kappVersionOf(object) && !claimFault(request.app, object, request.adopt ?? false))
        kappVersions.push({ resource, object });
    }
  });

  await limit.map(manifests, async ({ resource, object }) => {
    if (observed.owned.has(identityOf(object))) return;
    const live = await cluster.get(keyOf(resource, object.metadata));
    if (live) observed.others.set(identityOf(object), { resource, object: live });
  });

  for (const one of versioned) {
    // A plain manifest may have a name in the shape of a version, too.
    const reserved = manifests.filter(
      ({ object }) =>
        object.kind === one.object.kind && object.metadata.namespace === one.object.metadata.namespace,
    );
    const taken = [
      ...(names.get(formatKey(scopeOf(one))) ?? []),
      ...reserved.map(({ object }) => object.metadata.name),
    ];
    observed.families.set(identityOf(one.object), { versions: [], names: taken });
  }
  for (const { object } of observed.owned.values())
    observed.families.get(familyOf(object) ?? '')?.versions.push(object);
  await limit.map(kappVersions, (version) => addKappVersion(context, observed, version));
  if (request.adopt) await addKappApps(context, request, observed, { manifests, state });
  return observed;
}
