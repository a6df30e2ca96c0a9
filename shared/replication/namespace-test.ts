import { InputError } from '../objects/input-error.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { matchesSelector, parseSelector } from '../objects/selector.ts';
import type { NameTest } from './name-patterns.ts';

export type NamespaceTest = (namespace: KubeObject) => boolean;

const MAX_SELECTOR_LENGTH = 8192;

export function byName(test: NameTest): NamespaceTest {
  return ({ metadata }) => test(metadata.name);
}

export function bySelector(text: string): NamespaceTest {
  if (text.length > MAX_SELECTOR_LENGTH)
    throw new InputError(`is longer than ${MAX_SELECTOR_LENGTH} characters; shorten it`);
  const selector = parseSelector(text);
  return ({ metadata }) => matchesSelector(selector, metadata.labels);
}

/** Passes what any of the tests passes; undefined if there is none. */
export function anyOf(...given: (NamespaceTest | undefined)[]): NamespaceTest | undefined {
  const tests = given.filter((test) => test !== undefined);
  return tests.length > 0 ? (namespace) => tests.some((test) => test(namespace)) : undefined;
}
