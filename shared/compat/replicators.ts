// reflector's and kubernetes-replicator's annotations, translated into our own rules. Nothing else knows their names.
import { isDeepStrictEqual } from 'node:util';
import { contentOf, type Content } from '../kube/objects/content.ts';
import type { Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, readAnnotation } from '../kube/objects/metadata.ts';
import {
  anyOf,
  byName,
  bySelector,
  parseRegexes,
  quote,
  type NamespaceTest,
} from '../kube/objects/name-patterns.ts';
import { ARTIFACTS } from '../kube/objects/resources.ts';
import { InputError } from '../kube/values/input-error.ts';
import { parseFlag, parseList } from '../kube/values/text.ts';

const REFLECTOR = 'reflector.v1.k8s.emberstack.com/';
const REPLICATOR = 'replicator.v1.mittwald.de/';

/** Another replication tool, whose annotations `compat` switches on. */
interface Peer {
  name: string;
  /** Whether the source asks to be pushed, be its lists valid or not. */
  pushes(source: KubeObject): boolean;
  pushTargets(source: KubeObject): NamespaceTest | undefined;
  /** The annotation with which a source allows pulls. */
  allowAnnotation: string;
  mayPull(source: KubeObject): NamespaceTest | undefined;
  /** The annotation with which an object asks to be filled. */
  pullAnnotation: string;
  pulls(object: KubeObject): boolean;
}

/** A misspelt flag is an error: reading it as "no" would delete every copy. */
function flag(object: KubeObject, name: string): boolean {
  const parse = (text: string): boolean => {
    const value = parseFlag(text);
    if (value === undefined) throw new InputError(`must be true or false, not ${quote(text)}`);
    return value;
  };
  return readAnnotation(object, name, parse) ?? false;
}

const isOn = (object: KubeObject, name: string): boolean =>
  parseFlag(annotation(object, name) ?? 'no') !== false;

/** A list and a selector, either of which may match. With neither, reflector means every namespace. */
function reflectorScope(source: KubeObject, name: string): NamespaceTest {
  const listed = readAnnotation(source, REFLECTOR + name, (text) =>
    text ? byName(parseRegexes(text, (pattern) => `^(?:${pattern})$`)) : undefined,
  );
  const selected = readAnnotation(source, `${REFLECTOR}${name}-selector`, (text) =>
    text ? bySelector(text) : undefined,
  );
  return anyOf(listed, selected) ?? (() => true);
}

const reflector: Peer = {
  name: 'reflector',
  allowAnnotation: `${REFLECTOR}reflection-allowed`,
  pullAnnotation: `${REFLECTOR}reflects`,
  pushes: (source) =>
    isOn(source, reflector.allowAnnotation) && isOn(source, `${REFLECTOR}reflection-auto-enabled`),
  pushTargets(source) {
    const allowed = reflector.mayPull(source);
    if (!allowed || !flag(source, `${REFLECTOR}reflection-auto-enabled`)) return undefined;
    const wanted = reflectorScope(source, 'reflection-auto-namespaces');
    return (namespace) => allowed(namespace) && wanted(namespace);
  },
  mayPull: (source) =>
    flag(source, reflector.allowAnnotation)
      ? reflectorScope(source, 'reflection-allowed-namespaces')
      : undefined,
  pulls: (object) =>
    annotation(object, reflector.pullAnnotation) !== undefined && !isOn(object, `${REFLECTOR}auto-reflects`),
};

/** Anchored without a group, as replicator does it: `a|b` starts with a or ends with b. */
function replicatorList(source: KubeObject, name: string): NamespaceTest | undefined {
  return readAnnotation(source, REPLICATOR + name, (text) =>
    byName(parseRegexes(text, (pattern) => `^${pattern}$`)),
  );
}

const replicator: Peer = {
  name: 'replicator',
  allowAnnotation: `${REPLICATOR}replication-allowed`,
  pullAnnotation: `${REPLICATOR}replicate-from`,
  pushes: (source) =>
    ['replicate-to', 'replicate-to-matching'].some(
      (name) => annotation(source, REPLICATOR + name) !== undefined,
    ),
  pushTargets: (source) =>
    anyOf(
      replicatorList(source, 'replicate-to'),
      readAnnotation(source, `${REPLICATOR}replicate-to-matching`, bySelector),
    ),
  mayPull: (source) =>
    flag(source, replicator.allowAnnotation)
      ? replicatorList(source, 'replication-allowed-namespaces')
      : undefined,
  pulls: (object) => annotation(object, replicator.pullAnnotation) !== undefined,
};

type Compat = readonly string[];

export const REPLICATION_TOOLS = [reflector.name, replicator.name];
/** On a copy, annotations with these would make it a source. */
export const TOOL_PREFIXES = [REFLECTOR, REPLICATOR];
const REPLICATED_KEYS = `${REPLICATOR}replicated-keys`;

export function honoursPeers(compat: Compat): boolean {
  return REPLICATION_TOOLS.some((name) => compat.includes(name));
}

/** Neither tool knows Artifacts. */
function peersFor({ kind }: KubeObject, compat: Compat): Peer[] {
  return kind === ARTIFACTS.kind ? [] : [reflector, replicator].filter(({ name }) => compat.includes(name));
}

/** The tool in whose annotations the object asks for copies, be its lists valid or not. */
export function toolPushing(source: KubeObject, compat: Compat): string | undefined {
  return peersFor(source, compat).find((peer) => peer.pushes(source))?.name;
}

/** The namespaces that those annotations name. Throws an InputError. */
export function foreignTargets(source: KubeObject, compat: Compat): NamespaceTest | undefined {
  return anyOf(
    ...peersFor(source, compat).map((peer) => (peer.pushes(source) ? peer.pushTargets(source) : undefined)),
  );
}

/** What copies get besides content. Replicator copies labels unless told not to; on a Secret, any value tells it not to. */
export function foreignExtras(source: KubeObject, compat: Compat): { labels: boolean; owners: boolean } {
  const applies = peersFor(source, compat).includes(replicator) && replicator.pushes(source);
  const strip = annotation(source, `${REPLICATOR}strip-labels`);
  return {
    labels: applies && (strip === undefined || (source.kind !== 'Secret' && strip !== 'true')),
    owners: applies && annotation(source, `${REPLICATOR}keep-owner-references`) === 'true',
  };
}

export function offersPulls(source: KubeObject, compat: Compat): boolean {
  return peersFor(source, compat).some((peer) => annotation(source, peer.allowAnnotation) !== undefined);
}

export function asksToPull(object: KubeObject, compat: Compat): boolean {
  return peersFor(object, compat).some((peer) => peer.pulls(object));
}

/** The source that an object asks to be filled from. */
export interface Pull {
  namespace: string;
  name: string;
  /** The namespaces that the source lets pull. Throws an InputError. */
  allowedBy: (source: KubeObject) => NamespaceTest | undefined;
  allowAnnotation: string;
  /** Set if the object keeps keys of its own: the annotation that lists those of the source. */
  mergedKeys?: string;
}

const REFERENCE = /^([a-z0-9][a-z0-9-]{0,62})\/([a-z0-9][a-z0-9.-]{0,252})$/;

/** Throws an InputError if the reference is malformed. */
export function readPull(object: KubeObject, compat: Compat): Pull | undefined {
  const peer = peersFor(object, compat).find((one) => one.pulls(object));
  if (!peer) return undefined;
  return readAnnotation(object, peer.pullAnnotation, (text) => {
    const [, namespace, name] = REFERENCE.exec(text) ?? [];
    if (!namespace || !name) throw new InputError(`${quote(text)} names no source`, `write namespace/name`);
    const mergedKeys = peer === replicator ? REPLICATED_KEYS : undefined;
    return {
      namespace,
      name,
      allowedBy: (source) => peer.mayPull(source),
      allowAnnotation: peer.allowAnnotation,
      mergedKeys,
    };
  });
}

/** Whether one of the tools has made it, and whether that has noted from what. Replicator does not. */
export function foreignCopyKind(object: KubeObject): 'named' | 'anonymous' | undefined {
  if (annotation(object, reflector.pullAnnotation) !== undefined) return 'named';
  return annotation(object, `${REPLICATOR}replicated-from-version`) === undefined ? undefined : 'anonymous';
}

/** Whether the source could have made an anonymous copy. */
export function makesAnonymousCopies(source: KubeObject, compat: Compat): boolean {
  return peersFor(source, compat).includes(replicator) && replicator.pushes(source);
}

/** `isOnlySource`: no other source makes anonymous copies of this name. Replicator also merges into objects that are no copies. */
export function isForeignCopyOf(
  object: KubeObject,
  { key, content, isOnlySource }: { key: Key; content: Content; isOnlySource: boolean },
  compat: Compat,
): boolean {
  const [kind, peers] = [foreignCopyKind(object), peersFor(object, compat)];
  if (kind === 'named')
    return (
      peers.includes(reflector) &&
      annotation(object, reflector.pullAnnotation) === `${key.namespace ?? ''}/${key.name}`
    );
  if (!kind || !peers.includes(replicator)) return false;
  const held = contentOf(object);
  const known = [
    ...parseList(annotation(object, REPLICATED_KEYS) ?? ''),
    ...Object.keys({ ...content.data, ...content.binaryData }),
  ];
  return (
    isDeepStrictEqual(held, content) ||
    (isOnlySource && Object.keys({ ...held.data, ...held.binaryData }).every((name) => known.includes(name)))
  );
}
