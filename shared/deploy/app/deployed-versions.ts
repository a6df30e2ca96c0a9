import { BIND_MANAGER, handedBack } from '../../binding/plans/hand-back.ts';
import type { Referrer } from '../../binding/scope.ts';
import type { ResourceId } from '../../kube/objects/key.ts';
import { placeholder, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, APP } from '../../kube/objects/metadata.ts';
import { configResources } from '../../kube/objects/resources.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import type { Context } from '../../runtime/context.ts';
import { chooseRelease, type Release } from '../../sources/versions/retention.ts';
import { referrerResources } from '../../workloads/kinds.ts';
import { ObjectReferences, repoint, type Reference } from '../../workloads/references/references.ts';
import { objectOf } from '../render/object-artifacts.ts';
import { numberOf } from '../render/version-plan.ts';
import { APP_VERSION_OF, belongsTo, type App } from './app.ts';
import { listApps, type AppRecord } from './record.ts';

/** The versions that `deploy` made of one ConfigMap or Secret, and the app's objects that name them. */
export interface DeployedFamily {
  app: App;
  kind: string;
  /** The name in its manifest. No object need have it. */
  name: string;
  /** What the last deploy asked for comes first. */
  history: Release[];
  users: (Referrer & { fields: Reference[] })[];
}

function deployedHistory({ state }: AppRecord, versions: KubeObject[]): Release[] {
  const isDeployed = ({ kind, metadata }: KubeObject): number =>
    Number(
      state.outputs?.artifacts.some(
        (one) => objectOf(one, '')?.kind === kind && one.reference === metadata.name,
      ) ?? false,
    );
  return [...versions]
    .sort((one, other) => isDeployed(other) - isDeployed(one) || numberOf(other) - numberOf(one))
    .map((version) => ({ name: version.metadata.name, number: numberOf(version) }));
}

/** Of the apps whose record is in this namespace. Where there are none, it costs one request. */
export async function readDeployedFamilies(
  { cluster, config }: Context,
  namespace: string,
): Promise<DeployedFamily[]> {
  const families: DeployedFamily[] = [];
  for (const record of await listApps(cluster, namespace)) {
    const { app } = record;
    const read = async (resource: ResourceId, metadataOnly = false): Promise<Referrer[]> =>
      (await cluster.list(resource, { namespace, labelSelector: `${APP}=${app.name}`, metadataOnly }))
        .filter((object) => belongsTo(app, object))
        .map((object) => ({ resource, object }));
    const referrers = (await Promise.all(referrerResources(config).map((resource) => read(resource)))).flat();
    for (const resource of configResources(config)) {
      const versions = (await read(resource, true)).map(({ object }) => object);
      for (const name of new Set(versions.flatMap((version) => annotation(version, APP_VERSION_OF) ?? []))) {
        const history = deployedHistory(
          record,
          versions.filter((version) => annotation(version, APP_VERSION_OF) === name),
        );
        const like = placeholder(resource.kind, { namespace, name });
        const users = referrers.map((referrer) => ({
          ...referrer,
          fields: new ObjectReferences(referrer.object, config.templateRules)
            .to(like)
            .filter(({ value }) => history.some((one) => one.name === value)),
        }));
        families.push({
          app,
          kind: resource.kind,
          name,
          history,
          users: users.filter(({ fields }) => fields.length > 0),
        });
      }
    }
  }
  return families;
}

/** One step back from the oldest version that a workload names, or number `to`. */
export function deployedVersionToHold(
  { app, kind, name, history, users }: DeployedFamily,
  to?: number,
): Release {
  const named = history.findLastIndex((one) =>
    users.some(({ fields }) => fields.some(({ value }) => value === one.name)),
  );
  return chooseRelease(`${kind} ${app.namespace}/${name}`, history, history[Math.max(0, named) + 1], to);
}

/** There is no source to hold, so the app's own objects are re-pointed. Its next deploy points them forward again. */
export function planRepointing({ users }: DeployedFamily, version: string): Patch[] {
  return users.flatMap(({ resource, object, fields }) => {
    const desired = structuredClone(object);
    for (const field of fields) repoint(desired, field, version);
    const patch = { resource, object, fieldManager: BIND_MANAGER, summary: `point it at ${version}` };
    return [
      ...patchIfChanged({ ...patch, desired }),
      ...patchIfChanged({ ...patch, desired: handedBack(object) ?? object }),
    ].slice(0, 1);
  });
}
