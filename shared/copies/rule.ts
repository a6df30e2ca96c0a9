import { peersIn, replicator, replicatorCopiesLabels } from '../compat/replicators.ts';
import type { Content } from '../kube/objects/content.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, label, readAnnotation } from '../kube/objects/metadata.ts';
import { anyOf, byName, bySelector, parseGlobs, type NamespaceTest } from '../kube/objects/name-patterns.ts';
import { labelSelectorSchema, matchesSelector } from '../kube/objects/selector.ts';
import { stringAt, valueAt } from '../kube/values/fields.ts';
import { InputError, parseInput } from '../kube/values/input-error.ts';
import { parseVersionName, VERSION_OF } from '../sources/versions/scheme.ts';
import {
  CLUSTER_HOME,
  originOf,
  PROBLEMS,
  PULLS,
  REPLICATE_TO,
  REPLICATE_TO_MATCHING,
  SOURCE,
} from './marks.ts';
import type { Compat, Policy } from './policy.ts';
import { sharedAnnotations, sharedContent, sharedLabels } from './shape.ts';

/** What a source asks for: where its copies go, and what they hold. */
export interface Rule {
  targets: NamespaceTest;
  content: Content;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

const DEFAULT_SELECTOR = { matchLabels: { 'rcm-sync': 'true' } };
const TOKEN_TYPES = ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'];

/** Why this object may never leave its namespace, pushed or pulled. */
export function whyUnshareable(source: KubeObject, policy: Policy): InputError | undefined {
  const type = stringAt(source, ['type']) ?? '';
  if (TOKEN_TYPES.includes(type) || type.startsWith('helm.sh/'))
    return new InputError(
      `a Secret of type ${type} is never replicated`,
      'put what is needed in a Secret of another type',
    );
  if (originOf(source) !== undefined || peersIn(policy.compat).some((peer) => peer.pulls(source)))
    return new InputError('a copy is never a source', 'annotate the original instead');
  return undefined;
}

/** Why no copy may have this name: something in the receiving namespace would take it for its own. */
function whyReserved(name: string): InputError | undefined {
  if (parseVersionName(name))
    return new InputError('its name ends like that of a version (-ver-1, -v001)', 'rename it');
  if (name.startsWith('sh.helm.release.'))
    return new InputError('its name is that of a Helm release', 'rename it');
  return name === 'kube-root-ca.crt'
    ? new InputError('Kubernetes keeps this name in every namespace', 'rename it')
    : undefined;
}

function nonEmptySelector(text: string): NamespaceTest {
  if (!text)
    throw new InputError(`is empty`, `write a label selector, or ${REPLICATE_TO}: "*" for every namespace`);
  return bySelector(text);
}

/** Needs only the metadata of a ConfigMap or Secret. Throws an InputError. */
export function targetsOf(source: KubeObject, policy: Policy): NamespaceTest {
  if (source.kind === CLUSTER_HOME) {
    const written = valueAt(source, ['spec', 'namespaceSelector']) ?? DEFAULT_SELECTOR;
    const selector = parseInput(labelSelectorSchema, written, 'spec.namespaceSelector');
    return ({ metadata }) => matchesSelector(selector, metadata.labels);
  }
  const wanted = anyOf(
    readAnnotation(source, REPLICATE_TO, (text) => byName(parseGlobs(text))),
    readAnnotation(source, REPLICATE_TO_MATCHING, nonEmptySelector),
    ...peersIn(policy.compat).map((peer) =>
      peer.pushes(source) ? peer.pushTargets(source, policy) : undefined,
    ),
  );
  return (namespace) => namespace.metadata.name !== source.metadata.namespace && wanted?.(namespace) === true;
}

export function followsReplicator(source: KubeObject, policy: Policy): boolean {
  return peersIn(policy.compat).includes(replicator) && replicator.pushes(source);
}

/** Undefined if the object asks for no copies. Throws an InputError if what it asks for cannot be done. */
export function readRule(source: KubeObject, policy: Policy, held?: Content): Rule | undefined {
  if (source.kind !== CLUSTER_HOME && !asksToPush(source, policy.compat)) return undefined;
  const refusal = whyUnshareable(source, policy) ?? whyReserved(source.metadata.name);
  if (refusal) throw refusal.at('not replicated');
  const allLabels = followsReplicator(source, policy) && replicatorCopiesLabels(source);

  return {
    targets: targetsOf(source, policy),
    content: held ?? sharedContent(source),
    labels: sharedLabels(source, allLabels ? '*' : ''),
    annotations: sharedAnnotations(source, policy.compat),
  };
}

/** The parts that a ConfigMap or Secret plays, as far as its metadata tells. */
export interface Roles {
  /** It asks to be pushed, or still has our marks from when it did. */
  pushes: boolean;
  /** It says something about pulls from it. */
  offers: boolean;
  /** It asks to be filled, or still has our mark from when it did. */
  pulls: boolean;
  /** It is our copy of the source with this home. */
  origin?: string;
}

export function asksToPush(object: KubeObject, compat: Compat): boolean {
  if (label(object, VERSION_OF) !== undefined) return false;
  return (
    [REPLICATE_TO, REPLICATE_TO_MATCHING].some((name) => annotation(object, name) !== undefined) ||
    peersIn(compat).some((peer) => peer.pushes(object))
  );
}

export function rolesOf(object: KubeObject, compat: Compat): Roles {
  if (label(object, VERSION_OF) !== undefined) return { pushes: false, offers: false, pulls: false };
  const peers = peersIn(compat);
  return {
    pushes:
      asksToPush(object, compat) || (label(object, SOURCE) ?? annotation(object, PROBLEMS)) !== undefined,
    offers: peers.some((peer) => annotation(object, peer.allowAnnotation) !== undefined),
    pulls: label(object, PULLS) !== undefined || peers.some((peer) => peer.pulls(object)),
    origin: originOf(object),
  };
}
