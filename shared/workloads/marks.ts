import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { ACTIONS } from '../kube/objects/actions.ts';
import { HISTORY } from '../kube/objects/history.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, label } from '../kube/objects/metadata.ts';
import { digest } from '../kube/values/digest.ts';
import { setAt, stringAt, type Path } from '../kube/values/fields.ts';
import { parseJson } from '../kube/values/text.ts';
import { podTemplatePath } from './kinds.ts';

// `kubectl rollout undo` restores a pod template but not the workload's labels. So each binding is recorded in
// both, and when the two disagree, somebody has rolled back. These formats are stored: they must keep opening.

/** The user's own: how a workload follows its sources. */
export const BIND = 'kube-ripple.dev/bind';

/**
 * The stamp. On the pod template, or on an object that has none: JSON from each source's id to what it is bound to.
 * Where the template names the source itself, `admit` points each new Pod at the version in the stamp.
 */
export const BOUND = 'kube-ripple.dev/bound';
/** A label for each source, with the value `SEQUENCE.DIGEST` of the last binding. */
export const BOUND_LABEL = 'kube-ripple.dev/bound-';
/** A label for each source under `restart`, with the value `KEYS.CONTENT`: digests of what was last seen. */
export const SEEN_LABEL = 'kube-ripple.dev/seen-';
/** A label for each container that restarts when its tag is pushed again, with digests of the tag and its image. */
export const DIGEST_LABEL = 'kube-ripple.dev/image-';
/**
 * An annotation: images that containers are due to get, as JSON. It counts only beside the label of this name, since
 * `kubectl rollout undo` brings old annotations back.
 */
export const IMAGE_UPDATES = 'kube-ripple.dev/image-updates';
/** Beside those labels: a digest of the pod template, which tells whether the pods have rolled by another's hand. */
export const SEEN_TEMPLATE = 'kube-ripple.dev/seen-template';
/** On the pod template: changes with each restart. */
export const RESTARTED_FOR = 'kube-ripple.dev/restarted-for';
/** The label of a workload that restarts for config that is not versioned. */
export const RESTARTS = 'kube-ripple.dev/restarts';
/** A label of a workload that reads a staged source: `CONTAINERS.SECOND.MANAGER`, the last change of its containers. */
export const RELEASE = 'kube-ripple.dev/release';
/** A label for each such source: `SECOND.VERSION`, the release that came with a change of it, and that change. */
export const RELEASED_LABEL = 'kube-ripple.dev/release-';
/** When we last started a rollout, for pacing. */
export const ROLLED_AT = 'kube-ripple.dev/rolled-at';

/** What `kubectl rollout history` shows. It is the user's; we only add to its end. */
export const CHANGE_CAUSE = 'kubernetes.io/change-cause';

const stampSchema = z.record(z.string(), z.string());

/** What we wrote about one source on one workload. */
export interface LastBinding {
  /** What the template says that it is bound to. */
  stamped?: string;
  /** The source's sequence when we last bound. */
  sequence?: number;
  /** Whether this is the value that we last bound. */
  wasLastBound(value: string | undefined): boolean;
  rolledBack: boolean;
}

/** `configmap/web-conf`, `secret/web-login` or `image/docker.io/library/nginx`. */
export function sourceId(kind: string, name: string): string {
  return `${kind.toLowerCase()}/${name}`;
}

export function labelFor(prefix: string, id: string): string {
  return prefix + digest(id, 10);
}

export function boundLabelValue(sequence: number, value: string): string {
  return `${sequence}.${digest(value, 10)}`;
}

export function templateAnnotationPath(object: KubeObject, name: string): Path {
  return [...(podTemplatePath(object) ?? []), 'metadata', 'annotations', name];
}

/** A plan asks for the stamp of one workload once for each of its sources. */
const parsedStamps = new LRUCache<string, Readonly<Record<string, string>>>({
  max: 1,
  memoMethod: (text) => stampSchema.safeParse(parseJson(text)).data ?? {},
});

export function readStamp(object: KubeObject): Readonly<Record<string, string>> {
  return parsedStamps.memo(stringAt(object, templateAnnotationPath(object, BOUND)) ?? '{}');
}

/** In place. */
export function writeStamp(object: KubeObject, stamp: Record<string, string>): void {
  const entries = Object.entries(stamp).sort(([one], [other]) => (one < other ? -1 : 1));
  setAt(
    object,
    templateAnnotationPath(object, BOUND),
    entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : undefined,
  );
}

export function readBinding(object: KubeObject, id: string): LastBinding {
  const stamped = readStamp(object)[id];
  const [, sequence, bound] = /^(\d+)\.(\w+)$/.exec(label(object, labelFor(BOUND_LABEL, id)) ?? '') ?? [];
  const wasLastBound = (value: string | undefined): boolean =>
    value !== undefined && digest(value, 10) === bound;
  return {
    stamped,
    sequence: sequence ? Number(sequence) : undefined,
    wasLastBound,
    rolledBack: bound !== undefined && !wasLastBound(stamped),
  };
}

/** Whether a label or annotation is one of the marks above. */
export function isMarkName(name: string): boolean {
  return (
    [BOUND, RESTARTED_FOR, RESTARTS, ROLLED_AT, HISTORY, ACTIONS].includes(name) ||
    name.startsWith(BOUND_LABEL) ||
    name.startsWith(RELEASE) ||
    name.startsWith(DIGEST_LABEL) ||
    name.startsWith(SEEN_LABEL)
  );
}

/** In epoch milliseconds; NaN if we never rolled it. */
export function rolledAtOf(object: KubeObject): number {
  return Date.parse(annotation(object, ROLLED_AT) ?? '');
}
