import { isDeepStrictEqual } from 'node:util';
import { CONTENT_DIGEST } from '../../kube/objects/content-digest.ts';
import type { Pull } from '../../compat/replicators.ts';
import { type Content, contentOf, withData } from '../../kube/objects/content.ts';
import type { Key } from '../../kube/objects/key.ts';
import { type Identity, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { type Patch, patchIfChanged } from '../../kube/objects/write.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import { parseList } from '../../kube/values/text.ts';
import { CURRENT, nothingToDo, type Plan, problem, type Status } from '../../runtime/plan.ts';
import { stopOn } from '../../runtime/stops/stop-plan.ts';
import { contentFor, type Source } from '../../sources/source.ts';
import { offerTo } from '../../sources/stages/staging.ts';
import { belongsElsewhere, originOf, pullLabel, PULLS } from '../marks.ts';
import type { Policy } from '../policy.ts';
import { revokedBy, whyUnshareable } from '../rule.ts';
import { withoutWithdrawnKeys } from './withdrawn-keys.ts';

export interface ObservedPull {
  key: Key;
  /** The user's own object, which asks to be filled. We never create or delete it. */
  object?: KubeObject;
  namespace?: KubeObject;
  pull?: Pull | InputError;
  source?: Source;
  sourceNamespace?: KubeObject;
  policy: Policy;
  now: number;
}

/** One answer for a source that is missing and for one that says no: a tenant learns nothing by asking. */
function offeredContent(
  pull: Pull,
  { object, source, namespace, policy }: ObservedPull,
): Content | undefined {
  const allowed = source && orFault(() => pull.allowedBy(source.object));
  const from = `${pull.namespace}/${pull.name}`;
  if (
    !source ||
    !namespace ||
    allowed instanceof InputError ||
    !allowed?.(namespace) ||
    revokedBy(source.object)?.(namespace.metadata.name)
  )
    throw new InputError(
      `${from} does not exist or does not allow this namespace`,
      `check ${pull.allowAnnotation} and its list of namespaces there`,
    );
  const refusal = whyUnshareable(source.object, policy.compat);
  if (refusal) throw refusal.at(from);
  if (!source.staging) return source.liveContent();
  const isFilled = object !== undefined && Object.keys(contentOf(object).data ?? {}).length > 0;
  const offer = contentFor(source, source.staging, namespace.metadata.name, isFilled);
  return withoutWithdrawnKeys(source, offer, object).content;
}

/** Leaves the object's own keys in place. The annotation `keyList` says which ones are the source's. */
function merged(object: KubeObject, offered: Content, keyList: string): KubeObject {
  const keys = Object.keys({ ...offered.data, ...offered.binaryData }).sort();
  const theirs = new Set([...keys, ...parseList(annotation(object, keyList) ?? '')]);
  const held = contentOf(object);
  const merge = (field: 'data' | 'binaryData'): Record<string, string> => ({
    ...Object.fromEntries(Object.entries(held[field] ?? {}).filter(([key]) => !theirs.has(key))),
    ...offered[field],
  });
  const content = contentOf({ ...object, data: merge('data'), binaryData: merge('binaryData') });
  return withMetadata(withData(object, content), { annotations: { [keyList]: keys.join(',') } });
}

function filled(object: KubeObject, pull: Pull, observed: ObservedPull): KubeObject {
  const offered = offeredContent(pull, observed);
  if (!offered) return object;
  const desired = pull.mergedKeys ? merged(object, offered, pull.mergedKeys) : withData(object, offered);
  if (object.immutable === true && !isDeepStrictEqual(contentOf(object), contentOf(desired)))
    throw new InputError('it is immutable, so it cannot be filled', 'make it again without immutable');
  // One that was cloned from a copy has that copy's digest.
  return withMetadata(desired, { labels: { [CONTENT_DIGEST]: undefined } });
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
    const lag = observed.source?.staging && offerTo(observed.source.staging, [key.namespace ?? '']).lag;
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

function planPulling(observed: ObservedPull): Plan {
  const { object, namespace, pull, source, sourceNamespace, policy, now } = observed;
  if (!object || !namespace || [object, namespace].some(isTerminating)) return nothingToDo();
  const stop = stopOn({
    objects: [object, source?.object, sourceNamespace],
    namespace,
    graceMs: policy.graceMs,
    now,
  });
  if (stop) return { ...nothingToDo({ object, ...stop }), requeueAt: stop.until };
  if (!belongsElsewhere(object) && originOf(object) === undefined) return planFill(object, observed);
  const message = 'it is not filled, because kube-ripple made it from something else';
  return pull
    ? nothingToDo(problem(object, 'PullRefused', { message, fix: 'pull into another object' }))
    : nothingToDo();
}

export function planPull(observed: ObservedPull): Plan {
  const [{ pull }, plan] = [observed, planPulling(observed)];
  // A tenant whose pull is refused must not learn whether the source exists.
  const parentOf = ({ state, object }: Status): Identity | undefined =>
    state === 'blocked' || pull instanceof InputError
      ? undefined
      : pull && { kind: object.kind, namespace: pull.namespace, name: pull.name };
  return {
    ...plan,
    statuses: pull
      ? plan.statuses.map((status) => ({ ...status, role: 'copy', parent: parentOf(status) }))
      : [],
  };
}
