import { FIELD_MANAGER, managersOf } from './field-owners.ts';
import type { KubeObject } from './kube-object.ts';
import { annotation, withMetadata } from './metadata.ts';
import { isMark } from './slips.ts';

/** On a Namespace in which we keep versions: `NAME UID`. A backup keeps it, and a restore gives the Namespace a new uid. */
export const FIRST_UID = 'kube-ripple.dev/first-uid';
/** Velero puts `managedFields` back as they were, so only its label tells. */
const VELERO_RESTORE = 'velero.io/restore-name';

export function withRestoreMark(namespace: KubeObject): KubeObject {
  const { name, uid = '' } = namespace.metadata;
  const isMarked = annotation(namespace, FIRST_UID) !== undefined;
  return isMarked ? namespace : withMetadata(namespace, { annotations: { [FIRST_UID]: `${name} ${uid}` } });
}

/** Its name in the backup that it may come from. */
export function firstNameOf(namespace: KubeObject): string | undefined {
  return annotation(namespace, FIRST_UID)?.split(' ')[0];
}

/** What is left of `grace` since an object appeared: the time of its end, or undefined. */
export function graceAfterCreation(object: KubeObject, graceMs: number, now: number): number | undefined {
  const until = Date.parse(object.metadata.creationTimestamp ?? '') + graceMs;
  return until > now ? until : undefined;
}

/** Whether somebody else has put it here with labels that only we write, or with one of these annotations, or Velero has. */
export function isRestored(object: KubeObject, annotations: string[] = []): boolean {
  const names = Object.keys(object.metadata.labels ?? {});
  const isForeign = (field: string, name: string): boolean => {
    const managers = object.metadata[field] ? managersOf(object, ['metadata', field, name]) : [];
    return managers.length > 0 && !managers.includes(FIELD_MANAGER);
  };
  return (
    names.includes(VELERO_RESTORE) ||
    names.some((name) => isMark(name) && isForeign('labels', name)) ||
    annotations.some((name) => annotation(object, name) !== undefined && isForeign('annotations', name))
  );
}

/** Whether it carries the mark of a Namespace that had another uid, under this name or any other. */
export function isRestoredNamespace(namespace: KubeObject): boolean {
  const { uid } = namespace.metadata;
  const [, markedUid = uid] = annotation(namespace, FIRST_UID)?.split(' ') ?? [];
  return markedUid !== uid;
}
