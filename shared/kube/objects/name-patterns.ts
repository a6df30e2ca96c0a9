import { matchesGlob } from '../values/globs.ts';
import { InputError } from '../values/input-error.ts';
import { compileRegex } from '../values/regex.ts';
import { parseList } from '../values/text.ts';
import type { KubeObject } from './kube-object.ts';
import { matchesSelector, parseSelector } from './selector.ts';

// Tenants write these patterns, so the work for one name is bounded whatever they write.

export type NameTest = (name: string) => boolean;

const MAX_PATTERNS = 100;
const MAX_PATTERN_LENGTH = 320;
const MAX_REGEX_SIZE = 3000;

export const ALPHABETS = {
  namespace: { plain: /^[a-z0-9-]+$/, example: 'team-a or team-*' },
  label: { plain: /^[\w./-]+$/, example: 'role or example.com/*' },
};
type Alphabet = (typeof ALPHABETS)[keyof typeof ALPHABETS];

export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}...` : text);
}

/** Plain names cost one look-up however many there are; only real patterns are limited. */
function listOf(text: string, plain: RegExp, compile: (pattern: string) => NameTest): NameTest {
  const items = parseList(text);
  const names = new Set(items.filter((item) => plain.test(item)));
  const patterns = items.filter((item) => !names.has(item));
  if (patterns.length > MAX_PATTERNS)
    throw new InputError(`has more than ${MAX_PATTERNS} patterns`, `use fewer`);
  const long = patterns.find((pattern) => pattern.length > MAX_PATTERN_LENGTH);
  if (long)
    throw new InputError(`${quote(long)} is longer than ${MAX_PATTERN_LENGTH} characters`, `shorten it`);
  const tests = patterns.map(compile);
  return (name) => names.has(name) || tests.some((test) => test(name));
}

/** A comma list of names, in which `*` is any run of characters and `?` is one. */
export function parseGlobs(text: string, { plain, example }: Alphabet = ALPHABETS.namespace): NameTest {
  return listOf(text, plain, (glob) => {
    if (!plain.test(glob.replace(/[*?]/g, 'a')))
      throw new InputError(
        `${quote(glob)} is not a name or a glob`,
        `write a comma list of items like ${example} (only * and ? are special)`,
      );
    return (name) => matchesGlob(glob, name);
  });
}

/** What members call the cluster that serves them. No member may have this name. */
export const HUB = 'hub';
/** The home of a source that has no namespace. */
const CLUSTER_SCOPED = 'ReplicatedConfigMap';

/** The homes that a Namespace accepts copies from: globs of namespaces, and `hub/GLOB` for the hub's. Neither means the other. */
export function parseHomes(text: string): NameTest {
  const [items, prefix] = [parseList(text), `${HUB}/`];
  const ofHub = items.filter((item) => item.startsWith(prefix)).map((item) => item.slice(prefix.length));
  const local = parseGlobs(items.filter((item) => !item.startsWith(prefix)).join());
  const remote = parseGlobs(ofHub.filter((item) => item !== CLUSTER_SCOPED).join());
  return (home) =>
    home.startsWith(prefix) ? items.includes(home) || remote(home.slice(prefix.length)) : local(home);
}

/** A comma list of regexes, each anchored the way its tool does it. */
export function parseRegexes(text: string, anchor: (pattern: string) => string): NameTest {
  let size = 0;
  return listOf(text, ALPHABETS.namespace.plain, (pattern) => {
    const regex = compileRegex(pattern) && compileRegex(anchor(pattern));
    if (!regex)
      throw new InputError(
        `${quote(pattern)} is not a regex in RE2 syntax`,
        `write .* for "anything", and no look-around or back-reference`,
      );
    size += regex.programSize();
    if (size > MAX_REGEX_SIZE)
      throw new InputError('its regexes are too large', 'use fewer or smaller repeats');
    return (name) => regex.matcher(name).find();
  });
}

export type NamespaceTest = (namespace: KubeObject) => boolean;

const MAX_SELECTOR_LENGTH = 8192;

export function byName(test: NameTest): NamespaceTest {
  return ({ metadata }) => test(metadata.name);
}

export function bySelector(text: string): NamespaceTest {
  if (text.length > MAX_SELECTOR_LENGTH)
    throw new InputError(`is longer than ${MAX_SELECTOR_LENGTH} characters`, `shorten it`);
  const selector = parseSelector(text);
  return ({ metadata }) => matchesSelector(selector, metadata.labels);
}

/** Passes what any of the tests passes; undefined if there is none. */
export function anyOf(...given: (NamespaceTest | undefined)[]): NamespaceTest | undefined {
  const tests = given.filter((test) => test !== undefined);
  return tests.length > 0 ? (namespace) => tests.some((test) => test(namespace)) : undefined;
}
