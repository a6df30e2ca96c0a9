import jsonPatch, { type Operation } from 'fast-json-patch';
import { formatKey, keyOf, type Key, type ResourceId } from './key.ts';
import type { KubeObject } from './kube-object.ts';
import type { Notice } from './notice.ts';

export interface Settle {
  /** Stands for what the write would do. The period starts again when this changes. */
  planned: string;
  /** Changes when anybody has made such a write, which ends the burst of changes before it. */
  epoch?: string;
  /** Not the newest state. It is made only if changes never stop. */
  provisional?: boolean;
}

interface Intent {
  resource: ResourceId;
  /** Why, in a few words, for logs and dry runs. */
  summary: string;
  /** Recorded as a Normal Event once the write has succeeded. */
  announce?: Notice;
  /** Recorded as a Warning Event once the write has succeeded, and only once however often that is. */
  advise?: Notice;
  /** Who gets the Warning Event if the API server refuses the write. Default: the object written. */
  onBehalfOf?: KubeObject;
  /** A write that needs nothing but the object as it was stored, and so no further round. A plan must also find it by itself, in case of a crash. */
  followUp?: (stored: KubeObject) => Write | undefined;
  /** Holds the write back for the `settle` period. */
  settle?: Settle;
  /** Our own bookkeeping, or a person's command: not logged, and outside the `namespaces` setting. */
  internal?: boolean;
}

export interface Create extends Intent {
  verb: 'create';
  object: KubeObject;
  /** Default: the manager of all our other writes. */
  fieldManager?: string;
}

/** Sent as the JSON Patch from `object` to `desired`, guarded by the resourceVersion that was read. */
export interface Patch extends Intent {
  verb: 'patch';
  object: KubeObject;
  desired: KubeObject;
  subresource?: 'status';
  /** `desired` lacks nothing but `managedFields`, so it may be sent as an update, which costs the API server less. */
  isWhole?: boolean;
  /** Default: the manager of all our other writes. */
  fieldManager?: string;
}

/** Guarded by the uid and resourceVersion that were read. */
export interface Delete extends Intent {
  verb: 'delete';
  object: KubeObject;
  /** The object is then created again. */
  makesRoom?: boolean;
  /** For a Pod: an eviction, which its disruption budget may refuse. */
  evicts?: boolean;
}

/** A forced server-side apply of `object`; guarded if it carries a resourceVersion. */
export interface Apply extends Intent {
  verb: 'apply';
  object: KubeObject;
  fieldManager: string;
}

export type Write = Create | Patch | Delete | Apply;

/** `conflict`: the object moved, so plan again. `refused`: terminal. `failed`: transient. */
export type Outcome =
  | { result: 'written'; write: Write; object?: KubeObject }
  | {
      result: 'conflict' | 'refused' | 'failed';
      write: Write;
      reason: string;
      message: string;
      /** The quota, webhook or policy that refused it. */
      cause?: string;
    };

export type FailedWrite = Exclude<Outcome, { result: 'written' }>;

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

/** The write that makes what was read into `desired`. Undefined stands for no object, on either side. */
export function replacement(intent: Intent, read?: KubeObject, desired?: KubeObject): Write | undefined {
  if (read && desired) return patchIfChanged({ ...intent, object: read, desired })[0];
  if (read) return { ...intent, verb: 'delete', object: read };
  return desired && { ...intent, verb: 'create', object: desired };
}
