// A whole-object replace drops every label and annotation that its manifest lacks, but not `managedFields`, where the
// API server removes only fields that the object had. So an entry there can keep a note, as the names of fields that
// it never had. Whoever reads the object then sees the loss at once, with no other read and no race.
import { isDeepStrictEqual } from 'node:util';
import { isPlainObject, valueAt } from '../values/fields.ts';
import type { KubeObject, ManagedFields } from './kube-object.ts';

/** An annotation: the hold or pause that is in the note. A replace drops it too; `kubectl annotate NAME-` does not. */
export const KEPT = 'kube-ripple.dev/kept';
const KEEPER = 'kube-ripple-kept';

const isNote = ({ manager }: ManagedFields): boolean => manager === KEEPER;

/** All of `managedFields` that `annotation` needs. */
export function noteOf({ metadata }: KubeObject): ManagedFields[] | undefined {
  return metadata.managedFields?.some(isNote) ? metadata.managedFields.filter(isNote) : undefined;
}

export function notedAnnotations(object: KubeObject): Record<string, string> | undefined {
  const fields = valueAt(noteOf(object)?.[0]?.fieldsV1, ['f:metadata', 'f:annotations']);
  if (!isPlainObject(fields)) return undefined;
  return Object.fromEntries(
    Object.keys(fields).flatMap((field) => {
      const [, name, value = ''] = /^f:([^=]+)=(.*)$/s.exec(field) ?? [];
      return name === undefined ? [] : [[name, value]];
    }),
  );
}

/** Its annotations, with the noted ones that a replace has dropped. */
export function allAnnotations(object: KubeObject): Record<string, string> | undefined {
  const { annotations } = object.metadata;
  const lost = annotations?.[KEPT] === undefined ? notedAnnotations(object) : undefined;
  return lost ? { ...lost, ...annotations } : annotations;
}

/** With no annotations, the note goes. */
export function withNote(object: KubeObject, annotations: Record<string, string>): KubeObject {
  if (isDeepStrictEqual(notedAnnotations(object) ?? {}, annotations)) return object;
  const fields = Object.entries(annotations).map(([name, value]) => [`f:${name}=${value}`, {}] as const);
  const note = {
    manager: KEEPER,
    operation: 'Update',
    apiVersion: object.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:metadata': { 'f:annotations': Object.fromEntries(fields) } },
  };
  const others = (object.metadata.managedFields ?? []).filter((entry) => !isNote(entry));
  const entries = fields.length > 0 ? [...others, note] : others;
  // One empty entry is how the API server is told that there are none.
  return { ...object, metadata: { ...object.metadata, managedFields: entries.length > 0 ? entries : [{}] } };
}
