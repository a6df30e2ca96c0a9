import pLimit from 'p-limit';
import { sameContent } from '../../shared/kube/objects/content.ts';
import { keyOf, type ResourceId } from '../../shared/kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { CONFIG_MAPS, LEASES, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import type { Create } from '../../shared/kube/objects/write.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { LEASE_LABEL } from '../../shared/operators/owners/leases.ts';
import { NOTIFICATION_LABEL } from '../../shared/reporting/notifications/lease.ts';
import { type Context, isClusterState } from '../../shared/runtime/context.ts';
import { mustWrite } from '../../shared/runtime/loop/converge.ts';
import {
  describeInstallation,
  installationOf,
  predecessorOf,
} from '../../shared/runtime/settings/installation-plan.ts';
import { readInstallations, updateInstallations } from '../../shared/runtime/settings/published.ts';
import { VERSION_OF } from '../../shared/sources/versions/scheme.ts';
import { createNamespace } from './crds.ts';

async function stateIn({ cluster, config }: Context, namespace: string): Promise<Create[]> {
  const there = { ...config, stateNamespace: namespace };
  const isState = (resource: ResourceId, object: KubeObject): boolean =>
    resource === LEASES
      ? object.metadata.name.startsWith('ripple-')
      : isClusterState(there, keyOf(resource, object.metadata));
  // Versions before the records that name them.
  const kinds: [ResourceId, string?][] = [
    [CONFIG_MAPS, VERSION_OF],
    [STAGED_ROLLOUTS],
    [LEASES, LEASE_LABEL],
    [LEASES, NOTIFICATION_LABEL],
  ];
  const lists = kinds.map(async ([resource, labelSelector]) =>
    (await cluster.list(resource, { namespace, labelSelector }))
      .filter((object) => isState(resource, object))
      .map((object): Create => ({
        verb: 'create',
        resource,
        object,
        summary: `move ${describeObject(object)}`,
      })),
  );
  return (await Promise.all(lists)).flat();
}

function copy(context: Context, write: Create, namespace: string): Promise<boolean> {
  const { name, labels, annotations } = write.object.metadata;
  const object = { ...write.object, metadata: { namespace, name, labels, annotations }, status: undefined };
  return mustWrite(context, async () => {
    const there = await context.cluster.get(keyOf(write.resource, object.metadata));
    if (!there) return { ...write, object };
    if (write.resource !== CONFIG_MAPS || sameContent(there, object)) return undefined;
    throw new InputError(
      `${describeObject(there)} exists with other content, so nothing was removed`,
      'another installation keeps its state there; choose another namespace with --to',
    );
  });
}

function remove(context: Context, { resource, object: { metadata }, summary }: Create): Promise<boolean> {
  return mustWrite(context, async () => {
    const object = await context.cluster.getMetadata(keyOf(resource, metadata));
    return object && { verb: 'delete', resource, object, summary };
  });
}

/** Where this installation may have left some of its state. Never another installation's namespace. */
export async function formerNamespace({ cluster, config }: Context, to: string): Promise<string | undefined> {
  const all = await readInstallations(cluster);
  const before =
    predecessorOf(all, installationOf({ ...config, stateNamespace: to })) ??
    all.find(({ stateNamespace }) => stateNamespace === to);
  if (!before || before.stateNamespace === to) return before?.stateWasIn;
  if (!before.runBy) return before.stateNamespace;
  throw new InputError(
    `${describeInstallation(before)} still uses ${before.stateNamespace}`,
    `stop it first; if it is gone, pass --from ${before.stateNamespace}`,
  );
}

/** Copies everything, lets the functions go on with the copy, and only then deletes. So it can be run again. */
export async function moveState(context: Context, from: string, to: string): Promise<KubeObject[]> {
  const limit = pLimit(context.config.concurrency);
  await createNamespace(context, to);
  const state = await stateIn(context, from);
  const versions = state.filter(({ resource }) => resource === CONFIG_MAPS);
  const others = state.filter(({ resource }) => resource !== CONFIG_MAPS);
  for (const part of [versions, others]) await limit.map(part, (write) => copy(context, write, to));
  await updateInstallations(context, (all) =>
    all.map((one) => (one.stateNamespace === from ? { ...one, stateNamespace: to, stateWasIn: from } : one)),
  );
  for (const part of [others, versions]) await limit.map(part, (write) => remove(context, write));
  await updateInstallations(context, (all) =>
    all.map((one) => (one.stateWasIn === from ? { ...one, stateWasIn: undefined } : one)),
  );
  return state.map(({ object }) => object);
}
