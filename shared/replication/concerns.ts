import { InputError } from '../objects/input-error.ts';
import { keyOf, type Key } from '../objects/key.ts';
import { NAMESPACES } from '../objects/resources.ts';
import type { Concern } from '../runtime/concern.ts';
import type { Context } from '../runtime/context.ts';
import type { ObservedPush, Push } from './observation.ts';
import { observePush } from './observe.ts';
import { planPush } from './plan.ts';
import { loadPolicy } from './policy.ts';
import { planPull, type ObservedPull } from './pull-plan.ts';
import { pullWishOf } from './pull-wish.ts';
import { orFault } from './read-annotation.ts';

async function observePull({ cluster, config, allows }: Context, key: Key): Promise<ObservedPull> {
  const policy = await loadPolicy(config);
  const object = await cluster.get(key);
  if (!object) return { key, policy };
  const wish = orFault(() => pullWishOf(object, policy.compat));
  const from = wish && !(wish instanceof InputError) && allows(wish.namespace) ? wish : undefined;
  const [namespace, source, sourceNamespace] = await Promise.all([
    cluster.getMetadata(keyOf(NAMESPACES, { name: key.namespace ?? '' })),
    from && cluster.get(keyOf(key, from)),
    from && cluster.getMetadata(keyOf(NAMESPACES, { name: from.namespace })),
  ]);
  return { key, object, namespace, wish, source, sourceNamespace, policy };
}

/** One source and its copies. */
export const pushing: Concern<ObservedPush, Push> = { observe: observePush, plan: planPush };

/** One object that asks to be filled, under `compat`. */
export const pulling: Concern<ObservedPull> = { observe: observePull, plan: planPull };
