import { unbindWorkloads } from '../binding/uninstall/unbind.ts';
import { homeInHub, originOf, otherHubOf, released } from '../copies/marks.ts';
import { copiedResources } from '../copies/policy.ts';
import { describeCopies } from '../copies/uninstall.ts';
import { patchEvery } from '../kube/client/cluster.ts';
import { sameResource } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { NAMESPACES } from '../kube/objects/resources.ts';
import { servedFromWithin, type MemberContext } from '../members/reach.ts';
import type { Context } from '../runtime/context.ts';
import type { Cleanup, UninstallChoices } from '../runtime/module.ts';
import { withoutVersionMarks } from '../sources/versions/marking.ts';
import { findOurs } from './visit.ts';

/** In the order that it is done. Afterwards the copies are ordinary objects, and workloads read them by their own names. */
export async function leavingSteps(
  found: MemberContext,
): Promise<((context: Context, choices: UninstallChoices) => Promise<Cleanup>)[]> {
  const { copies } = await findOurs(found);
  const isTheirs = await servedFromWithin(found);
  const places = new Set(copies.map(({ namespace }) => namespace));
  const allows = (namespace: string | undefined): boolean =>
    namespace === undefined || (places.has(namespace) && !isTheirs(namespace));
  const isOurs = (object: KubeObject): boolean =>
    homeInHub(originOf(object)) !== undefined && !otherHubOf(object, found.remote);
  const unmarked = (namespace: KubeObject): KubeObject =>
    allows(namespace.metadata.name) ? withoutVersionMarks(namespace) : namespace;
  const releasing = async (): Promise<Cleanup> => {
    const kinds = copiedResources(found.config).filter((resource) =>
      copies.some((key) => sameResource(key, resource)),
    );
    const writes = await patchEvery(found.cluster, kinds, 'make it an ordinary object', (object) =>
      isOurs(object) ? released(object) : object,
    );
    const notes = {
      'Leave these copies as ordinary objects, which no longer follow their source': describeCopies(
        writes.map(({ object }) => object),
      ),
    };
    return {
      writes: [...writes, ...(await patchEvery(found.cluster, [NAMESPACES], 'remove our mark', unmarked))],
      notes,
    };
  };
  return [(context, choices) => unbindWorkloads({ ...context, allows }, choices), releasing];
}
