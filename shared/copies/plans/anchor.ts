import { formatKey } from '../../kube/objects/key.ts';
import { type KubeObject, type OwnerReference, placeholder } from '../../kube/objects/kube-object.ts';
import { withMetadata } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { isRestored } from '../../kube/objects/restore.ts';
import { replacement, type Write } from '../../kube/objects/write.ts';
import type { ObservedSource } from '../observation.ts';

// The garbage collector cannot know what Pods read, so each copy has its Namespace for a second owner, and is never
// collected. Then the copies no longer show how their ReplicatedConfigMap was deleted. Its anchor does: an empty
// ConfigMap that it alone owns, which outlives it only under `--cascade=orphan`.

export const ANCHOR = 'kube-ripple.dev/anchor';

export function asOwner({ apiVersion, kind, metadata: { name, uid = '' } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid };
}

/** A restore drops owners too. */
export function wasLetGo({ anchor }: ObservedSource): boolean {
  return (
    anchor?.object !== undefined &&
    !anchor.object.metadata.ownerReferences?.length &&
    !isRestored(anchor.object)
  );
}

export function planAnchor({ anchor, source, scope }: ObservedSource, hasCopies: boolean): Write[] {
  if (!anchor || scope || (!source && hasCopies)) return [];
  const { key, object } = anchor;
  const base = object ?? withMetadata(placeholder(CONFIG_MAPS.kind, key), { labels: { [ANCHOR]: 'true' } });
  const desired =
    source && !isRestored(base)
      ? { ...base, metadata: { ...base.metadata, ownerReferences: [asOwner(source.object)] } }
      : undefined;
  return [
    replacement(
      { resource: CONFIG_MAPS, summary: `keep ${formatKey(key)}`, internal: true },
      object,
      desired,
    ) ?? [],
  ].flat();
}
