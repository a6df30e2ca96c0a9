import type { KubeObject } from '../objects/kube-object.ts';
import { annotation, label } from '../objects/metadata.ts';
import { VERSION_OF } from '../versioning/scheme.ts';
import { originOf, PROBLEMS, PULLS, REPLICATE_TO, REPLICATE_TO_MATCHING, SOURCE } from './marks.ts';
import { peersIn } from './peers.ts';
import type { Compat } from './policy.ts';

/** The parts that a ConfigMap or Secret plays, as far as its metadata tells. */
export interface Roles {
  /** It asks to be pushed, or still has our marks from when it did. */
  pushes: boolean;
  /** It says something about pulls from it. */
  offers: boolean;
  /** It asks to be filled, or still has our mark from when it did. */
  pulls: boolean;
  /** It is our copy of the source with this home. */
  origin?: string;
}

export function asksToPush(object: KubeObject, compat: Compat): boolean {
  if (label(object, VERSION_OF) !== undefined) return false;
  return (
    [REPLICATE_TO, REPLICATE_TO_MATCHING].some((name) => annotation(object, name) !== undefined) ||
    peersIn(compat).some((peer) => peer.pushes(object))
  );
}

export function rolesOf(object: KubeObject, compat: Compat): Roles {
  if (label(object, VERSION_OF) !== undefined) return { pushes: false, offers: false, pulls: false };
  const peers = peersIn(compat);
  return {
    pushes:
      asksToPush(object, compat) || (label(object, SOURCE) ?? annotation(object, PROBLEMS)) !== undefined,
    offers: peers.some((peer) => annotation(object, peer.allowAnnotation) !== undefined),
    pulls: label(object, PULLS) !== undefined || peers.some((peer) => peer.pulls(object)),
    origin: originOf(object),
  };
}
