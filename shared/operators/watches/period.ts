import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { parseDuration } from '../../kube/values/duration.ts';
import { problem, type Problem } from '../../runtime/plan.ts';
import type { Watch } from './watches.ts';

export const SDK_PREFIX = 'ansible.sdk.operatorframework.io/';
const PERIOD = `${SDK_PREFIX}reconcile-period`;

/** In milliseconds; 0 for none. In a watch `0s` means the default, but in the annotation it means none. */
export function periodOf(owner: KubeObject, watch: Watch, defaultMs: number): number {
  const ofWatch = watch.reconcilePeriod === 0 ? undefined : watch.reconcilePeriod;
  return parseDuration(annotation(owner, PERIOD) ?? '') ?? ofWatch ?? defaultMs;
}

export function periodProblem(owner: KubeObject): Problem | undefined {
  const written = annotation(owner, PERIOD);
  if (written === undefined || parseDuration(written) !== undefined) return undefined;
  const message = `the annotation ${PERIOD} must be a duration such as 30s or 1h30m, not "${written.slice(0, 40)}"`;
  return problem(owner, 'InvalidReconcilePeriod', { message });
}

/** One of the operator SDK's whole-number annotations. As there, a malformed one is passed over. */
export function countAnnotation(owner: KubeObject, name: 'verbosity' | 'max-runner-artifacts'): number {
  const written = annotation(owner, SDK_PREFIX + name) ?? '';
  return /^\d+$/.test(written) ? Number(written) : 0;
}
