import { Lexer, parseAllDocuments, type Document, type Tags } from 'yaml';
import { nestsDeeperThan } from './fields.ts';
import { InputError, messageOf } from './input-error.ts';

const MAX_DEPTH = 100;
const MAX_ALIAS_EXPANSION = 10_000;

/** YAML 1.1 as Kubernetes' Go parser has it: `yes` and `0644` count; dates and `22:22` stay text. */
function kubernetesTags(tags: Tags): Tags {
  return tags.flatMap((tag): Tags => {
    if (typeof tag === 'string' || tag.collection) return [tag];
    if (tag.tag.endsWith(':timestamp') || tag.format === 'TIME') return [];
    if (tag.format === 'OCT') return [tag, { ...tag, test: /^0o[0-7]+$/, resolve: Number }];
    // The library's own patterns also take a lone dot and `e5` for numbers.
    const looseFloat = tag.tag.endsWith(':float') && (tag.format === 'EXP' || tag.test?.test('.'));
    return looseFloat ? [{ ...tag, test: new RegExp(`^(?=[-+]?\\.?\\d)${tag.test?.source ?? ''}`) }] : [tag];
  });
}

/** Catches runaway nesting on the token stream, before a tree is built from it. */
function refuseDeepNesting(text: string, origin: string): void {
  let flow = 0;
  let inLine = 0;
  for (const token of new Lexer().lex(text)) {
    if (token === '[' || token === '{') flow++;
    else if (token === ']' || token === '}') flow--;
    else if (token === '-' || token === '?') inLine++;
    else if (token.endsWith('\n')) inLine = 0;
    if (flow + inLine > MAX_DEPTH)
      throw new InputError(`${origin}: nests more than ${MAX_DEPTH} levels deep`);
  }
}

/** Every document of a file, with its comments. Errors name `origin`, the line and the column. */
export function parseDocuments(written: string, origin: string): Document.Parsed[] {
  const text = written.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  refuseDeepNesting(text, origin);
  const options = {
    version: '1.1',
    customTags: kubernetesTags,
    prettyErrors: false,
    logLevel: 'error',
  } as const;
  const documents = [...parseAllDocuments(text, options)];
  for (const [index, { errors }] of documents.entries()) {
    const [error] = errors;
    if (!error) continue;
    // The position only: the line itself may hold a Secret value.
    const before = text.slice(0, error.pos[0]).split('\n');
    const place = `line ${before.length}, column ${(before.at(-1)?.length ?? 0) + 1}`;
    const document = documents.length > 1 ? `document ${index + 1}, ` : '';
    throw new InputError(`${origin}: ${document}${place}: ${error.message.split(': ')[0] ?? ''}`);
  }
  return documents;
}

/** A document as plain JSON with no shared parts; null if it is empty. */
export function documentValue(document: Document, origin: string): unknown {
  try {
    const value: unknown = document.toJS({ maxAliasCount: MAX_ALIAS_EXPANSION });
    if (nestsDeeperThan(value, MAX_DEPTH)) throw new Error(`nests more than ${MAX_DEPTH} levels deep`);
    return JSON.parse(JSON.stringify(value ?? null));
  } catch (error) {
    throw new InputError(`${origin}: ${messageOf(error)}`);
  }
}

/** The value of a file that holds one document, not counting empty ones. Undefined if it holds none. */
export function parseYaml(text: string, origin: string): unknown {
  const values = parseDocuments(text, origin)
    .map((document) => documentValue(document, origin))
    .filter((value) => value !== null);
  if (values.length > 1)
    throw new InputError(`${origin}: holds ${values.length} documents; merge them into one`);
  return values[0];
}
