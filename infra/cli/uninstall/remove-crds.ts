import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { crdManifests } from '../../../functions/catalog.ts';
import { keyOf, parseResource } from '../../../shared/kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { CRDS } from '../../../shared/kube/objects/resources.ts';
import { messageOf } from '../../../shared/kube/values/input-error.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { mustWrite } from '../../../shared/runtime/loop/converge.ts';
import { remark } from '../terminal.ts';

function portable(object: KubeObject): KubeObject {
  const { name, namespace, labels, annotations } = object.metadata;
  return { ...object, metadata: { name, namespace, labels, annotations } };
}

/** A ReplicatedConfigMap with no copy, and an Artifact's history, exist nowhere else. Never overwrites a file. */
export async function saveObjects({ cluster }: Context, file: string): Promise<number> {
  const lists = await Promise.all(
    (await crdManifests()).map(({ metadata }) => cluster.list(parseResource(metadata.name))),
  );
  const items = lists.flat().map(portable);
  if (items.length === 0) return 0;
  const text = `${JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, undefined, 2)}\n`;
  try {
    writeFileSync(file, text, { flag: 'wx', mode: 0o600, flush: true });
  } catch (error) {
    throw new Error(`cannot save the objects (${messageOf(error)}); name another file with --backup`, {
      cause: error,
    });
  }
  return items.length;
}

export async function removeCrds(context: Context): Promise<void> {
  for (const { metadata } of await installedCrds(context)) {
    const key = keyOf(CRDS, metadata);
    remark(`Deleting the CRD ${key.name}`);
    await mustWrite(context, async () => {
      const object = await context.cluster.getMetadata(key);
      if (!object || isTerminating(object)) return undefined;
      return { verb: 'delete', resource: CRDS, object, summary: `delete the CRD ${key.name}` };
    });
    while (await context.cluster.getMetadata(key)) await sleep(200, undefined, { signal: context.signal });
  }
}

export async function installedCrds({ cluster }: Context): Promise<KubeObject[]> {
  const crds = await Promise.all(
    (await crdManifests()).map(({ metadata }) => cluster.getMetadata(keyOf(CRDS, metadata))),
  );
  return crds.filter((crd) => crd !== undefined);
}
