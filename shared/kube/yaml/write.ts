import { isDeepStrictEqual } from 'node:util';
import jsonPatch from 'fast-json-patch';
import { Document, isMap, isNode, isScalar, isSeq, Pair, Scalar, YAMLMap, YAMLSeq, type Node } from 'yaml';
import { isPlainObject } from '../values/fields.ts';
import { InputError } from '../values/input-error.ts';
import { readDocuments, TREE_OPTIONS, type YamlDocument } from './read.ts';
import { escapeForYaml, plainScalar } from './scalars.ts';

const STYLE = { lineWidth: 0, flowCollectionPadding: false, directives: false };

function isSafeUnquoted(text: string): boolean {
  return plainScalar(text) === text && text !== '<<' && escapeForYaml(text) === text;
}

function scalarOf(value: unknown): Scalar {
  const scalar = new Scalar(String(value));
  // A block scalar cannot hold every text; in quotes, anything goes.
  if (typeof value === 'string' && (!isSafeUnquoted(value) || /^\s|[^\S\n]\n/.test(value)))
    scalar.type = 'QUOTE_DOUBLE';
  return scalar;
}

function nodeOf(value: unknown, scalar = scalarOf): Node {
  if (Array.isArray(value))
    return Object.assign(new YAMLSeq(), { items: value.map((item) => nodeOf(item, scalar)) });
  if (!isPlainObject(value)) return scalar(value);
  const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return Object.assign(new YAMLMap(), {
    items: entries.map(([key, inner]) => new Pair(scalar(key), nodeOf(inner, scalar))),
  });
}

/** YAML that kubectl reads back as this value. For another reader, `scalar` says how keys and values are written. */
export function toYaml(value: unknown, scalar = scalarOf): string {
  return escapeForYaml(
    new Document(nodeOf(value, scalar), TREE_OPTIONS).toString({ ...STYLE, doubleQuotedAsJSON: true }),
  );
}

function readsAs(text: string, value: unknown): boolean {
  try {
    const documents = [...readDocuments(text, 'output', 'last wins')];
    return documents.length === 1 && isDeepStrictEqual(documents[0]?.value, value);
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

/** Swaps the changed scalars in the text itself, so that every other character stays. */
function spliced(text: string, start: number, { tree, value }: YamlDocument, desired: object): string {
  const edits = jsonPatch.compare(value as object, desired).flatMap((operation) => {
    const path = operation.path.split('/').slice(1).map(jsonPatch.unescapePathComponent);
    const node = tree.getIn(path, true);
    const wanted: unknown = 'value' in operation ? operation.value : undefined;
    if (!isScalar(node) || !node.range || typeof wanted !== 'string' || wanted.includes('\n')) return [];
    const quoted = node.type === 'QUOTE_SINGLE' ? `'${wanted}'` : JSON.stringify(wanted);
    const written = node.type === 'PLAIN' && isSafeUnquoted(wanted) ? wanted : quoted;
    return { from: node.range[0] - start, to: node.range[1] - start, written };
  });
  edits.sort((one, other) => other.from - one.from);
  return edits.reduce(
    (result, { from, to, written }) => result.slice(0, from) + written + result.slice(to),
    text,
  );
}

/** Keeps the nodes, and so the comments, of whatever is still there. Aliases and merges are written out. */
function rebuilt(node: unknown, before: unknown, after: unknown): Node {
  if (isScalar(node) && before === after) return node;
  if (isSeq(node) && Array.isArray(before) && Array.isArray(after)) {
    node.items = after.map((item, index) => rebuilt(node.items[index], before[index], item));
    return node;
  }
  if (isMap(node) && isPlainObject(before) && isPlainObject(after)) {
    const pairs = new Map(node.items.map((pair) => [isScalar(pair.key) ? pair.key.value : undefined, pair]));
    const keys = [...new Set([...pairs.keys(), ...Object.keys(after)])];
    node.items = keys
      .filter((key): key is string => typeof key === 'string' && Object.hasOwn(after, key))
      .map(
        (key) =>
          new Pair(
            pairs.get(key)?.key ?? nodeOf(key),
            rebuilt(pairs.get(key)?.value, before[key], after[key]),
          ),
      );
    return node;
  }
  const { comment, commentBefore } = isNode(node) ? node : new Scalar('');
  return Object.assign(nodeOf(after), { comment, commentBefore });
}

/**
 * The text of one document, which starts at `start` in its file, changed to read as `desired`. Each way of
 * keeping the author's layout is checked by reading its result back.
 */
export function rewriteDocument(
  text: string,
  start: number,
  document: YamlDocument,
  desired: object,
): string {
  if (isDeepStrictEqual(document.value, desired)) return text;
  const inPlace = spliced(text, start, document, desired);
  if (readsAs(inPlace, desired)) return inPlace;
  const tree: Document = document.tree;
  tree.contents = rebuilt(tree.contents, document.value, desired);
  const laidOut = tree.toString(STYLE);
  return readsAs(laidOut, desired) ? laidOut : toYaml(desired);
}
