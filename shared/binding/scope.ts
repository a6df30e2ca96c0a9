// Which part of a namespace one look is about. It plans only for that part, and so reads only what that part follows.
import { reloadPatterns } from '../compat/reloader.ts';
import { formatKey, keyOf, sameResource, type Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { configKind, NAMESPACES } from '../kube/objects/resources.ts';
import type { Config } from '../runtime/settings/config.ts';
import { parseVersionName, stemOf } from '../sources/versions/scheme.ts';
import { ObjectReferences } from '../workloads/references/references.ts';
import type { Referrer } from './plans/namespace.ts';

/** A namespace; just one object in it; or those that could follow some ConfigMaps and Secrets. */
export interface Scope {
  namespace: string;
  only?: Key;
  /** Sources, or versions of them. */
  config?: Key[];
  /** The kinds that are known to be there, as `plural.group`. An object of another brings its own event. */
  kinds?: string[];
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
    settings.compat.includes('reloader') &&
    config.some((key) => reloadPatterns(object, configKind(key)).length > 0);
  return ({ object }) =>
    hasPatterns(object) ||
    new ObjectReferences(object, settings.templateRules).names.some((name) =>
      familiesOf(name).some((one) => changed.has(one)),
    );
}

/** A look at a part may fill one in so many places of a wave. Other instances may be doing the same, unseen. */
const SHARE_OF_A_WAVE = 4;
/** From a look until its writes show, beyond `settle`. */
const CLAIM_MS = 2000;
/** By namespace: the key of the one part that this instance is about to roll; none if there are several. */
const claims = new Map<string, { key?: string; until: number }>();

/**
 * Whether a part may roll with no regard to what else is due in its namespace. If not, all of it is planned, and racing
 * invocations then choose the same workloads for the wave. `rolling` counts those that have started too.
 */
export function mayRollAlone(
  scope: Scope,
  rolling: number,
  { maxRollouts, settle }: Config,
  now: number,
): boolean {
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
