import { digest } from '../objects/digest.ts';
import { InputError } from '../objects/input-error.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { quote } from './name-patterns.ts';
import { peersIn, type Peer } from './peers.ts';
import type { Compat } from './policy.ts';
import { readAnnotation } from './read-annotation.ts';

/** An object's wish to be filled from a source, in another tool's words. */
export interface PullWish {
  peer: Peer;
  namespace: string;
  name: string;
}

const REFERENCE = /^([a-z0-9][a-z0-9-]{0,62})\/([a-z0-9][a-z0-9.-]{0,252})$/;

/** The value of the label by which a source's event finds the objects that pull from it. */
export function pullLabel({ namespace, name }: { namespace?: string; name: string }): string {
  return digest([namespace, name]);
}

/** Throws an InputError if the reference is malformed. */
export function pullWishOf(object: KubeObject, compat: Compat): PullWish | undefined {
  const peer = peersIn(compat).find((one) => one.pulls(object));
  if (!peer) return undefined;
  return readAnnotation(object, peer.pullAnnotation, (text) => {
    const [, namespace, name] = REFERENCE.exec(text) ?? [];
    if (!namespace || !name) throw new InputError(`${quote(text)} names no source; write namespace/name`);
    return { peer, namespace, name };
  });
}
