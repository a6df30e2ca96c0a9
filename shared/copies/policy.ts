import { type Key, type ResourceId, sameResource } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { readAnnotation } from '../kube/objects/metadata.ts';
import { parseHomes, type NameTest } from '../kube/objects/name-patterns.ts';
import { type ApiResource, ARTIFACTS, configResources } from '../kube/objects/resources.ts';
import { globMatcher } from '../kube/values/globs.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import { namespaceGlobs } from '../kube/values/setting.ts';
import type { Remote } from '../runtime/context.ts';
import type { Config, Settings } from '../runtime/settings/config.ts';
import { ACCEPT_FROM, ACCEPT_IMAGES_FROM, homeIn } from './marks.ts';

export const replicationSettings = {
  trustedSources: namespaceGlobs
    .default([])
    .describe('Globs of the namespaces whose sources every namespace accepts copies from.'),
};

export type Compat = Config['compat'];

/** What the operator's config means for copies of one kind. */
export interface Policy {
  compat: Compat;
  graceMs: number;
  /** The annotation with which a Namespace accepts them. */
  consent: string;
  /** Whether every namespace accepts them from this one. */
  trusts: NameTest;
  /** The setting that says so. */
  trustSetting: string;
  stateNamespace: string;
}

/** The kinds that copies have. */
export function copiedResources(config: Pick<Config, 'secrets'>): ApiResource[] {
  return [...configResources(config), ARTIFACTS];
}

export function copyPolicy(
  config: Pick<Config, 'compat' | 'grace' | 'stateNamespace' | 'trustedSources' | 'trustedImageSources'>,
  resource: ResourceId,
): Policy {
  const [consent, trustSetting] = sameResource(resource, ARTIFACTS)
    ? ([ACCEPT_IMAGES_FROM, 'trustedImageSources'] as const)
    : ([ACCEPT_FROM, 'trustedSources'] as const);
  const { compat, grace: graceMs, stateNamespace } = config;
  return {
    compat,
    graceMs,
    stateNamespace,
    consent,
    trustSetting,
    trusts: globMatcher(config[trustSetting]),
  };
}

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof replicationSettings> {}
}

/**
 * Whether the namespace takes copies from this source. Only a cluster's admin can write a cluster-scoped one. The hub's
 * admin need not be a member's, so there nothing goes without consent.
 */
export function consentOf(
  namespace: KubeObject,
  { key, policy, remote }: { key: Key; policy: Policy; remote?: Remote },
): boolean | InputError {
  if (!remote && (key.namespace === undefined || policy.trusts(key.namespace))) return true;
  const accepts = orFault(() => readAnnotation(namespace, policy.consent, parseHomes));
  return accepts instanceof InputError ? accepts : (accepts?.(homeIn({ key, remote })) ?? false);
}
