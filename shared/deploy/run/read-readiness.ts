import { planDeployedStuckPods } from '../../binding/plans/stuck-pods.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { Context } from '../../runtime/context.ts';
import { Attempts } from '../../runtime/loop/converge.ts';
import type { Running } from '../../workloads/health.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { readRunning } from '../../workloads/running.ts';
import type { WaitRule } from '../kapp/config.ts';
import { type Readiness, readinessOf } from '../plans/readiness.ts';

/** Tells how objects stand, with one read of each namespace's Pods. It also deletes those that keep a StatefulSet stuck. */
export function readinessReader(
  context: Context,
  rules: readonly WaitRule[],
): (live: KubeObject) => Promise<Readiness> {
  const read = new Map<string | undefined, Promise<Running>>();
  return async (live) => {
    if (!podTemplatePath(live))
      return readinessOf(live, { pods: [], replicaSets: [], now: Date.now() }, rules);
    const { namespace } = live.metadata;
    const reading = read.get(namespace) ?? readRunning(context.cluster, namespace);
    read.set(namespace, reading);
    const running = await reading;
    // One that may not be deleted shows as a workload that does not get ready.
    for (const write of planDeployedStuckPods(live, running).writes) await new Attempts(context).make(write);
    return readinessOf(live, running, rules);
  };
}
