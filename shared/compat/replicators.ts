import type { Compat, Policy } from '../copies/policy.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, parseFlag, readAnnotation } from '../kube/objects/metadata.ts';
import {
  anyOf,
  byName,
  bySelector,
  parseRegexes,
  quote,
  type NamespaceTest,
} from '../kube/objects/name-patterns.ts';
import { digest } from '../kube/values/digest.ts';
import { InputError } from '../kube/values/input-error.ts';

export const REFLECTOR = 'reflector.v1.k8s.emberstack.com/';
export const REPLICATOR = 'replicator.v1.mittwald.de/';

/** Another replication tool, whose annotations `compat` switches on. */
export interface Peer {
  name: Compat[number];
  /** Whether the source asks to be pushed, be its lists valid or not. */
  pushes(source: KubeObject): boolean;
  pushTargets(source: KubeObject, policy: Policy): NamespaceTest | undefined;
  /** The annotation with which a source allows pulls. */
  allowAnnotation: string;
  mayPull(source: KubeObject, policy: Policy): NamespaceTest | undefined;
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
function reflectorScope(source: KubeObject, name: string, { regex }: Policy): NamespaceTest {
  const listed = readAnnotation(source, REFLECTOR + name, (text) =>
    text ? byName(parseRegexes(text, regex, (pattern) => `^(?:${pattern})$`)) : undefined,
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
  pushTargets(source, policy) {
    const allowed = reflector.mayPull(source, policy);
    if (!allowed || !flag(source, `${REFLECTOR}reflection-auto-enabled`)) return undefined;
    const wanted = reflectorScope(source, 'reflection-auto-namespaces', policy);
    return (namespace) => allowed(namespace) && wanted(namespace);
  },
  mayPull: (source, policy) =>
    flag(source, reflector.allowAnnotation)
      ? reflectorScope(source, 'reflection-allowed-namespaces', policy)
      : undefined,
  pulls: (object) =>
    annotation(object, reflector.pullAnnotation) !== undefined && !isOn(object, `${REFLECTOR}auto-reflects`),
};

/** Anchored without a group, as replicator does it: `a|b` starts with a or ends with b. */
function replicatorList(source: KubeObject, name: string, { regex }: Policy): NamespaceTest | undefined {
  return readAnnotation(source, REPLICATOR + name, (text) =>
    byName(parseRegexes(text, regex, (pattern) => `^${pattern}$`)),
  );
}

export const replicator: Peer = {
  name: 'replicator',
  allowAnnotation: `${REPLICATOR}replication-allowed`,
  pullAnnotation: `${REPLICATOR}replicate-from`,
  pushes: (source) =>
    ['replicate-to', 'replicate-to-matching'].some(
      (name) => annotation(source, REPLICATOR + name) !== undefined,
    ),
  pushTargets: (source, policy) =>
    anyOf(
      replicatorList(source, 'replicate-to', policy),
      readAnnotation(source, `${REPLICATOR}replicate-to-matching`, bySelector),
    ),
  mayPull: (source, policy) =>
    flag(source, replicator.allowAnnotation)
      ? replicatorList(source, 'replication-allowed-namespaces', policy)
      : undefined,
  pulls: (object) => annotation(object, replicator.pullAnnotation) !== undefined,
};

export const PEERS = [reflector, replicator];

export function peersIn(compat: Compat): Peer[] {
  return PEERS.filter(({ name }) => compat.includes(name));
}

/** Replicator copies labels unless told not to. On a Secret, any value tells it not to. */
export function replicatorCopiesLabels(source: KubeObject): boolean {
  const strip = annotation(source, `${REPLICATOR}strip-labels`);
  return strip === undefined || (source.kind !== 'Secret' && strip !== 'true');
}

/** The source that an object asks to be filled from, in another tool's annotation. */
export interface PullFrom {
  peer: Peer;
  namespace: string;
  name: string;
}

const REFERENCE = /^([a-z0-9][a-z0-9-]{0,62})\/([a-z0-9][a-z0-9.-]{0,252})$/;

/** The value of the label by which a source's event finds the objects that pull from it. */
export function pullLabel({ namespace, name }: { namespace?: string; name: string }): string {
  return digest([namespace, name]);
}

/** Throws an InputError if the reference is malformed. */
export function readPullFrom(object: KubeObject, compat: Compat): PullFrom | undefined {
  const peer = peersIn(compat).find((one) => one.pulls(object));
  if (!peer) return undefined;
  return readAnnotation(object, peer.pullAnnotation, (text) => {
    const [, namespace, name] = REFERENCE.exec(text) ?? [];
    if (!namespace || !name) throw new InputError(`${quote(text)} names no source`, `write namespace/name`);
    return { peer, namespace, name };
  });
}
