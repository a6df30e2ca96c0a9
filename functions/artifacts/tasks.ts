import { binding } from '../../shared/binding/observe.ts';
import { keelPoll } from '../../shared/compat/keel/look-up.ts';
import { formatKey, type Key } from '../../shared/kube/objects/key.ts';
import { reconcile } from '../../shared/runtime/loop/reconcile.ts';
import { mergeReports, type Task, type Written } from '../../shared/runtime/loop/task.ts';
import { MOVE_CAUSES } from '../../shared/sources/artifacts/artifact.ts';
import { lookUp } from '../../shared/sources/artifacts/look-up.ts';
import { statusTask } from '../../shared/sources/artifacts/observe.ts';

const movesReference = ({ reason }: Written): boolean => MOVE_CAUSES.some((cause) => cause === reason);

/**
 * The status of a namespace's Artifacts, and then its workloads. Those must not wait for the event of our own status
 * write, which GKE may not log. `always`: even if no reference moves now, since an earlier try may have moved it.
 */
export function followTask(namespace: string, always = false): Task {
  const status = statusTask(namespace);
  return {
    id: status.id,
    async run(context) {
      const first = await status.run(context);
      if (!always && !first.written.some(movesReference)) return first;
      const bound = await reconcile(context, binding, { namespace });
      return mergeReports([first, bound, ...(bound.written.length > 0 ? [await status.run(context)] : [])]);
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

export function keelTask(namespace: string): Task {
  return {
    id: `keel/${namespace}`,
    async run(context) {
      const noted = await reconcile(context, keelPoll, { namespace });
      return noted.written.length > 0
        ? mergeReports([noted, await reconcile(context, binding, { namespace })])
        : noted;
    },
  };
}
