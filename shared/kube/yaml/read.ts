import { Composer, Parser, type CST, type Document, type YAMLError } from 'yaml';
import { InputError } from '../values/input-error.ts';
import { lenientLexemes } from './lexer.ts';
import { MAX_DEPTH, YamlValues } from './values.ts';

/** Keeps one syntax tree under about 80 MB. A line of YAML has about nine tokens. */
const MAX_TOKENS = 400_000;
/** A token that starts a collection or an item takes the memory of several. */
const TOKEN_WEIGHTS = new Map(Object.entries({ '[': 6, '{': 6, '-': 4, '?': 5, ',': 3 }));

/** Scalars stay text in the tree, and `YamlValues` gives them their types. */
export const TREE_OPTIONS = { schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false } as const;

/** The library's messages may quote the text, which may be a Secret value. These do not. */
const FAULTS: Partial<Record<YAMLError['code'], string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape; use single quotes',
  BAD_SCALAR_START: 'a value that starts with this character must be in quotes',
  BLOCK_AS_IMPLICIT_KEY: 'a map cannot start here; check the indentation, and quote values that hold ": "',
  TAB_AS_INDENT: 'a tab indents this line; use spaces',
  TAG_RESOLVE_FAILED: 'a value that starts with ! must be in quotes',
  UNEXPECTED_TOKEN: 'unexpected text; check the indentation and the quotes',
  BAD_DIRECTIVE: 'a line that starts with % is not a known directive',
};

export interface YamlDocument {
  tree: Document.Parsed;
  /** Plain JSON; null if the document is empty. */
  value: unknown;
  /** The file, and which of its documents if there are several. */
  origin: string;
}

/** Without a byte order mark, even where files were concatenated, and with Unix line ends. */
export function cleanText(written: string): string {
  return written.replace(/(?<=^|\n)\uFEFF/g, '').replace(/\r\n?/g, '\n');
}

/** Stops runaway input while it is still a token stream, before a tree is built from it. */
function* boundedTokens(text: string, origin: string): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of lenientLexemes(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document') count = 0;
      if (token.type === 'error') throw syntaxError(text, origin, token.offset, FAULTS.UNEXPECTED_TOKEN);
      yield token;
    }
    if (parser.stack.length > MAX_DEPTH + 2)
      throw new InputError(`${origin}: nests more than ${MAX_DEPTH} levels deep`);
    count += TOKEN_WEIGHTS.get(lexeme) ?? 1;
    if (count > MAX_TOKENS) throw new InputError(`${origin}: a document is too large; split it with ---`);
  }
  yield* parser.end();
}

function syntaxError(text: string, origin: string, offset: number, fault = ''): InputError {
  const before = text.slice(0, offset).split('\n');
  const start = before.at(-1) ?? '';
  const line = start + (text.slice(offset).split('\n', 1)[0] ?? '');
  const hint = line.includes('\u00a0')
    ? '; the line holds a no-break space, which YAML takes for a letter'
    : '';
  return new InputError(`${origin}: line ${before.length}, column ${start.length + 1}: ${fault}${hint}`);
}

/** The documents of a file, one in memory at a time. Positions in a tree are those of `cleanText(written)`. */
export function* readDocuments(
  written: string,
  file: string,
  repeatedKeys: 'refuse' | 'last wins' = 'refuse',
): Generator<YamlDocument> {
  const text = cleanText(written);
  const several = /\n---\s/.test(text);
  const values = new YamlValues(repeatedKeys);
  let number = 0;
  for (const tree of new Composer(TREE_OPTIONS).compose(boundedTokens(text, file))) {
    number++;
    const origin = several ? `${file}: document ${number}` : file;
    const [error] = tree.errors;
    if (error)
      throw syntaxError(text, origin, error.pos[0], FAULTS[error.code] ?? error.message.split(': ')[0]);
    yield { tree, origin, value: values.of(tree.contents, origin) };
  }
}

/** The value of a file that holds one document, not counting empty ones. Undefined if it holds none. */
export function parseYaml(text: string, origin: string): unknown {
  const values: unknown[] = [];
  for (const { value } of readDocuments(text, origin)) if (value !== null) values.push(value);
  if (values.length > 1)
    throw new InputError(`${origin}: holds ${values.length} documents; merge them into one`);
  return values[0];
}
