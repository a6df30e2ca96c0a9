// managedFields lists each manager's fields as a tree: `f:NAME` is a field, `k:{"name":"x"}` the list item with
// that key, `.` the node itself, and an empty map a leaf.
import { isPlainObject, valueAt, type Path } from '../values/fields.ts';
import type { KubeObject, ManagedFields } from './kube-object.ts';

/** The manager that the API server records for our creates and patches. */
export const FIELD_MANAGER = 'kube-ripple';

/** The steps to each leaf of a tree. */
export function leavesOf(tree: unknown, at: string[] = []): string[][] {
  const children = isPlainObject(tree) ? Object.entries(tree) : [];
  if (children.length === 0) return at.length > 0 ? [at] : [];
  return children.flatMap(([step, child]) => leavesOf(child, [...at, step]));
}

/** By the names of their key fields, and then by those fields' values. */
type ItemSteps = Map<string, { fields: string[]; steps: Map<string, string> }>;
const itemSteps = new WeakMap<object, ItemSteps>();

function indexItems(list: object): ItemSteps {
  const index: ItemSteps = new Map();
  for (const step of Object.keys(list)) {
    const key: unknown = step.startsWith('k:') ? JSON.parse(step.slice(2)) : undefined;
    if (!isPlainObject(key)) continue;
    const fields = Object.keys(key);
    const alike = index.get(fields.join()) ?? { fields, steps: new Map<string, string>() };
    index.set(fields.join(), alike);
    alike.steps.set(JSON.stringify(Object.values(key)), step);
  }
  itemSteps.set(list, index);
  return index;
}

/** A list may have thousands of items, so its keys are parsed once. */
function stepTo(list: object, item: unknown): string | undefined {
  return [...(itemSteps.get(list) ?? indexItems(list)).values()]
    .map(({ fields, steps }) => steps.get(JSON.stringify(fields.map((field) => valueAt(item, [field])))))
    .find((step) => step !== undefined);
}

/** The steps to the node of a tree that stands for this field; undefined if the tree does not own it. */
export function owningSteps(tree: unknown, object: KubeObject, path: Path): string[] | undefined {
  const steps: string[] = [];
  let [node, value]: unknown[] = [tree, object];
  for (const step of path) {
    if (!isPlainObject(node)) return undefined;
    value = valueAt(value, [step]);
    const name = typeof step === 'string' ? `f:${step}` : stepTo(node, value);
    // A leaf above the field is an atomic list or map, owned whole.
    if (name === undefined || node[name] === undefined)
      return steps.length > 0 && isLeaf(node) ? steps : undefined;
    steps.push(name);
    node = node[name];
  }
  return isPlainObject(node) ? steps : undefined;
}

const leaves = new WeakMap<object, boolean>();

function isLeaf(node: object): boolean {
  if (!leaves.has(node)) leaves.set(node, Object.keys(node).length === 0);
  return leaves.get(node) === true;
}

/** Who last set the field. */
export function managersOf(object: KubeObject, path: Path): string[] {
  return (object.metadata.managedFields ?? []).flatMap(({ manager, fieldsV1 }) =>
    manager && owningSteps(fieldsV1, object, path) ? manager : [],
  );
}

/**
 * Who owns a part of a ConfigMap's or Secret's content, and which. Whoever changes a value takes over its field, and a
 * removed key leaves its owner's list.
 */
export function contentOwners({ metadata }: KubeObject): { entry: ManagedFields; fields: unknown[] }[] {
  return (metadata.managedFields ?? [])
    .map((entry) => ({
      entry,
      fields: ['f:data', 'f:binaryData', 'f:immutable'].map((field) => valueAt(entry.fieldsV1, [field])),
    }))
    .filter(({ fields }) => fields.some(Boolean));
}

/** When a manager of a ConfigMap's or Secret's keys last wrote, or else when it was made. */
export function contentWrittenAt({ metadata }: KubeObject): number {
  const times = (metadata.managedFields ?? []).flatMap(({ time, fieldsV1 }) =>
    ['f:data', 'f:binaryData', 'f:stringData'].some((step) => valueAt(fieldsV1, [step])) ? time : [],
  );
  return Math.max(...[metadata.creationTimestamp, ...times].map((time) => Date.parse(time ?? '') || 0));
}
