import type { Content } from '../../kube/objects/content.ts';
import { groupOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import {
  listAt,
  pathsMatching,
  setAt,
  stringAt,
  valueAt,
  type Path,
  type Pattern,
} from '../../kube/values/fields.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { explicitRefsOf, renameExplicitRef } from './explicit-refs.ts';
import { builtInRules } from './table.ts';
import { matchesAny, type TemplateRule } from './template-rules.ts';

/** Far above what charts bring. A stamp of this many names still fits in the annotations of a pod template. */
const MAX_REFERENCES = 5000;
const MAX_NAMES = 1000;

/** One field that names another object or an image. */
export interface Reference {
  /** Of the string itself; for an explicit ref, of its annotation. */
  path: Path;
  value: string;
  /** The keys that are read through it. Undefined: the whole object. */
  keys?: string[];
  /** Whether a pod starts even if the object or the key is missing. */
  optional?: boolean;
  explicit?: boolean;
  /** What the field itself says, where that is not `value`: the Pods get that from `admit`. */
  written?: string;
}

interface ObjectReference extends Reference {
  /** Whether the field may name this object, leaving the name itself aside. */
  accepts(target: KubeObject): boolean;
  /** Set where the field can name one kind only. */
  kind?: string;
}

function keysRead(holder: unknown): string[] | undefined {
  const key = stringAt(holder, ['key']);
  if (key !== undefined) return [key];
  const keys = listAt(holder, ['items']).flatMap((item) => stringAt(item, ['key']) ?? []);
  return keys.length > 0 ? keys : undefined;
}

/** As in kapp: a `namespace`, `kind` or `apiVersion` beside the name must be the target's. */
function agreesWith(holder: unknown, target: KubeObject): boolean {
  const facts = { namespace: target.metadata.namespace, kind: target.kind, apiVersion: target.apiVersion };
  return Object.entries(facts).every(([field, fact]) =>
    [undefined, '', fact].includes(stringAt(holder, [field])),
  );
}

function stringsMatching(object: KubeObject, pattern: Pattern): (Reference & { holder: unknown })[] {
  return pathsMatching(object, pattern).flatMap((path) => {
    const value = stringAt(object, path);
    return value ? [{ path, value, holder: valueAt(object, path.slice(0, -1)) }] : [];
  });
}

export function imageReferences(object: KubeObject): Reference[] {
  return builtInRules(object)
    .filter(({ names }) => names === 'image')
    .flatMap(({ pattern }) => stringsMatching(object, pattern).map(({ path, value }) => ({ path, value })));
}

function builtInReferences(object: KubeObject): ObjectReference[] {
  return builtInRules(object).flatMap(({ names, pattern }) =>
    (names === 'image' ? [] : stringsMatching(object, pattern)).map(({ holder, path, value }) => ({
      path,
      value,
      keys: keysRead(holder),
      optional: valueAt(holder, ['optional']) === true,
      kind: names,
      accepts: (target) => target.apiVersion === 'v1' && target.kind === names && agreesWith(holder, target),
    })),
  );
}

function autoscalerTargets(object: KubeObject): ObjectReference[] {
  if (object.kind !== 'HorizontalPodAutoscaler' || groupOf(object.apiVersion) !== 'autoscaling') return [];
  return stringsMatching(object, ['spec', 'scaleTargetRef', 'name']).map(({ holder, path, value }) => ({
    path,
    value,
    accepts: (target) => stringAt(holder, ['kind'])?.toLowerCase() === target.kind.toLowerCase(),
  }));
}

function ruleReferences(object: KubeObject, rule: TemplateRule): ObjectReference[] {
  return rule.affectedResources.objectReferences
    .filter(({ resourceMatchers }) => matchesAny(resourceMatchers, object))
    .flatMap(({ path, nameKey }) => stringsMatching(object, [...path, nameKey]))
    .map(({ holder, path, value }) => ({
      path,
      value,
      accepts: (target) => matchesAny(rule.resourceMatchers, target) && agreesWith(holder, target),
    }));
}

function explicitReferences(object: KubeObject): ObjectReference[] {
  return [...explicitRefsOf(object).refs].map(([annotation, ref]) => ({
    path: ['metadata', 'annotations', annotation],
    value: ref.name,
    explicit: true,
    kind: ref.kind,
    accepts: (target) => agreesWith(ref, target),
  }));
}

/** Every field of an object that names other objects, read once and then asked about many targets. */
export class ObjectReferences {
  /** Every name that some field holds, whatever its kind. */
  readonly names: readonly string[];
  private readonly all: ObjectReference[];

  constructor(object: KubeObject, rules: readonly TemplateRule[]) {
    this.all = [
      ...builtInReferences(object),
      ...autoscalerTargets(object),
      ...rules.flatMap((rule) => ruleReferences(object, rule)),
      ...explicitReferences(object),
    ];
    this.names = [...new Set(this.all.map(({ value }) => value))];
  }

  /** Every name that may be of this kind. */
  namesOf(kind: string): string[] {
    return this.all.filter((reference) => (reference.kind ?? kind) === kind).map(({ value }) => value);
  }

  /** Why it is too wide to bind, if it is. */
  get excess(): Fault | undefined {
    const [fields, names] = [this.all.length, this.names.length];
    if (fields <= MAX_REFERENCES && names <= MAX_NAMES) return undefined;
    return {
      message: `it has ${fields} references to ${names} objects, and at most ${MAX_REFERENCES} to ${MAX_NAMES} are bound`,
      fix: 'read whole objects, with envFrom or a volume',
    };
  }

  /** The fields that may name an object like `target`, of those whose name passes. The caller compares namespaces. */
  to(target: KubeObject, isNamed: (value: string) => boolean = () => true): Reference[] {
    const byPath = new Map<string, Reference>();
    const named = new Set(this.names.filter((name) => isNamed(name)));
    for (const reference of this.all) {
      // A rule may repeat a built-in field; the built-in one knows which keys are read.
      if (named.has(reference.value) && reference.accepts(target) && !byPath.has(reference.path.join()))
        byPath.set(reference.path.join(), reference);
    }
    return [...byPath.values()];
  }
}

/** Makes the field name `value`, in place. */
export function repoint(object: KubeObject, reference: Reference, value: string): void {
  const written = stringAt(object, reference.path) ?? '';
  setAt(object, reference.path, reference.explicit ? renameExplicitRef(written, value) : value);
}

/** A key that a pod cannot start without, and that this content lacks. */
export function missingKey(fields: Reference[], { data, binaryData }: Content): string | undefined {
  const present = { ...data, ...binaryData };
  return fields
    .flatMap(({ keys = [], optional }) => (optional ? [] : keys))
    .find((key) => !Object.hasOwn(present, key));
}
