// Which part of a namespace one reconcile is about. It plans only for that part, and so reads only what that part follows.
import { formatKey, keyOf, sameResource, type Key, type ResourceId } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { configKind, NAMESPACES } from '../kube/objects/resources.ts';
import type { Context } from '../runtime/context.ts';
import type { Config } from '../runtime/settings/config.ts';
import { parseVersionName, stemOf } from '../sources/versions/scheme.ts';
import { ObjectReferences } from '../workloads/references/references.ts';
import { modeOf } from './mode.ts';

export interface Referrer {
  resource: ResourceId;
  object: KubeObject;
}

/** A namespace; just one object in it; or those that could follow some ConfigMaps and Secrets. */
export interface Scope {
  namespace: string;
  only?: Key;
  /** Sources, or versions of them. */
  config?: Key[];
  /** The kinds that are known to be there, as `plural.group`. An object of another brings its own event. */
  kinds?: string[];
  /** Set by a reconcile that had to plan more than this. So must its later rounds, since the last one checks its writes. */
  widenedTo?: 'neighbours' | 'all';
}

/** From the name alone, `web-ver-2` may be a source or a version of `web`. */
const familiesOf = (name: string): string[] => [stemOf(name), parseVersionName(name)?.stem ?? []].flat();

/** The key whose change brings this scope back. All versions of one source have the same. */
export function keyOfScope({ namespace, only, config = [] }: Scope): Key {
  const sources = config.map((key) => ({ ...key, name: familiesOf(key.name).at(-1) ?? key.name }));
  const isOne = new Set(sources.map(formatKey)).size === 1;
  return only ?? (isOne ? sources[0] : undefined) ?? keyOf(NAMESPACES, { name: namespace });
}

/** It errs towards yes. */
export function inScope({ only, config }: Scope, settings: Config): (referrer: Referrer) => boolean {
  if (only)
    return ({ resource, object }) => sameResource(resource, only) && object.metadata.name === only.name;
  if (!config) return () => true;
  const changed = new Set(config.flatMap(({ name }) => familiesOf(name)));
  const hasPatterns = (object: KubeObject): boolean =>
    config.some((key) => {
      const { names = [], more } = modeOf(object, settings).rule?.named(configKind(key)) ?? {};
      return names.length > 0 || more;
    });
  return ({ object }) =>
    hasPatterns(object) ||
    new ObjectReferences(object, settings.templateRules).names.some((name) =>
      familiesOf(name).some((one) => changed.has(one)),
    );
}

/** A partial reconcile may start only this share of a wave, since other instances may be doing the same unseen. */
const SHARE_OF_A_WAVE = 4;
/** How long the writes of a reconcile may take to show, beyond `settle`. */
const CLAIM_MS = 2000;
/** By namespace: the key of the one part that this instance is about to roll; none if there are several. */
const waveClaims = (): Map<string, { key?: string; until: number }> => new Map();

/**
 * Whether a part may roll with no regard to what else is due in its namespace. If not, all of it is planned, and racing
 * invocations then choose the same workloads for the wave. `rolling` counts those that have started too.
 */
export function mayRollAlone(
  scope: Scope,
  rolling: number,
  { config: { maxRollouts, settle }, member }: Context,
  now: number,
): boolean {
  const claims = member.cache(waveClaims);
  for (const [namespace, { until }] of claims) {
    if (until > now) break;
    claims.delete(namespace);
  }
  const [key, claim] = [formatKey(keyOfScope(scope)), claims.get(scope.namespace)];
  const isAlone = (!claim || claim.key === key) && rolling * SHARE_OF_A_WAVE <= maxRollouts;
  claims.delete(scope.namespace);
  claims.set(scope.namespace, { key: isAlone ? key : undefined, until: now + settle + CLAIM_MS });
  return isAlone;
}
