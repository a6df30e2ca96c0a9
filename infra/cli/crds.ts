import { setTimeout as sleep } from 'node:timers/promises';
import { crdManifests } from '../../functions/catalog.ts';
import { conditionsOf } from '../../shared/kube/objects/conditions.ts';
import { managersOf } from '../../shared/kube/objects/field-owners.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { annotation } from '../../shared/kube/objects/metadata.ts';
import { CRDS, NAMESPACES } from '../../shared/kube/objects/resources.ts';
import type { Apply } from '../../shared/kube/objects/write.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { mustWrite } from '../../shared/runtime/loop/converge.ts';

async function isServed({ cluster }: Context, crd: KubeObject): Promise<boolean> {
  const live = await cluster.get(keyOf(CRDS, crd.metadata));
  const conditions = live ? conditionsOf(live) : [];
  const clash = conditions.find(({ type, status }) => type === 'NamesAccepted' && status === 'False');
  if (clash)
    throw new Error(`${crd.metadata.name} cannot be served: ${clash.message ?? 'its names are taken'}`);
  return conditions.some(({ type, status }) => type === 'Established' && status === 'True');
}

/** One of a chart's release is applied as Helm would. With a manager of ours on it, the next upgrade would conflict. */
function applying(crd: KubeObject, live: KubeObject | undefined): Apply {
  const write = { verb: 'apply', resource: CRDS, summary: 'install' } as const;
  if (!live || annotation(live, 'meta.helm.sh/release-name') === undefined)
    return { ...write, object: crd, fieldManager: 'kube-ripple-install' };
  const { labels, annotations = {} } = live.metadata;
  const helms = Object.entries(annotations).filter(([name]) =>
    managersOf(live, ['metadata', 'annotations', name]).includes('helm'),
  );
  const metadata = {
    ...crd.metadata,
    labels,
    annotations: { ...Object.fromEntries(helms), ...crd.metadata.annotations },
  };
  return { ...write, object: { ...crd, metadata }, fieldManager: 'helm' };
}

export async function installCrds(context: Context, crds: KubeObject[]): Promise<void> {
  for (const object of crds) {
    const live = await context.cluster.get(keyOf(CRDS, object.metadata));
    const outcome = await context.cluster.write(applying(object, live));
    if (outcome.result !== 'written')
      throw new Error(`cannot install ${object.metadata.name}: ${outcome.message}`);
  }
  for (const crd of crds) {
    while (!(await isServed(context, crd))) await sleep(50, undefined, { signal: context.signal });
  }
}

/** True if it was missing. */
export function createNamespace(context: Context, name: string): Promise<boolean> {
  return mustWrite(context, async () => {
    if (await context.cluster.getMetadata(keyOf(NAMESPACES, { name }))) return undefined;
    const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    return { verb: 'create', resource: NAMESPACES, object, summary: `create the namespace ${name}` };
  });
}

export async function install(context: Context): Promise<void> {
  await createNamespace(context, context.config.stateNamespace);
  await installCrds(context, await crdManifests());
}
