import { loadWatches } from '../../shared/ownership/watches.ts';
import type { Config } from '../../shared/runtime/config.ts';
import type { Log } from '../../shared/runtime/log.ts';
import type { RippleFunction } from '../../shared/runtime/ripple-function.ts';
import { tasksFor } from './changes.ts';
import { interestsOf } from './interests.ts';
import { sweep } from './sweep.ts';
import { Turns } from './turns.ts';

/** Turns changes to owners and their dependents into reconcile requests. Needs no playbook on its disk. */
export function create(config: Config, log: Log): RippleFunction {
  const { watches, warnings } = loadWatches(config);
  for (const warning of warnings) log.warn(warning);
  const turns = new Turns();
  return {
    follower: {
      interests: interestsOf(watches, config),
      // A delivery lasts as long as the playbooks that it starts, and must not hold up other owners.
      parallelDeliveries: 16,
      tasksFor: (context, changes) => tasksFor(context, watches, changes, turns),
      sweep: async (context, namespace) =>
        (await sweep(context, watches, namespace)).map((wake) => turns.taskFor(wake)),
    },
  };
}
