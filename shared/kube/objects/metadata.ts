import { setAt } from '../values/fields.ts';
import { InputError } from '../values/input-error.ts';
import { parseFlag } from '../values/text.ts';
import { allAnnotations } from './kept.ts';
import type { KubeObject } from './kube-object.ts';

export const OUR_PREFIX = 'kube-ripple.dev/';
export const PAUSED = 'kube-ripple.dev/paused';
/** On a versioned source or an Artifact: the earlier value that `kube-ripple rollback` holds it at. */
export const HOLD = 'kube-ripple.dev/hold';
/** On a source: the RolloutPolicy that stages its changes. */
export const ROLLOUT = 'kube-ripple.dev/rollout';
/** On staged sources of one namespace that move as one. */
export const ROLLOUT_GROUP = 'kube-ripple.dev/rollout-group';
export const ALLOW_MIXED_PAIR = 'kube-ripple.dev/allow-mixed-pair';
/** On a source: the namespaces that get a copy, by name and by label. */
export const REPLICATE_TO = 'kube-ripple.dev/replicate-to';
export const REPLICATE_TO_MATCHING = 'kube-ripple.dev/replicate-to-matching';
/** On a source: a label selector for the member clusters in which those namespaces get a copy too. */
export const REPLICATE_TO_CLUSTERS = 'kube-ripple.dev/replicate-to-clusters';
/** On a source: the keys that its copies get. */
export const REPLICATE_KEYS = 'kube-ripple.dev/replicate-keys';
/** The label of a copy: the home of its source. */
export const COPY_FROM = 'kube-ripple.dev/copy-from';
/** The label of every object that `deploy` made. The event functions leave these alone. */
export const APP = 'kube-ripple.dev/app';

/** Undefined values mean "remove". */
export type Entries = Record<string, string | undefined>;

/** The annotation without the stray spaces and newlines that YAML blocks leave. A hold or a pause outlives a replace. */
export function annotation(object: KubeObject, name: string): string | undefined {
  return (object.metadata.annotations?.[name] ?? allAnnotations(object)?.[name])?.trim();
}

export function label(object: KubeObject, name: string): string | undefined {
  return object.metadata.labels?.[name];
}

/** Anything but a clear "no" pauses, as an annotation or a label: who wrote it wanted us to stop. */
export function isPaused(object: KubeObject | undefined): boolean {
  const value = object && (annotation(object, PAUSED) ?? label(object, PAUSED));
  return value !== undefined && parseFlag(value) !== false;
}

/** The name of the policy that a source asks for; false if it says "off". */
export function policyNameOf(source: KubeObject | undefined): string | false | undefined {
  const name = source && annotation(source, ROLLOUT);
  return name !== undefined && parseFlag(name) === false ? false : name;
}

export function asksForStages(source: KubeObject | undefined): boolean {
  return typeof policyNameOf(source) === 'string';
}

export function asksForMembers(source: KubeObject | undefined): boolean {
  return source !== undefined && annotation(source, REPLICATE_TO_CLUSTERS) !== undefined;
}

export function asksForCopies(source: KubeObject): boolean {
  return [REPLICATE_TO, REPLICATE_TO_MATCHING].some((name) => annotation(source, name) !== undefined);
}

/** A copy with these labels and annotations set or removed. The body is shared, not cloned. */
export function withMetadata(
  object: KubeObject,
  changes: { labels?: Entries; annotations?: Entries },
): KubeObject {
  const metadata = { ...object.metadata };
  for (const field of ['labels', 'annotations'] as const) {
    if (metadata[field]) metadata[field] = { ...metadata[field] };
    for (const [name, value] of Object.entries(changes[field] ?? {})) setAt(metadata, [field, name], value);
  }
  return { ...object, metadata };
}

/** Annotations in which tools keep a copy of the whole object, a Secret's values included. */
export const BODY_COPIES = ['kubectl.kubernetes.io/last-applied-configuration', 'kapp.k14s.io/original'];

/** Undefined if the annotation is absent. An InputError comes out with the annotation's name in front. */
export function readAnnotation<Value>(
  object: KubeObject,
  name: string,
  parse: (text: string) => Value,
): Value | undefined {
  const text = annotation(object, name);
  try {
    return text === undefined ? undefined : parse(text);
  } catch (error) {
    throw error instanceof InputError ? error.at(name) : error;
  }
}
