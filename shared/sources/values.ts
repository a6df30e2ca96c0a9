import type { Content } from '../kube/objects/content.ts';
import type { Fault } from '../kube/values/input-error.ts';
import type { Value } from './stages/spec.ts';
import type { Locate, Staging } from './stages/staging.ts';

/** What differs between config, whose values are its versions, and an Artifact, whose values are images. */
export interface Values {
  /** What the source has now. Undefined while that is not a version, or an image, yet. */
  latest?: Value;
  /** Why it will not become one. */
  fault?: Fault;
  /** Its other values, the newest first. */
  earlier: Value[];
  /** With no value, the hold cannot be followed yet. */
  hold?: Staging['hold'];
  locate?: Locate;
  withDigests?: Staging['withDigests'];
  isCurrent: (value: Value) => boolean;
  /** What a copy holds if nothing stages or holds it. Throws an InputError if the key list is wrong. */
  liveContent: () => Content | undefined;
  /** What a copy of this value holds. Undefined if its version is gone, or lacks a key of its list. */
  contentOf: (value: Value | undefined) => Content | undefined;
}
