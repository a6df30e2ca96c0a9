import { editableCopy, type KubeObject, placeholder } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS, SECRETS } from '../../kube/objects/resources.ts';
import { sourceId } from '../marks.ts';
import { ObjectReferences, type Reference, repoint } from './references.ts';

/** A running Pod never reads its pull secret again, and a new one needs the live one. */
export function isReadByPods({ path }: Pick<Reference, 'path'>): boolean {
  return !path.includes('imagePullSecrets');
}

/** Whether a running Pod sees an edit at once, and not only when a container starts. */
export function isMounted({ path }: Reference): boolean {
  return path.includes('volumes');
}

/** The fields of a Pod or a template that its containers read through, by the id of the object that they name. */
export function configReadBy(object: KubeObject): Map<string, Reference[]> {
  const references = new ObjectReferences(object, []);
  const byId = new Map<string, Reference[]>();
  for (const { kind } of [CONFIG_MAPS, SECRETS])
    for (const field of references.to(placeholder(kind, object.metadata)).filter(isReadByPods)) {
      const id = sourceId(kind, field.value);
      if (!field.explicit) byId.set(id, [...(byId.get(id) ?? []), field]);
    }
  return byId;
}

/** A copy that names these versions, by their source's id, wherever it named the source. */
export function withVersions(object: KubeObject, versionOf: (id: string) => string | undefined): KubeObject {
  const bound = editableCopy(object);
  for (const [id, fields] of configReadBy(object)) {
    const version = versionOf(id);
    if (version !== undefined) for (const field of fields) repoint(bound, field, version);
  }
  return bound;
}
