import { conditionsOf } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { BODY_COPIES } from '../../kube/objects/metadata.ts';
import { digest } from '../../kube/values/digest.ts';
import { formatPath, stringAt, type Path } from '../../kube/values/fields.ts';
import { periodProblem } from '../watches/period.ts';

/** For each field that can wake an owner, a digest salted with the object's uid. Never a value. */
export type FieldDigests = Record<string, string>;

/** Fields below this depth are named by their ancestor. Pods and ReplicaSets are many, so less is kept. */
const namedDepth = (kind: string): number => (kind === 'Pod' || kind === 'ReplicaSet' ? 2 : 6);

/** Whether a path is one of `ignorePaths` or lies below one. `a['b.c']` and `a.b.c` are the same. */
export function pathFilter(ignorePaths: readonly string[]): (path: string) => boolean {
  if (ignorePaths.length === 0) return () => false;
  const patterns = ignorePaths.map((written) =>
    written
      .replace(/\[(['"])(.*?)\1\]/g, '.$2')
      .replace(/^\$?\./, '')
      .replace(/[.+?^${}()|[\]\\]/g, '\\$&')
      .replace(/\*+/g, '.*'),
  );
  const pattern = new RegExp(`^(?:${patterns.join('|')})(?:$|[.[])`);
  return (path) => pattern.test(path);
}

function annotationsOf({ metadata }: KubeObject): Record<string, string> | undefined {
  const entries = Object.entries(metadata.annotations ?? {}).filter(([name]) => !BODY_COPIES.includes(name));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function bodyOf(object: KubeObject): object {
  return { ...object, apiVersion: undefined, kind: undefined, metadata: undefined, status: undefined };
}

/** Leaves out bookkeeping, and all of the status but its phase and what each condition says. */
function wakingPart(object: KubeObject): object {
  const { labels, ownerReferences, finalizers, deletionTimestamp } = object.metadata;
  const conditions = conditionsOf(object).map(({ type, status }): [string, string] => [type, status]);
  return {
    ...bodyOf(object),
    metadata: { labels, annotations: annotationsOf(object), ownerReferences, finalizers, deletionTimestamp },
    status: {
      phase: stringAt(object, ['status', 'phase']),
      conditions: conditions.length > 0 ? Object.fromEntries(conditions) : undefined,
    },
  };
}

function* leaves(value: unknown, path: Path): Generator<[Path, unknown]> {
  if (value === undefined) return;
  const children = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  if (children.length === 0) yield [path, value];
  children.sort(([one], [other]) => (one < other ? -1 : 1));
  for (const [step, child] of children)
    yield* leaves(child, [...path, Array.isArray(value) ? Number(step) : step]);
}

export function fieldDigests(object: KubeObject, ignorePaths: readonly string[]): FieldDigests {
  const isIgnored = pathFilter(ignorePaths);
  const fields = new Map<string, unknown[]>();
  for (const [path, value] of leaves(wakingPart(object), [])) {
    if (isIgnored(formatPath(path))) continue;
    const name = formatPath(path.slice(0, namedDepth(object.kind)));
    const values = fields.get(name) ?? [];
    values.push(path, value);
    fields.set(name, values);
  }
  return Object.fromEntries(
    [...fields].map(([name, values]) => [name, digest([object.metadata.uid, values], 10)]),
  );
}

export function changedPaths(before: FieldDigests, after: FieldDigests): string[] {
  return Object.keys({ ...before, ...after })
    .filter((path) => before[path] !== after[path])
    .sort();
}

/** Differs whenever a dependent has changed in a way that wakes its owner, or has been replaced. */
export function dependentFingerprint(object: KubeObject, ignorePaths: readonly string[]): string {
  return digest([object.metadata.uid, fieldDigests(object, ignorePaths)], 12);
}

/** Differs whenever an owner has changed in a way that wakes it. A kind with no generation counts by its body. */
export function ownerFingerprint(owner: KubeObject, watch: { watchAnnotationsChanges: boolean }): string {
  const { uid, generation, deletionTimestamp } = owner.metadata;
  const annotations = watch.watchAnnotationsChanges ? annotationsOf(owner) : undefined;
  // A malformed period stops the playbook, so mending it must wake the owner.
  const fault = periodProblem(owner)?.message;
  return digest([uid, generation ?? bodyOf(owner), deletionTimestamp, annotations, fault], 12);
}
