import type { Key, ResourceId } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { isPaused } from '../kube/objects/metadata.ts';
import { NAMESPACES, type KindId } from '../kube/objects/resources.ts';
import { isRestoredNamespace } from '../kube/objects/restore.ts';
import { digest } from '../kube/values/digest.ts';
import type { ChangeDetail } from './change.ts';

/** Which changes to one kind concern a function. The forwarder watches and filters by these. */
export interface Predicate<Memory = unknown> {
  resource: ResourceId | KindId;
  /** Watch whole objects. Default: metadata only. */
  needsBody?: boolean;
  /** The little that is kept of an object between events; undefined for one that does not matter. */
  remember(object: KubeObject): Memory | undefined;
  /** What to send along with the change, or undefined to send nothing. On a delete, `after` is the last state. */
  notice(
    verb: 'create' | 'update' | 'delete',
    before: Memory | undefined,
    after: Memory | undefined,
  ): ChangeDetail | undefined;
  /** What to send along when a timer for this key, of whatever kind, is due. */
  recall?(key: Key): ChangeDetail | undefined;
  /** Send a `tick` for the object every so many milliseconds. */
  tickEvery?(memory: Memory): number | undefined;
}

/**
 * Sends a change when the fingerprint does: that includes an object that starts or stops mattering.
 * With `everyDeletion`, also the deletion of one that never mattered.
 */
export function whenChanged(
  resource: ResourceId | KindId,
  fingerprint: (object: KubeObject) => string | undefined,
  options: { everyDeletion?: boolean } = {},
): Predicate<string> {
  return {
    resource,
    remember: fingerprint,
    notice(verb, before, after) {
      const deleted = verb === 'delete' && (options.everyDeletion === true || after !== undefined);
      return deleted || before !== after ? {} : undefined;
    },
  };
}

/** A fingerprint of a custom resource that its status does not move. */
export function authoredState({ metadata: { uid, generation, labels, annotations } }: KubeObject): string {
  return digest([uid, generation, labels, annotations]);
}

/** The changes of a Namespace that stop or free the work in it: a pause, and the mark of a restore. */
export const namespaceStops = whenChanged(NAMESPACES, (namespace) => {
  const isRestored = isRestoredNamespace(namespace);
  return isPaused(namespace) || isRestored ? [isPaused(namespace), isRestored].join() : undefined;
});
