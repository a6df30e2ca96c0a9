import type { KubeObject, ObjectMeta } from '../../kube/objects/kube-object.ts';
import { withMetadata } from '../../kube/objects/metadata.ts';
import { groupKind } from '../watches/dependent-kinds.ts';

const PRIMARY_RESOURCE = 'operator-sdk/primary-resource';
const PRIMARY_TYPE = 'operator-sdk/primary-resource-type';

/** The parts of an object's metadata that name its owners. */
export type Ownership = Pick<ObjectMeta, 'ownerReferences' | 'annotations'>;

/** One owner, as a dependent names it. Annotations carry no uid. */
export interface OwnerMark {
  groupKind: string;
  namespace?: string;
  name: string;
  uid?: string;
}

/** Only what names an owner, so that it may leave the cluster. */
export function ownershipOf({ ownerReferences = [], annotations = {} }: Ownership): Ownership {
  const marks = Object.entries(annotations).filter(([name]) =>
    [PRIMARY_RESOURCE, PRIMARY_TYPE].includes(name),
  );
  return { ownerReferences, annotations: Object.fromEntries(marks) };
}

/** `namespace` is the dependent's: an ownerReference cannot leave it. */
export function ownerMarks(
  { ownerReferences = [], annotations }: Ownership,
  namespace?: string,
): OwnerMark[] {
  const marks: OwnerMark[] = ownerReferences.map((reference) => ({
    groupKind: groupKind(reference),
    namespace,
    name: reference.name,
    uid: reference.uid,
  }));
  const type = annotations?.[PRIMARY_TYPE]?.trim();
  const primary = annotations?.[PRIMARY_RESOURCE]?.trim() ?? '';
  const slash = primary.indexOf('/');
  const name = primary.slice(slash + 1);
  if (type && name)
    marks.push({ groupKind: type, namespace: slash > 0 ? primary.slice(0, slash) : undefined, name });
  return marks;
}

export function isMarkedBy(dependent: KubeObject, owner: KubeObject): boolean {
  const { name, namespace, uid } = owner.metadata;
  return ownerMarks(dependent.metadata).some((mark) =>
    mark.uid
      ? mark.uid === uid
      : mark.groupKind === groupKind(owner) && mark.name === name && mark.namespace === namespace,
  );
}

/** Marks an object that goes into `namespace`: by ownerReference where one is valid, else by annotations. */
export function withOwner(
  dependent: KubeObject,
  namespace: string | undefined,
  owner: KubeObject,
): KubeObject {
  const { name, namespace: home, uid = '' } = owner.metadata;
  if (home !== undefined && home !== namespace) {
    const annotations = { [PRIMARY_RESOURCE]: `${home}/${name}`, [PRIMARY_TYPE]: groupKind(owner) };
    return withMetadata(dependent, { annotations });
  }
  const others = dependent.metadata.ownerReferences ?? [];
  if (others.some((reference) => reference.uid === uid)) return dependent;
  const ownerReferences = [...others, { apiVersion: owner.apiVersion, kind: owner.kind, name, uid }];
  return { ...dependent, metadata: { ...dependent.metadata, ownerReferences } };
}
