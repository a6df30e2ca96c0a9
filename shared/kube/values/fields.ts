/** Where one field is: map keys and list positions. */
export type Path = readonly (string | number)[];

/** In a pattern: every element of a list. */
export const EACH = Symbol('each');
export type Pattern = readonly (string | number | typeof EACH)[];

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function child(value: unknown, step: string | number): unknown {
  if (typeof step === 'number') return Array.isArray(value) ? value[step] : undefined;
  return isPlainObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
}

/** Undefined where the path is missing, or meets a null or a value of another shape. */
export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce(child, root);
}

export function stringAt(root: unknown, path: Path): string | undefined {
  const value = valueAt(root, path);
  return typeof value === 'string' ? value : undefined;
}

export function listAt(root: unknown, path: Path): unknown[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
}

/** The string entries of the map at `path`. */
export function stringsAt(root: unknown, path: Path): Record<string, string> {
  const value = valueAt(root, path);
  const entries = isPlainObject(value) ? Object.entries(value) : [];
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
  );
}

/** Every existing path that the pattern describes. */
export function pathsMatching(root: unknown, pattern: Pattern): Path[] {
  const [found, at]: [Path[], (string | number)[]] = [[], []];
  const descend = (value: unknown, step: string | number): void => {
    at.push(step);
    visit(child(value, step));
    at.pop();
  };
  const visit = (value: unknown): void => {
    if (value === undefined || value === null) return;
    const step = pattern[at.length];
    if (step === undefined) found.push([...at]);
    else if (step !== EACH) descend(value, step);
    else if (Array.isArray(value)) value.forEach((_, index) => descend(value, index));
  };
  visit(root);
  return found;
}

/** Sets one field in place, making the maps on the way. Undefined removes it. */
export function setAt(root: object, path: Path, value: unknown): void {
  const [step, ...rest] = path;
  if (step === undefined) return;
  if (rest.length === 0) {
    if (value === undefined) Reflect.deleteProperty(root, step);
    else Object.defineProperty(root, step, { value, enumerable: true, writable: true, configurable: true });
    return;
  }
  const next = child(root, step);
  if (typeof next === 'object' && next !== null) setAt(next, rest, value);
  else if (value !== undefined) {
    setAt(root, [step], {});
    setAt(root, path, value);
  }
}

/** `spec.containers[0].image` */
export function formatPath(path: readonly PropertyKey[]): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').replace(/^\./, '');
}

/** True if maps and lists nest more than `limit` deep. Never recurses further than that. */
export function nestsDeeperThan(value: unknown, limit: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return limit === 0 || Object.values(value).some((inner) => nestsDeeperThan(inner, limit - 1));
}

export function numberAt(root: unknown, path: Path): number | undefined {
  const value = valueAt(root, path);
  return typeof value === 'number' ? value : undefined;
}
