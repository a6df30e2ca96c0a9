import { isAlias, isMap, isScalar, isSeq, type Node, type Pair, type Scalar } from 'yaml';
import { formatPath, isPlainObject, setAt } from '../values/fields.ts';
import { InputError } from '../values/input-error.ts';
import { plainScalar } from './scalars.ts';

export const MAX_DEPTH = 100;
/** What the aliases of one file may add to it, in characters; a map or list counts as `NODE_COST`. */
const MAX_EXPANSION = 8_000_000;
const NODE_COST = 32;

export function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.value === '<<';
}

function scalarValue({ value, type, tag }: Scalar): unknown {
  const text = typeof value === 'string' ? value : '';
  if (tag?.endsWith(':binary')) return Buffer.from(text, 'base64').toString();
  const typed = tag ? /:(int|float|bool|null)$/.test(tag) : type === 'PLAIN';
  return typed ? plainScalar(text) : text;
}

/**
 * Turns the documents of one file into JSON with no shared parts. The library's own conversion counts aliases
 * but not their size, and looks each one up in linear time; this one is bounded in both.
 */
export class YamlValues {
  private expansion = 0;
  private anchors = new Map<string, { value: unknown }>();
  private path: (string | number)[] = [];
  private origin = '';

  /** kubectl lets the last of two equal keys win; in a file of our own, they are a mistake. */
  constructor(private readonly repeatedKeys: 'refuse' | 'last wins') {}

  of(contents: Node | null, origin: string): unknown {
    this.anchors = new Map();
    this.path = [];
    this.origin = origin;
    return this.read(contents);
  }

  private fail(message: string): never {
    const place = formatPath(this.path.slice(0, 12)).slice(0, 200);
    throw new InputError([this.origin, place, message].filter(Boolean).join(': '));
  }

  private inside<Result>(step: string | number, work: () => Result): Result {
    if (this.path.push(step) > MAX_DEPTH) this.fail(`nests more than ${MAX_DEPTH} levels deep`);
    const result = work();
    this.path.pop();
    return result;
  }

  private read(node: unknown): unknown {
    if (isAlias(node)) {
      // Not the alias's name: it may be an unquoted password that starts with a star.
      const anchor = this.anchors.get(node.source);
      if (!anchor)
        this.fail('is an alias (*) with no finished anchor (&) before it; if it is text, quote it');
      return this.copy(anchor.value);
    }
    if (!isScalar(node) && !isSeq(node) && !isMap(node)) return null;
    let value: unknown;
    if (isScalar(node)) value = scalarValue(node);
    else if (isMap(node)) value = this.readMap(node.items);
    else value = node.items.map((item, index) => this.inside(index, () => this.read(item)));
    if (Number.isNaN(value)) this.fail('is not a finite number; if it is text, quote it');
    if (node.anchor) this.anchors.set(node.anchor, { value });
    return value;
  }

  private readMap(pairs: Pair[]): object {
    const map = {};
    const written = new Set<string>();
    for (const pair of pairs) {
      if (isMergeKey(pair.key)) {
        this.merge(map, this.read(pair.value));
        continue;
      }
      const key = this.read(pair.key);
      if (typeof key !== 'string' && typeof key !== 'number' && typeof key !== 'boolean')
        this.fail('has a key that is empty, a map or a list; is a {{ template }} left unrendered?');
      const name = String(key);
      this.inside(name, () => {
        if (written.has(name) && this.repeatedKeys === 'refuse') this.fail('is written twice; remove one');
        setAt(map, [name], this.read(pair.value));
      });
      written.add(name);
    }
    return map;
  }

  /** As in kubectl, `<<` overwrites the keys above it, and the first of several maps wins. */
  private merge(map: object, merged: unknown): void {
    for (const source of [merged].flat().reverse()) {
      if (!isPlainObject(source)) this.fail('<< takes a map or a list of maps');
      for (const [name, value] of Object.entries(source)) setAt(map, [name], value);
    }
  }

  private copy(value: unknown): unknown {
    this.expansion += NODE_COST + (typeof value === 'string' ? value.length : 0);
    if (this.expansion > MAX_EXPANSION) this.fail('aliases expand to too much data');
    if (Array.isArray(value)) return value.map((item, index) => this.inside(index, () => this.copy(item)));
    if (!isPlainObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => {
        this.expansion += name.length;
        return [name, this.inside(name, () => this.copy(inner))];
      }),
    );
  }
}
