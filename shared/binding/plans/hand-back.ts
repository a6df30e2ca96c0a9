import { leavesOf, owningSteps } from '../../kube/objects/field-owners.ts';
import type { KubeObject, ManagedFields } from '../../kube/objects/kube-object.ts';
import { isPlainObject, setAt, valueAt, type Path } from '../../kube/values/fields.ts';
import { CHANGE_CAUSE, isMarkName } from '../../workloads/marks.ts';

export const BIND_MANAGER = 'kube-ripple-bind';

/** Our marks, and the maps that we made to hold them. No applier may get these: its next apply would drop them. */
function isMarkLeaf(leaf: string[]): boolean {
  const at = leaf.lastIndexOf('f:metadata');
  if (at < 0) return false;
  const name = leaf[at + 2];
  return name === undefined || name === '.' || name === `f:${CHANGE_CAUSE}` || isMarkName(name.slice(2));
}

/**
 * The manager that the field was taken from: the one that still owns the nearest list item around it (its
 * container, variable or volume). Among equals an applier, and then the one that owns the most there.
 */
function heirOf(
  leaf: string[],
  candidates: ManagedFields[],
  known: Map<string, ManagedFields | undefined>,
): ManagedFields | undefined {
  const items = leaf
    .flatMap((step, index) => (step.startsWith('k:') ? [leaf.slice(0, index + 1)] : []))
    .reverse();
  for (const scope of [...items, []]) {
    const size = (entry: ManagedFields): number => leavesOf(valueAt(entry.fieldsV1, scope)).length;
    const rank = (entry: ManagedFields): number => Number(entry.operation === 'Apply');
    if (!known.has(scope.join())) {
      const owners = candidates.filter(
        (entry) => scope.length === 0 || valueAt(entry.fieldsV1, [...scope, '.']) !== undefined,
      );
      known.set(
        scope.join(),
        owners.sort((one, other) => rank(other) - rank(one) || size(other) - size(one))[0],
      );
    }
    const heir = known.get(scope.join());
    if (heir) return heir;
  }
  return undefined;
}

function treeOf(leaves: string[][], tree: object = {}): object {
  for (const leaf of leaves) if (valueAt(tree, leaf) === undefined) setAt(tree, leaf, {});
  return tree;
}

const isUndo = ({ manager, operation }: ManagedFields): boolean =>
  manager === 'kubectl' && operation === 'Update';

/** `kubectl rollout undo` takes the bound fields as we do, and an applier would conflict with it in the same way. */
function undoneLeaves(object: KubeObject, bound: Path[]): string[][] {
  const entries = object.metadata.managedFields ?? [];
  if (!entries.some(({ operation }) => operation === 'Apply')) return [];
  return entries
    .filter(isUndo)
    .flatMap(({ fieldsV1 }) => bound.map((path) => owningSteps(fieldsV1, object, path) ?? []))
    .filter((leaf) => leaf.length > 0);
}

/**
 * A re-point makes us the owner of the field, and then `helm upgrade` fails with a conflict. This is the object
 * with those fields given back, or undefined if we hold none. It needs nothing but the object, so whoever finds
 * our entry after a crash can finish the job.
 */
export function handedBack(object: KubeObject, bound: Path[] = []): KubeObject | undefined {
  const entries = object.metadata.managedFields ?? [];
  const ours = entries.filter(({ manager }) => manager === BIND_MANAGER);
  const leaves = ours.flatMap(({ fieldsV1 }) => leavesOf(fieldsV1));
  const undone = undoneLeaves(object, bound);
  const taken = [...leaves.filter((leaf) => !isMarkLeaf(leaf)), ...undone];
  if (taken.length === 0) return undefined;

  const others = structuredClone(entries.filter((entry) => !ours.includes(entry)));
  const undoneIds = new Set(undone.map(String));
  for (const entry of undone.length > 0 ? others.filter(isUndo) : [])
    entry.fieldsV1 = treeOf(leavesOf(entry.fieldsV1).filter((leaf) => !undoneIds.has(String(leaf))));
  const heirs = new Map<string, ManagedFields | undefined>();
  const candidates = others.filter((entry) => !entry.subresource && !(undone.length > 0 && isUndo(entry)));
  for (const [leaf, heir] of taken.map((one) => [one, heirOf(one, candidates, heirs)] as const)) {
    if (isPlainObject(heir?.fieldsV1)) treeOf([leaf], heir.fieldsV1);
  }
  // With no entry at all, the next apply would be told that an unknown manager owns everything.
  const managedFields =
    others.length > 0 ? others : [{ ...ours[0], fieldsV1: treeOf(leaves.filter(isMarkLeaf)) }];
  return { ...object, metadata: { ...object.metadata, managedFields } };
}
