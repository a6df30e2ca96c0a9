import { InputError } from '../objects/input-error.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { ACCEPT_FROM } from './marks.ts';
import { parseGlobs } from './name-patterns.ts';
import type { ObservedPush } from './observation.ts';
import { orFault, readAnnotation } from './read-annotation.ts';

/** Whether the namespace takes copies from this source. Only a cluster's admin can write a cluster-scoped one. */
export function consentOf(namespace: KubeObject, { key, policy }: ObservedPush): boolean | InputError {
  if (key.namespace === undefined || policy.trusts(key.namespace)) return true;
  const accepts = orFault(() => readAnnotation(namespace, ACCEPT_FROM, parseGlobs));
  return accepts instanceof InputError ? accepts : (accepts?.(key.namespace) ?? false);
}
