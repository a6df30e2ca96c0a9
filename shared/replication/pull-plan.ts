import { isDeepStrictEqual } from 'node:util';
import { contentOf, type Content } from '../objects/content.ts';
import { InputError } from '../objects/input-error.ts';
import type { Key } from '../objects/key.ts';
import { isTerminating, type KubeObject } from '../objects/kube-object.ts';
import { annotation, isPaused, parseList, withMetadata } from '../objects/metadata.ts';
import { nothingToDo, type Plan } from '../objects/plan.ts';
import { patchIfChanged, type Patch } from '../objects/write.ts';
import { withData } from './copy-plan.ts';
import { belongsElsewhere, originOf, PULLS } from './marks.ts';
import { REPLICATOR, replicator } from './peers.ts';
import type { Policy } from './policy.ts';
import { pullLabel, type PullWish } from './pull-wish.ts';
import { orFault } from './read-annotation.ts';
import { whyUnshareable } from './rule.ts';
import { sharedContent } from './shape.ts';

export interface ObservedPull {
  key: Key;
  /** The user's own object, which asks to be filled. We never create or delete it. */
  object?: KubeObject;
  namespace?: KubeObject;
  wish?: PullWish | InputError;
  source?: KubeObject;
  sourceNamespace?: KubeObject;
  policy: Policy;
}

const REPLICATED_KEYS = `${REPLICATOR}replicated-keys`;

/** One answer for a source that is missing and for one that says no: a tenant learns nothing by asking. */
function offeredContent(wish: PullWish, { source, namespace, policy }: ObservedPull): Content {
  const allowed = source && orFault(() => wish.peer.mayPull(source, policy));
  const from = `${wish.namespace}/${wish.name}`;
  if (!source || !namespace || allowed instanceof InputError || !allowed?.(namespace))
    throw new InputError(
      `${from} does not exist or does not allow this namespace; check ${wish.peer.allowAnnotation} and its list of namespaces there`,
    );
  const refusal = whyUnshareable(source, policy);
  if (refusal) throw new InputError(`${from}: ${refusal}`);
  return sharedContent(source);
}

/** Replicator leaves the object's own keys in place, and notes which ones are the source's. */
function merged(object: KubeObject, offered: Content): KubeObject {
  const keys = Object.keys({ ...offered.data, ...offered.binaryData }).sort();
  const theirs = new Set([...keys, ...parseList(annotation(object, REPLICATED_KEYS) ?? '')]);
  const held = contentOf(object);
  const merge = (field: 'data' | 'binaryData'): Record<string, string> => ({
    ...Object.fromEntries(Object.entries(held[field] ?? {}).filter(([key]) => !theirs.has(key))),
    ...offered[field],
  });
  const content = contentOf({ ...object, data: merge('data'), binaryData: merge('binaryData') });
  return withMetadata(withData(object, content), { annotations: { [REPLICATED_KEYS]: keys.join(',') } });
}

function filled(object: KubeObject, wish: PullWish, observed: ObservedPull): KubeObject {
  const offered = offeredContent(wish, observed);
  const desired = wish.peer === replicator ? merged(object, offered) : withData(object, offered);
  if (object.immutable === true && !isDeepStrictEqual(contentOf(object), contentOf(desired)))
    throw new InputError('it is immutable, so it cannot be filled; make it again without immutable');
  return desired;
}

function planFill(object: KubeObject, observed: ObservedPull): Plan {
  const { key, wish } = observed;
  const patch = (desired: KubeObject, pulls: string | undefined, summary: string): Patch[] =>
    patchIfChanged({
      resource: key,
      object,
      desired: withMetadata(desired, { labels: { [PULLS]: pulls } }),
      summary,
    });
  if (!wish || wish instanceof InputError) {
    const problems = wish ? [{ object, reason: 'InvalidReplication', message: wish.message }] : [];
    return { writes: patch(object, undefined, 'it pulls from no source'), problems };
  }
  const from = `${wish.namespace}/${wish.name}`;
  const desired = orFault(() => filled(object, wish, observed));
  if (!(desired instanceof InputError))
    return { writes: patch(desired, pullLabel(wish), `pull ${from}`), problems: [] };
  // Labelled all the same, so that the source's next change reaches it.
  return {
    writes: patch(object, pullLabel(wish), `wait for ${from}`),
    problems: [{ object, reason: 'PullRefused', message: desired.message }],
  };
}

export function planPull(observed: ObservedPull): Plan {
  const { object, namespace, wish, source, sourceNamespace } = observed;
  if (!object || !namespace || [object, namespace].some(isTerminating)) return nothingToDo();
  if ([object, namespace, source, sourceNamespace].some(isPaused)) return nothingToDo();
  if (!belongsElsewhere(object) && originOf(object) === undefined) return planFill(object, observed);
  const message =
    'it is not filled, because kube-ripple made it from something else; pull into another object';
  return wish ? nothingToDo({ object, reason: 'PullRefused', message }) : nothingToDo();
}
