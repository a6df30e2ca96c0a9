import pLimit from 'p-limit';
import { boundNamespaces } from '../../../functions/bind/workloads.ts';
import { observeNamespace } from '../../../shared/binding/observe.ts';
import { BOUND_LABEL } from '../../../shared/binding/records.ts';
import { listAt } from '../../../shared/objects/fields.ts';
import { keyOf, type ResourceId } from '../../../shared/objects/key.ts';
import type { KubeObject } from '../../../shared/objects/kube-object.ts';
import { HOLD, withMetadata } from '../../../shared/objects/metadata.ts';
import {
  configResources,
  CRDS,
  JOBS,
  LEASES,
  MUTATING_WEBHOOKS,
  PODS,
} from '../../../shared/objects/resources.ts';
import { patchIfChanged, type Patch, type Write } from '../../../shared/objects/write.ts';
import { LEASE_LABEL } from '../../../shared/ownership/leases.ts';
import { released } from '../../../shared/replication/marks.ts';
import { FEW_NAMESPACES } from '../../../shared/replication/observe.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { BulkCluster } from '../bulk-cluster.ts';
import { CRD_MANIFESTS } from '../crds.ts';
import { progress } from '../terminal.ts';
import { admitRegistrations, isAdmit } from '../webhooks.ts';
import { planDeparture, type Choices, type Departure } from './namespace-plan.ts';

/** All that is left to do, in the order that it is done. Read afresh each time, so a second run goes on. */
export interface Inventory {
  webhooks: Write[];
  departures: Departure[];
  releases: Patch[];
  leases: Write[];
  crds: KubeObject[];
  /** Jobs and Pods that `admit` bound. They cannot be changed. */
  runningOnce: KubeObject[];
}

export async function webhookRemovals({ cluster }: Context): Promise<Write[]> {
  return (await admitRegistrations(cluster)).map((object) => {
    const intent = { resource: MUTATING_WEBHOOKS, object, summary: 'remove the webhook' };
    const webhooks = listAt(object, ['webhooks']).filter((webhook) => !isAdmit(webhook));
    return webhooks.length > 0
      ? { ...intent, verb: 'patch', desired: { ...object, webhooks } }
      : { ...intent, verb: 'delete' };
  });
}

/** Looks at every object and trusts no label: a copy that keeps its owner is deleted along with the CRD. */
export async function releases({ cluster, config }: Context, { keepPinned }: Choices): Promise<Patch[]> {
  const patches: Patch[] = [];
  for (const resource of configResources(config)) {
    for await (const object of cluster.scan(resource, { metadataOnly: true })) {
      const desired = withMetadata(released(object), {
        annotations: keepPinned ? {} : { [HOLD]: undefined },
      });
      patches.push(...patchIfChanged({ resource, object, desired, summary: 'make it an ordinary object' }));
    }
  }
  return patches;
}

export async function leaseRemovals({ cluster }: Context): Promise<Write[]> {
  return (await cluster.listMetadata(LEASES, { labelSelector: LEASE_LABEL }))
    .filter(({ metadata }) => metadata.name.startsWith('ripple-'))
    .map((object) => ({ verb: 'delete', resource: LEASES, object, summary: 'nothing reads it any more' }));
}

async function departures(live: Context, choices: Choices): Promise<Departure[]> {
  const names = (await boundNamespaces(live)).sort();
  const context = names.length > FEW_NAMESPACES ? { ...live, cluster: new BulkCluster(live.cluster) } : live;
  const done = progress('Reading namespaces', names.length);
  return pLimit(live.config.concurrency).map(names, async (namespace) =>
    planDeparture(await observeNamespace(context, { namespace }).finally(done), choices),
  );
}

async function boundAtCreation({ cluster }: Context, resource: ResourceId): Promise<KubeObject[]> {
  const found: KubeObject[] = [];
  for await (const object of cluster.scan(resource, { metadataOnly: true })) {
    const { labels = {}, ownerReferences = [] } = object.metadata;
    if (ownerReferences.length === 0 && Object.keys(labels).some((name) => name.startsWith(BOUND_LABEL)))
      found.push(object);
  }
  return found;
}

export async function installedCrds({ cluster }: Context): Promise<KubeObject[]> {
  const crds = await Promise.all(
    CRD_MANIFESTS.map(({ metadata }) => cluster.getMetadata(keyOf(CRDS, metadata))),
  );
  return crds.filter((crd) => crd !== undefined);
}

export async function takeInventory(context: Context, choices: Choices): Promise<Inventory> {
  return {
    webhooks: await webhookRemovals(context),
    departures: await departures(context, choices),
    releases: await releases(context, choices),
    leases: await leaseRemovals(context),
    crds: await installedCrds(context),
    runningOnce: [...(await boundAtCreation(context, JOBS)), ...(await boundAtCreation(context, PODS))],
  };
}

/** The writes that must be made before the CRDs may go. */
export function openWrites({ webhooks, departures, releases, leases }: Inventory): Write[] {
  return [...webhooks, ...departures.flatMap(({ writes }) => writes), ...releases, ...leases];
}
