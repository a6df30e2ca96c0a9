import jsonPatch, { type Operation } from 'fast-json-patch';
import { formatKey, keyOf, type Key, type ResourceId } from './key.ts';
import type { KubeObject } from './kube-object.ts';

/** Something to tell the user on an object, as a Kubernetes Event. Never holds a Secret value. */
export interface Notice {
  object: KubeObject;
  /** One CamelCase word. */
  reason: string;
  message: string;
  /** For an announcement: record it as a Warning. */
  warning?: boolean;
}

interface Intent {
  resource: ResourceId;
  /** Why, in a few words, for logs and dry runs. */
  summary: string;
  /** Recorded as a Normal Event once the write has succeeded. */
  announce?: Notice;
  /** Who gets the Warning Event if the API server refuses the write. Default: the object written. */
  onBehalfOf?: KubeObject;
  /** Holds the write back until plans have given this same text for a whole `settle` period. */
  settleOn?: string;
}

export interface Create extends Intent {
  verb: 'create';
  object: KubeObject;
}

/** Sent as the JSON Patch from `object` to `desired`, guarded by the resourceVersion that was read. */
export interface Patch extends Intent {
  verb: 'patch';
  object: KubeObject;
  desired: KubeObject;
  subresource?: 'status';
  /** Default: the manager of all our other writes. */
  fieldManager?: string;
}

/** Guarded by the uid and resourceVersion that were read. */
export interface Delete extends Intent {
  verb: 'delete';
  object: KubeObject;
}

/** A forced server-side apply of `object`; guarded if it carries a resourceVersion. */
export interface Apply extends Intent {
  verb: 'apply';
  object: KubeObject;
  fieldManager: string;
}

export type Write = Create | Patch | Delete | Apply;

/** `conflict`: the object moved, so look again. `refused`: lasting. `failed`: passing. */
export type Outcome =
  | { result: 'written'; write: Write; object?: KubeObject }
  | { result: 'conflict' | 'refused' | 'failed'; write: Write; reason: string; message: string };

export type Setback = Exclude<Outcome, { result: 'written' }>;

export function targetOf(write: Write): Key {
  return keyOf(write.resource, write.object.metadata);
}

/** `patch deployments.apps/shop/web`: the same in every round of a reconcile. */
export function describeWrite(write: Write): string {
  const subresource = write.verb === 'patch' && write.subresource ? ` ${write.subresource}` : '';
  return `${write.verb} ${formatKey(targetOf(write))}${subresource}`;
}

/** Touches only the fields that differ, so that unknown ones survive. */
export function operationsBetween(object: KubeObject, desired: KubeObject): Operation[] {
  return jsonPatch.compare(object, desired);
}

/** The patch that makes `object` into `desired`, or none if it is there already. */
export function patchIfChanged(patch: Omit<Patch, 'verb'>): Patch[] {
  return operationsBetween(patch.object, patch.desired).length > 0 ? [{ verb: 'patch', ...patch }] : [];
}
