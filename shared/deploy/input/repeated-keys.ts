// A pod template may list one variable twice, or give one port two names. Server-side apply takes neither.
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import {
  EACH,
  listAt,
  pathsMatching,
  setAt,
  valueAt,
  type Path,
  type Pattern,
} from '../../kube/values/fields.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';

const KEYS = new Map([
  ['env', ['name']],
  ['ports', ['containerPort', 'protocol']],
  ['imagePullSecrets', ['name']],
  ['hostAliases', ['ip']],
]);

function distinct(name: string, list: unknown[]): unknown[] {
  const fields = KEYS.get(name);
  const keyIn = (item: unknown): string =>
    JSON.stringify(fields?.map((field) => valueAt(item, [field]) ?? (field === 'protocol' ? 'TCP' : null)));
  return fields ? [...new Map(list.map((item) => [keyIn(item), item])).values()] : list;
}

/** Where a workload has a list in which a key comes twice. */
export function repeatingLists(object: KubeObject): Path[] {
  const template = podTemplatePath(object);
  if (!template) return [];
  const holders: Pattern[] = [[], ['containers', EACH], ['initContainers', EACH]];
  return holders
    .flatMap((holder) =>
      [...KEYS.keys()].flatMap((name) => pathsMatching(object, [...template, 'spec', ...holder, name])),
    )
    .filter(
      (path) => distinct(String(path.at(-1)), listAt(object, path)).length < listAt(object, path).length,
    );
}

export function withoutRepeats(object: KubeObject): KubeObject {
  const paths = repeatingLists(object);
  const copy = paths.length > 0 ? structuredClone(object) : object;
  for (const path of paths) setAt(copy, path, distinct(String(path.at(-1)), listAt(object, path)));
  return copy;
}

/** `merged` with those lists as `written` has them. Its containers may be in another order. */
export function withRepeats(merged: KubeObject, written: KubeObject): KubeObject {
  const copy = structuredClone(merged);
  for (const path of repeatingLists(written)) {
    const there = path.map((step, index) => {
      if (typeof step === 'string') return step;
      const name = valueAt(written, [...path.slice(0, index + 1), 'name']);
      return listAt(merged, path.slice(0, index)).findIndex((one) => valueAt(one, ['name']) === name);
    });
    setAt(copy, there, listAt(written, path));
  }
  return copy;
}
