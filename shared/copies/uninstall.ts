import { patchEvery } from '../kube/client/cluster.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { CONFIG_MAPS } from '../kube/objects/resources.ts';
import type { Write } from '../kube/objects/write.ts';
import type { Context } from '../runtime/context.ts';
import type { Cleanup } from '../runtime/module.ts';
import { PUBLISHED_SETTINGS } from '../runtime/settings/installation-plan.ts';
import { homeInHub, homeOf, originOf, released } from './marks.ts';
import { copiedResources } from './policy.ts';

/** One line for each source, however many copies it has. */
export function describeCopies(objects: KubeObject[]): string[] {
  const counts = new Map<string, number>();
  for (const object of objects) {
    const origin = originOf(object);
    if (origin === undefined) continue;
    const { name } = object.metadata;
    const source = origin === homeOf({}) ? `${origin} ${name}` : `${object.kind} ${origin}/${name}`;
    const advice = object.kind === 'Secret' ? ' (if it expires, renew each copy some other way)' : '';
    counts.set(source + advice, (counts.get(source + advice) ?? 0) + 1);
  }
  return [...counts].map(([source, count]) => `${count} of ${source}`);
}

/** Looks at every object and trusts no label: a copy that keeps its owner is deleted along with the CRD. */
export async function releaseCopies(context: Context): Promise<Cleanup> {
  const writes = await patchEvery(
    context.cluster,
    copiedResources(context.config),
    'make it an ordinary object',
    // A hub goes on serving this cluster.
    (object) => (homeInHub(originOf(object)) === undefined ? released(object) : object),
  );
  const copies = writes.map(({ object }) => object).filter((object) => originOf(object) !== undefined);
  const notes = {
    'Leave these copies as ordinary objects, which no longer follow their source': describeCopies(copies),
  };
  const object = await context.cluster.getMetadata(PUBLISHED_SETTINGS);
  const settings: Write[] = object
    ? [{ verb: 'delete', resource: CONFIG_MAPS, object, summary: 'nothing reads it any more' }]
    : [];
  return { writes: [...writes, ...settings], notes, tidies: writes.length - copies.length };
}
