import type { Change } from '../events/change.ts';
import { keyOf, type Key } from '../kube/objects/key.ts';
import { label, withMetadata } from '../kube/objects/metadata.ts';
import { NAMESPACES } from '../kube/objects/resources.ts';
import { patchIfChanged, type Write } from '../kube/objects/write.ts';
import type { Concern } from '../runtime/loop/reconcile.ts';
import { pauseOn } from '../runtime/stops/stop-plan.ts';
import { SEEN_LABEL, SEEN_TEMPLATE } from '../workloads/marks.ts';
import { templateDigest } from './decisions/staleness.ts';
import { modeOf } from './mode.ts';
import { BIND_MANAGER } from './plans/hand-back.ts';

/** Puts back the baselines that a replace has dropped, so that config which was replaced along with it still restarts. */
export const restoringBaselines: Concern<Write[], Change & Key> = {
  async observe({ cluster, config }, change) {
    const [object, namespace] = await Promise.all([
      cluster.get(change),
      cluster.getMetadata(keyOf(NAMESPACES, { name: change.namespace ?? '' })),
    ]);
    if (
      !object ||
      object.metadata.uid !== change.uid ||
      modeOf(object, config).name !== 'restart' ||
      pauseOn(object, namespace)
    )
      return [];
    if (
      label(object, SEEN_TEMPLATE) !== undefined ||
      change.droppedLabels?.[SEEN_TEMPLATE] !== templateDigest(object)
    )
      return [];
    const labels = Object.fromEntries(
      Object.entries(change.droppedLabels).filter(([name]) => name.startsWith(SEEN_LABEL)),
    );
    return patchIfChanged({
      resource: change,
      object,
      desired: withMetadata(object, { labels }),
      fieldManager: BIND_MANAGER,
      summary: 'put back our marks',
    });
  },
  plan: (writes) => ({ writes, statuses: [], final: true }),
};
