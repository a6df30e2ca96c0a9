import { isDeepStrictEqual } from 'node:util';
import {
  asksToPull,
  foreignExtras,
  foreignTargets,
  offersPulls,
  toolPushing,
} from '../compat/replicators.ts';
import { type Content, contentOf } from '../kube/objects/content.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import {
  annotation,
  asksForCopies,
  label,
  readAnnotation,
  REPLICATE_TO,
  REPLICATE_TO_MATCHING,
} from '../kube/objects/metadata.ts';
import {
  anyOf,
  byName,
  bySelector,
  type NamespaceTest,
  type NameTest,
  parseGlobs,
} from '../kube/objects/name-patterns.ts';
import { ARTIFACTS } from '../kube/objects/resources.ts';
import { labelSelectorSchema, matchesSelector } from '../kube/objects/selector.ts';
import { slipsOn } from '../kube/objects/slips.ts';
import { stringAt, valueAt } from '../kube/values/fields.ts';
import { InputError, parseInput } from '../kube/values/input-error.ts';
import { parseFlag } from '../kube/values/text.ts';
import { membersAskedBy } from '../members/fleet.ts';
import type { Remote } from '../runtime/context.ts';
import type { Config } from '../runtime/settings/config.ts';
import { COPIED_RULE } from '../sources/artifacts/claims.ts';
import { readSpec } from '../sources/artifacts/spec.ts';
import type { Source } from '../sources/source.ts';
import { AWAITS_ADMISSION, ROLLED_BACK_COPY } from '../sources/stages/staging.ts';
import { asksForVersions } from '../sources/versions/opt-in.ts';
import {
  KAPP_VERSIONED,
  parseVersionName,
  SPINNAKER_VERSIONED,
  VERSION_OF,
} from '../sources/versions/scheme.ts';
import { CLUSTER_HOME, originOf, PROBLEMS, PULLS, REVOKE_FROM, SOURCE } from './marks.ts';
import type { Compat } from './policy.ts';
import { sharedAnnotations, sharedLabels } from './shape.ts';

/** What a source asks for: where its copies go, and what they hold. */
export interface Rule {
  targets: NamespaceTest;
  /** The namespaces in which its copies and their versions go at once, whatever reads them. */
  revokes?: NameTest;
  /** Undefined for an Artifact that has no image yet. */
  content?: Content;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

const DEFAULT_SELECTOR = { matchLabels: { 'rcm-sync': 'true' } };
const TOKEN_TYPES = ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'];

/** Why this object may never leave its namespace, pushed or pulled. */
export function whyUnshareable(source: KubeObject, compat: Compat): InputError | undefined {
  const type = stringAt(source, ['type']) ?? '';
  if (TOKEN_TYPES.includes(type) || type.startsWith('helm.sh/'))
    return new InputError(
      `a Secret of type ${type} is never replicated`,
      'put what is needed in a Secret of another type',
    );
  if (originOf(source) !== undefined || asksToPull(source, compat))
    return new InputError('a copy is never a source', 'annotate the original instead');
  // What was meant may be a limit on keys or namespaces.
  const slip = slipsOn(source).find(({ mayLimitCopies }) => mayLimitCopies);
  return slip && new InputError(slip.message, slip.fix);
}

/** Why no copy may have this name: something in the receiving namespace would take it for its own. */
function whyReserved({ kind, metadata: { name } }: KubeObject): InputError | undefined {
  if (kind === ARTIFACTS.kind) return undefined;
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

function askedTargets(source: KubeObject, compat: Compat): NamespaceTest {
  if (source.kind === CLUSTER_HOME) {
    const written = valueAt(source, ['spec', 'namespaceSelector']) ?? DEFAULT_SELECTOR;
    const selector = parseInput(labelSelectorSchema, written, 'spec.namespaceSelector');
    return ({ metadata }) => matchesSelector(selector, metadata.labels);
  }
  const wanted = anyOf(
    readAnnotation(source, REPLICATE_TO, (text) => byName(parseGlobs(text))),
    readAnnotation(source, REPLICATE_TO_MATCHING, nonEmptySelector),
    foreignTargets(source, compat),
  );
  return wanted ?? ((): boolean => false);
}

export function revokedBy(source: KubeObject): NameTest | undefined {
  return readAnnotation(source, REVOKE_FROM, parseGlobs);
}

/** Needs only metadata, except of a ReplicatedConfigMap. Throws an InputError. */
export function targetsOf(source: KubeObject, compat: Compat): NamespaceTest {
  const [asked, revoked] = [askedTargets(source, compat), revokedBy(source)];
  return revoked ? (namespace) => asked(namespace) && !revoked(namespace.metadata.name) : asked;
}

/** Undefined if the source asks for no copies. Throws an InputError if what it asks for cannot be done. */
export function readRule({ object, hold, contentOf, liveContent }: Source, compat: Compat): Rule | undefined {
  if (object.kind !== CLUSTER_HOME && !asksToPush(object, compat)) return undefined;
  const refusal = whyUnshareable(object, compat) ?? whyReserved(object);
  if (refusal) throw refusal.at('not replicated');
  const follow = object.kind === ARTIFACTS.kind ? readSpec(object).rule : undefined;
  return {
    targets: targetsOf(object, compat),
    revokes: revokedBy(object),
    content: contentOf(hold?.value) ?? liveContent(),
    labels: sharedLabels(object, foreignExtras(object, compat).labels ? '*' : ''),
    annotations: {
      ...sharedAnnotations(object, compat),
      ...(follow && { [COPIED_RULE]: JSON.stringify(follow) }),
    },
  };
}

/** The same in a member cluster. One that the source does not choose has no target. */
export function readRuleIn(remote: Remote, source: Source, config: Config): Rule | undefined {
  const rule = readRule(source, config.compat);
  return rule && !membersAskedBy(source.object, config)(remote) ? { ...rule, targets: () => false } : rule;
}

/** The rule for one copy, with the content that it may have. */
export type CopyRule = Rule & { content: Content };

/** For the copy of a staged or held source. Copies of config inherit versioning, and no copy inherits the rollout. */
export function stagedRule(
  rule: CopyRule,
  copy: KubeObject | undefined,
  { isRollback, bindsFirst }: { isRollback?: boolean; bindsFirst?: boolean },
): CopyRule {
  const annotations = { ...rule.annotations };
  const isUnchanged = copy !== undefined && isDeepStrictEqual(contentOf(copy), rule.content);
  const keeps = (mark: string): boolean => isUnchanged && annotation(copy, mark) !== undefined;
  if (keeps(ROLLED_BACK_COPY) || (copy && !isUnchanged && isRollback)) annotations[ROLLED_BACK_COPY] = 'true';
  if (rule.content.spec) return { ...rule, annotations };
  if (!parseFlag(annotations[SPINNAKER_VERSIONED] ?? '')) annotations[KAPP_VERSIONED] ??= '';
  if (!bindsFirst && (keeps(AWAITS_ADMISSION) || (isUnchanged && !asksForVersions(copy))))
    annotations[AWAITS_ADMISSION] = 'true';
  return { ...rule, annotations };
}

/** The parts that an object plays, as far as its metadata tells. */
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
    asksForCopies(object) ||
    annotation(object, REVOKE_FROM) !== undefined ||
    toolPushing(object, compat) !== undefined
  );
}

export function rolesOf(object: KubeObject, compat: Compat): Roles {
  if (label(object, VERSION_OF) !== undefined) return { pushes: false, offers: false, pulls: false };

  return {
    pushes:
      asksToPush(object, compat) || (label(object, SOURCE) ?? annotation(object, PROBLEMS)) !== undefined,
    offers: offersPulls(object, compat),
    pulls: label(object, PULLS) !== undefined || asksToPull(object, compat),
    origin: originOf(object),
  };
}
