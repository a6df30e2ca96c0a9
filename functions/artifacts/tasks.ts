import { binding } from '../../shared/binding/observe.ts';
import { formatKey, type Key } from '../../shared/kube/objects/key.ts';
import { ARTIFACTS } from '../../shared/kube/objects/resources.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { reconcile } from '../../shared/runtime/loop/reconcile.ts';
import { mergeReports, runTasks, type Report, type Task } from '../../shared/runtime/loop/task.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { lookUp } from '../../shared/sources/artifacts/look-up.ts';
import { statusTask } from '../../shared/sources/artifacts/observe.ts';
import { NEW_REFERENCE } from '../../shared/sources/artifacts/status-plan.ts';
import { copiesTask, sourcesAmong } from './copies.ts';

async function copyFrom(context: Context, namespace: string): Promise<Report> {
  const sources = sourcesAmong(context, await context.cluster.listMetadata(ARTIFACTS, { namespace }));
  return runTasks(context, sources.filter((source) => source.namespace === namespace).map(copiesTask));
}

/**
 * The status of a namespace's Artifacts, and then its workloads and copies. Those must not wait for the event of our own status
 * write, which GKE may not log. `always`: even if no reference moves now, since an earlier try may have moved it.
 */
export function followTask(namespace: string, always = false): Task {
  const status = statusTask(namespace);
  return {
    id: status.id,
    async run(context) {
      const first = await status.run(context);
      if (!always && !first.written.some(({ summary }) => summary.startsWith(NEW_REFERENCE))) return first;
      const [bound, copied] = await Promise.all([
        reconcile(context, binding, { namespace }),
        copyFrom(context, namespace),
      ]);
      return mergeReports([
        first,
        bound,
        copied,
        ...(bound.written.length > 0 ? [await status.run(context)] : []),
      ]);
    },
  };
}

export function lookUpTask(key: Key): Task {
  return {
    id: formatKey(key),
    async run(context) {
      const found = await reconcile(context, lookUp, key);
      if (found.written.length === 0 || key.namespace === undefined) return found;
      return mergeReports([found, await followTask(key.namespace).run(context)]);
    },
  };
}

export function keelIfHonoured({
  compat,
}: Config): Promise<typeof import('../../shared/compat/keel/look-up.ts')> | undefined {
  return compat.includes('keel') ? import('../../shared/compat/keel/look-up.ts') : undefined;
}
