import { isDeepStrictEqual } from 'node:util';
import { pullLabel, replicator, REPLICATOR, type PullFrom } from '../../compat/replicators.ts';
import { contentOf, withData, type Content } from '../../kube/objects/content.ts';
import type { Key } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, isPaused, parseList, withMetadata } from '../../kube/objects/metadata.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import { CURRENT, nothingToDo, pausedBy, problem, type Plan } from '../../runtime/plan.ts';
import { offerTo } from '../../sources/stages/staging.ts';
import { belongsElsewhere, originOf, PULLS } from '../marks.ts';
import type { Policy } from '../policy.ts';
import { whyUnshareable } from '../rule.ts';
import { sharedContent } from '../shape.ts';
import { contentFor, type StagedContent } from '../staged-copies.ts';

export interface ObservedPull {
  key: Key;
  /** The user's own object, which asks to be filled. We never create or delete it. */
  object?: KubeObject;
  namespace?: KubeObject;
  pull?: PullFrom | InputError;
  source?: KubeObject;
  staged?: StagedContent;
  sourceNamespace?: KubeObject;
  policy: Policy;
}

const REPLICATED_KEYS = `${REPLICATOR}replicated-keys`;

/** One answer for a source that is missing and for one that says no: a tenant learns nothing by asking. */
function offeredContent(
  pull: PullFrom,
  { object, source, staged, namespace, policy }: ObservedPull,
): Content | undefined {
  const allowed = source && orFault(() => pull.peer.mayPull(source, policy));
  const from = `${pull.namespace}/${pull.name}`;
  if (!source || !namespace || allowed instanceof InputError || !allowed?.(namespace))
    throw new InputError(
      `${from} does not exist or does not allow this namespace`,
      `check ${pull.peer.allowAnnotation} and its list of namespaces there`,
    );
  const refusal = whyUnshareable(source, policy);
  if (refusal) throw refusal.at(from);
  if (!staged) return sharedContent(source);
  const isFilled = object !== undefined && Object.keys(contentOf(object).data ?? {}).length > 0;
  return contentFor(staged, namespace.metadata.name, isFilled).content;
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

function filled(object: KubeObject, pull: PullFrom, observed: ObservedPull): KubeObject {
  const offered = offeredContent(pull, observed);
  if (!offered) return object;
  const desired = pull.peer === replicator ? merged(object, offered) : withData(object, offered);
  if (object.immutable === true && !isDeepStrictEqual(contentOf(object), contentOf(desired)))
    throw new InputError('it is immutable, so it cannot be filled', 'make it again without immutable');
  return desired;
}

function planFill(object: KubeObject, observed: ObservedPull): Plan {
  const { key, pull } = observed;
  const patch = (desired: KubeObject, pulls: string | undefined, summary: string): Patch[] =>
    patchIfChanged({
      resource: key,
      object,
      desired: withMetadata(desired, { labels: { [PULLS]: pulls } }),
      summary,
    });
  if (!pull || pull instanceof InputError) {
    const statuses = pull ? [problem(object, 'InvalidReplication', pull.fault)] : [];
    return { writes: patch(object, undefined, 'it pulls from no source'), statuses };
  }
  const from = `${pull.namespace}/${pull.name}`;
  const desired = orFault(() => filled(object, pull, observed));
  if (!(desired instanceof InputError)) {
    const writes = patch(desired, pullLabel(pull), `pull ${from}`);
    const lag = observed.staged && offerTo(observed.staged.staging, [key.namespace ?? '']).lag;
    const due = {
      state: 'behind',
      reason: 'Outdated',
      message: 'it is due to be filled',
      write: writes[0],
    } as const;
    return { writes, statuses: [{ object, ...(due.write ? due : (lag ?? CURRENT)) }] };
  }
  // Labelled all the same, so that the source's next change reaches it.
  return {
    writes: patch(object, pullLabel(pull), `wait for ${from}`),
    statuses: [problem(object, 'PullRefused', desired.fault)],
  };
}

export function planPull(observed: ObservedPull): Plan {
  const { object, namespace, pull, source, sourceNamespace } = observed;
  if (!object || !namespace || [object, namespace].some(isTerminating)) return nothingToDo();
  const paused = [object, namespace, source, sourceNamespace].find(isPaused);
  if (paused) return nothingToDo({ object, ...pausedBy(paused) });
  if (!belongsElsewhere(object) && originOf(object) === undefined) return planFill(object, observed);
  const message = 'it is not filled, because kube-ripple made it from something else';
  return pull
    ? nothingToDo(problem(object, 'PullRefused', { message, fix: 'pull into another object' }))
    : nothingToDo();
}
